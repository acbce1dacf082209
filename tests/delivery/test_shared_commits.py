"""Commands, approvals and deliveries that come together share a commit."""

import asyncio

import pytest

from sayso import UnknownTicket
from sayso_core.outbox import results
from sayso_core.outbox.owed import Ref
from sayso_store import queues
from sayso_store.store import Taken
from world import eventually


async def test_a_fault_in_recording_one_card_costs_the_others_nothing(slack_world, monkeypatch):
    world, together, posted = slack_world, asyncio.Barrier(3), results.posted
    await world.ask("Earlier")
    await world.settled()

    async def post(self, account, view, tag):
        await together.wait()
        return Ref(account.conversation, tag)

    def record(change, request, **details):
        if request.ask.title == "Faulty":
            raise RuntimeError
        posted(change, request, **details)

    monkeypatch.setattr("sayso_adapters.slack.platform.Slack.post", post)
    monkeypatch.setattr(results, "posted", record)
    tickets = [await world.sayso.submit(title) for title in ("First", "Faulty", "Last")]

    async def others_shown():
        return [bool((await world.request(ticket)).outbox.shown) for ticket in tickets] == [True, False, True]

    # Sooner than the lease, after which another delivery would take over.
    assert await eventually(others_shown, timeout=10)


async def test_a_backlog_is_taken_in_whole_though_some_of_it_must_wait_its_turn(slack_world):
    world = slack_world
    await world.stop()
    tickets = [await world.sayso.submit(f"Refund {number}") for number in range(10)]
    unknown = asyncio.ensure_future(world.sayso.ticket("0" * 24).wait())
    withdrawn = asyncio.ensure_future(tickets[3].cancel())

    async def all_queued():
        return await world.store.redis.call("XLEN", "sayso:queue:support") == 12

    await eventually(all_queued)
    await world.start()
    with pytest.raises(UnknownTicket):
        await unknown
    assert (await withdrawn).status == "cancelled"
    await world.settled()
    assert [event["request"] for event in await world.events(kind="asked")] == [each.id for each in tickets]


async def test_a_commit_writes_nothing_if_another_replica_has_had_one_of_its_messages(slack_world):
    world, store = slack_world, slack_world.store
    await world.stop()
    for title in ("Theirs", "Ours"):
        await world.sayso.submit(title)
    theirs, ours = await queues.Reader(store.redis).read(["support"])
    await store.change(lambda change: None, [theirs])
    with pytest.raises(Taken):
        await store.change(lambda change: change.files.update(probe=b"written"), [ours, theirs])
    assert await store.file("probe") is None
    assert [id for id, _ in await store.redis.call("XRANGE", "sayso:queue:support", "-", "+")] == [ours.id]
