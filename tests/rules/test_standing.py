import random
import re
import tomllib
from collections import Counter
from datetime import date
from functools import partial

import pytest
from pydantic import SecretStr

from office import ANA, BEN, CY, DAY, HOUR, MINUTE, Office, text_of
from sayso.testing import FakeSayso
from sayso_core.erasure import erase_request
from sayso_core.people.groups import Group
from sayso_core.people.identity import set_removed
from sayso_core.people.membership import set_members
from sayso_core.policy.explanation import flags, forecast, rows
from sayso_core.policy.gates import Gates
from sayso_core.protocol.ask import Ask
from sayso_core.requests.grants import end_own
from sayso_core.requests.pausing import pause, resume
from sayso_core.requests.request import Request
from sayso_core.requests.revoke import revoke
from sayso_core.requests.rollback import note_rollback
from sayso_core.views.card import card
from sayso_core.views.standing import given_by, section
from sayso_core.views.view import View

STANDING = 'standing = { for = "1h", most = 3, vary = ["description"] }'
TIER = f"tiers = [{{ {STANDING} }}]"
OPS = f'reviewers = ["@ops"]\n{TIER}\n[groups.ops]'
BUTTON = "Approve, and the same for 1 h"
MAKE = {"command": "make", "description": "Build"}


def ask(office, payload=MAKE, **options):
    return office.ask(payload, **{"run": "r1"} | options)


def drawn(asked, by=ANA):
    return card(asked.request, asked.office.reader(by))


def stand(asked, by=ANA, view=None):
    said = text_of(asked.office.press(view or drawn(asked, by), BUTTON, by=by))
    asked.office.wait()
    return said


def granted(*lines, by=ANA, **options):
    office = Office(*lines or [TIER])
    office.wait()
    first = ask(office, **options)
    stand(first, by)
    assert first.fate == "approved" and f"Approved by {by}, and the same for 1 h" in first.card(by)
    office.wait(1)
    return office


def listed(office, by=ANA):
    given = office.act(partial(given_by, email=by))
    return text_of(View("", section(given, office.reader(by)))).strip()


def fill(office, *members):
    office.act(lambda change: set_members(change, change.get(Group, "@ops"), members, {}, by="operator"))


def test_the_card_says_what_the_button_covers():
    assert (
        f"“{BUTTON}” also approves up to 3 more requests in your name, unseen, including any that wait now: "
        "from support, in this run, at this gate and tier, with everything the same except “description”."
    ) in ask(Office(TIER)).card()
    bounded = Office(
        'tiers = [{ field = "n", up_to = 9, standing = { for = "90m", vary = ["n", "title"] } }]'
    )
    text = ask(bounded, {"n": 1}).card()
    assert "[Approve, and the same for 1 h 30 min]" in text
    assert "except “n”, the title, within n up to 9." in text


def test_each_use_is_a_request_of_its_own_in_the_name_of_the_giver():
    office = granted()
    use = ask(office, MAKE | {"description": "Again"})
    decision = use.decision
    assert (decision.status, decision.by, decision.reviewer) == ("approved", "reviewer", ANA)
    assert decision.reason == f"Approved by {ANA} under their standing approval (1 of 3)."
    assert decision.payload["description"] == "Again"
    [grant] = [event for event in office.events if event["event"] == "standing_granted"]
    [decided] = use.events("decided")
    assert (decided["reviewer"], decided["standing"]) == (ANA, grant["request"])
    assert not use.events("voted") and use.id not in office.told()
    assert use.claim().error is None and use.claim().error == "OutcomeUnknown"
    assert "run r1 · support · used 1 of 3 · until" in listed(office) and "make" in listed(office)
    assert [ask(office).fate for _ in range(3)] == ["approved", "approved", [ANA]]
    assert not listed(office)


