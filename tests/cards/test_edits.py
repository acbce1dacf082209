from datetime import date
from decimal import Decimal
from enum import Enum

from world import ANA, BEN, told


class Speed(Enum):
    SLOW = "slow"
    FAST = "fast"


async def test_an_edit_keeps_types_and_is_what_the_agent_gets(world):
    payload = {
        "amount": Decimal("120.00"),
        "count": 2,
        "rush": False,
        "on": date(2030, 1, 2),
        "speed": Speed.SLOW,
    }
    payload |= {"to": ["a@x.example"], "body": "Dear Ana,\nsorry.", "order": 7}
    ticket, card = await world.ask(payload=payload, editable=[name for name in payload if name != "order"])
    form = (await world.chat.press(card, "Edit…")).screen
    assert (form.inputs["amount"], form.inputs["body"]) == (
        "120.00",
        "Dear Ana,\nsorry.",
    ) and "order" not in form.inputs

    typed = {"amount": "60.50", "count": "3", "rush": "True", "on": "2030-02-03", "speed": "fast"}
    await world.chat.press(form, "Save", typed | {"to": "a@x.example\nb@x.example"})
    assert "has changed" in told(await world.chat.press(card, "Approve"))
    await world.chat.press(await world.redrawn(card, "60.50", "Edited by Ana"), "Approve")

    async with ticket.claim() as claim:
        edits = {
            "amount": Decimal("60.50"),
            "count": 3,
            "rush": True,
            "on": date(2030, 2, 3),
            "speed": Speed.FAST,
        }
        assert claim.payload == payload | edits | {"to": ["a@x.example", "b@x.example"]}
    assert "amount: was 120.00, now 60.50" in claim.decision.reason


async def test_mistakes_show_at_the_field_and_change_nothing(world):
    ticket, card = await world.ask(payload={"amount": Decimal(1), "count": 2}, editable=["amount", "count"])
    outcome = await world.fill(card, "Edit…", {"amount": "1,200", "count": "2.5"}, "Save")
    assert "1200 or 1.2" in told(outcome) and "whole number" in told(outcome)
    assert (await world.request(ticket)).revision == 0


async def test_earlier_votes_lapse(slack_world):
    world = slack_world
    ticket, anas = await world.ask(reviewers=[ANA, BEN], quorum=2, editable=["amount"])
    await world.chat.press(anas, "Approve")
    bens = await world.chat.message(BEN, "1 of 2")
    await world.fill(bens, "Edit…", {"amount": "99"}, "Save")
    await world.chat.press(await world.redrawn(bens, "amount: 99"), "Approve")
    assert (await world.request(ticket)).verdict is None
    assert (await world.redrawn(anas, "A newer message")).buttons == ()
    await world.chat.press(await world.chat.message(ANA, "amount: 99", "1 of 2"), "Approve")
    assert [vote.reviewer for vote in (await ticket.wait()).votes] == [BEN, ANA]


async def test_text_that_is_too_long_to_edit_says_so(world):
    _, card = await world.ask(payload={"subject": "Hi", "body": "word " * 700}, editable=["subject", "body"])
    form = (await world.chat.press(card, "Edit…")).screen
    assert list(form.inputs) == ["subject"] and "Too long to edit here: body" in form.text
