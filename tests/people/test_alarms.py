"""The loops sleep, and a commit from any process wakes the one that it concerns."""

from contextlib import aclosing, asynccontextmanager

import pytest
from reviewers import digest_time_comes, worker

from sayso import AsyncSayso
from sayso_store import alarms, queues
from world import ANA, eventually


@pytest.fixture
def no_polls(monkeypatch):
    monkeypatch.setattr(alarms, "LOOK_EVERY", 3600)
    monkeypatch.setattr(queues, "BLOCK_SECONDS", 3600)


@asynccontextmanager
async def rung(world):
    """A list that holds, after the block, the names of the alarms that were published during it."""
    names = []
    async with aclosing(world.store.redis.subscribe(alarms.CHANNEL)) as messages:
        await anext(messages)
        yield names
        await world.store.redis.call(*alarms.ring("end"))
        while (name := (await anext(messages)).split()[0].decode()) != "end":
            names.append(name)


async def listeners(world, count):
    async def subscribed():
        return (await world.store.redis.call("PUBSUB", "NUMSUB", alarms.CHANNEL))[1] == count

    await eventually(subscribed)


async def test_a_round_trip_wakes_nobody(slack_world):
    world = slack_world
    await world.ask("Earlier")
    await world.settled()
    async with rung(world) as names:
        ticket, card = await world.ask(expires_in="4h")
        await world.chat.press(card, "Approve")
        assert await ticket.wait()
        await world.settled()
    assert names == []


async def test_a_new_agent_a_near_deadline_and_a_digest_wait_for_no_poll(no_polls, slack_world):
    world = slack_world
    async with worker(world):
        await listeners(world, 2)
        await world.ask()
        await world.settled()
        async with AsyncSayso(await world.agent("newcomer"), ANA) as newcomer:
            ticket = await newcomer.submit("Brief", expires_in=0.3)
            assert (await ticket.wait(20)).status == "expired"
        await digest_time_comes(world)
        await world.chat.message(ANA, "Daily digest:")


async def test_a_deadline_whose_alarm_is_lost_is_found_by_the_slow_poll(build, monkeypatch):
    monkeypatch.setattr(alarms, "LOOK_EVERY", 0.2)
    monkeypatch.setattr(alarms, "ring", lambda name, at=0: ("PUBLISH", "nowhere", name))
    world = await build("slack")
    await world.start()
    async with AsyncSayso(await world.agent("newcomer"), ANA) as newcomer:
        ticket = await newcomer.submit("Brief", expires_in=0.5)
        assert (await ticket.wait(20)).status == "expired"


async def test_what_came_due_while_the_subscription_was_broken_is_found(no_polls, slack_world, monkeypatch):
    world = slack_world
    ticket, _ = await world.ask(expires_in="1h")
    await world.settled()
    await listeners(world, 1)
    with monkeypatch.context() as patch:
        patch.setattr(alarms, "ring", lambda name, at=0: ("PUBLISH", "nowhere", name))
        await world.age(ticket, 3600)
    await world.store.redis.call("CLIENT", "KILL", "USER", "default", "TYPE", "pubsub")
    assert (await ticket.wait(20)).status == "expired"


async def test_looking_for_abandoned_messages_costs_the_same_for_any_number_of_agents(build):
    world = await build("slack")
    redis, names = world.store.redis, [f"agent{number}" for number in range(200)]
    await world.sayso.submit("Queued")
    await queues.occupied(redis, ["support"])
    await redis.call("CONFIG", "RESETSTAT")
    assert await queues.occupied(redis, [*names, "support"]) == ["support"]
    assert int((await redis.call("INFO", "stats")).split(b"total_commands_processed:")[1].split()[0]) < 5
