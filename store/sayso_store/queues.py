"""Reading the agents' queues. Replicas share them, and take over what another left unfinished."""

import asyncio
from collections.abc import Sequence
from typing import Any

from redis.exceptions import ResponseError

from sayso_core import keys
from sayso_store.commit import GROUP, Entry
from sayso_store.connection import Connection, Script

ABANDONED_MS = 5000
BLOCK_SECONDS = 0.5
COUNT = 32
SET_ASIDE = keys.PREFIX + "set-aside"
_CHECK_ROOM = Script("return 1", when_full=False)
_CREATE = Script(f"redis.call('XGROUP', 'CREATE', ARGV[1], '{GROUP}', 0, 'MKSTREAM')")
# Messages that may be waiting themselves are left out, or a burst of them would go through one at a time.
_CAUSES = Script("""
local ids, waits = {}, {claim = true, lookup = true, cancel = true}
for _, entry in ipairs(redis.call('XRANGE', ARGV[1], '-', '(' .. ARGV[2])) do
  if not waits[string.match(entry[2][2], '^{"v":%d+,"op":"(%a+)"') or ''] then ids[#ids + 1] = entry[1] end
end
return ids
""")


async def create(redis: Connection, agent: str) -> None:
    try:
        await _CREATE.run(redis, keys.queue(agent))
    except ResponseError as error:
        if "BUSYGROUP" not in str(error):
            raise


def _entries(agent: str, found: list[Any]) -> list[Entry]:
    return [Entry(agent, id, fields[1] if fields else b"") for id, fields in found]


async def read(reader: Connection, agents: Sequence[str], wait: float = BLOCK_SECONDS) -> list[Entry]:
    """Wait a moment for new messages. `reader` must be a connection of its own."""
    # Every replica reads under one name: what is abandoned shows by its age, not by its owner.
    options = ("GROUP", GROUP, GROUP, "COUNT", COUNT, "BLOCK", int(wait * 1000))
    streams = (*map(keys.queue, agents), *[">"] * len(agents))
    reply = await reader.call("XREADGROUP", *options, "STREAMS", *streams, blocks=wait)
    return [entry for key, found in reply or () for entry in _entries(key.decode().rpartition(":")[2], found)]


async def abandoned(redis: Connection, agents: Sequence[str]) -> list[Entry]:
    async def claim(agent: str) -> list[Entry]:
        reply = await redis.call(
            "XAUTOCLAIM", keys.queue(agent), GROUP, GROUP, ABANDONED_MS, 0, "COUNT", 8 * COUNT
        )
        return _entries(agent, reply[1])

    return [entry for entries in await asyncio.gather(*map(claim, agents)) for entry in entries]


async def wait_for_earlier(redis: Connection, entry: Entry) -> None:
    """Until every message that this agent queued before this one has been committed."""
    while await redis.call("XPENDING", keys.queue(entry.agent), GROUP, "-", b"(" + entry.id, 1):
        await asyncio.sleep(0.01)


async def wait_for_causes(redis: Connection, entry: Entry) -> None:
    """Until the asks and reports that this agent queued before this message have been committed."""
    queue, pause = keys.queue(entry.agent), 0.01
    for id in reversed(await _CAUSES.run(redis, queue, entry.id)):
        while await redis.call("XPENDING", queue, GROUP, id, id, 1):
            await asyncio.sleep(pause)
            pause = min(2 * pause, 0.25)


async def set_aside(redis: Connection, entry: Entry, reason: str) -> None:
    """Keep the beginning of a bad message for the operator. Only the latest thousand are kept."""
    fields = ("agent", entry.agent, "reason", reason, "message", entry.body[:4096])
    await redis.call("XADD", SET_ASIDE, "MAXLEN", 1000, "*", *fields)


def queued_at(entry: Entry, now: float) -> float:
    """An agent can choose its entries' ids, so a time in the future counts as now."""
    milliseconds, _, sequence = entry.id.partition(b"-")
    return min(now, int(milliseconds) / 1000 + min(int(sequence), 999) / 1e6)


async def check_room(redis: Connection) -> None:
    """For a request that does not come through a queue: raises if Redis is too full to have queued it."""
    await _CHECK_ROOM.run(redis)
