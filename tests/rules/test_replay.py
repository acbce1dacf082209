"""What other rules would have done with the requests in the log."""

import tomllib
from datetime import datetime

from office import ANA, BEN, DAY, HOUR, TIERS, Asked, Office
from sayso_core.policy.gates import Gates
from sayso_core.policy.ledger import Ledger
from sayso_core.requests.replay import EVENTS, Replay

ALL = 'tiers = [{ field = "amount", decide = "approve" }]'


def replayed(office, *lines, since=0, records=()):
    replay = Replay(Gates.model_validate(tomllib.loads("\n".join(["[gates.g]", *lines]))), records, since)
    for event in office.events:
        if event["event"] in EVENTS:
            replay.take(datetime.fromisoformat(event["at"]).timestamp(), event)
    replay.finish(Asked(office, id).request for id in replay.undecided())
    return replay


def counts(replay):
    return {name: count for name, count in vars(replay.gates["g"]).items() if count and type(count) is int}


def test_the_same_rules_change_nothing_whatever_limits_and_declines_did():
    rules = ("daily_total = 100", "calibrate = 1", 'on_timeout = "proceed"', 'expires_in = "4h"', TIERS)
    office = Office(*rules)
    office.ask({"amount": 1}).approve()
    for _ in range(2):
        office.ask({"amount": 60}, target="a").decline()
    fates = [office.fate({"amount": 1}, target="a"), *(office.fate({"amount": 40}) for _ in range(3))]
    assert fates == ["refused", "approved", "approved", [ANA]]
    office.wait(DAY + 2 * HOUR)
    silent = office.ask({"amount": 60})
    office.wait(5 * HOUR)
    assert [silent.fate, office.fate({"amount": 9000}), office.fate({"amount": 900})] == [
        "approved",
        "refused",
        [BEN],
    ]
    replay = replayed(office, *rules)
    assert counts(replay) == {"requests": 10, "unchanged": 10} and not replay.objections


def test_each_kind_of_change_is_counted():
    office = Office('allow.currency = ["EUR"]', TIERS)
    for amount in (1, 20, 60, 150, 300, 4000, 9000):
        office.ask(
            {"amount": amount, "to": {"iban": "X"}, "items": [{"sku": 1}, {"sku": 2}], "currency": "EUR"}
        )
    replay = replayed(
        office,
        'allow.currency = ["EUR"]',
        'tiers = [{ field = "amount", below = 10, decide = "approve" }, { field = "amount", below = 50 },',
        '{ field = "amount", below = 100, decide = "approve" },',
        f'{{ field = "amount", below = 1000, reviewers = ["{BEN}"] }}]',
    )
    changes = {"become_automatic": 1, "become_refused": 1, "go_to_a_person": 1, "go_to_others": 1}
    assert counts(replay) == {"requests": 7, "unchanged": 3} | changes
    assert replay.gates["g"].unchecked_fields == {"to.iban": 2, "items.sku": 2}
    assert replay.gates["g"].refusals == {"The gate g does not allow this amount, whoever is asked.": 1}


def test_what_a_person_declined_or_edited_and_would_go_through_is_listed():
    office = Office("")
    for _ in range(2):
        office.ask({"amount": 5}, "Twice").decline("No proof")
    edited = office.ask({"amount": 7, "n": 1}, "Too much", editable=["amount"])
    edited.edit(amount=6)
    edited.approve()
    office.ask({"amount": 5, "n": 2}, "Fine").approve()
    found = [(o.title, o.was, o.reviewer, o.guidance) for o in replayed(office, ALL).objections]
    assert found == [("Twice", "declined", ANA, "No proof")] * 2 + [("Too much", "edited", ANA, None)]


def test_a_decline_that_would_still_happen_still_keeps_the_same_action_with_a_person():
    office = Office("")
    office.ask({"amount": 60}, target="a").decline()
    office.ask({"amount": 1}, target="a").decline()
    assert counts(replayed(office, TIERS)) == {"requests": 2, "unchanged": 2}


def test_a_decline_that_silence_would_have_beaten_is_listed():
    office = Office("")
    slow = office.ask({"n": 1}, "Slow")
    office.wait(2 * HOUR)
    slow.decline()
    office.ask({"n": 2}, "Quick").decline()
    replay = replayed(office, 'on_timeout = "proceed"', 'expires_in = "1h"')
    assert [objection.title for objection in replay.objections] == ["Slow"]


def test_earlier_requests_fill_the_daily_limit_and_calibration_stands_as_it_does_today():
    office = Office("")
    office.ask({"amount": 1})
    office.wait(HOUR)
    office.ask({"amount": 2})
    office.ask({"amount": 3})
    today = Ledger(id="g", calibrated=5, counted={int(office.now // HOUR): 99})
    replay = replayed(office, "daily_count = 2", "calibrate = 5", ALL, since=office.now, records=[today])
    assert counts(replay) == {"requests": 2, "become_automatic": 1, "unchanged": 1}


def test_excerpts_and_erased_asks_are_not_replayable_and_a_clash_of_keys_is_left_out():
    office = Office(TIERS)
    office.ask({"amount": 9000, "text": "a" * 5000})
    del office.ask({"amount": 1}).events("asked")[0]["ask"]
    assert [office.fate({"amount": n}, key="k") for n in (1, 2)] == ["approved", "refused"]
    assert counts(replayed(office, ALL)) == {"requests": 3, "not_replayable": 2, "unchanged": 1}


def test_silence_would_not_have_passed_the_daily_limit():
    office = Office("")
    for n in range(3):
        office.ask({"n": n})
    office.wait(30 * DAY)
    replay = replayed(office, 'on_timeout = "proceed"', 'expires_in = "1h"', "daily_count = 1")
    assert (counts(replay)["requests"], counts(replay)["unchanged"]) == (3, 2)