@pytest.mark.parametrize(
    "other",
    [
        {"payload": {"command": "make "}},
        {"payload": MAKE | {"sudo": None}},
        {"payload": MAKE | {"Description": "x"}},
        {"agent": "other"},
        {"run": "r2"},
        {"run": None},
        {"gate": "h"},
        {"title": "Other"},
        {"target": "prod"},
        {"folder": "/"},
        {"server": "shop"},
        {"why": "Because"},
        {"author": BEN},
        {"reviewers": [ANA]},
        {"valid_for": "1m"},
        {"attachments": [("a.txt", b"a")]},
    ],
    ids=str,
)
def test_any_other_difference_goes_to_a_person(other):
    office = granted(TIER, '[gates."*"]', TIER)
    assert ask(office, **other).decision is None
    assert ask(office, {"command": "make"}, key="k", expires_in="1m").fate == "approved"


def test_types_files_and_sibling_tools_tell_requests_apart():
    day, file = {"on": date(2030, 1, 1), "n": 1}, [("a.txt", b"a")]
    office = Office("", '[gates."mcp_*"]', TIER)
    first = ask(office, day, gate="mcp_a", attachments=file)

    def arrive(change):
        request = change.get(Request, first.id)
        request.outbox.files[ANA] = {0: "arrived"}
        change.put(request)

    assert BUTTON not in first.card()
    office.act(arrive)
    stand(first)
    same = {"payload": day, "gate": "mcp_a", "attachments": file}
    for other in (
        {"payload": day | {"on": "2030-01-01"}},
        {"payload": day | {"n": True}},
        {"gate": "mcp_b"},
        {"attachments": [("a.txt", b"b")]},
    ):
        assert ask(office, **same | other).decision is None
    assert ask(office, **same).fate == "approved"


@pytest.mark.parametrize(
    "options",
    [
        {"run": None},
        {"payload": None, "question": True},
        {"reviewers": [ANA, BEN], "quorum": 2},
        {"payload": {"password": "hunter2hunter2"}},
        {"payload": {"value": SecretStr("s")}},
        {"payload": {"command": "curl https://ana:hunter2hunter2@example.com"}},
        {"payload": "curl https://ana:hunter2hunter2@example.com"},
        {"target": "https://ana:hunter2hunter2@example.com"},
    ],
    ids=str,
)
def test_nothing_is_offered_where_sameness_cannot_be_told_or_one_yes_is_not_enough(options):
    text = ask(Office(TIER), **options).card()
    assert "[Decline]" in text and "the same" not in text


def test_a_secret_cannot_hide_behind_text_that_reads_the_same():
    office = granted(payload={"value": "[hidden]"})
    assert ask(office, {"value": SecretStr("s")}).fate == [ANA]
    assert ask(office, {"value": "[hidden]", "description": SecretStr("s")}).fate == "approved"


def test_nothing_is_offered_after_an_edit_a_hand_over_a_decline_or_a_rollback():
    office = Office(TIER)
    edited, passed, rechecked = ask(office, editable=["command"]), ask(office), ask(office)
    old = drawn(rechecked)
    edited.edit(command="ls")
    passed.pass_to(BEN)
    assert BUTTON not in edited.card() + passed.card(BEN)
    ask(office).decline()
    assert BUTTON not in ask(office).card()
    assert "nothing was approved" in stand(rechecked, view=old) and BUTTON not in rechecked.card()
    rechecked = ask(office, {"command": "ls"})
    office.act(lambda change: note_rollback(change, "restored", office.now))
    office.wait()
    assert BUTTON not in rechecked.card()


def test_nothing_is_offered_while_a_rule_wants_a_person_to_look():
    assert BUTTON not in ask(Office("calibrate = 2", TIER)).card()
    used_up = Office(
        "daily_count = 0", f'tiers = [{{ when.command = ["make"], decide = "approve" }}, {{ {STANDING} }}]'
    )
    assert BUTTON not in ask(used_up).card()
    pushes = Office(f'tiers = [{{ when.command = ["git push **"] }}, {{ {STANDING} }}]')
    assert BUTTON not in ask(pushes, {"command": "ls; git push"}).card()
    assert BUTTON in ask(pushes).card()


def test_a_button_grants_only_what_stood_beside_it():
    office = Office(TIER)
    first = ask(office)
    old = drawn(first)
    office.rules(TIER.replace("most = 3", "most = 300"))
    assert "has changed" in stand(first, view=old) and first.fate == [ANA]


