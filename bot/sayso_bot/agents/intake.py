"""Taking messages off the agents' queues. Everything on a queue is untrusted."""

import asyncio
import re
from collections import Counter
from contextlib import suppress
from typing import TypeGuard

import structlog
from redis.exceptions import RedisError, ResponseError

from sayso_bot.agents.limits import AT_ONCE, Limits
from sayso_bot.agents.queries import Queries
from sayso_bot.logs import where
from sayso_bot.metrics import Metrics
from sayso_bot.tasks import Budget, Tasks
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.model import explain
from sayso_core.protocol import messages
from sayso_core.protocol.messages import AskReviewer, Command, Query, ReadFeed
from sayso_core.requests.receive import TooEarly, turn_away
from sayso_store import agents, alarms, queues
from sayso_store.commit import QueueEntry
from sayso_store.connection import Connection
from sayso_store.order import Order
from sayso_store.store import Taken

log = structlog.get_logger()
SOON = 0.05


class Intake:
    def __init__(
        self,
        transactions: Transactions,
        reader: Connection,
        queries: Queries,
        limits: Limits,
        metrics: Metrics,
    ) -> None:
        self.tasks = Tasks()
        self.agents: list[str] = []
        self._transactions = transactions
        self._store = transactions.store
        self._reader = queues.Reader(reader)
        self._order = Order(self._store.redis)
        self._queries = queries
        self._limits = limits
        self._metrics = metrics
        self._budget = Budget(messages.MAX_MESSAGE)
        self._in_hand: set[tuple[str, bytes]] = set()
        self._granted: object = None
        self._waiting: Counter[str] = Counter()
        self._reading: list[str] = []
        """The agents there were when the latest read began."""
        self._changed = asyncio.Event()

    async def refresh(self) -> float:
        """Follow the list of agents, and give Redis their credentials whenever it may have lost them."""
        redis = self._store.redis
        state = await redis.call("GET", alarms.AGENTS_VERSION), redis.connects
        if state != self._granted:
            known = await agents.everyone(self._store)
            await agents.restore(self._store, known)
            self._granted, self.agents = state, [agent.id for agent in known]
            self._changed.set()
        return alarms.LOOK_EVERY

    async def read_newcomers(self) -> float:
        """Read the queues of the agents who were added while `read` was blocked, until it includes them."""
        self._changed.clear()
        if new := sorted(set(self.agents) - set(self._reading)):
            # A reader's first read never blocks.
            await self._take(await queues.Reader(self._store.redis).read(new))
            return SOON
        await self._changed.wait()
        return 0

    async def read(self) -> float:
        self._reading = self.agents
        ready = [agent for agent in self.agents if self._waiting[agent] < AT_ONCE]
        if not ready:
            return SOON
        try:
            wait = queues.BLOCK_SECONDS if len(ready) == len(self.agents) else SOON
            await self._take(await self._reader.read(ready, wait))
        except ResponseError:
            # An agent's queue has gone: it was removed, or a failover lost it.
            self._granted = None
            await self.refresh()
            return SOON
        return 0

    async def take_over(self) -> float:
        busy = await queues.occupied(self._store.redis, self.agents)
        for agent, ids in (await queues.abandoned(self._store.redis, busy)).items():
            while ids := [id for id in ids if (agent, id) not in self._in_hand]:
                entries, ids = await queues.fetch(self._store.redis, agent, ids)
                await self._take(entries)
        return 1 if busy else queues.ABANDONED_MS / 1000

    async def _take(self, entries: list[QueueEntry]) -> None:
        for entry in entries:
            if (entry.agent, entry.id) not in self._in_hand:
                self._in_hand.add((entry.agent, entry.id))
                await self._budget.acquire(_weight(entry))
                self.tasks.start(self._handle(entry))

    async def _handle(self, entry: QueueEntry) -> None:
        try:
            if message := await self._at_once(entry):
                # Such a message is short, unless it was padded.
                entry = entry._replace(body=entry.body[:4096])
                await self._after_waiting(entry, message)
        except (Taken, RedisError):
            pass
        except Exception as error:
            await self._set_aside(entry, f"the bot failed on it with {where(error)}")
        finally:
            self._in_hand.discard((entry.agent, entry.id))

    async def _at_once(self, entry: QueueEntry) -> Command | Query | None:
        """Deal with the entry, or return its message if that may have to wait. Either frees its budget."""
        try:
            try:
                message = messages.parse(entry.body)
            except ValueError as error:
                await self._set_aside(entry, explain(error))
                return None
            if isinstance(message, Command):
                with suppress(TooEarly):
                    await self._limits.admit(entry.agent, message, entry)
                    return None
            return message
        finally:
            self._budget.release(_weight(entry))

    async def _after_waiting(self, entry: QueueEntry, message: Command | Query) -> None:
        """Deal with a message after its agent's earlier ones. Too many pause only that agent's queue."""
        self._waiting[entry.agent] += 1
        try:
            if isinstance(message, Command):
                await self._order.after_causes(entry)
                await self._limits.run(entry.agent, message, entry, in_order=True)
            else:
                # Lists cover what was queued before, and a reader that starts again sees its last ack.
                if not (isinstance(message, AskReviewer) or (isinstance(message, ReadFeed) and message.ack)):
                    await self._order.after_all(entry)
                await self._queries.answer(entry, message)
        finally:
            self._waiting[entry.agent] -= 1

    async def _set_aside(self, entry: QueueEntry, reason: str) -> None:
        log.warning("message_set_aside", agent=entry.agent, entry=entry.id.decode(), reason=reason[:300])
        self._metrics.set_aside.inc()
        found, told = messages.salvage(entry.body), f"The bot could not read this: {reason[:500]}."
        items = found.get("items") if isinstance(found.get("items"), list) else []
        seeds = [part.get("seed") for part in [found, *(items or [])[:200]] if isinstance(part, dict)]

        def tell(change: Change) -> None:
            turn_away(change, entry.agent, list(filter(_is_id, seeds)), told)
            if _is_id(found.get("mid")):
                receipt = messages.Receipt(error="Unavailable", message=told)
                change.answers[entry.agent, messages.receipt_id(found["mid"])] = receipt

        with suppress(Taken, RedisError):
            await self._transactions.run(tell, entry=entry)
            await queues.set_aside(self._store.redis, entry, reason)


def _weight(entry: QueueEntry) -> int:
    """A message's share of the budget, which holds `AT_ONCE` small ones or one of the largest."""
    return max(len(entry.body), messages.MAX_MESSAGE // AT_ONCE)


def _is_id(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and re.fullmatch(messages.ID, value) is not None
