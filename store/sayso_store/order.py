"""Waiting for what an agent queued earlier. Replicas take its messages side by side."""

import asyncio

from sayso_core.protocol import keys
from sayso_store.commit import GROUP, QueueEntry
from sayso_store.connection import Connection, Script

# ARGV: a queue, two ids, and the kinds of message to pass over. Returns the first other message from the one
# id up to the other. A message leaves its queue when it is committed.
_FIRST = Script(
    """
local from = ARGV[2]
repeat
  local entries = redis.call('XRANGE', ARGV[1], from, '(' .. ARGV[3], 'COUNT', 8)
  for _, entry in ipairs(entries) do
    local op = string.match(entry[2][2], '^{"v":%d+,"op":"([%a_]+)"') or '?'
    if not string.find(ARGV[4], ' ' .. op .. ' ', 1, true) then return entry[1] end
    from = '(' .. entry[1]
  end
until #entries < 8
""",
    writes=False,
)
_MAY_WAIT = " claim lookup cancel cancel_run pending reviewer feed "


class Order:
    """One process's waits. All those that one message holds up share their polling of it."""

    def __init__(self, redis: Connection) -> None:
        self._redis = redis
        self._looks: dict[tuple[str, bytes], asyncio.Task[bool]] = {}

    async def after_all(self, entry: QueueEntry) -> None:
        """Wait until every message that this agent queued before this one has been committed."""
        await self._after(entry, "")

    async def after_causes(self, entry: QueueEntry) -> None:
        """Wait for the earlier asks and reports only, or a burst of waiting messages would go one by one."""
        await self._after(entry, _MAY_WAIT)

    async def _after(self, entry: QueueEntry, passed_over: str) -> None:
        queue, first = keys.queue(entry.agent), b"-"
        while first := await _FIRST.run(self._redis, queue, first, entry.id, passed_over):
            while True:
                if (look := self._looks.get((queue, first))) is None:
                    look = self._looks[queue, first] = asyncio.create_task(self._is_gone(queue, first))
                if await asyncio.shield(look):
                    break

    async def _is_gone(self, queue: str, id: bytes) -> bool:
        try:
            await asyncio.sleep(0.01)
            return not await self._redis.call("XPENDING", queue, GROUP, id, id, 1)
        finally:
            del self._looks[queue, id]
