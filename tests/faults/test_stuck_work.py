"""Work that waits, lands late or takes long must neither hold up other work nor be dropped."""

import asyncio
from contextlib import asynccontextmanager

import pytest

from sayso import Unavailable
from sayso_adapters.slack import inbound
from sayso_adapters.slack.platform import Slack
from sayso_bot import due_work
from sayso_bot.agents import intake
from sayso_bot.reviewers import clicks
from sayso_core.outbox import leases
from sayso_core.people.availability import set_away
from sayso_store.commit import GROUP
from world import ANA, BEN, eventually, told


async def test_one_agents_waiting_messages_hold_up_no_other_agent(slack_world, monkeypatch):
    world, find, answering = slack_world, Slack.find, asyncio.Event()

    async def hang(slack, email):
        if email == BEN:
            await answering.wait()
        return await find(slack, email)

    async def many_are_waiting():
        return (await world.store.redis.call("XPENDING", "sayso:queue:support", GROUP))[0] >= intake.AT_ONCE

    _, other = await world.client("other")
    monkeypatch.setattr(Slack, "find", hang)
    waiting = asyncio.gather(*(world.sayso.reviewer(BEN) for _ in range(3 * intake.AT_ONCE)))
    await eventually(many_are_waiting)
    await other.submit("Something else")
    await world.chat.message(ANA, "Something else")
    assert (await world.store.redis.call("XPENDING", "sayso:queue:support", GROUP))[0] < 2 * intake.AT_ONCE
    answering.set()
    assert all(reviewer.reachable for reviewer in await waiting)


@asynccontextmanager
async def writes_held(world, monkeypatch):
    """Redis keeps every commit waiting, for longer than a click's patience."""
    await world.settled()
    with monkeypatch.context() as patch:
        patch.setattr(clicks, "PATIENCE", 0.2)
        await world.store.redis.call("CLIENT", "PAUSE", 20_000, "WRITE")
        try:
            yield
        finally:
            await world.store.redis.call("CLIENT", "UNPAUSE")


async def test_a_click_whose_commit_lands_late_still_closes_the_card(slack_world, monkeypatch):
    world = slack_world
    # With all that a click reads in the bot's cache, its first commit is the one that counts.
    await world.chat.press((await world.ask("Earlier"))[1], "Approve")
    ticket, card = await world.ask()
    # No take-over must cover for work that was dropped.
    monkeypatch.setattr(leases, "LEASE", 3600)
    async with writes_held(world, monkeypatch):
        assert clicks.NOT_STORED in told(await world.chat.press(card, "Approve"))
    assert (await ticket.wait(10)).approved
    assert (await world.redrawn(card, "Approved")).buttons == ("Revoke",)


async def test_an_unsaved_slack_click_is_acknowledged_once_the_person_is_told(slack_world, monkeypatch):
    world = slack_world
    _, card = await world.ask()
    monkeypatch.setattr(inbound, "ACK_WITHIN", 0)
    async with writes_held(world, monkeypatch):
        world.chat.delay = 0.2
        outcome = await world.chat.press(card, "Approve")
    assert (outcome.acknowledged, outcome.notice) == (True, clicks.NOT_STORED)


async def test_a_click_that_was_given_up_on_is_not_committed_afterwards(slack_world, monkeypatch):
    world = slack_world
    ticket, card = await world.ask()
    async with writes_held(world, monkeypatch):
        # The first click's commit is on its way, and the second waits behind it.
        for label in ("Reply…", "Approve"):
            assert clicks.NOT_STORED in told(await world.chat.press(card, label))
    await world.chat.press(card, "Decline")
    assert (await ticket.wait()).status == "declined"


async def test_a_long_hand_over_outlasts_a_restart_and_moves_each_request_once(slack_world, monkeypatch):
    monkeypatch.setattr(due_work, "PAGE", 2)
    monkeypatch.setattr(due_work, "TURN_LEASE", 0.3)
    world = slack_world
    for number in range(8):
        await world.sayso.batch(f"Refunds {number}", [{"n": n} for n in range(3)])
    await world.settled()
    await world.bot.transactions.run(lambda change: set_away(change, ANA, world.next_week, BEN, by="test"))
    await world.chat.message(BEN, "Refunds")
    await world.restart()

    async def moved():
        return [request.reviewers for request in await world.sayso.pending()] == [[BEN]] * 24

    await eventually(moved)
    assert len(await world.events(kind="handed_over")) == 24


async def test_a_nearly_full_redis_keeps_its_last_room_for_claims(slack_world):
    world, call = slack_world, slack_world.store.redis.call
    ticket, card = await world.ask()
    await call("SETRANGE", "ballast", 40_000_000, "x")
    used = int((await call("INFO", "memory")).split(b"used_memory:")[1].split()[0])
    await call("CONFIG", "SET", "maxmemory", int(used * 1.08))
    await world.restart()
    with pytest.raises(Unavailable, match="nearly out of memory"):
        await (await world.sayso.submit("One more")).wait(10)
    await world.chat.press(card, "Approve")
    async with ticket.claim() as claim:
        assert claim.payload == {"amount": "120.00"}

    await call("DEL", "ballast")
    await world.ask("Room again")
