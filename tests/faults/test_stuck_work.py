"""Work that waits, lands late or takes long must neither hold up other work nor be dropped."""

import asyncio

import pytest

from sayso import AsyncSayso, Unavailable
from sayso_adapters.slack.platform import Slack
from sayso_bot import transactions
from sayso_bot.agents import intake
from sayso_bot.reviewers import clicks
from sayso_core.people.availability import set_away
from sayso_core.people.person import Person
from sayso_store.commit import DONE
from world import ANA, BEN, eventually, told


async def test_one_agents_waiting_messages_hold_up_no_other_agent(slack_world, monkeypatch):
    world, find, answering = slack_world, Slack.find, asyncio.Event()

    async def hang(slack, email):
        if email == BEN:
            await answering.wait()
        return await find(slack, email)

    async def many_are_waiting():
        return (await world.store.redis.call("XPENDING", "sayso:queue:support", "bot"))[0] >= intake.AT_ONCE

    monkeypatch.setattr(Slack, "find", hang)
    waiting = asyncio.gather(*(world.sayso.reviewer(BEN) for _ in range(3 * intake.AT_ONCE)))
    await eventually(many_are_waiting)
    async with AsyncSayso(await world.agent("other"), ANA) as other:
        await other.submit("Something else")
        await world.chat.message(ANA, "Something else")
    assert (await world.store.redis.call("XPENDING", "sayso:queue:support", "bot"))[0] < 2 * intake.AT_ONCE
    answering.set()
    assert all(reviewer.reachable for reviewer in await waiting)


async def test_a_click_whose_commit_lands_late_still_closes_the_card(slack_world, monkeypatch):
    world = slack_world
    ticket, card = await world.ask()
    await world.settled()
    link, replying = world.bot.storage.store.redis, asyncio.Event()
    call = link.call

    async def slow_to_reply(*command, **options):
        reply = await call(*command, **options)
        if options.get("durable") and reply[0] == DONE:
            await replying.wait()
        return reply

    monkeypatch.setattr(transactions, "LEASE", 3600)
    monkeypatch.setattr(clicks, "PATIENCE", 0.3)
    monkeypatch.setattr(link, "call", slow_to_reply)
    assert clicks.NOT_STORED in told(await world.chat.press(card, "Approve"))
    replying.set()
    assert (await ticket.wait(10)).approved
    assert (await world.redrawn(card, "Approved")).buttons == ()


async def test_a_click_that_was_given_up_on_is_not_committed_afterwards(slack_world, monkeypatch):
    world = slack_world
    ticket, card = await world.ask()
    await world.settled()
    with monkeypatch.context() as patch:
        patch.setattr(clicks, "PATIENCE", 0.05)
        async with world.bot.transactions._locks[f"request:{ticket.id}"]:
            assert clicks.NOT_STORED in told(await world.chat.press(card, "Approve"))
    await world.chat.press(card, "Decline")
    assert (await ticket.wait()).status == "declined"


async def test_a_long_reroute_keeps_its_lease(slack_world, monkeypatch):
    world, leases = slack_world, set()
    for number in range(3):
        await world.ask(f"Refund {number}")
    await world.settled()
    act = world.bot.transactions.act

    async def note_lease(rule, *locks, **options):
        if not options and locks and locks[0].startswith("request:"):
            leases.add((await world.store.change(lambda change: change.get(Person, ANA))).outbox.due)
        return await act(rule, *locks, **options)

    monkeypatch.setattr(transactions, "TOGETHER", 1)
    monkeypatch.setattr(world.bot.transactions, "act", note_lease)
    await act(lambda change: set_away(change, ANA, world.next_week, BEN, by="test"))
    await world.chat.until(lambda: len(world.chat.messages(BEN)) == 3)
    assert len(leases - {None}) >= 3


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
