"""Where every rule is run: one commit, and then at once the delivery of whatever it left owing."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

import structlog

from sayso_bot.metrics import Metrics
from sayso_core.change import Change
from sayso_core.outbox.owed import WithOutbox
from sayso_core.outbox.plan import Platforms, Round, Step, plan
from sayso_core.requests.batches import follow
from sayso_core.requests.receive import apply, named
from sayso_store.commit import Entry
from sayso_store.due import LEASE
from sayso_store.store import Locks, Store

log = structlog.get_logger()
T = TypeVar("T")
LOGGED = ("request", "batch", "agent", "status", "by", "outcome")
TOGETHER = 50
QUIET = ("shown", "voted", "sent")


@dataclass
class Job:
    """The delivery of one record's mail, under a lease."""

    name: str
    urgent: bool
    token: str = field(default_factory=lambda: os.urandom(6).hex())
    round: Round = field(default_factory=Round)
    lanes: dict[str, float] = field(default_factory=dict)
    failed: bool = False


Start = Callable[[Job, WithOutbox, list[Step]], None]


class Transactions:
    def __init__(self, store: Store, metrics: Metrics | None = None) -> None:
        self.store = store
        self.platforms: Platforms = {}
        self.start: Start | None = None
        """Set in a process that delivers. Any other leaves its mail due, for one that does."""
        self._metrics = metrics
        self._locks = Locks()

    async def act(
        self,
        rule: Callable[[Change], T],
        *locks: str,
        entry: Entry | None = None,
        urgent: bool = False,
        job: Job | None = None,
    ) -> T:
        """Calls that name the same lock run in order of arrival. `job` renews or ends its lease."""

        def whole(change: Change) -> tuple[T, Change, list[tuple[Job, WithOutbox, list[Step]]]]:
            result = apply(change, rule)
            return result, change, self._lease(change, urgent, job)

        if len(locks) == 1:
            async with self._locks[locks[0]]:
                result, change, jobs = await self.store.change(whole, entry)
        else:
            async with AsyncExitStack() as held:
                for name in locks:
                    await held.enter_async_context(self._locks[name])
                result, change, jobs = await self.store.change(whole, entry)
        for started in jobs:
            if self.start:
                self.start(*started)
        self._observe(change)
        return result

    async def act_on_list(
        self, listed: str, rule: Callable[[Change, WithOutbox], T]
    ) -> AsyncIterator[list[T]]:
        """Run the rule on each record that is on the list now, a page at a time."""

        def on_one(name: str, change: Change) -> list[T]:
            record = named(change, name)
            return [rule(change, record)] if record else []

        names = await self.store.names(listed)
        for start in range(0, len(names), TOGETHER):
            page = [self.act(partial(on_one, name), name) for name in names[start : start + TOGETHER]]
            yield [result for found in await asyncio.gather(*page) for result in found]

    async def renew(self, job: Job) -> bool:
        """Extend the lease in the middle of a long step. False if another delivery has taken over."""

        def extend(change: Change) -> bool:
            record = named(change, job.name)
            if record is None or record.outbox.courier != job.token:
                return False
            record.outbox.due = change.now + LEASE
            change.put(record)
            return True

        return await self.store.change(extend)

    def _lease(
        self, change: Change, urgent: bool, own: Job | None
    ) -> list[tuple[Job, WithOutbox, list[Step]]]:
        jobs: dict[str, Job] = {own.name: own} if own else {}
        planned: dict[str, tuple[Job, WithOutbox, list[Step]]] = {}
        # Planning can hand a request on or close it, which leaves its batch owing more mail.
        again = True
        while again:
            events = len(change.events)
            for name, record in list(change.written.items()):
                if isinstance(record, WithOutbox) and (
                    record.outbox.owed or record.outbox.due or record.outbox.lanes
                ):
                    job = jobs.get(name) or jobs.setdefault(name, Job(name, urgent))
                    planned[name] = job, record, self._plan(change, record, job)
            if again := len(change.events) > events:
                follow(change)
        return [leased for leased in planned.values() if leased[2]]

    def _plan(self, change: Change, record: WithOutbox, job: Job) -> list[Step]:
        mail = record.outbox
        if mail.courier not in ("", job.token) and mail.due:
            if change.now < mail.due <= change.now + LEASE + 1:
                # Its holder sees this change when it next commits.
                return []
            mail.doubt = mail.doubt or mail.due - LEASE
        if self.start is None:
            mail.courier, mail.due = "", change.now
            return []
        steps = plan(change, record, self.platforms, job.round)
        mail.courier, mail.due, mail.lanes = "", None, {}
        if steps:
            mail.courier, mail.due = job.token, change.now + LEASE
        elif mail.owed:
            mail.lanes = dict(job.lanes)
            if job.failed or not job.lanes:
                mail.due = change.now + min(30, 0.5 * 2 ** min(mail.failures, 6))
        if not mail.errands:
            mail.doubt = None
        if not mail.owed:
            mail.failures = 0
        return steps

    def _observe(self, change: Change) -> None:
        if self._metrics is None:
            return
        for _, event in change.events:
            if event["event"] not in QUIET:
                log.info(event["event"], **{name: event[name] for name in LOGGED if name in event})
            if event["event"] == "decided":
                self._metrics.decisions.labels(event["status"], event["by"]).inc()
                if event["by"] == "reviewer":
                    self._metrics.to_answer.observe(event["waited"])
