"""The oldest entries of the agents' queues and feeds."""

from collections.abc import Sequence

from sayso_core.protocol import keys
from sayso_store.connection import Connection, Script

# ARGV: the streams. A script, so that the entries themselves, which can be large, stay in Redis.
_FIRST = Script(
    """
local read, found = {'XREAD', 'COUNT', 1, 'STREAMS', unpack(ARGV)}, {}
for _ = 1, #ARGV do read[#read + 1] = 0 end
for at, row in ipairs(redis.call(unpack(read)) or {}) do found[at] = {row[1], row[2][1][1]} end
return found
""",
    writes=False,
)
TOGETHER = 3000
"""Lua can pass a command about 8,000 arguments, and each stream takes two."""


async def first_ids(redis: Connection, streams: Sequence[str]) -> dict[str, int]:
    """For each of these streams that is not empty, the milliseconds in the id of its first entry."""
    rows = []
    for start in range(0, len(streams), TOGETHER):
        rows += await _FIRST.run(redis, *streams[start : start + TOGETHER])
    return {stream.decode(): int(id.partition(b"-")[0]) for stream, id in rows}


async def caught_up(redis: Connection, agent: str, until: float, now: float) -> bool:
    """Whether every message that the agent had queued by this time has been committed."""
    oldest = (await first_ids(redis, [keys.queue(agent)])).get(keys.queue(agent))
    # After Redis's clock has stepped back, ids are in the future and say nothing of when they were queued.
    return oldest is None or until + 0.001 < oldest / 1000 < now + 1
