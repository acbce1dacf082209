import asyncio

import pytest

from sayso import AsyncSayso
from sayso_bot import settings
from sayso_bot.delivery.platforms import configured
from sayso_core.outbox.platform import Rate
from sayso_store.pacing import Pacer, Wait
from world import ANA, BEN, eventually


async def test_one_agents_flood_holds_up_neither_other_people_nor_other_agents(world):
    await world.restart(SAYSO_PACING="on")
    world.chat.enforce_rates = True
    await asyncio.gather(*(world.sayso.submit(f"Refund {n}") for n in range(30)))
    await world.next_message(ANA, 2)
    async with AsyncSayso(await world.agent("deploys"), ANA) as other:
        await other.submit("Deploy")
        await world.chat.message(ANA, "Deploy")
    await world.ask(author=BEN, to=BEN)
    assert len(world.chat.messages(ANA)) <= 5 and "throttled" not in world.chat.calls


async def test_a_backlog_of_posts_leaves_room_for_an_agents_first_card(world):
    pacer = Pacer(world.store, True)
    adapter = configured(settings.load(**world.env))[world.chat.name]
    for rate in adapter.rates("post", "chat"):
        # Without its short windows' ends, so that a slow machine cannot make room.
        slow = Rate(rate.name, *(tuple((n, 100 * s) for n, s in part) for part in rate[1:]))
        with pytest.raises(Wait):
            for _ in range(301):
                await pacer.admit([slow])
        await pacer.admit([slow], urgent=True)


async def test_a_backlog_drains(build):
    world = await build("teams")
    await world.start(SAYSO_PACING="on")
    world.chat.enforce_rates = True
    async with AsyncSayso(await world.agent("deploys"), ANA) as other:
        for n in range(4):
            await asyncio.gather(world.sayso.submit(f"Refund {n}"), other.submit(f"Deploy {n}"))
    await world.chat.until(lambda: len(world.chat.messages(ANA)) == 7)
    assert "throttled" not in world.chat.calls


async def test_replicas_share_a_rate(slack_world):
    one, two = Pacer(slack_world.store, True), Pacer(slack_world.store, True)
    rate = Rate("test", ((3, 60),), backlog=((2, 60),))
    await one.admit([rate])
    await two.admit([rate])
    with pytest.raises(Wait):
        await one.admit([rate])
    await one.admit([rate], urgent=True)
    with pytest.raises(Wait):
        await two.admit([rate], urgent=True)


async def test_retry_after_holds_every_replica(slack_world):
    one, two = Pacer(slack_world.store, True), Pacer(slack_world.store, True)
    rate = Rate("test", ((100, 1),))
    held = await one.hold(rate, 30)
    with pytest.raises(Wait) as refused:
        await two.admit([rate], urgent=True)
    assert refused.value.until == pytest.approx(held.until, abs=0.01)


async def test_a_429_is_obeyed_with_pacing_off(world):
    world.chat.fail("post", "rate_limit")
    ticket = await world.sayso.submit("Refund")

    async def parked():
        request = await world.request(ticket)
        return request and request.outbox.lanes

    [until] = (await eventually(parked)).values()
    card = await world.chat.message(ANA, "Refund")
    assert world.store.now() > until - 0.1
    await world.chat.press(card, "Approve")
    assert await ticket.wait()
    await world.settled()
    assert (world.chat.calls["post"], len(world.chat.messages(ANA))) == (2, 1)
