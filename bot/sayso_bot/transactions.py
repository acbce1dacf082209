"""Running transactions, with a lease on every outbox that a commit leaves owing."""

import asyncio
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from itertools import count
from typing import Any, TypeVar, cast

import structlog
from msgspec import Struct

from sayso_bot.metrics import Metrics
from sayso_bot.together import Together
from sayso_core.change import Change
from sayso_core.outbox.leases import Lease, Work, take_leases
from sayso_core.people.reach import Platforms
from sayso_core.transaction import apply
from sayso_store.commit import QueueEntry
from sayso_store.locks import Locks
from sayso_store.store import Store

log = structlog.get_logger()
T = TypeVar("T")
LOGGED = ("request", "batch", "agent", "status", "by", "outcome")
QUIET = ("shown", "voted", "sent", "folded", "reminded")
PAGE = 50
SHARED_TRIES = 5
"""After this many, jobs stop sharing and holding others up. Another replica could outrun them for ever."""


class _Outrun(Exception):
    """The records of a shared commit keep moving."""


class _Job(Struct):
    transaction: Callable[[Change], Any]
    entry: QueueEntry | None
    after_click: bool
    lease: Lease | None


class Transactions:
    """Given `platforms`, it leases outboxes and puts their work on `leased`. Otherwise it leaves them due."""

    def __init__(
        self, store: Store, metrics: Metrics | None = None, platforms: Platforms | None = None
    ) -> None:
        self.store = store
        self.leased: list[Work] = []
        self._more = asyncio.Event()
        self._platforms = platforms
        self._metrics = metrics
        self._locks = Locks()
        self._shared: dict[str, Together[_Job]] = defaultdict(
            partial(Together, partial(self._commit, most_tries=SHARED_TRIES))
        )

    def stop_leasing(self) -> None:
        self._platforms = None

    async def take_leased(self) -> list[Work]:
        """Wait until there is leased work, and take all of it."""
        await self._more.wait()
        self._more.clear()
        work, self.leased = self.leased, []
        return work

    async def run(
        self,
        transaction: Callable[[Change], T],
        *locks: str,
        entry: QueueEntry | None = None,
        after_click: bool = False,
        lease: Lease | None = None,
        shares: str = "",
        alone: bool = False,
    ) -> T:
        """Commit a transaction. Calls that name the same lock run in order. A `lease` is renewed or ended.

        Those with the same `shares` may run one after another in one change, which is settled and announced
        once. So none of them may depend on what `apply` makes of another, unless it goes `alone`.
        """
        job, held = _Job(transaction, entry, after_click, lease), []
        try:
            for name in locks:
                await self._locks.acquire(name)
                held.append(name)
            if shares:
                with suppress(_Outrun):
                    return cast(T, await self._shared[shares].add(job, alone))
            return cast(T, (await self._commit([job]))[0])
        finally:
            for name in held:
                self._locks.release(name)

    async def _commit(self, jobs: list[_Job], most_tries: int | None = None) -> list[Any]:
        leases = {job.lease.name: job.lease for job in jobs if job.lease}
        tries = count()

        def whole(change: Change) -> tuple[list[Any], Change, list[Work]]:
            if most_tries and next(tries) >= most_tries:
                raise _Outrun
            for lease in leases.values():
                if lease.drawn_from:
                    self.store.spare(lease.drawn_from, needed_now=True)
                    lease.drawn_from = None
            results = apply(change, partial(_each, jobs))
            return results, change, take_leases(change, self._platforms, jobs[0].after_click, leases)

        results, change, work = await self.store.change(whole, [job.entry for job in jobs if job.entry])
        for each in work:
            each.lease.drawn_from = change.stored[each.lease.name]
        if work:
            self.leased += work
            self._more.set()
        for name, lease in leases.items():
            if not lease.drawn_from and (delivered := change.stored.get(name)):
                self.store.spare(delivered)
        if self._metrics:
            _observe(change, self._metrics)
        return results

    async def run_on_each(
        self, names: list[str], transaction: Callable[[Change, str], T], shares: str = ""
    ) -> list[T]:
        """Run a transaction on each of these records, a page at a time."""
        results: list[T] = []
        for start in range(0, len(names), PAGE):
            page = names[start : start + PAGE]
            await self.store.fetch(page)
            results += await asyncio.gather(
                *(self.run(partial(_on, transaction, name), name, shares=shares) for name in page)
            )
        return results


def _each(jobs: list[_Job], change: Change) -> list[Any]:
    """Run every job, then raise the first error. If the cache caused it, one trip then mends all."""
    results, errors = [], []
    for job in jobs:
        try:
            results.append(job.transaction(change))
        except Exception as error:
            errors.append(error)
    if errors:
        raise errors[0]
    return results


def _observe(change: Change, metrics: Metrics) -> None:
    for _, event in change.events:
        if event["event"] not in QUIET:
            log.info(event["event"], **{name: event[name] for name in LOGGED if name in event})
        if event["event"] == "decided":
            metrics.decisions(event["status"], event["by"]).inc()
            if event["by"] == "reviewer" and "standing" not in event:
                metrics.to_answer.observe(event["waited"])


def _on(transaction: Callable[[Change, str], T], name: str, change: Change) -> T:
    return transaction(change, name)
