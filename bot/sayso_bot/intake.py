"""Taking messages off the agents' queues. Everything on a queue is untrusted."""

import asyncio
import re
from functools import partial
from typing import TypeGuard

import structlog
from redis.exceptions import RedisError, ResponseError

from sayso_bot.desk import Desk
from sayso_bot.logs import where
from sayso_bot.metrics import Metrics
from sayso_bot.queries import Queries
from sayso_bot.tasks import Tasks
from sayso_core import messages, rules
from sayso_core.change import Change
from sayso_core.messages import Command, Submit, SubmitBatch, ticket_id
from sayso_core.model import explain
from sayso_store import agents, queues
from sayso_store.commit import Entry
from sayso_store.connection import Connection
from sayso_store.store import Locks, Taken

log = structlog.get_logger()
AT_ONCE = 96


class Intake:
    def __init__(
        self, desk: Desk, reader: Connection, queries: Queries, max_open: int, metrics: Metrics
    ) -> None:
        self.tasks = Tasks()
        self.agents: list[str] = []
        self._desk = desk
        self._store = desk.store
        self._reader = reader
        self._queries = queries
        self._max_open = max_open
        self._metrics = metrics
        self._slots = asyncio.Semaphore(AT_ONCE)
        self._in_hand: set[tuple[str, bytes]] = set()
        self._granted: object = None
        self._headroom: dict[str, int] = {}
        self._near_limit = Locks()

    async def refresh(self) -> float:
        """Follow the list of agents, and give Redis their credentials whenever it may have lost them."""
        known = await agents.everyone(self._store)
        state = self._store.redis.connects, [(agent.id, agent.secret_hash) for agent in known]
        if state != self._granted:
            await agents.restore(self._store, known)
            self._granted = state
        self.agents = [agent.id for agent in known]
        self._headroom.clear()
        return 0.5

    async def read(self) -> float:
        if not self.agents:
            return 0.05
        try:
            await self._take(await queues.read(self._reader, self.agents))
        except ResponseError:
            # An agent's queue has gone: it was removed, or a failover lost it.
            self._granted = None
            await self.refresh()
            return 0.05
        return 0

    async def take_over(self) -> float:
        await self._take(await queues.abandoned(self._store.redis, self.agents), wait=False)
        return 1

    async def _take(self, entries: list[Entry], wait: bool = True) -> None:
        for entry in entries:
            if (entry.agent, entry.id) not in self._in_hand:
                # Messages that wait for an abandoned one may hold every slot, so that one needs none.
                if wait:
                    await self._slots.acquire()
                self._in_hand.add((entry.agent, entry.id))
                self.tasks.start(self._handle(entry, wait))

    async def _handle(self, entry: Entry, slot: bool) -> None:
        try:
            try:
                message = messages.parse(entry.body)
            except ValueError as error:
                return await self._set_aside(entry, explain(error))
            if not isinstance(message, Command):
                return await self._queries.answer(entry, message)
            await self.admit(entry.agent, message, entry)
        except (Taken, RedisError):
            pass
        except Exception as error:
            await self._set_aside(entry, f"the bot failed on it with {where(error)}")
        finally:
            self._in_hand.discard((entry.agent, entry.id))
            if slot:
                self._slots.release()

    async def admit(self, agent: str, message: Command, entry: Entry | None = None) -> None:
        """Counts an agent's open requests only now and then, until it is close to its limit."""
        size = len(message.items) if isinstance(message, SubmitBatch) else int(isinstance(message, Submit))
        if size and self._headroom.get(agent, 0) < size:
            async with self._near_limit[agent]:
                if self._headroom.get(agent, 0) < size:
                    free = self._max_open - await self._store.count(f"open:{agent}")
                    self._headroom[agent] = free - AT_ONCE * size
                    if self._headroom[agent] < size:
                        await (self._run if free >= size else self._turn_away)(agent, message, entry)
                        return
        self._headroom[agent] = self._headroom.get(agent, 0) - size
        await self._run(agent, message, entry)

    def limit_reached(self, agent: str) -> str:
        return f"The agent {agent} has {self._max_open:,} open requests, its limit; cancel some or wait."

    async def _turn_away(self, agent: str, message: Command, entry: Entry | None) -> None:
        seeds, reason = _seeds(message), self.limit_reached(agent)
        await self._desk.act(lambda change: rules.turn_away(change, agent, seeds, reason), entry=entry)

    async def _run(self, agent: str, message: Command, entry: Entry | None) -> None:
        at = queues.queued_at(entry, self._store.now()) if entry else self._store.now()
        locks = _locks(agent, message)

        def receive(change: Change, in_order: bool) -> None:
            rules.receive(change, agent, message, at, in_order)

        try:
            await self._desk.act(partial(receive, in_order=entry is None), *locks, entry=entry)
        except rules.TooEarly:
            assert entry
            await queues.wait_for_causes(self._store.redis, entry)
            await self._desk.act(partial(receive, in_order=True), *locks, entry=entry)

    async def _set_aside(self, entry: Entry, reason: str) -> None:
        log.warning("message_set_aside", agent=entry.agent, entry=entry.id.decode(), reason=reason[:300])
        self._metrics.set_aside.inc()
        found, told = messages.salvage(entry.body), f"The bot could not read this: {reason[:500]}."
        items = found.get("items") if isinstance(found.get("items"), list) else []
        seeds = [part.get("seed") for part in [found, *(items or [])[:200]] if isinstance(part, dict)]

        def tell(change: Change) -> None:
            rules.turn_away(change, entry.agent, list(filter(_is_id, seeds)), told)
            if _is_id(found.get("mid")):
                receipt = messages.Receipt(error="Unavailable", message=told)
                change.answers[entry.agent, messages.receipt_id(found["mid"])] = receipt

        try:
            await self._desk.act(tell, entry=entry)
            await queues.set_aside(self._store.redis, entry, reason)
        except (Taken, RedisError):
            pass


def _locks(agent: str, message: Command) -> list[str]:
    """Messages about one request, or with one key, are dealt with in the order in which they came."""
    if isinstance(message, SubmitBatch):
        return [f"batch:{ticket_id(agent, message.seed)}"]
    if isinstance(message, Submit):
        key = [f"key:{agent}:{message.ask.key}"] if message.ask.key else []
        return [f"request:{ticket_id(agent, message.seed)}", *key]
    return [f"request:{message.id}"]


def _is_id(value: object) -> TypeGuard[str]:
    return isinstance(value, str) and re.fullmatch(messages.ID, value) is not None


def _seeds(message: Command) -> list[str]:
    if isinstance(message, SubmitBatch):
        return [message.seed, *(item.seed for item in message.items)]
    return [message.seed] if isinstance(message, Submit) else []
