"""The places beside records and the log in which a text can stay: queues, receipts and Redis's own files."""

import asyncio
import re
from collections.abc import AsyncIterator, Set
from contextlib import suppress
from pathlib import Path

from redis.exceptions import ResponseError

from sayso_core.erasure import words_of
from sayso_core.protocol import keys, messages
from sayso_core.protocol.keys import PREFIX
from sayso_core.search import Search
from sayso_store import aof
from sayso_store.commit import GROUP, QueueEntry
from sayso_store.connection import Connection, Script, StoreError
from sayso_store.erasing.find import names
from sayso_store.fitness import read_info
from sayso_store.queues import SET_ASIDE

_ID = re.compile("[0-9a-f]{24}")
_UNQUEUE = Script(f"redis.pcall('XACK', ARGV[1], '{GROUP}', ARGV[2]) redis.call('XDEL', ARGV[1], ARGV[2])")
_DELETE = Script("redis.call('DEL', ARGV[1])")
# ARGV: the ids to leave out. The stream is written anew, since XDEL leaves an entry's bytes where they are.
_WITHOUT = Script(f"""
local entries, gone = redis.call('XRANGE', '{SET_ASIDE}', '-', '+'), {{}}
for _, id in ipairs(ARGV) do gone[id] = true end
redis.call('DEL', '{SET_ASIDE}')
for _, entry in ipairs(entries) do
  if not gone[entry[1]] then redis.call('XADD', '{SET_ASIDE}', entry[1], unpack(entry[2])) end
end
""")


def asks_in(entry: QueueEntry) -> list[str]:
    """The seeds of what a message asks for: a request, or a batch and then its items."""
    with suppress(ValueError):
        match messages.parse(entry.body):
            case messages.Submit(seed=seed):
                return [seed]
            case messages.SubmitBatch(seed=seed, items=items):
                return [seed, *(item.seed for item in items)]
    return []


def _in_message(search: Search, ids: Set[str], entry: QueueEntry) -> bool:
    try:
        message = messages.parse(entry.body)
    except ValueError:
        return search.finds([entry.body, messages.salvage(entry.body)])
    if ids and any(messages.ticket_id(entry.agent, seed) in ids for seed in asks_in(entry)):
        return True
    if isinstance(message, messages.Submit):
        return search.finds([words_of(message.ask.model_dump(mode="json")), message.files])
    if isinstance(message, messages.SubmitBatch):
        return search.finds(
            [message.title, *(words_of(i.ask.model_dump(mode="json")) for i in message.items)]
        )
    return (
        isinstance(message, messages.Report)
        and bool(message.note)
        and (message.id in ids or search.finds(message.note))
    )


async def queued(redis: Connection, search: Search, ids: Set[str]) -> AsyncIterator[QueueEntry]:
    """The messages that no bot has dealt with, and that hold the text or content of these requests."""
    async for page in names(redis, "queue:*", "stream"):
        for name in page:
            after = b"0-0"
            for last, _ in await redis.call("XREVRANGE", PREFIX + name, "+", "-", "COUNT", 1):
                while entries := await redis.call("XRANGE", PREFIX + name, b"(" + after, last, "COUNT", 8):
                    after = entries[-1][0]
                    for id, fields in entries:
                        if _in_message(
                            search, ids, entry := QueueEntry(name.partition(":")[2], id, fields[1])
                        ):
                            yield entry


async def unqueue(redis: Connection, entry: QueueEntry) -> None:
    await _UNQUEUE.run(redis, keys.queue(entry.agent), entry.id, durable=True)


async def set_aside(redis: Connection, search: Search) -> list[bytes]:
    """The ids of the unreadable messages that hold the text. Where that is not known, any may."""
    entries = await redis.call("XRANGE", SET_ASIDE, "-", "+")
    if not search.text:
        return [id for id, _ in entries]
    return [id for id, fields in entries if search.finds([fields[1::2], messages.salvage(fields[-1])])]


async def clear(redis: Connection, search: Search, ids: Set[str]) -> None:
    """Delete the set-aside messages that hold the text, and the receipts that hold it or name these ids."""
    await _WITHOUT.run(redis, *await set_aside(redis, search))
    async for page in names(redis, "answer:*", "string"):
        # An answer that expires has no record.
        lives = await asyncio.gather(*(redis.call("TTL", PREFIX + name) for name in page))
        for key in (PREFIX + name for name, life in zip(page, lives, strict=True) if life >= 0):
            text = (await redis.call("GET", key) or b"").decode()
            if search.may_find(text) or (":re:" in key and not ids.isdisjoint(_ID.findall(text))):
                await _DELETE.run(redis, key)


async def rewrite_files(redis: Connection) -> None:
    """Have the private Redis replace its append-only files, which hold every write, by what is stored now."""
    # In the compact form, a stream is written with the entries that were deleted from it.
    await redis.call("CONFIG", "SET", "aof-use-rdb-preamble", "no")
    try:
        while True:
            await _idle(redis)
            try:
                await redis.call("BGREWRITEAOF")
                break
            except ResponseError as error:
                if "in progress" not in str(error):
                    raise
        if (await _idle(redis))["aof_last_bgrewrite_status"] != "ok":
            raise StoreError(
                "Redis could not rewrite its files. Check that the disk has room, and try again."
            )
    finally:
        await redis.call("CONFIG", "SET", "aof-use-rdb-preamble", "yes")
    await redis.call("SLOWLOG", "RESET")


async def _idle(redis: Connection) -> dict[str, str]:
    while True:
        state = await read_info(redis, "persistence")
        if state["aof_rewrite_in_progress"] == state["aof_rewrite_scheduled"] == "0":
            return state
        await asyncio.sleep(0.02)


def torn_copies(data_folder: Path) -> list[Path]:
    """The copies of Redis's file from before a torn write was cut off. Redis has all that counts in them."""
    return sorted((data_folder / aof.TORN).glob("*"))


def saved_stores(data_folder: Path) -> list[Path]:
    """What restores have put aside. Each may be the only copy of other requests, so none is deleted."""
    return sorted([*data_folder.glob("replaced-*.zip"), *data_folder.glob("unreadable-*")])
