"""A store that has lost changes approves nothing on the strength of what is left."""

import io
import shutil
from contextlib import AsyncExitStack

import pytest
from harness.processes import redis_server, reserve_port

from sayso import AsyncSayso, OutcomeUnknown
from sayso_bot import settings
from sayso_bot.operating import durability
from sayso_bot.storage import open_storage
from sayso_core.people.person import Person
from sayso_store import agents
from sayso_store.audit.log import Log
from sayso_store.audit.verify import verify
from sayso_store.connection import CommitFailed
from sayso_store.recovery import backup
from sayso_store.soundness import RESTORED
from world import ANA, eventually, told


async def snapshot(world):
    """Returns a function that puts Redis back as it is now, and tells nobody."""
    copy = io.BytesIO()
    await backup.dump(world.store.redis, copy)

    async def go_back():
        await backup.load(world.store.redis, io.BytesIO(copy.getvalue()))
        await world.store.redis.call("DEL", RESTORED)

    return go_back


async def note(store, count=1):
    await store.change(lambda change: [change.log(Person(id="x"), "noted") for _ in range(count)])


async def problems(store):
    return (await verify(Log(store.redis, []), store.signer.keys)).problems


async def test_when_the_log_goes_back_old_approvals_are_void_and_open_requests_need_a_warned_yes(slack_world):
    world = slack_world
    approved, card = await world.ask("Approved", {"order": 1})
    await world.chat.press(card, "Approve")
    declined, old_card = await world.ask("Declined", {"order": 2})
    await world.settled()
    go_back = await snapshot(world)
    await world.chat.press(old_card, "Decline")
    await world.settled()
    await world.stop()
    await go_back()
    assert [finding.level for finding in await examined(world)] == ["failure"]
    await world.start()

    with pytest.raises(OutcomeUnknown, match="lost its latest writes"):
        await approved.begin()
    warned = await world.redrawn(old_card, "may already have been answered")
    assert "has changed" in told(await world.chat.press(old_card, "Approve"))
    await world.chat.press(warned, "Approve")
    async with world.sayso.ticket(declined.id).claim():
        pass
    assert [finding.level for finding in await examined(world)] == ["warning"]
    [problem] = await problems(world.store)
    assert "lost its latest writes" in problem


async def examined(world):
    async with open_storage(settings.load(**world.env)) as storage:
        return await durability.examine(storage)


@pytest.mark.parametrize("regrown", [0, 2, 5])
async def test_each_writer_notices_even_if_the_log_has_grown_back_and_the_loss_counts_once(build, regrown):
    world = await build("slack")
    go_back = await snapshot(world)
    await note(world.store, 2)
    async with open_storage(settings.load(**world.env)) as second:
        await go_back()
        async with open_storage(settings.load(**world.env)) as newcomer:
            await newcomer.store.start()
            await note(newcomer.store, regrown)
        assert await world.events(kind="log_went_back") == []
        await note(world.store)
        assert await second.store.damage() == "log_went_back"
        await second.watch_log()
        assert await second.store.damage() == ""
    assert len(await world.events(kind="log_went_back")) == 1


async def test_a_torn_approve_that_an_outside_redis_replays_is_noticed_and_cannot_be_claimed(build):
    world, servers = await build("slack"), AsyncExitStack()
    await world.stack.enter_async_context(servers)
    home = world.folder / "outside"
    port = reserve_port(servers)
    server = await redis_server(
        servers, home, port, ["requirepass x", "appendonly yes", "appendfsync always"]
    )
    url = f"redis://:x@127.0.0.1:{port}"
    storage = await servers.enter_async_context(open_storage(settings.load(**world.env, REDIS_URL=url)))
    world.store = storage.store
    credential = storage.agent_url(*await agents.add(world.store, "billing", http=False))
    await world.start(REDIS_URL=url)
    servers.push_async_callback(world.stop)
    sayso = await servers.enter_async_context(AsyncSayso(credential, ANA))
    ticket = await sayso.submit("Refund")
    await world.chat.press(await world.chat.message(ANA, "Refund"), "Approve")
    await world.stop()

    await server.stop()
    [file] = home.glob("*/*.incr.aof")
    written = file.read_bytes()
    file.write_bytes(written[: written.index(b'"event":"voted"')])
    # Nobody hears of a commit that is really torn.
    shutil.rmtree(world.folder / "data" / "witness")
    for _ in range(2):
        await server.stop()
        await server.start()
        await world.store.redis.call("EVAL", "redis.call('INCR', 'a') redis.call('INCR', 'b')", 0)
    await world.start()

    assert (await sayso.ticket(ticket.id).wait()).approved and not await world.events(ticket, "decided")
    with pytest.raises(OutcomeUnknown, match="half of a write"):
        await sayso.ticket(ticket.id).begin()
    assert "half of a write" in (await problems(world.store))[-1]


async def test_an_error_in_a_commit_is_no_outage_and_what_it_half_wrote_cannot_be_claimed(
    slack_world, caplog
):
    world = slack_world
    ticket, card = await world.ask()
    await world.store.redis.call("SET", "sayso:feed:support", "not a stream")
    await world.chat.press(card, "Approve")
    assert "WRONGTYPE" in caplog.text
    await world.store.redis.call("DEL", "sayso:feed:support")
    await eventually(lambda: world.events(kind="commit_torn"))
    with pytest.raises(OutcomeUnknown):
        await ticket.begin()

    await world.store.redis.call("SET", "sayso:person:x", "not a hash")
    with pytest.raises(CommitFailed, match="WRONGTYPE"):
        await world.store.change(lambda change: change.get(Person, "x"))
