"""What a reviewer, an agent or the operator may not do, and that trying changes nothing."""

from functools import partial

import pytest

from office import ANA, BEN, CY, DEE, Office, text_of
from sayso_core.erasure import erase_request
from sayso_core.people.availability import set_away
from sayso_core.people.errors import FormError
from sayso_core.protocol import messages
from sayso_core.requests.answer import answer
from sayso_core.requests.assign import MAX_HANDOVERS
from sayso_core.requests.pausing import MAX_PAUSES, MAX_REASON, check_scope, pause
from sayso_core.views.card import card

AUTOMATIC = 'tiers = [{ decide = "approve" }]'


def test_a_question_cannot_be_approved_and_a_request_cannot_be_answered():
    office = Office()
    question, request = office.ask(question=True), office.ask({"amount": 120})
    assert "This is a question" in question.approve()
    assert "This is not a question" in request.click(answer, ANA, "Yes")
    assert question.fate == request.fate == [ANA]


def test_an_answer_is_one_of_the_choices_or_some_text():
    office = Office()
    closed, open = office.ask(question=True, choices=["Yes", "No"]), office.ask(question=True)
    for position in ("2", "-1", "Yes", ""):
        assert closed.click(answer, ANA, position) == "Choose one of these."
    assert "Write something" in open.click(answer, ANA, " \n")
    assert closed.fate == open.fate == [ANA]


def test_only_what_the_agent_offered_can_be_edited():
    asked = Office().ask({"amount": 120, "to": "kim"}, editable=["amount"])
    assert asked.edit(amount=60, to="eve") == "This cannot be edited."
    assert asked.request.ask.payload == {"amount": 120, "to": "kim"}


def test_an_edit_that_changes_nothing_costs_no_vote():
    asked = Office().ask({"amount": 120}, editable=["amount"], reviewers=[ANA, BEN], quorum=2)
    asked.approve(ANA)
    asked.edit(BEN, amount=120)
    asked.approve(BEN)
    assert asked.fate == "approved" and not asked.events("edited")


def test_a_request_is_passed_neither_to_someone_away_nor_for_ever():
    office = Office()
    office.away(CY, 7)
    asked = office.ask()
    assert asked.pass_to(CY) == f"{CY} is away."
    for turn in range(MAX_HANDOVERS):
        assert asked.pass_to([BEN, ANA][turn % 2]) is None
    assert "passed on too often" in asked.pass_to(DEE)


def test_a_strangers_click_shows_them_nothing_of_the_request():
    office = Office()
    asked = office.ask({"amount": 120}, editable=["amount"])
    (item,) = office.batch([{"amount": 120}])
    own, page = card(asked.request, office.reader(ANA)), office.review(item.request.batch)
    for view, label in ((own, "Approve"), (own, "Edit…"), (own, "Reply…"), (page, "Approve this page")):
        assert text_of(office.press(view, label, by=BEN)).strip() == "This request is not yours to answer."
    assert asked.fate == item.fate == [ANA]


def test_whoever_declined_an_escalated_item_has_no_second_say():
    office = Office()
    (item,) = office.batch(["a"], plan={"on_reject": "escalate"}, deputy=BEN)
    item.decline()
    assert "already has this request" in item.pass_to(ANA) and item.fate == [BEN]


def test_a_decline_stands_if_there_is_no_deputy_to_appeal_to():
    (item,) = Office().batch(["a"], plan={"on_reject": "escalate"})
    item.decline()
    assert item.fate == "declined"


def test_new_reviewers_cannot_overrule_a_decline_that_was_under_appeal():
    office = Office(f'reviewers = ["{ANA}"]', f'deputy = "{BEN}"', 'batch.on_reject = "escalate"')
    (item,) = office.batch(["a"], plan={"on_reject": "escalate"})
    item.decline()
    assert item.fate == [BEN]
    office.rules(f'reviewers = ["{CY}"]')
    office.wait()
    assert item.fate == "refused" and "It had been declined" in item.decision.reason


@pytest.mark.parametrize("options", [{"question": True}, {"reviewers": [ANA, BEN]}, {"quorum": 2}])
def test_no_tier_approves_what_the_agent_wants_a_person_for(options):
    office = Office(AUTOMATIC, f'reviewers = ["{ANA}", "{BEN}"]')
    assert (office.fate(), office.fate(**options)) == ("approved", [ANA, BEN])


def test_an_allowlist_matches_no_object():
    office = Office('allow = { to = ["*"] }')
    assert (office.fate({"to": "kim"}), office.fate({"to": {"name": "kim"}})) == ([ANA], "refused")


