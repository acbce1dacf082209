import asyncio

import pytest

from sayso import AlreadyRan, NotApproved, Unavailable, UnknownTicket
from sayso_bot.jobs import retention
from sayso_core.model import FORMAT
from sayso_core.requests.request import Request
from sayso_store.connection import StoreError
from world import ANA, eventually

AUTOMATIC = '[gates.small]\nkind = "spend"\ntiers = [{ field = "amount", below = 50, decide = "approve" }]\n'


async def sweep(world, seconds=0):
    await world.settled()
    # A clock is as far behind Redis's as its last reply was slow, which is too far for a retention of zero.
    await world.store.start()
    await retention.Retention(world.store, seconds).run()


async def sizes(world, pattern="*"):
    call = world.store.redis.call
    names = await call("KEYS", pattern)
    found = await asyncio.gather(*(call("MEMORY", "USAGE", name, "SAMPLES", 0) for name in names))
    return {name.decode(): size for name, size in zip(names, found, strict=True) if size}


async def run(world, ticket):
    async with ticket.claim():
        pass
    await eventually(lambda: world.events(ticket, "outcome"))


async def test_what_is_closed_goes_with_its_files_and_what_is_open_or_recent_stays(world):
    (world.folder / "invoice.txt").write_text("120.00")
    closed, card = await world.ask(attachments=[world.folder / "invoice.txt"], key="declined")
    await world.settled()
    await world.chat.press(card, "Decline")
    waiting, waiting_card = await world.ask("Still open", expires_in=None)
    await world.age(waiting, 400 * 86400)
    await sweep(world, 30 * 86400)
    assert {name.split(":")[1] for name in await sizes(world, f"*{closed.id}*")} == {
        "request",
        "answer",
        "file",
        "held",
    }
    log = await world.events()

    await sweep(world)
    assert not await sizes(world, f"*{closed.id}*") and not await sizes(world, "sayso:key:*")
    assert not await world.store.count("closed") and not await world.store.count(f"recent:{ANA}")
    assert not await world.store.redis.call("XLEN", "sayso:feed:support")
    assert await world.events() == log
    with pytest.raises(UnknownTicket):
        await world.sayso.ticket(closed.id).cancel()
    assert (await world.chat.press(card, "Decline")).acknowledged
    assert await world.request(closed) is None
    await world.chat.press(waiting_card, "Approve")
    assert await waiting.wait()


async def test_an_approved_key_never_runs_again_however_often_it_is_replayed_and_purged(slack_world):
    world = slack_world
    ticket, card = await world.ask("Refund", {"n": 1}, key="refund-1")
    await world.chat.press(card, "Approve")
    await run(world, ticket)
    for payload, replace in [({"n": 1}, False), ({"n": 1}, True), ({"n": 2}, True), ({"n": 1}, False)]:
        await sweep(world)
        assert not await world.store.count("closed")
        with pytest.raises(AlreadyRan):
            await (await world.sayso.submit("Refund", payload, key="refund-1", replace=replace)).wait(10)
    assert len(world.chat.messages(ANA)) == 1


async def test_waiting_on_a_purged_request_raises_and_asks_nothing_again(slack_world, monkeypatch):
    ticket = await slack_world.sayso.submit("Refund", expires_in="1ms")
    batch = await slack_world.sayso.batch("Refunds", [{"n": 1}], expires_in="1ms")
    await slack_world.chat.message(ANA, "Expired: 2 requests", "Refunds")
    await eventually(lambda: slack_world.events(ticket, "decided"))
    await sweep(slack_world)
    monkeypatch.setattr("sayso.ticket.TRUST_SUBMIT_FOR", 0)
    for gone in (ticket, batch):
        with pytest.raises(UnknownTicket):
            await gone.wait()


async def test_what_cannot_go_yet_blocks_nothing_behind_it(slack_world, monkeypatch):
    world = slack_world
    monkeypatch.setattr(retention, "PAGE", 2)
    await world.gates(AUTOMATIC)
    tickets = []
    for _ in range(8):
        tickets.append(await world.sayso.submit("Refund", {"amount": 1}, gate="small"))
        await tickets[-1].wait()
    await world.store.redis.call("HSET", "sayso:request:damaged", "v", "1", "d", "{")
    await world.store.redis.call("ZADD", "sayso:list:closed", 1, "request:damaged")
    for ticket in tickets[5:]:
        await run(world, ticket)
    async with tickets[0].claim():
        await sweep(world)
    assert [bool(await world.request(ticket)) for ticket in tickets] == [True] * 5 + [False] * 3
    await run(world, tickets[1])


