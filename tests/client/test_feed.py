import asyncio

import pytest

from sayso import Sayso
from sayso_bot.agents import queries
from world import ANA


@pytest.fixture
async def world(build):
    """The bot starts with the client."""
    return await build("slack")


@pytest.fixture(params=["redis", "http"])
async def sayso(request, world):
    return (await world.client("billing", http=request.param == "http"))[1]


async def titles(feed):
    return [decision.title async for decision in feed]


async def test_an_answer_given_while_nothing_ran_is_delivered_once_to_each_consumer(world, sayso):
    await sayso.submit("First", {"n": 1})
    await (await sayso.submit("Second")).cancel()
    await world.chat.press(await world.chat.message(ANA, "First"), "Approve")

    assert await titles(sayso.decisions(consumer="billing")) == ["Second", "First"]
    assert await titles(sayso.decisions(consumer="billing")) == []
    assert await titles(sayso.decisions(consumer="reports")) == ["Second", "First"]
    assert await titles(world.sayso.decisions(consumer="billing")) == []


async def test_what_a_crash_interrupted_comes_again(sayso):
    for title in ("First", "Second"):
        await (await sayso.submit(title)).cancel()
    feed = sayso.decisions("billing")
    assert [(await anext(feed)).title for _ in range(2)] == ["First", "Second"]
    await feed.aclose()
    assert await titles(sayso.decisions("billing")) == ["Second"]


async def test_a_worker_follows_the_feed(world, sayso):
    feed = sayso.decisions("billing", wait=None)
    coming = asyncio.ensure_future(anext(feed))
    await sayso.submit("Refund", {"n": 1})
    await world.chat.press(await world.chat.message(ANA, "Refund"), "Approve")
    async with sayso.ticket((await coming).id).claim() as claim:
        assert claim.payload == {"n": 1}
    await feed.aclose()


async def test_the_blocking_client_reads_the_feed(slack_world):
    await (await slack_world.sayso.submit("Refund")).cancel()
    read = await asyncio.to_thread(lambda: list(Sayso(slack_world.url).decisions(consumer="billing")))
    assert [decision.status for decision in read] == ["cancelled"]


async def test_pending_lists_every_open_request_oldest_first(sayso, monkeypatch):
    monkeypatch.setattr(queries, "PAGE", 3)
    tickets = [await sayso.submit(f"Refund {n}", key=str(n)) for n in range(8)]
    await tickets[2].cancel()
    assert [request.key for request in await sayso.pending()] == ["0", "1", "3", "4", "5", "6", "7"]