def test_only_someone_who_may_approve_grants_and_not_too_soon():
    office = Office(TIER, pacing=True)
    first = ask(office)
    assert "not yours" in stand(first, BEN, drawn(first))
    screen = office.review()
    assert "only just appeared" in stand(first, view=screen) and not listed(office)
    office.wait(2)
    assert "Approved, and the same for a while: Refund" in stand(first, view=screen)
    assert ask(office).fate == "approved"


def test_open_requests_that_it_covers_are_approved_with_it_up_to_the_most():
    office = Office(TIER)
    edited, passed, first, *alike = (ask(office, editable=["description"]) for _ in range(7))
    other = ask(office, {"command": "make install"})
    edited.edit(description="Mine")
    passed.pass_to(BEN)
    stand(first)
    assert [each.fate for each in (edited, passed, other)] == [[ANA], [BEN], [ANA]]
    assert [each.fate for each in alike] == ["approved"] * 3 + [[ANA]]


def test_a_member_grants_for_their_group_and_an_author_for_nothing_of_their_own():
    office = Office("self_approval = false", OPS)
    fill(office, ANA, BEN, CY)
    first, with_another, bens = ask(office), ask(office), ask(office, author=BEN)
    assert (first.fate, with_another.fate) == ([BEN], [CY])
    assert "may not approve your own" in stand(first, ANA, drawn(first, BEN))
    stand(first, BEN)
    assert with_another.decision.reviewer == ask(office).decision.reviewer == BEN
    assert bens.decision is ask(office, author=BEN).decision is None


def test_a_backlog_is_approved_only_once_it_is_known_not_to_be_withdrawn_or_late():
    office = granted()
    kept, withdrawn = ask(office, queued=30), ask(office, queued=30)
    late = ask(office, queued=30, expires_in="10s")
    assert kept.decision is None
    withdrawn.cancel()
    office.wait()
    assert [each.fate for each in (kept, withdrawn, late)] == ["approved", "cancelled", "expired"]
    assert "used 1 of 3" in listed(office)


def test_a_use_respects_declines_of_its_own_action():
    office = Office('tiers = [{ standing = { for = "1h", vary = ["target"] } }]')
    for target in ("once", "twice", "twice"):
        ask(office, target=target).decline()
    office.wait(1)
    stand(ask(office, target="fine"))
    assert [ask(office, target=each).fate for each in ("once", "twice", "new")] == [
        [ANA],
        "refused",
        "approved",
    ]


def _revoke_a_use(office):
    use = ask(office)
    office.act(lambda change: revoke(change, change.get(Request, use.id), "reviewer", ANA))


ENDINGS = {
    "time": lambda office: office.wait(HOUR),
    "tap": lambda office: office.act(lambda change: end_own(change, ANA, "")),
    "decline": lambda office: (ask(office, run="r2").decline(), office.wait(1)),
    "revoke": _revoke_a_use,
    "pause": lambda office: (
        office.act(partial(pause, by="op", reason="Stop")),
        office.act(partial(resume, by="op")),
    ),
    "rules": lambda office: (office.rules('tool = "x"', OPS), office.rules(OPS)),
    "away": lambda office: (office.away(ANA, 1), office.away(ANA, None)),
    "leaver": lambda office: [
        office.act(partial(set_removed, email=ANA, removed=gone)) for gone in (True, False)
    ],
    "group": lambda office: (fill(office, BEN), fill(office, ANA)),
    "restore": lambda office: office.act(lambda change: note_rollback(change, "restored", office.now)),
}


@pytest.mark.parametrize("ending", ENDINGS)
def test_it_ends_for_good_even_if_the_cause_is_undone(ending):
    office = Office(OPS)
    fill(office, ANA)
    stand(ask(office))
    office.wait(1)
    assert ask(office).fate == "approved" and listed(office)
    ENDINGS[ending](office)
    office.now += 1
    assert ask(office).fate == [ANA] and not listed(office)


