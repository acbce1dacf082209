"""Killing Redis in the middle of a large commit, then starting it twice and verifying the audit log.

The second start matters: it is the one that replays half a transaction.
"""

import asyncio
import os
import signal
import time
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path

from harness.processes import HOST, redis_server, reserve_port, until
from redis.exceptions import RedisError

from chaos.redises import PASSWORD
from sayso_bot import settings
from sayso_bot.storage import Storage, open_storage
from sayso_core.change import Change, Record
from sayso_core.requests.rollback import LATEST, Rollback
from sayso_store.audit.log import Log
from sayso_store.audit.verify import verify

EVENTS, EVENT_BYTES = 100, 200_000


class Tally(Record):
    """Counts the events logged about it, in the same commits."""

    kind = "tally"
    events: int = 0


@dataclass
class Tears:
    kills: int = 0
    torn: int = 0
    """The kills that did leave half a commit in the file."""
    violations: list[str] = field(default_factory=list)


async def tear(folder: Path, rounds: int) -> Tears:
    """The private Redis must come back whole. An outside one must be whole, or be found not to be."""
    tears = Tears()
    for number in range(rounds):
        for kind in ("private", "outside"):
            async with AsyncExitStack() as stack:
                await _round(stack, folder, f"torn-{kind}-{number}", kind == "private", tears)
    return tears


async def _round(stack: AsyncExitStack, folder: Path, name: str, private: bool, tears: Tears) -> None:
    home, server, url = folder / name, None, None
    if not private:
        port = reserve_port(stack)
        lines = [f"requirepass {PASSWORD}", "appendonly yes", "appendfsync always"]
        server, url = await redis_server(stack, home, port, lines), f"redis://:{PASSWORD}@{HOST}:{port}"
    chosen = settings.load(SAYSO_DATA_DIR=home, REDIS_URL=url, SAYSO_AUDIT_KEY="fault-run")
    storage = await stack.enter_async_context(open_storage(chosen, lasting=True))
    store = storage.store

    async def start_and_commit() -> None:
        if server:
            await server.stop()
            await server.start()
        while storage.private and not await asyncio.to_thread(storage.private.ensure):
            await asyncio.sleep(0.01)
        await until(lambda: store.change(lambda change: _log(change, 1, 1)), "Redis")

    await store.change(lambda change: _log(change, 1, 1))
    [file] = home.glob("appendonlydir/*.incr.aof")
    killing = asyncio.to_thread(_kill_once_it_grows, await _pid(storage), file, file.stat().st_size)
    killed = asyncio.create_task(killing)
    with suppress(RedisError):
        await store.change(lambda change: _log(change, EVENTS, EVENT_BYTES))
    await killed
    tears.kills += 1
    tears.torn += not file.read_bytes().endswith(b"EXEC\r\n")
    await start_and_commit()
    os.kill(await _pid(storage), signal.SIGKILL)
    await start_and_commit()

    report = await verify(Log(store.redis, []), store.signer.keys)
    tally, noticed = await store.change(lambda c: (c.get(Tally, "events"), c.get(Rollback, LATEST)))
    whole = tally and tally.events == report.entries and not report.problems
    if not whole and (private or not noticed):
        tears.violations.append(f"{name}: {tally} with {report.entries} events. {report.problems[:1]}")


def _log(change: Change, events: int, size: int) -> bool:
    tally = change.get(Tally, "events") or Tally(id="events")
    tally.events += events
    change.put(tally)
    for _ in range(events):
        change.log(tally, "noted", text="x" * size)
    return True


async def _pid(storage: Storage) -> int:
    info = await storage.store.redis.call("INFO", "server")
    return int(info.partition(b"process_id:")[2].split()[0])


def _kill_once_it_grows(pid: int, file: Path, size: int) -> None:
    give_up = time.monotonic() + 30
    while file.stat().st_size == size and time.monotonic() < give_up:
        time.sleep(0.0002)
    os.kill(pid, signal.SIGKILL)
