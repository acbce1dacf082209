import asyncio
import io
import itertools
import json
import stat
from contextlib import AsyncExitStack
from decimal import Decimal

import pytest
from deployment import outside_redis

from sayso import AlreadyRan, AsyncSayso, OutcomeUnknown
from sayso_bot import settings
from sayso_bot.storage import open_storage
from sayso_core.people.person import whois
from sayso_core.policy.ledger import Ledger
from sayso_core.protocol.keys import ALIVE
from sayso_store import agents
from sayso_store.audit.log import Log
from sayso_store.audit.verify import verify
from sayso_store.connection import StoreError
from sayso_store.recovery import backup
from world import ANA, BEN, eventually


async def approved(world, title):
    ticket, card = await world.ask(title, {"order": title}, key=title)
    await world.chat.press(card, "Approve")
    return ticket.id


async def run(world, sayso, id):
    ticket = sayso.ticket(id)
    async with ticket.claim():
        pass
    await eventually(lambda: world.events(ticket, "outcome"))


async def succeeds(world, *args, **more):
    ran = await world.command(*map(str, args), **more)
    assert ran.status == 0, ran.output
    return ran.out


async def stop(world):
    await world.stop()
    # Or the restore would wait for the heartbeat to run out.
    await world.store.redis.call("DEL", ALIVE)


@pytest.mark.parametrize("private", [True, False], ids=["private", "outside"])
async def test_a_backup_moves_everything_to_another_machine_and_nothing_runs_again(build, private):
    world = await build("slack")
    await world.start()
    file = world.folder / "sayso.zip"
    spent, spent_later = await approved(world, "Before"), await approved(world, "After")
    await run(world, world.sayso, spent)
    await succeeds(world, "audit", "archive", "--before", "1ms")
    waiting, card = await world.ask("Open")
    await world.settled()
    await stop(world)
    queued = await world.sayso.submit("Queued")
    await succeeds(world, "backup", file)
    assert stat.S_IMODE(file.stat().st_mode) == 0o600

    servers = await world.stack.enter_async_context(AsyncExitStack())
    world.overrides["SAYSO_DATA_DIR"] = str(world.folder / "elsewhere")
    if not private:
        socket = await servers.enter_async_context(
            outside_redis(world.folder / "redis", "--appendonly", "yes")
        )
        world.overrides["REDIS_URL"] = f"unix://{socket}"
    assert "1 open request" in await succeeds(world, "restore", file)
    storage = await servers.enter_async_context(open_storage(settings.load(**world.env), True))
    world.store = storage.store
    await world.start()
    servers.push_async_callback(world.stop)

    url = f"{world.url.partition('@')[0]}@{storage.private.socket if private else socket}"
    async with AsyncSayso(url, ANA) as sayso:
        with pytest.raises(AlreadyRan):
            await run(world, sayso, spent)
        with pytest.raises(OutcomeUnknown, match="restored from a backup"):
            await run(world, sayso, spent_later)
        await world.chat.press(await world.redrawn(card, "may have run"), "Approve")
        await run(world, sayso, waiting.id)
        await world.chat.press(await world.chat.message(ANA, "Queued", "may have run"), "Approve")
        await run(world, sayso, queued.id)
    assert "intact" in await succeeds(world, "audit", "verify")


async def test_a_restore_in_place_keeps_what_it_replaces_and_revives_no_key_credential_or_leaver(slack_world):
    world, file = slack_world, slack_world.folder / "sayso.zip"
    await world.agent("leaver")
    await world.chat.inbox(BEN)
    then_open, card = await world.ask("Open")
    await world.settled()
    await succeeds(world, "backup", file)
    await world.chat.press(card, "Approve")
    await run(world, world.sayso, then_open.id)
    await run(world, world.sayso, await approved(world, "Later"))
    await agents.remove(world.store, "leaver")
    for verb, email in [("remove", BEN), ("remove", ANA), ("restore", ANA)]:
        await succeeds(world, "people", verb, email)
    assert "Stop them all" in (await world.command("restore", str(file))).output
    await stop(world)
    await succeeds(world, "audit", "archive", "--before", "1ms")

    done = json.loads(await succeeds(world, "restore", file, "--json"))
    assert done["locked"] == ["leaver"] and "support" in done["agents"]
    assert await world.store.change(lambda change: [whois(change, p).removed for p in (ANA, BEN)]) == [
        False,
        True,
    ]
    await world.start()
    assert "claimed" in (await world.sayso.ticket(then_open.id).wait()).reason
    with pytest.raises(AlreadyRan):
        await world.sayso.ask("Later", {"order": "Later"}, key="Later")
    await run(world, world.sayso, await approved(world, "Afterwards"))
    await succeeds(world, "audit", "verify")

    await stop(world)
    await succeeds(world, "restore", done["replaced"])
    assert (await world.request(then_open)).claim.outcome == "done"
    await succeeds(world, "audit", "verify")


async def test_a_bad_file_changes_nothing_and_a_restore_mends_a_store_that_cannot_open(build):
    world = await build("slack")
    file, other = world.folder / "sayso.zip", world.folder / "notes.txt"
    other.write_text("mine")
    for path in (other, world.folder, world.folder / "absent" / "sayso.zip"):
        assert str(path) in (await world.command("backup", str(path))).err
    assert other.read_text() == "mine"
    await succeeds(world, "backup", file)
    whole = file.read_bytes()
    for bad in (b"", whole[:-30], whole[:100] + bytes(9) + whole[109:]):
        other.write_bytes(bad)
        assert "Nothing was changed" in (await world.command("restore", str(other))).err

    await backup.load(world.store.redis, io.BytesIO())
    with pytest.raises(StoreError, match="run `sayso restore` again"):
        await world.start()
    assert "support" in await succeeds(world, "restore", file)

    broken = world.folder / "broken" / "appendonlydir"
    broken.mkdir(parents=True)
    (broken / "appendonly.aof.manifest").write_text("damaged\n")
    assert "support" in await succeeds(world, "restore", file, SAYSO_DATA_DIR=str(broken.parent))
    assert list(broken.parent.glob("unreadable-*/*.manifest"))


async def test_a_backup_of_a_busy_store_is_of_one_moment(build):
    world, copy = await build("slack"), io.BytesIO()
    store, names = world.store, [str(number) for number in range(1500)]

    def count(change, name):
        ledger = change.get(Ledger, name) or Ledger(id=name)
        ledger.spent[0] = ledger.spent.get(0, Decimal(0)) + 1
        change.put(ledger)
        change.log(ledger, "counted")

    await store.change(lambda change: [count(change, name) for name in names])
    async with open_storage(settings.load(**world.env)) as other:
        dumping = asyncio.create_task(backup.dump(other.store.redis, copy))
        for name in itertools.takewhile(lambda _: not dumping.done(), itertools.cycle(names)):
            await store.change(lambda change, name=name: count(change, name))
        await dumping
    await backup.load(store.redis, io.BytesIO(copy.getvalue()))
    counted = sum(Ledger.decode(d).spent[0] for d in await store.documents([f"ledger:{n}" for n in names]))
    assert len(names) < counted == len(await world.events(kind="counted"))
    assert (await verify(Log(store.redis, []), store.signer.keys)).problems == []
