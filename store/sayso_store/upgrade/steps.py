"""The upgrade's two stages. Each commits a page at a time, so any process can carry on where one was killed.

Whichever process first opens the store converts its records. The ids of actions depend on the gates file, so
those wait for a bot, which has it.
"""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Callable
from functools import partial

from sayso_core.change import Change
from sayso_core.protocol.keys import ALIVE, PREFIX, queue
from sayso_store.commit import list_key
from sayso_store.connection import Script, StoreError, scan
from sayso_store.fitness import FORMAT_KEY
from sayso_store.store import Store
from sayso_store.upgrade import convert

log = logging.getLogger("sayso")
PAGE = 50
REPORT_EVERY = 5
STAGE = PREFIX + "upgrading"
"""`RECORDS`, then `ACTIONS`, then absent."""
RECORDS, ACTIONS = "records", "actions"
STILL_RUNNING = (
    "This store has format 1, and a bot or a worker of the earlier version is still using it. Stop them all, "
    "and run this again to upgrade the store. Nothing was changed."
)
_GATED, _WORKER_ALIVE = PREFIX + "gated", PREFIX + "worker-alive"
"""As format 1 names them."""

# Returns when the two heartbeats run out, if there are any. Otherwise it shuts the earlier version out. That
# reads the format only as it starts, so there are two more bars for a bot that was starting or stalled: its
# heartbeat meets a key of the wrong type, and its consumer group is past every message that can ever come.
_BEGIN = Script(f"""
local call = redis.call
if call('GET', '{FORMAT_KEY}') ~= '1' then return false end
if call('EXISTS', '{ALIVE}', '{_WORKER_ALIVE}') > 0 then
  return {{call('PEXPIRETIME', '{ALIVE}'), call('PEXPIRETIME', '{_WORKER_ALIVE}')}}
end
for _, agent in ipairs(call('ZRANGE', '{list_key("agents")}', 0, -1)) do
  local queue = '{queue("")}' .. agent:sub(#'agent:' + 1)
  redis.pcall('XGROUP', 'DESTROY', queue, 'bot')
  call('XGROUP', 'CREATE', queue, 'bot', '{2**64 - 1}-0', 'MKSTREAM')
end
call('MSET', '{FORMAT_KEY}', 2, '{STAGE}', '{RECORDS}', '{PREFIX}served', 'not by format 1')
""")
_CONVERTED = Script(f"""
if redis.call('GET', '{STAGE}') == '{RECORDS}' then redis.call('SET', '{STAGE}', '{ACTIONS}') end
redis.call('UNLINK', '{_GATED}', '{list_key("due:mail")}')
""")
_UNLINK = Script("redis.call('UNLINK', unpack(ARGV))")


async def convert_records(store: Store) -> None:
    """Make every record of a format 1 store readable. Raises `StoreError` while the earlier version runs."""
    format, stage = await store.redis.call("MGET", FORMAT_KEY, STAGE)
    if format == b"1":
        await _take_over(store)
    elif stage != RECORDS.encode():
        return
    log.warning("Upgrading the store from format 1. If this is stopped, the next start carries on.")
    if await store.redis.call("GET", _GATED) == b"1":
        await store.change(convert.note_gates, checked=False)
    for gone in (list_key("inbox:"), PREFIX + "history:"):
        async for keys in _scan(store, gone):
            await _UNLINK.run(store.redis, *keys)
    # Recovery from a restore reads records, so it has to wait for these commits.
    each = partial(_each, store, checked=False)
    await each("people", convert.convert_person, _scan(store, PREFIX + "person:"))
    await each("requests", convert.convert_request, _requests(store))
    await each("batches", convert.convert_batch, _scan(store, PREFIX + "batch:"))
    await _CONVERTED.run(store.redis, durable=True)


async def recall_actions(store: Store) -> None:
    """End an upgrade. A bot calls this once its rules are in force, and before it serves."""
    if await store.redis.call("EXISTS", STAGE):
        await _each(store, "requests matched to the gates", convert.recall_action, _requests(store))
        await _UNLINK.run(store.redis, STAGE, durable=True)
        log.warning("The store has been upgraded to format 2.")


async def _take_over(store: Store) -> None:
    """Shut the earlier version out, once its heartbeats have run out. Raises if one is renewed."""
    first = None
    while beats := await _BEGIN.run(store.redis, durable=True):
        first = first or beats
        if any(now > before for now, before in zip(beats, first, strict=True)):
            raise StoreError(STILL_RUNNING)
        await asyncio.sleep(0.1)


async def _each(
    store: Store,
    what: str,
    transaction: Callable[[Change, str], None],
    names: AsyncIterator[list[str]],
    checked: bool = True,
) -> None:
    """Run a transaction on the id in each of these names, in order."""

    def on_page(page: list[str], change: Change) -> list[str]:
        damaged = []
        for name in page:
            try:
                transaction(change, name.removeprefix(PREFIX).partition(":")[2])
            except ValueError:
                damaged.append(name)
        return damaged

    done, reported = 0, time.monotonic()
    async for found in names:
        for start in range(0, len(found), PAGE):
            for name in await store.change(partial(on_page, found[start : start + PAGE]), checked=checked):
                log.error("The record %s is damaged, so the upgrade has left it as it is.", name)
        done += len(found)
        if time.monotonic() > reported + REPORT_EVERY:
            reported = time.monotonic()
            log.warning("Upgrading the store: %s %s so far.", f"{done:,}", what)


async def _scan(store: Store, prefix: str) -> AsyncIterator[list[str]]:
    async for keys in scan(store.redis, prefix + "*"):
        if keys:
            yield [key.decode() for key in keys]


async def _requests(store: Store) -> AsyncIterator[list[str]]:
    """The open requests, then the closed ones in order. A command may close or purge some meanwhile."""
    for listed in ("open", "closed"):
        low = "-inf"
        while True:
            page = ("BYSCORE", "LIMIT", 10 * PAGE - 1, 1, "WITHSCORES")
            last = await store.redis.call("ZRANGE", list_key(listed), low, "+inf", *page)
            # A page ends after a score, not within one: the items of a batch share theirs.
            high = last[1].decode() if last else "+inf"
            yield [name for name in await store.names(listed, -1, low, high) if name.startswith("request:")]
            if not last:
                break
            low = f"({high}"