async def test_a_batch_and_its_items_go_together_and_a_halted_item_stays_halted(slack_world):
    world = slack_world
    batch = await world.sayso.batch("Emails", [{"n": 1}, {"n": 2}, {"n": 3}], on_reject="halt")
    first = batch.tickets[0]
    screen = (await world.chat.press(await world.review("Emails"), "Approve")).screen
    await first.wait()
    await batch.tickets[2].cancel()
    await sweep(world)
    assert await world.store.count("closed") == 2
    await world.chat.press(screen, "Discard")
    await batch.wait()
    await sweep(world)
    with pytest.raises(NotApproved, match="halts"):
        await run(world, first)

    def goes_stale(change):
        request = change.get(Request, first.id)
        request.terms.valid_for = 0
        change.put(request)

    await world.store.change(goes_stale)
    await sweep(world)
    assert not await sizes(world, "sayso:request:*")
    # All that is left is the reader's place on the review screen, which goes by itself.
    (place,) = await sizes(world, f"*{batch.id}*")
    assert place.startswith("sayso:review:") and 0 < await world.store.redis.call("TTL", place) <= 86400
    assert not await sizes(world, "sayso:list:closed*")


async def test_the_worker_makes_room_in_a_full_redis(slack_world, monkeypatch):
    monkeypatch.setattr("sayso.session.RETRIES", ())
    monkeypatch.setattr("sayso.session.INSIST", 0)
    world, call = slack_world, slack_world.store.redis.call
    ticket = await world.sayso.submit("Refund")
    await ticket.cancel()
    await world.settled()
    await call("CONFIG", "SET", "maxmemory", 1)
    with pytest.raises(Unavailable):
        await world.sayso.submit("No room")

    async def gone():
        return not await world.request(ticket)

    async with world.worker(SAYSO_RETENTION="1ms"):
        await eventually(gone)


async def test_memory_is_flat_over_ten_rounds_but_for_the_log_and_approved_keys(slack_world):
    world, each, rounds = slack_world, 5, []
    await world.gates(AUTOMATIC + "[gates.other]")
    (world.folder / "invoice.txt").write_text("x" * 5000)

    async def traffic(key):
        async with (await world.sayso.submit("Refund", {"amount": 1}, gate="small", key=key)).claim():
            pass
        files = [world.folder / "invoice.txt"]
        other = await world.sayso.submit("Other", gate="other", key=f"no-{key}", run=key, attachments=files)
        assert (await other.cancel()).status == "cancelled"

    for number in range(10):
        await asyncio.gather(*(traffic(f"{number}-{n}") for n in range(each)))
        await world.sayso.batch("Emails", [{"n": 1}, {"n": 2}], run="emails", gate="other")
        assert await world.sayso.cancel_run("emails") == 2
        assert [decision async for decision in world.sayso.decisions("billing")]
        await sweep(world)
        found = await sizes(world)
        marks = [found.pop(name) for name in list(found) if name.startswith("sayso:key:")]
        log = found.pop("sayso:log")
        # Receipts go by themselves within ten minutes.
        lasting = [name for name in found if not 0 <= await world.store.redis.call("TTL", name) <= 600]
        rounds.append((sorted(lasting), sum(found[name] for name in lasting)))
    assert rounds[-1][0] == rounds[0][0]
    assert rounds[-1][1] < rounds[0][1] + 1024
    assert len(marks) == 10 * each and max(marks) < 600
    event = log // len(await world.events())
    assert event < 1000
    print(f"Bytes: {[size for _, size in rounds]} by round, {max(marks)} a mark, {event} an event")


async def test_removing_an_agent_leaves_no_feed(slack_world):
    await slack_world.ask()
    assert "1 open request" in (await slack_world.command("agent", "remove", "support")).out
    assert not await sizes(slack_world, "sayso:feed:*")


async def test_a_store_of_a_newer_format_is_refused_and_left_as_it_is(build):
    world = await build("slack")
    call = world.store.redis.call
    await world.sayso.submit("Queued")
    await call("SET", "sayso:format", FORMAT + 1)

    async def contents():
        return {name: await call("DUMP", name) for name in await call("KEYS", "*")}

    before = await contents()
    with pytest.raises(StoreError, match=rf"format {FORMAT + 1}.*Upgrade Sayso"):
        await world.start()
    with pytest.raises(StoreError, match=f"format {FORMAT + 1}"):
        await world.worker().__aenter__()
    for args in (["agent", "add", "billing"], ["doctor"]):
        ran = await world.command(*args)
        assert ran.status == 1 and "Upgrade Sayso" in ran.output
    assert await contents() == before
