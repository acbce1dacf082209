"""Commands, approvals and deliveries that come together share a commit."""

import asyncio
from functools import partial

import pytest

from sayso import AsyncSayso, Run, UnknownTicket
from sayso_bot.agents.limits import Limits
from sayso_bot.transactions import Transactions
from sayso_core.outbox import results
from sayso_core.outbox.owed import Ref
from sayso_core.protocol import messages
from sayso_core.requests.submit import Case
from sayso_store import queues
from sayso_store.connection import CommitFailed
from sayso_store.store import Store, Taken
from world import ANA, BEN, eventually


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
    asked = [event["request"] for event in await world.events(kind="asked")]
    # The withdrawn one waits while its withdrawal finds that it is too early.
    asked.remove(tickets.pop(3).id)
    assert asked == [each.id for each in tickets]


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


def replica(world):
    """Another process's transactions, with nothing in its cache."""
    return Transactions(Store(world.store.redis, world.store.signer, world.store.setup))


async def take(limits, entry):
    await limits.run(entry.agent, messages.parse(entry.body), entry, in_order=False)


async def test_a_batch_does_not_overtake_the_ask_that_names_its_author(slack_world):
    world = slack_world
    await world.stop()
    async with AsyncSayso(world.url) as sayso:
        await sayso.submit("First", run=Run("1", case="c"), author=ANA, reviewers=[BEN])
        batch = await sayso.batch("Second", [{"n": 1}], run=Run("2", case="c"), reviewers=[BEN])
        await world.start()
        await world.settled()
        assert (await world.request(batch.tickets[0])).ask.author == ANA


async def test_a_withdrawal_does_not_overtake_a_repeat_of_its_ask(slack_world):
    world, limits = slack_world, Limits(replica(slack_world), 100)
    await world.stop()
    ticket, _ = [await world.sayso.submit("Refund", key="k", replace=True) for _ in range(2)]
    withdrawal = messages.Cancel(mid="0" * 24, id=ticket.id).encode()
    await world.store.redis.call("XADD", "sayso:queue:support", "*", "m", withdrawal)
    entries = await queues.Reader(world.store.redis).read(["support"])
    await asyncio.gather(*(take(limits, entry) for entry in entries))
    assert (await world.request(ticket)).verdict.status == "cancelled"


@pytest.mark.parametrize(
    ("asked", "order"), [((900, 90), (0, 1)), ((900, 90), (1, 0)), ((90, 900, 90), (0, 2, 1))]
)
async def test_the_newer_ask_under_a_key_stands_whichever_is_stored_first(slack_world, asked, order):
    world = slack_world
    await world.stop()
    *_, older, newer = [await world.sayso.submit("Refund", {"n": n}, key="k", replace=True) for n in asked]
    entries = await queues.Reader(world.store.redis).read(["support"])
    for index in order:
        await take(Limits(replica(world), 100), entries[index])
    await world.start()
    assert "A newer request" in (await older.wait()).reason
    await world.chat.press(await world.chat.message(ANA, "n: 90\n"), "Approve")
    assert (await newer.wait()).approved


async def test_a_shared_commit_whose_records_keep_moving_is_split(slack_world):
    world, transactions = slack_world, replica(slack_world)

    def write(name, change):
        # Any change that holds both jobs reads a record that has moved, as if another replica were quicker.
        if change.written:
            change.get(Case, cases.pop())
        change.put(Case(id=name, author=ANA, run="1"))
        return name

    cases = [str(number) for number in range(100)]
    await world.store.change(lambda change: [change.put(Case(id=id, author=ANA, run="1")) for id in cases])
    jobs = (transactions.run(partial(write, name), shares="both") for name in "ab")
    assert await asyncio.gather(*jobs) == ["a", "b"]
    assert len(cases) > 90


async def test_a_job_whose_records_keep_moving_does_not_hold_up_those_behind_it(slack_world):
    world, transactions, cases = slack_world, replica(slack_world), [str(number) for number in range(100)]
    await world.store.change(lambda change: [change.put(Case(id=id, author=ANA, run="1")) for id in cases])

    def outrun(change):
        return cases and change.get(Case, cases.pop())

    slow = asyncio.ensure_future(transactions.run(outrun, shares="both", alone=True))
    behind = asyncio.ensure_future(transactions.run(lambda change: len(cases), shares="both"))
    assert await behind > 90 and await slow == []


async def test_jobs_that_trip_over_an_empty_cache_fetch_their_records_together(slack_world):
    world, transactions, runs = slack_world, replica(slack_world), []
    cases = [str(number) for number in range(20)]
    await world.store.change(lambda change: [change.put(Case(id=id, author=ANA, run=id)) for id in cases])

    def read(id, change):
        runs.append(id)
        return change.get(Case, id).run

    assert await asyncio.gather(*(transactions.run(partial(read, id), shares="all") for id in cases)) == cases
    assert runs == cases * 2


async def test_a_commit_that_redis_breaks_off_does_not_drop_its_messages(slack_world):
    world, store = slack_world, slack_world.store
    await world.stop()
    await world.sayso.submit("Refund")
    [entry] = await queues.Reader(store.redis).read(["support"])
    await store.redis.call("SET", "sayso:list:open:support", "not a list")
    with pytest.raises(CommitFailed):
        await take(Limits(replica(world), 100), entry)
    assert await store.redis.call("XLEN", "sayso:queue:support") == 1
