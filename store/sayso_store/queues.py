"""Reading the agents' queues. Replicas share them, and take over what another left unfinished."""

import asyncio
import random
import time
from collections.abc import Sequence

from redis.exceptions import ResponseError

from sayso_core.protocol import keys
from sayso_store.backlog import first_ids
from sayso_store.commit import GROUP, QueueEntry
from sayso_store.connection import Connection, Script

ABANDONED_MS = 5000
BLOCK_SECONDS = 2.0
BEHIND_AFTER = 0.05
"""Seconds between two reads in which a backlog can have built up."""
COUNT = 32
"""The most messages that one read takes from one agent."""
READ_BYTES = 1024 * 1024
"""A read of a backlog ends with the message that takes it past this size."""
SET_ASIDE = keys.PREFIX + "set-aside"
_CHECK_ROOM = Script("return 1", when_full=False)
_CREATE = Script(f"redis.call('XGROUP', 'CREATE', ARGV[1], '{GROUP}', 0, 'MKSTREAM')")
# ARGV: the queues, which take turns. Returns whether it left any message, and then XREADGROUP's rows.
# Every replica reads under one name: what is abandoned shows by its age, not by its owner.
_READ_BACKLOG = Script(f"""
local rows, bytes, queues = {{}}, 0, ARGV
for _ = 1, {COUNT} do
  local busy = {{}}
  for _, queue in ipairs(queues) do
    local read = redis.call('XREADGROUP', 'GROUP', '{GROUP}', '{GROUP}', 'COUNT', 1, 'STREAMS', queue, '>')
    if read then
      rows[#rows + 1], busy[#busy + 1] = read[1], queue
      bytes = bytes + #read[1][2][1][2][2]
      if bytes > {READ_BYTES} then return {{1, rows}} end
    end
  end
  if #busy == 0 then return {{0, rows}} end
  queues = busy
end
return {{1, rows}}
""")
# ARGV: a queue and ids. Returns how many of the ids it looked for, and the entries that it found.
_FETCH = Script(f"""
local found, bytes = {{}}, 0
for at = 2, #ARGV do
  local entry = redis.call('XRANGE', ARGV[1], ARGV[at], ARGV[at])[1]
  if entry then found[#found + 1], bytes = entry, bytes + #entry[2][2] end
  if bytes > {READ_BYTES} or #found == {COUNT} then return {{at - 1, found}} end
end
return {{#ARGV - 1, found}}
""")


async def create(redis: Connection, agent: str) -> None:
    try:
        await _CREATE.run(redis, keys.queue(agent))
    except ResponseError as error:
        if "BUSYGROUP" not in str(error):
            raise


class Reader:
    """Reads new messages, a few megabytes at a time. It blocks, so it needs a connection of its own.

    XREADGROUP limits only the number of messages, and a script cannot block. So the reader blocks while it
    keeps up, and uses a script once it may have fallen behind.
    """

    def __init__(self, redis: Connection) -> None:
        self._redis = redis
        self._kept_up_at = float("-inf")

    async def read(self, agents: Sequence[str], wait: float = BLOCK_SECONDS) -> list[QueueEntry]:
        queues = list(map(keys.queue, agents))
        if time.monotonic() > self._kept_up_at + BEHIND_AFTER:
            # Shuffled, or one agent's large messages would fill every read.
            behind, rows = await _READ_BACKLOG.run(self._redis, *random.sample(queues, len(queues)))
        else:
            options = ("GROUP", GROUP, GROUP, "COUNT", 2, "BLOCK", int(wait * 1000), "STREAMS")
            rows = await self._redis.call("XREADGROUP", *options, *queues, *[">"] * len(queues), blocks=wait)
            behind = any(len(found) > 1 for _, found in rows or ())
        self._kept_up_at = float("-inf") if behind else time.monotonic()
        return [
            QueueEntry(queue.decode().rpartition(":")[2], id, fields[1])
            for queue, found in rows or ()
            for id, fields in found
        ]


async def occupied(redis: Connection, agents: Sequence[str]) -> list[str]:
    """The agents who have a message that has not been committed."""
    first = await first_ids(redis, list(map(keys.queue, agents)))
    return [agent for agent in agents if keys.queue(agent) in first]


async def abandoned(redis: Connection, agents: Sequence[str]) -> dict[str, list[bytes]]:
    """For each agent, the ids of the messages that a replica read a while ago and has not committed."""
    options = (GROUP, GROUP, ABANDONED_MS, 0, "COUNT", 8 * COUNT, "JUSTID")
    replies = await asyncio.gather(*(redis.call("XAUTOCLAIM", keys.queue(name), *options) for name in agents))
    return {agent: reply[1] for agent, reply in zip(agents, replies, strict=True)}


async def fetch(redis: Connection, agent: str, ids: Sequence[bytes]) -> tuple[list[QueueEntry], list[bytes]]:
    """One read's worth of these messages, without any that have been committed, and the ids that are left."""
    done, found = await _FETCH.run(redis, keys.queue(agent), *ids)
    return [QueueEntry(agent, id, fields[1]) for id, fields in found], list(ids[done:])


async def set_aside(redis: Connection, entry: QueueEntry, reason: str) -> None:
    """Keep the beginning of a bad message for the operator. Only the latest thousand are kept."""
    fields = ("agent", entry.agent, "reason", reason, "message", entry.body[:4096])
    await redis.call("XADD", SET_ASIDE, "MAXLEN", 1000, "*", *fields)


def place(entry: QueueEntry) -> float:
    """The entry's id as a time, which rises along its queue."""
    milliseconds, _, sequence = entry.id.partition(b"-")
    return int(milliseconds) / 1000 + min(int(sequence), 999) / 1e6


async def check_room(redis: Connection) -> None:
    """Raise if Redis is too full to queue a message. This is for requests that come by HTTP."""
    await _CHECK_ROOM.run(redis)
