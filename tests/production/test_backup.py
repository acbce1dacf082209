"""These run the commands in docs/backup.md."""

import asyncio
import os
import shutil
from contextlib import AsyncExitStack

import pytest
from deployment import command, outside_redis, snippets

from sayso import AlreadyRan, AsyncSayso
from sayso_bot import settings
from sayso_bot.storage import open_storage
from sayso_store.connection import StoreError
from world import ANA, eventually

BACK_UP_PRIVATE, BACK_UP_OUTSIDE, RESTORE = range(3)


async def shell(world, which, **names):
    code = snippets("backup.md", "sh")[which].replace('-u "$REDIS_URL"', '-s "$SOCKET"')
    environment = os.environ | {name: str(value) for name, value in names.items()}
    process = await asyncio.create_subprocess_exec("sh", "-ec", code, cwd=world.folder, env=environment)
    assert await process.wait() == 0


async def approved(world, title):
    ticket, card = await world.ask(title, key=title)
    await world.chat.press(card, "Approve")
    return ticket.id


async def run(world, sayso, id):
    ticket = sayso.ticket(id)
    async with ticket.claim():
        pass
    await eventually(lambda: world.events(ticket, "outcome"))


@pytest.mark.parametrize("private", [True, False], ids=["private", "outside"])
async def test_a_backup_brings_back_requests_credentials_and_the_log_as_they_were(build, private):
    world = await build("slack")
    data, servers = world.folder / "live", await world.stack.enter_async_context(AsyncExitStack())
    world.overrides["SAYSO_DATA_DIR"] = str(data)

    async def come_up():
        if not private:
            outside = outside_redis(data / "redis", "--appendonly", "yes")
            world.overrides["REDIS_URL"] = f"unix://{await servers.enter_async_context(outside)}"
        world.storage = await servers.enter_async_context(open_storage(settings.load(**world.env), True))
        world.store = world.storage.store
        await world.start()
        servers.push_async_callback(world.stop)

    data.mkdir()
    await come_up()
    await world.sayso.close()
    url, first_redis = await world.agent("billing"), world.overrides.get("REDIS_URL", "")
    world.sayso = AsyncSayso(url, ANA)
    spent, spent_later = await approved(world, "Before"), await approved(world, "After")
    await run(world, world.sayso, spent)
    waiting, card = await world.ask("Open")
    await world.settled()
    # By default Redis waits five seconds for other readers before it sends a snapshot.
    await world.store.redis.call("CONFIG", "SET", "repl-diskless-sync-delay", 0)
    if private:
        await shell(world, BACK_UP_PRIVATE, DATA=data)
    else:
        await shell(world, BACK_UP_OUTSIDE, SOCKET=first_redis.removeprefix("unix://"))
        shutil.copy(data / "audit.key", world.folder / "backup")
    await run(world, world.sayso, spent_later)
    await world.sayso.close()
    await servers.aclose()
    shutil.rmtree(data)

    if not private:
        data.mkdir()
    await shell(world, RESTORE, DATA=data if private else data / "redis")
    with pytest.raises(StoreError, match="SAYSO_AUDIT_KEY"):
        await come_up()
    await servers.aclose()
    shutil.copy(world.folder / "backup" / "audit.key", data)
    await come_up()
    if not private:
        url = url.replace(first_redis[7:], world.overrides["REDIS_URL"][7:])
    async with AsyncSayso(url, ANA) as sayso:
        await world.chat.press(card, "Approve")
        assert await sayso.ticket(waiting.id).wait()
        with pytest.raises(AlreadyRan):
            await run(world, sayso, spent)
        # What the page warns of: the backup knows nothing of a claim that came after it.
        await run(world, sayso, spent_later)
    assert (await command(world, "audit", "verify")).exit_code == 0
