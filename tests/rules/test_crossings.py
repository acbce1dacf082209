"""Rules that hold where two features meet."""

from functools import partial

import pytest

from office import ANA, BEN, CY, HOUR, MINUTE, TIERS, Office, text_of
from sayso_core.erasure import erase_request
from sayso_core.outbox.notices import FOLLOW_INBOX_FOR, INBOX, follow_inbox
from sayso_core.outbox.owed import Ref
from sayso_core.requests.batches import Batch
from sayso_core.requests.pausing import pause, resume
from sayso_core.requests.request import Request
from sayso_core.requests.revoke import take_back
from sayso_core.requests.rollback import note_rollback
from sayso_core.views.card import card
from sayso_core.views.listing import Listing, Row
from sayso_core.views.notices import batch_message

PROCEED = ('on_timeout = "proceed"', 'expires_in = "1h"')
OPS = f'[groups.ops]\nmembers = ["{BEN}", "{CY}"]'
REFUSED = {"amount": 99_999}


def fates(items):
    return [item.fate for item in items]


def pause_for(office, seconds):
    office.act(partial(pause, by="operator", reason="Incident"))
    office.wait(seconds)
    office.act(partial(resume, by="operator"))


def revoke(asked):
    asked.office.act(lambda change: take_back(change, change.get(Request, asked.id), ANA))


def message_of(items):
    office, rows = items[0].office, [Row(item.request) for item in items]
    batch = Batch.decode(office.records[f"batch:{rows[0].request.batch}"])
    return text_of(batch_message(batch, Listing(rows, len(rows)), office.reader(ANA)))


def test_a_page_cannot_approve_items_that_took_the_place_of_those_on_it():
    office = Office(TIERS)
    shown, _ = office.batch([{"amount": 60}, REFUSED], seed="s")
    screen = office.review(shown.request.batch)
    swapped, _ = office.batch([{"amount": 199}, REFUSED], seed="s", key=None)
    office.press(screen, "Approve this page")
    assert shown.fate == "approved" and swapped.decision is None


def test_asking_for_a_batch_again_does_not_lift_the_halt_of_a_revocation():
    office = Office(TIERS)
    ask = partial(office.batch, [{"amount": 60}, {"amount": 70}, REFUSED], "s", {"on_reject": "halt"})
    first, second, _ = ask()
    first.approve(), second.approve()
    revoke(first)
    ask()
    assert second.claim().decision.status == "cancelled"


def test_asking_for_a_batch_again_does_not_count_a_revoked_item():
    office = Office(TIERS)
    plan = {"trigger": "threshold", "count": 2}
    ask = partial(office.batch, [*({"amount": n} for n in (60, 70, 80)), REFUSED], "s", plan)
    first, second, *_ = ask()
    first.approve()
    revoke(first)
    ask()
    second.approve()
    assert not office.released(second)


@pytest.mark.parametrize("swept_first", [True, False])
def test_a_request_that_was_held_at_a_rollback_goes_to_a_person_with_the_warning(swept_first):
    office = Office(TIERS)
    office.wait()
    held = office.ask({"amount": 5}, queued=10)
    office.act(partial(note_rollback, cause="restored", whole_until=office.now))
    if not swept_first:
        del office.lists["sweep:open"]
    office.wait()
    assert held.fate == [ANA] and "may have run" in held.card()


def test_a_pause_is_not_time_to_object():
    office = Office(*PROCEED)
    in_time = office.ask({"n": 1})
    office.deliver()
    office.delivering = False
    late = office.ask({"n": 2})
    office.wait(59 * MINUTE)
    office.delivering = True
    pause_for(office, HOUR)
    office.wait(2 * MINUTE)
    assert fates([in_time, late]) == ["approved", "expired"]


@pytest.mark.parametrize("limit", [{"expires_in": "1h"}, {"gives_up_after": "2h"}])
def test_an_agent_cannot_have_a_request_go_ahead_outside_its_reviewers_hours(limit):
    office = Office(*PROCEED, 'reviewers = ["@ops"]', OPS, 'hours = "Mon-Sun 20:00-23:00"')
    office.wait()
    patient, hurried = office.ask({"n": 1}), office.ask({"n": 2}, **limit)
    text = hurried.card(hurried.fate[0])
    office.wait(14 * HOUR)
    assert fates([patient, hurried]) == ["approved", "expired"] and "Goes ahead" not in text


def test_items_go_ahead_only_if_their_batchs_message_said_so():
    office = Office(*PROCEED)
    office.ask({"n": 1}).decline()
    unwarned, warned = office.batch([{"n": 1}, {"n": 2}]), office.batch([{"n": 3}, {"n": 4}])
    assert "ahead" not in message_of(unwarned[:1]) and "ahead" in message_of(warned[:1])
    office.wait(HOUR)
    assert fates(unwarned + warned) == ["expired"] * 2 + ["approved"] * 2


def test_no_item_goes_ahead_behind_one_that_takes_the_warning_off_the_message():
    office = Office(*PROCEED)
    office.ask({"n": 2}).decline()
    first, *rest = office.batch([{"n": n} for n in (1, 2, 3)])
    office.deliver()
    first.approve()
    assert "ahead" not in message_of(rest[:1])
    office.wait(HOUR)
    assert fates(rest) == ["expired"] * 2


def test_a_batchs_message_that_says_paused_is_no_warning():
    office = Office(*PROCEED)
    office.delivering = False
    items = office.batch([{"n": 1}, {"n": 2}])
    office.act(partial(pause, by="operator", reason="Incident"))
    office.wait()
    office.delivering = True
    office.deliver()
    assert "ahead" not in message_of(items)
    pause_for(office, MINUTE)
    office.wait(HOUR)
    assert fates(items) == ["expired"] * 2


def redrawn_by_erasing(asked, people):
    office = asked.office
    for person in people:
        office.act(partial(follow_inbox, person=person, platform="chat", home=Ref(person, "home")))
    office.wait(FOLLOW_INBOX_FOR + MINUTE)
    office.redraws.clear()
    office.act(partial(erase_request, name=f"request:{asked.id}"))
    office.wait(MINUTE)
    return {person for person, about in office.redraws if about == INBOX}


def test_an_erasure_redraws_the_inboxes_of_the_author_and_of_the_whole_group():
    office = Office('reviewers = ["@ops"]', OPS)
    office.wait()
    asked = office.ask({"customer": "Zed"})
    asked.decline()
    assert redrawn_by_erasing(asked, [ANA, BEN, CY]) == {ANA, BEN, CY}


def test_erasing_a_use_redraws_the_inbox_that_lists_its_grant():
    office = Office(f'reviewers = ["{BEN}"]', 'tiers = [{ standing = { for = "9h" } }]')
    first = office.ask({"customer": "Zed"}, run="r")
    office.press(card(first.request, office.reader(BEN)), "Approve, and the same for 9 h", by=BEN)
    use = office.ask({"customer": "Zed"}, run="r")
    assert use.fate == "approved" and BEN in redrawn_by_erasing(use, [BEN])
