import asyncio

import pytest

from sayso_core.outbox.platform import Rate
from sayso_store.pacing import Pacer, Wait
from world import ANA, BEN, eventually


async def test_one_persons_backlog_holds_up_nobody_else(world):
    await world.restart(SAYSO_PACING="on")
    world.chat.enforce_rates = True
    tickets = await asyncio.gather(*(world.sayso.submit(f"Refund {n}") for n in range(200)))
    first = await world.next_message(ANA, 0)
    bens, card = await world.ask(author=BEN, to=BEN)
    await world.chat.press(card, "Approve")
    await world.chat.press(first, "Approve")
    await world.redrawn(first, "Approved")
    assert await bens.wait()
    assert len(world.chat.messages(ANA)) < 40 and "throttled" not in world.chat.calls
    assert len(tickets) == 200


async def test_a_backlog_drains(build):
    world = await build("teams")
    await world.start(SAYSO_PACING="on")
    world.chat.enforce_rates = True
    for n in range(7):
        await world.sayso.submit(f"Refund {n}")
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
    await world.chat.message(ANA, "Refund")
    assert world.store.now() > until - 0.1 and world.chat.calls["post"] == 2