def test_revoking_the_approval_that_began_it_revokes_its_unclaimed_uses():
    office = Office(TIER)
    first, other = ask(office), ask(office, run="r2")
    stand(first), stand(other)
    office.wait(5)
    ran, quick, idle, unrelated = ask(office), ask(office), ask(office), ask(office, run="r2")
    ran.claim()
    office.press(drawn(first), "Revoke")
    assert quick.claim().decision.status == "cancelled"
    office.wait()
    assert (ran.fate, idle.fate, unrelated.fate) == ("approved", "cancelled", "approved")
    assert idle.decision.reviewer == ANA and len(idle.events("revoked")) == 1


def test_what_concerns_others_does_not_end_it():
    office = granted()
    office.act(partial(pause, by="op", reason="Stop", agent="other"))
    ask(office, {"command": "rm"}).decline()
    office.away(BEN, 1)
    assert not office.act(lambda change: end_own(change, BEN, ""))
    assert ask(office).fate == "approved"


def test_a_tier_without_standing_reads_no_grant():
    office, read = Office('tiers = [{ decide = "ask" }]'), []

    class Records(dict):
        def get(self, name):
            read.append(name)
            return super().get(name)

    office.records = Records(office.records)
    ask(office).approve()
    ask(office).decline()
    office.wait()
    assert read and not [name for name in read if name.startswith("grant")]


@pytest.mark.parametrize("seed", range(12))
def test_no_sequence_gets_more_out_of_a_standing_approval_than_its_card_said(seed):
    rng, office = random.Random(seed), Office(OPS)
    fill(office, ANA)
    asked, promises, uses = {}, {}, Counter()
    changes = [{"run": "r2"}, {"agent": "other"}, {"target": "t"}, {"author": BEN}, {"command": "make all"}]

    def new():
        facts = {"command": "make"} | (rng.choice(changes) if rng.random() < 0.3 else {})
        options = dict(facts)
        payload = {"command": options.pop("command"), "description": str(rng.random())}
        one = ask(office, payload, queued=rng.choice([0, 0, 0, 5]), editable=["command"], **options)
        asked[one.id] = one, facts

    def press(one, facts):
        if said := re.search(r"same for (\d+) h” also approves up to (\d+) more", one.card()):
            office.press(drawn(one), BUTTON)
            if one.fate == "approved":
                promises[one.id] = {
                    "facts": facts,
                    "most": int(said[2]),
                    "until": office.now + int(said[1]) * HOUR,
                }

    def end(name):
        ENDINGS[name](office)
        for promise in promises.values():
            promise["until"] = min(promise["until"], office.now)

    def decline(one, facts):
        one.decline()
        for promise in promises.values():
            if one.fate == "declined" and promise["facts"] == facts:
                promise["until"] = min(promise["until"], office.now)

    for _ in range(60):
        office.now += 1
        seen, roll = len(office.events), rng.random()
        waiting = [each for each in asked.values() if each[0].fate == [ANA]]
        if roll < 0.5 or not waiting:
            new()
        elif roll < 0.7:
            press(*rng.choice(waiting))
        elif roll < 0.73:
            decline(*rng.choice(waiting))
        elif roll < 0.8:
            one = rng.choice(waiting)[0]
            rng.choice([one.cancel, partial(one.edit, command="ls")])()
        elif roll < 0.86:
            office.wait()
            end(rng.choice(["tap", "pause", "rules", "away", "leaver", "group", "restore"]))
        else:
            office.wait(rng.choice([0, 25 * MINUTE, 25 * MINUTE, DAY]))
        for event in office.events[seen:]:
            if (
                event["event"] == "decided"
                and event["status"] == "approved"
                and event["request"] not in promises
            ):
                promise, (one, facts) = promises[event["standing"]], asked[event["request"]]
                uses[event["standing"]] += 1
                assert facts == promise["facts"] and one.decision.payload["command"] == facts["command"]
                assert uses[event["standing"]] <= promise["most"] and event["reviewer"] == ANA
                assert one.request.verdict.at <= promise["until"]
    assert promises


