"""The emergency stop and revoking, on core's rules."""

from functools import partial

import pytest

from office import ANA, BEN, DAY, HOUR, MINUTE, TIERS, Office, text_of
from sayso_core.requests.answer import answer
from sayso_core.requests.pausing import pause, paused_since, resume
from sayso_core.retention import purge
from sayso_core.views.card import card

WITH_ANA = f'reviewers = ["{ANA}"]'


def stop(office, **scope):
    office.act(partial(pause, by="olga", reason="Refunds look wrong", **scope))


def carry_on(office, **scope):
    return office.act(partial(resume, by="olga", **scope))


def test_no_yes_counts_from_the_moment_of_a_pause_but_a_no_does():
    office = Office(f'reviewers = ["{ANA}", "{BEN}"]', "quorum = 2")
    asked, other, question = office.ask({"n": 1}), office.ask({"n": 2}), Office()
    stop(office)
    assert "Refunds look wrong" in asked.approve(ANA)
    assert asked.request.votes == []
    other.decline()
    assert other.fate == "declined"
    carry_on(office)
    asked.approve(ANA), asked.approve(BEN)
    assert asked.fate == "approved"

    asked = question.ask(question=True)
    stop(question)
    assert "Refunds look wrong" in asked.click(answer, ANA, "Yes")


def test_a_new_ask_is_refused_and_neither_its_key_nor_what_it_would_replace_is_touched():
    office = Office(WITH_ANA, TIERS)
    first = office.ask({"amount": 100}, key="a")
    stop(office)
    assert office.fate({"amount": 101}, key="a", replace=True) == "refused"
    small = office.ask({"amount": 1}, key="b")
    assert (small.fate, small.decision.by) == ("refused", "operator")
    assert "Refunds look wrong" in small.decision.reason
    assert office.fate({"amount": 100}, key="a") == first.fate == [ANA]
    carry_on(office)
    assert office.fate({"amount": 1}, key="b") == "approved"


@pytest.mark.parametrize("swept", [True, False])
def test_deadlines_and_approvals_keep_the_time_that_they_had_left(swept):
    office = Office(WITH_ANA, 'expires_in = "1h"', 'valid_for = "1h"')
    waiting, approved, late = office.ask({"n": 1}), office.ask({"n": 2}), office.ask({"n": 3})
    approved.approve(), late.approve()
    office.wait(50 * MINUTE)
    stop(office)
    office.now += DAY
    if swept:
        stop(office, gate="g")
        office.wait(DAY)
        assert approved.claim().error == "StillPending"
        assert approved.decision.as_of(office.now).approved
    assert not office.act(partial(purge, name=f"request:{approved.id}"))
    carry_on(office)
    office.wait(9 * MINUTE)
    assert waiting.fate == [ANA]
    assert approved.decision.as_of(office.now).approved
    assert approved.claim().model_dump(exclude_defaults=True) == {}
    office.wait(2 * MINUTE)
    assert waiting.fate == late.claim().decision.status == "expired"


def test_a_pause_does_not_revive_a_stale_approval():
    office = Office(WITH_ANA, 'valid_for = "1h"')
    asked = office.ask({"n": 1})
    asked.approve()
    office.wait(2 * HOUR)
    stop(office)
    office.wait(DAY)
    assert asked.claim().decision.status == "expired"
    carry_on(office)
    assert asked.claim().decision.status == "expired"


def test_neither_silence_nor_a_held_request_goes_through_until_the_pause_ends():
    office = Office(WITH_ANA, TIERS, 'expires_in = "1h"', 'on_timeout = "proceed"')
    silent = office.ask({"amount": 100})
    office.wait(59 * MINUTE)
    held = office.ask({"amount": 1}, queued=5)
    stop(office)
    office.wait(DAY)
    assert silent.decision is held.decision is None
    carry_on(office)
    office.wait()
    assert (silent.fate, held.fate) == ([ANA], "approved")
    office.wait(2 * MINUTE)
    assert silent.fate == "approved"


def test_a_pause_covers_only_its_scope_and_outlasts_new_rules():
    office = Office(WITH_ANA, '[gates."mcp_*"]', WITH_ANA)
    stop(office, gate="mcp_pay*", agent="support")
    stop(office, agent="rogue")
    office.rules(WITH_ANA, 'valid_for = "1h"', '[gates."mcp_*"]', WITH_ANA)
    assert office.fate(gate="mcp_payout") == office.fate(agent="rogue") == "refused"
    assert office.fate(gate="mcp_read") == office.fate(gate="mcp_payout", agent="other") == [ANA]
    assert carry_on(office, agent="support") == []
    began = office.now
    assert len(carry_on(office, agent="rogue")) == 1
    assert (office.fate(agent="rogue"), office.fate(gate="mcp_payout")) == ([ANA], "refused")
    asked = [("rogue", began), ("rogue", began + 1), ("other", began)]
    found = [office.act(partial(paused_since, agent=agent, gate="g", at=at)) for agent, at in asked]
    assert found == [True, False, False]


def revoke_on_card(asked, by=ANA):
    office = asked.office
    return text_of(office.press(card(asked.request, office.reader(ANA)), "Revoke", by=by))


def test_a_revoked_approval_reads_as_cancelled_and_keeps_its_one_decision_and_its_key():
    office = Office(f'reviewers = ["{ANA}", "{BEN}"]', pacing=True)
    asked = office.ask({"n": 1}, key="k")
    asked.approve(ANA)
    assert "only just approved" in revoke_on_card(asked)
    office.wait(5)
    assert "no approval of yours" in revoke_on_card(asked, by=BEN)
    revoke_on_card(asked)
    assert (asked.fate, asked.decision.reviewer, asked.decision.payload) == ("cancelled", ANA, None)
    assert asked.claim().decision == asked.decision
    assert f"Revoked by {ANA}" in asked.card() and "[Revoke]" not in asked.card()
    assert [len(asked.events(kind)) for kind in ("decided", "revoked", "claimed")] == [1, 1, 0]
    assert office.fate({"n": 1}, key="k", replace=True) == "cancelled"


def test_a_claimed_approval_cannot_be_revoked():
    office = Office(WITH_ANA)
    asked = office.ask({"n": 1})
    asked.approve()
    before = card(asked.request, office.reader(ANA))
    asked.claim()
    assert "too late" in text_of(office.press(before, "Revoke"))
    assert asked.fate == "approved"


def test_a_revoked_item_counts_towards_no_trigger_and_halts_a_batch_that_halts():
    office = Office(WITH_ANA)
    items = office.batch([{"n": n} for n in range(3)], plan={"trigger": "threshold", "count": 2})
    items[0].approve()
    revoke_on_card(items[0])
    items[1].approve()
    assert not office.released(items[0])

    items = office.batch([{"m": n} for n in range(3)], plan={"on_reject": "halt"})
    items[0].approve(), items[1].approve()
    revoke_on_card(items[0])
    assert items[1].claim().decision.status == items[2].fate == "cancelled"
    assert office.released(items[0])