def test_another_agent_can_neither_cancel_nor_claim():
    office = Office()
    open, approved = office.ask("a"), office.ask("b")
    approved.approve()
    for kind, asked in ((messages.Cancel, open), (messages.Claim, approved)):
        assert office.send(kind(mid=office.mint(), id=asked.id), "billing").error == "UnknownTicket"
    assert open.fate == [ANA] and approved.request.claim is None


def test_a_decline_cannot_be_claimed():
    asked = Office().ask()
    asked.decline()
    assert asked.claim().decision.status == "declined" and not asked.events("claimed")


@pytest.mark.parametrize("order", ["claim, give back, claim", "give back, claim"])
def test_a_late_copy_of_a_claim_that_was_given_back_does_not_spend_the_approval(order):
    office = Office()
    asked = office.ask()
    asked.approve()
    claim = messages.Claim(mid=office.mint(), id=asked.id)
    unused = messages.Report(
        mid=office.mint(), id=asked.id, claim=claim.mid, outcome="unknown", started=False
    )
    receipts = [office.send(claim if step == "claim" else unused) for step in order.split(", ")]
    assert "given back" in receipts[-1].message and asked.request.claim is None
    assert asked.claim().error is None and asked.claim().error == "OutcomeUnknown"


def test_only_the_claim_that_was_granted_is_reported_and_only_once():
    office = Office(AUTOMATIC)
    asked = office.ask()

    def report(claim, **how):
        return office.send(messages.Report(mid=office.mint(), id=asked.id, claim=claim, **how))

    assert report(office.mint(), outcome="done").error == "UnknownTicket"
    asked.claim()
    granted = asked.request.claim.id
    assert report(office.mint(), outcome="unknown", started=False).error == "UnknownTicket"
    report(granted, outcome="failed")
    report(granted, outcome="done")
    report(granted, outcome="unknown", started=False)
    assert [event["outcome"] for event in asked.events("outcome")] == ["failed"]
    assert asked.claim().error == "AlreadyRan"


@pytest.mark.parametrize(
    ("last_day", "deputy", "said"),
    [
        ("2020-01-01", None, "today or a later day"),
        ("2999-01-01", None, "within ten years"),
        ("", ANA, "their own deputy"),
        ("", "@nobody", "no group @nobody"),
    ],
)
def test_leave_needs_a_day_to_come_and_a_deputy_who_is_someone_else(last_day, deputy, said):
    with pytest.raises(FormError) as refused:
        Office().act(lambda change: set_away(change, ANA, last_day, deputy, by=ANA))
    assert said in " ".join(refused.value.errors.values())


def test_a_pause_needs_a_reason_and_there_is_always_room_to_pause_everything():
    office = Office()

    def stop(reason="Looks wrong", **scope):
        office.act(partial(pause, by="olga", reason=reason, **scope))

    for reason in (" ", "x" * (MAX_REASON + 1)):
        with pytest.raises(FormError):
            stop(reason)
    for number in range(MAX_PAUSES):
        stop(gate=f"g{number}")
    with pytest.raises(FormError):
        stop(gate="one more")
    assert office.fate() == [ANA]
    stop()
    assert office.fate() == "refused"


def test_a_misspelt_gate_cannot_be_paused():
    office = Office("")
    office.act(partial(check_scope, gate="g", agent=None))
    for gate in ("h", ""):
        with pytest.raises(FormError):
            office.act(partial(check_scope, gate=gate, agent=None))


def test_a_batch_with_no_time_is_refused_at_a_gate_that_releases_on_a_schedule():
    (item,) = Office('batch.trigger = "scheduled"').batch(["a"])
    assert item.fate == "refused" and "pass release_at=" in item.decision.reason


def test_an_approval_whose_request_was_erased_cannot_be_claimed():
    office = Office(AUTOMATIC)
    asked = office.ask({"amount": 120})
    office.act(partial(erase_request, name=asked.request.name))
    assert not asked.claim().decision.approved and not asked.events("claimed")


def test_two_reviewers_who_turn_out_to_be_one_person_have_one_say():
    office = Office()
    asked = office.ask(reviewers=[ANA, BEN], quorum=2)
    asked.approve(ANA)
    office.join(ANA, user=BEN)
    assert asked.approve(ANA)
    office.wait()
    assert asked.fate == "undeliverable" and len(asked.events("voted")) == 1


def test_a_reviewer_who_turns_out_to_be_the_author_loses_the_request():
    office = Office("self_approval = false", f'reviewers = ["{BEN}"]')
    asked = office.ask()
    office.join(ANA, user=BEN)
    assert asked.approve(ANA)
    office.wait()
    assert asked.fate == "undeliverable" and not asked.events("voted")
