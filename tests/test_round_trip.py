import asyncio
from decimal import Decimal

from world import ANA, BEN, CY, NOBODY, told


async def test_an_approval_reaches_the_agent_and_closes_the_card(world):
    ticket, card = await world.ask(
        payload={"order": 1042, "amount": Decimal("120.00")},
        target="Visa ending 4242",
        why="The parcel arrived broken",
        reversal="It cannot be recalled.",
    )
    parts = [
        "Refund order 1042",
        "Visa ending 4242",
        "120.00",
        "parcel arrived",
        "cannot be recalled",
        "support",
    ]
    assert sorted(parts, key=card.text.index) == parts
    assert card.buttons[:3] == ("Approve", "Decline", "Reply…")
    assert "Refund order 1042" in card.notification and "Visa ending 4242" in card.notification

    assert (await world.chat.press(card, "Approve")).acknowledged
    decision = await ticket.wait()
    assert decision and (decision.status, decision.by, decision.reviewer) == ("approved", "reviewer", ANA)
    assert decision.payload == {"order": 1042, "amount": Decimal("120.00")}
    closed = await world.redrawn(card, "Approved by Ana", *parts)
    assert closed.buttons == ("Revoke",)


async def test_a_decline_has_no_payload(world):
    ticket, card = await world.ask()
    await world.chat.press(card, "Decline")
    decision = await ticket.wait()
    assert not decision and (decision.status, decision.payload, decision.guidance) == ("declined", None, None)
    assert (await world.redrawn(card, "Declined by Ana")).buttons == ()


async def test_a_reply_is_a_decline_with_guidance(world):
    ticket, card = await world.ask()
    await world.fill(card, "Reply…", {"Your reply": "Yes, approve it.\nBut only half."}, "Decline with reply")
    decision = await ticket.wait()
    assert (decision.status, decision.guidance) == ("declined", "Yes, approve it.\nBut only half.")
    assert "But only half." in decision.reason
    await world.redrawn(card, "Declined", "But only half.")


async def test_cancelling_closes_the_card(world):
    ticket, card = await world.ask()
    decision = await ticket.cancel()
    assert (decision.status, decision.by) == ("cancelled", "agent")
    assert (await world.redrawn(card, "Cancelled")).buttons == ()
    assert "cancelled" in told(await world.chat.press(card, "Approve"))
    assert await ticket.wait() == decision


async def test_opposite_clicks_at_once_have_one_outcome(world):
    ticket, anas = await world.ask(reviewers=[ANA, BEN])
    bens = await world.chat.message(BEN, "Refund")
    outcomes = await asyncio.gather(world.chat.press(anas, "Approve"), world.chat.press(bens, "Decline"))
    decision = await ticket.wait()
    verdict = f"{decision.status} by {world.sandbox.people[decision.reviewer].name}"
    assert sum(f"already {verdict}" in told(outcome) for outcome in outcomes) == 1
    for card in (anas, bens):
        assert set((await world.redrawn(card, verdict[0].upper() + verdict[1:])).buttons) <= {"Revoke"}
    assert [event["status"] for event in await world.events(ticket, "decided")] == [decision.status]


async def test_one_click_delivered_twenty_times_counts_once(world):
    ticket, card = await world.ask()
    await asyncio.gather(*(world.chat.press(card, "Approve") for _ in range(20)))
    assert len((await ticket.wait()).votes) == 1
    assert len(await world.events(ticket, "decided")) == 1


async def test_a_click_by_anyone_else_changes_nothing(world):
    await world.ask("Something of Cy's", author=CY, to=CY)
    ticket, card = await world.ask()
    for stranger in (BEN, CY):
        said = told(await world.chat.press(card, "Approve", by=stranger))
        assert "not yours" in said and "120.00" not in said
    assert (await world.request(ticket)).verdict is None


async def test_an_author_on_neither_platform_is_undeliverable(slack_world):
    world = slack_world
    decision = await world.sayso.ask("Refund", author=NOBODY)
    assert (decision.status, decision.by) == ("undeliverable", "system")
    assert NOBODY in decision.reason and "Slack" in decision.reason and "Teams" in decision.reason


async def test_someone_on_both_platforms_gets_slack(build):
    world = await build("slack", "teams")
    await world.start()
    await world.ask()
    await world.settled()
    assert world.sandbox.teams.messages(ANA) == []
