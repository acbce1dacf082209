"""Running an agent's command, from its queue or over HTTP, within the limits on new requests."""

import asyncio
import time
from collections import Counter

from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.protocol.messages import Command, Submit, SubmitBatch, ticket_id
from sayso_core.requests.receive import receive, turn_away
from sayso_core.requests.request import Request
from sayso_store import fitness, queues, usage
from sayso_store.commit import QueueEntry
from sayso_store.locks import Locks

AT_ONCE = 96
"""The commands that a replica takes from the queues at a time."""
TRUSTED_FOR = 0.5
"""Seconds after which the next new request has Redis's memory and its agent's use read again."""
NEARLY_FULL = "Sayso's Redis is nearly out of memory and takes no new requests; ask its operator for more."


class Limits:
    """The limits on new requests. It reads an agent's use only now and then, until that nears a limit."""

    def __init__(self, transactions: Transactions, max_open: int, max_bytes: int | None = None) -> None:
        self._transactions = transactions
        self._store = transactions.store
        self._max_open = max_open
        self._max_bytes = max_bytes
        self._headroom: dict[str, int] = {}
        self._near_limit = Locks()
        self._memory = fitness.Memory(0, 0)
        self._used: Counter[str] = Counter()
        self._trusted_until = 0.0
        self._outdated = True
        self._measuring = asyncio.Lock()

    async def _measure_if_outdated(self) -> None:
        async with self._measuring:
            if self._outdated:
                await self._measure()
                self._trusted_until, self._outdated = time.monotonic() + TRUSTED_FOR, False

    async def _measure(self) -> None:
        redis = self._store.redis
        self._memory, self._used = await asyncio.gather(fitness.memory(redis), usage.by_agent(redis))

    def _no_room(self, agent: str) -> str | None:
        if self._memory.nearly_full:
            return NEARLY_FULL
        if self._used[agent] >= (limit := usage.limit(self._max_bytes, self._memory.limit)):
            return (
                f"The requests of the agent {agent} take its whole share of Sayso's Redis, "
                f"{usage.readable(limit)}; wait until closed ones are purged, or ask the operator to raise "
                "SAYSO_MAX_BYTES."
            )
        return None

    def _in_doubt(self, agent: str, size: int) -> bool:
        return self._headroom.get(agent, 0) < size or bool(self._no_room(agent))

    async def _refusal(self, agent: str) -> str | None:
        """Why the agent has no room, which is measured again before it counts."""
        if self._no_room(agent):
            await self._measure()
        return self._no_room(agent)

    async def admit(self, agent: str, message: Command, entry: QueueEntry | None = None) -> str | None:
        """Run the command, or return why its requests were turned away. Raises `TooEarly`, given an entry."""
        estimates = _estimates(message)
        size = len(estimates)
        if size and not self._outdated and time.monotonic() > self._trusted_until:
            self._outdated = True
            self._headroom.clear()
        if size and self._in_doubt(agent, size):
            async with self._near_limit[agent]:
                if self._in_doubt(agent, size):
                    _, opened = await asyncio.gather(
                        self._measure_if_outdated(), self._store.count(f"open:{agent}")
                    )
                    if reason := await self._refusal(agent):
                        return await self._turn_away(agent, message, entry, reason)
                    free = self._max_open - opened
                    self._headroom[agent] = free - AT_ONCE * size
                    if free < size:
                        reached = f"The agent {agent} has {self._max_open:,} open requests, its limit"
                        return await self._turn_away(
                            agent, message, entry, f"{reached}; cancel some or wait."
                        )
                    if self._headroom[agent] < size:
                        self._used[agent] += sum(estimates)
                        await self.run(agent, message, entry, in_order=True)
                        return None
        self._headroom[agent] = self._headroom.get(agent, 0) - size
        self._used[agent] += sum(estimates)
        await self.run(agent, message, entry, in_order=entry is None)
        return None

    async def run(self, agent: str, message: Command, entry: QueueEntry | None, in_order: bool) -> None:
        now, place = self._store.now(), queues.place(entry) if entry else 0
        # An agent can choose its ids, so a time in the future counts as now.
        at = min(now, place) if entry else now
        await self._transactions.run(
            lambda change: receive(change, agent, message, at, in_order, place),
            *_locks(agent, message),
            entry=entry,
            shares="commands",
            alone=isinstance(message, SubmitBatch),
        )

    async def _turn_away(self, agent: str, message: Command, entry: QueueEntry | None, reason: str) -> str:
        assert isinstance(message, Submit | SubmitBatch)
        items = message.items if isinstance(message, SubmitBatch) else []
        seeds = [message.seed, *(item.seed for item in items)]

        def answer(change: Change) -> None:
            # A key that is on record adds no request, and its sender may be waiting for it to be asked anew.
            if isinstance(message, Submit) and change.get(Request, ticket_id(agent, message.seed)):
                receive(change, agent, message, change.now)
            else:
                turn_away(change, agent, seeds, reason)

        await self._transactions.run(answer, entry=entry)
        return reason


def _estimates(message: Command) -> list[int]:
    """The bytes that each of a message's new requests will take."""
    if isinstance(message, SubmitBatch):
        return [usage.estimate(item.ask) for item in message.items]
    return [usage.estimate(message.ask, message.files)] if isinstance(message, Submit) else []


def _locks(agent: str, message: Command) -> list[str]:
    """The locks that keep messages about one request, or with one key, in the order in which they came."""
    if isinstance(message, SubmitBatch):
        return [f"batch:{ticket_id(agent, message.seed)}"]
    if isinstance(message, Submit):
        key = [f"key:{agent}:{message.ask.key}"] if message.ask.key else []
        return [f"request:{ticket_id(agent, message.seed)}", *key]
    return [f"request:{message.id}"]
