"""A commit that is sent twice, and messages that wait for earlier ones."""

import asyncio

from sayso_core.policy.ledger import Ledger
from sayso_store.commit import GROUP, QueueEntry
from sayso_store.order import Order


async def test_a_commit_that_is_sent_again_counts_once_though_its_record_has_moved_on(
    slack_world, monkeypatch
):
    store, call = slack_world.store, slack_world.store.redis.call

    def count(change):
        ledger = change.get(Ledger, "counted") or Ledger(id="counted")
        ledger.automatic += 1
        change.put(ledger)
        return ledger.automatic

    async def lose_the_reply(*command, **options):
        if b"ledger:counted" not in b" ".join(part for part in command if isinstance(part, bytes)):
            return await call(*command, **options)
        monkeypatch.undo()
        await call(*command, **options)
        assert await store.change(count) == 2
        return await call(*command, **options)

    monkeypatch.setattr(store.redis, "call", lose_the_reply)
    assert await store.change(count) == 1
    assert await store.change(count) == 3


async def test_a_message_waits_for_earlier_asks_and_reports_and_a_query_for_everything(slack_world):
    redis, queue = slack_world.store.redis, "sayso:queue:unread"
    kinds = ["submit", *["claim"] * 20, "report", "lookup", "claim", "submit"]
    await redis.call("XGROUP", "CREATE", queue, GROUP, 0, "MKSTREAM")
    ids = [await redis.call("XADD", queue, "*", "m", f'{{"v":1,"op":"{kind}"}}') for kind in kinds]
    await redis.call("XREADGROUP", "GROUP", GROUP, GROUP, "STREAMS", queue, ">")
    order, entry = Order(redis), QueueEntry("unread", ids[-2], b"")
    waits = [
        asyncio.create_task(wait(entry)) for wait in (order.after_causes, order.after_causes, order.after_all)
    ]

    async def commit(*some):
        await redis.call("XACK", queue, GROUP, *some)
        await redis.call("XDEL", queue, *some)

    await commit(ids[0])
    # This one has only the first before it, so when it ends, the others have seen that go too.
    await order.after_causes(QueueEntry("unread", ids[20], b""))
    assert not any(wait.done() for wait in waits)
    await commit(ids[21])
    await asyncio.gather(*waits[:2])
    assert not waits[2].done()
    await commit(*ids[1:23])
    await waits[2]
