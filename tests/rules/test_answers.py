"""The ways to answer: reasons, notes, replies, edits and passing on."""

import pytest

from office import ANA, BEN, TIERS, Office, text_of
from sayso_core.views.card import card
from sayso_core.views.view import Input

REASONS = 'decline_reasons = ["Wrong amount", "Zu früh: später"]'
NOTE = "Approve with a note…"


def shown(asked, email=ANA):
    return card(asked.request, asked.office.reader(email))


def inputs(form):
    return [block for block in form.blocks if isinstance(block, Input)]


def test_a_reason_means_what_its_button_showed_although_the_rules_have_changed():
    office = Office(REASONS)
    asked = office.ask({"amount": 1})
    before = shown(asked)
    office.rules('decline_reasons = ["Fraud", "Duplicate"]')
    office.press(before, "Decline: Zu früh: später")
    assert (asked.decision.status, asked.decision.guidance) == ("declined", "Zu früh: später")


@pytest.mark.parametrize("reasons", ['["a", "A "]', '[" "]', str(list("abcdef")), f'["{"x" * 61}"]'])
def test_reasons_that_would_make_poor_buttons_are_refused(reasons):
    with pytest.raises(ValueError, match="decline_reasons"):
        Office(f"decline_reasons = {reasons}")


def test_a_batchs_item_has_reasons_a_note_and_pass_to():
    office = Office(REASONS)
    first, second, third = office.batch([{"n": n} for n in range(3)])
    screen = office.press(office.review(first.request.batch), "Decline: Wrong amount")
    screen = office.press(office.press(screen, NOTE), "Approve", {"text": "Fine"})
    office.press(office.press(screen, "Pass to…"), "Pass on", {"email": f"Ben <{BEN}>"})
    assert (first.decision.guidance, second.decision.note, third.fate) == ("Wrong amount", "Fine", [BEN])


def test_each_approvers_note_reaches_the_agent_and_the_log_and_is_not_guidance():
    office = Office()
    asked = office.ask({"amount": 120}, reviewers=[ANA, BEN], quorum=2)
    for email, note in ((ANA, "Once\nonly"), (BEN, "Tell Cy")):
        form = office.press(shown(asked, email), NOTE, by=email)
        assert "amount: 120" in text_of(form)
        office.press(form, "Approve", {"text": note}, by=email)
    decision = asked.decision
    assert decision.approved and decision.note == "Once\nonly\n\nTell Cy"
    assert f"Note from {BEN}: Tell Cy" in decision.reason and "Tell Cy" in asked.card()
    assert [decision.guidance, *(vote.guidance for vote in decision.votes)] == [None] * 3
    assert [event["note"] for event in asked.events("voted")] == ["Once\nonly", "Tell Cy"]


def test_a_note_approves_neither_too_soon_nor_an_edited_request_nor_from_an_excerpt():
    office = Office(pacing=True)
    asked = office.ask({"amount": 120, "body": "word " * 900}, editable=["amount"])
    assert NOTE not in text_of(office.review())
    asked.cancel()
    asked = office.ask({"amount": 120}, editable=["amount"])
    screen = office.review()
    assert "only just appeared" in text_of(office.press(screen, NOTE))
    office.now += 2
    form = office.press(screen, NOTE)
    asked.edit(amount=900)
    assert "has changed" in text_of(office.press(form, "Approve", {"text": "Fine"})) and not asked.decision


def test_a_list_and_a_null_can_be_edited_again_and_keep_their_kind():
    office = Office()
    asked = office.ask({"tags": ["red"], "ids": [1], "limit": None}, editable=["tags", "ids", "limit"])
    for typed, meant in (
        (['red, "dark blue"', "", "25"], [["red", "dark blue"], [], 25]),
        (["7", "7", '"25"'], [["7"], [7], "25"]),
        (["7", "7", ""], [["7"], [7], None]),
    ):
        form = office.press(shown(asked), "Edit…")
        office.press(form, "Save", {box.name: text for box, text in zip(inputs(form), typed, strict=True)})
        assert list(asked.request.ask.payload.values()) == meant


def test_a_reply_over_the_limit_is_given_back_with_its_length():
    office = Office()
    asked = office.ask()
    form = office.press(shown(asked), "Reply…")
    [box] = inputs(office.press(form, "Decline with reply", {"text": "x" * 3500}))
    assert len(box.value) == 3500 and "3,500 characters" in box.error
    [box] = inputs(office.press(form, "Decline with reply", {"text": "x" * 50_000}))
    assert "Only the first 10,000" in box.error and not asked.decision


def test_a_form_that_is_opened_before_the_deadline_and_sent_after_is_refused_before_any_timer_fires():
    office = Office()
    asked = office.ask(expires_in="1h")
    form = office.press(shown(asked), "Reply…")
    office.now += 3601
    assert "expired" in text_of(office.press(form, "Decline with reply", {"text": "No"}))
    assert (asked.decision.status, asked.decision.guidance) == ("expired", None)


def test_a_reply_can_be_sent_from_the_last_page():
    office = Office()
    asked = office.ask("\n".join(f"line {n}" for n in range(300)))
    page = office.press(shown(asked), "Review all")
    while "[Next]" in text_of(page):
        page = office.press(page, "Next")
    office.press(office.press(page, "Reply…"), "Decline with reply", {"text": "Clause 9 is wrong"})
    assert asked.decision.guidance == "Clause 9 is wrong"


def test_pass_to_hands_a_request_to_a_colleague():
    office = Office()
    asked = office.ask()
    before = shown(asked)
    office.press(office.press(before, "Pass to…"), "Pass on", {"email": " Ben@Example.com "})
    assert office.told(BEN) == [asked.id] and f"{ANA} passed it on" in asked.card(BEN)
    assert "no longer yours" in text_of(office.press(before, "Approve"))
    office.press(shown(asked, BEN), "Approve", by=BEN)
    assert asked.decision.reviewer == BEN


def test_an_edit_into_another_tier_is_sent_on_and_the_editors_card_says_so():
    office = Office(TIERS)
    asked = office.ask({"amount": 150}, editable=["amount"])
    form = office.press(shown(asked), "Edit…")
    assert "does not allow" in inputs(office.press(form, "Save", {"field_0": "9000"}))[0].error
    office.press(form, "Save", {"field_0": "500"})
    assert "Sent on to" in asked.card(ANA) and "[" not in asked.card(ANA)
    assert office.told(BEN) == [asked.id] and "amount: 500" in asked.card(BEN)
