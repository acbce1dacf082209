import asyncio
from dataclasses import dataclass
from datetime import date
from decimal import Decimal
from enum import Enum

from world import ANA, BEN, CY, told

TIERS = f"""
[gates.refund]
tiers = [
  {{ field = "amount", below = 50, decide = "approve" }},
  {{ field = "amount", up_to = 200 }},
  {{ field = "amount", up_to = 5000, reviewers = ["{CY}"] }},
]
"""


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


async def test_the_operators_rules_run_again_on_an_edit(slack_world):
    world = slack_world
    await world.gates(TIERS)
    ticket, card = await world.ask(payload={"amount": 150}, gate="refund", editable=["amount"])
    assert "does not allow" in told(await world.fill(card, "Edit…", {"amount": "9000"}, "Save"))

    await world.fill(card, "Edit…", {"amount": "500"}, "Save")
    assert (await world.redrawn(card, "Sent on to")).buttons == ()
    await world.chat.press(await world.chat.message(CY, "amount: 500"), "Approve")
    decision = await ticket.wait()
    assert (decision.reviewer, decision.payload) == (CY, {"amount": 500})


async def test_earlier_votes_lapse(world):
    ticket, anas = await world.ask(reviewers=[ANA, BEN], quorum=2, editable=["amount"])
    await world.chat.press(anas, "Approve")
    bens = await world.chat.message(BEN, "1 of 2")
    await world.fill(bens, "Edit…", {"amount": "99"}, "Save")
    await world.chat.press(await world.redrawn(bens, "amount: 99"), "Approve")
    assert (await world.request(ticket)).verdict is None
    assert (await world.redrawn(anas, "A newer message")).buttons == ()
    await world.chat.press(await world.chat.message(ANA, "amount: 99", "1 of 2"), "Approve")
    assert [vote.reviewer for vote in (await ticket.wait()).votes] == [BEN, ANA]


async def test_a_gated_function_runs_with_the_edits_in_its_own_classes(slack_world):
    @dataclass(frozen=True)
    class Mail:
        subject: str
        body: str

    @slack_world.sayso.gate(editable=["mail.subject"])
    async def send(mail, password):
        return mail, password

    sent = asyncio.ensure_future(send(Mail("Helo", "Hi"), "hunter2"))
    card = await slack_world.next_message(ANA, 0)
    await slack_world.fill(card, "Edit…", {"mail.subject": "Hello"}, "Save")
    await slack_world.chat.press(await slack_world.redrawn(card, "now Hello"), "Approve")
    assert await sent == (Mail("Hello", "Hi"), "hunter2")


async def test_text_that_is_too_long_to_edit_says_so(world):
    _, card = await world.ask(payload={"subject": "Hi", "body": "word " * 700}, editable=["subject", "body"])
    form = (await world.chat.press(card, "Edit…")).screen
    assert list(form.inputs) == ["subject"] and "Too long to edit here: body" in form.text


async def test_a_revision_shows_the_guidance_and_what_changed(slack_world):
    world = slack_world
    _, card = await world.ask(payload={"amount": 120, "note": "Sorry\nBye"}, target="Order 1042")
    await world.fill(card, "Reply…", {"Your reply": "Only half"}, "Decline with reply")
    _, revised = await world.ask(payload={"amount": 60, "note": "Sorry\nRegards"}, target="Order 1042")
    for shown in ("Declined before by Ana", "Only half", "amount: was 120, now 60", "added “Regards”"):
        assert shown in revised.text


async def test_revising_stops_after_two_declines(slack_world):
    world = slack_world
    heard = []

    def produce(guidance):
        heard.append(guidance)
        return {"body": f"Draft {len(heard)}"}

    revising = asyncio.ensure_future(world.sayso.revise("Publish", produce))
    for n in (1, 2):
        card = await world.chat.message(ANA, f"body: Draft {n}")
        await world.fill(card, "Reply…", {"Your reply": f"Note {n}"}, "Decline with reply")
    assert (await (await revising).wait()).guidance == "Note 2"
    assert heard == [None, "Note 1"] and "Note 1" in card.text