def gates(*lines):
    return Gates.model_validate(tomllib.loads("\n".join(["[gates.g]", *lines])))


@pytest.mark.parametrize(
    ("table", "problem"),
    [
        (f"permanent = true\n{TIER}", "a permanent gate needs a person each time"),
        (f"quorum = 2\n{TIER}", "cannot stand for a quorum"),
        (f'tiers = [{{ decide = "approve", {STANDING} }}]', "asks nobody; remove standing"),
        ("tiers = [{ standing = { most = 2 } }]", "standing.for"),
        (TIER.replace("1h", "8d"), "at most a week"),
        (TIER.replace("description", "*"), "name each payload field in full"),
        (f'tiers = [{{ when.description = ["rm **"], decide = "refuse" }}, {{ {STANDING} }}]', "out of vary"),
    ],
)
def test_the_gates_file_refuses_a_standing_approval_that_makes_no_sense(table, problem):
    with pytest.raises(ValueError, match=problem):
        gates(table)


def test_gates_check_and_test_say_what_one_yes_may_cover():
    file = gates(TIER.replace('"description"', '"description", "path"'))
    words = "one yes may cover 3 more requests of a run for 1 h, with everything the same"
    words += " except “description”, “path”"
    assert ("Standing", f"anything: {words}") in rows(file.gates["g"])
    [flag] = [flag for flag in flags(file.gates["g"], date.min) if "vary" in flag]
    assert "covers any path" in flag
    assert f"Standing: {words}." in forecast(file, "a", Ask(title="T", gate="g", author=ANA))


def test_the_double_gives_a_standing_approval():
    with FakeSayso(gates=f"[gates.g]\n{TIER}") as fake:
        waiting = [fake.submit("Build", MAKE, gate="g", run="r1") for _ in range(2)]
        fake.approve(standing=True)
        assert all(ticket.wait() for ticket in waiting)
        assert "(2 of 3)" in fake.ask("Build", MAKE, gate="g", run="r1").reason
        fake.submit("Build", MAKE, gate="g")
        with pytest.raises(AssertionError, match="allows no standing approval"):
            fake.approve(standing=True)


def test_a_decline_of_any_request_that_it_covers_ends_it():
    office = Office('tiers = [{ standing = { for = "1h", vary = ["target"] } }]')
    passed = ask(office, target="a")
    passed.pass_to(BEN)
    stand(ask(office, target="b"))
    assert ask(office, target="c").fate == "approved"
    passed.decline()
    assert ask(office, target="c").fate == [ANA]


def test_what_varies_stays_within_its_tier_and_may_be_inside_a_list():
    vary = '{ for = "1h", vary = ["n", "lines.note"] }'
    office = Office(f'tiers = [{{ field = "n", up_to = 9, standing = {vary} }}, {{ standing = {vary} }}]')
    stand(ask(office, {"n": 1, "lines": [{"sku": 1, "note": "a"}]}))
    others = [(9, [{"sku": 1, "note": "b"}]), (10, [{"sku": 1}]), (1, [{"sku": 2}]), (1, [{"sku": 1}] * 2)]
    assert [ask(office, {"n": n, "lines": lines}).fate for n, lines in others] == ["approved", *[[ANA]] * 3]


def test_erasing_a_request_ends_what_covers_it():
    office = granted()
    office.act(partial(erase_request, name=ask(office).request.name))
    assert not listed(office) and ask(office).fate == [ANA]


def test_someone_who_is_away_grants_nothing():
    office = Office(TIER)
    asked = ask(office, expires_in="14d")
    before = drawn(asked)
    office.away(ANA, 1)
    assert "marked as away" in stand(asked, view=before) and asked.fate == [ANA]


def test_an_open_request_is_not_covered_once_its_own_action_was_declined():
    office = Office('tiers = [{ standing = { for = "1h", vary = ["target"] } }]')
    waiting, other = ask(office, target="a"), ask(office, target="b")
    ask(office, target="a").decline()
    office.wait(1)
    stand(ask(office, target="c"))
    assert (waiting.fate, other.fate) == ([ANA], "approved")
