"""Running transactions: one commit each, with a lease on every outbox that it leaves owing."""

import asyncio
from collections.abc import Callable, Mapping
from functools import partial
from types import MappingProxyType
from typing import TypeVar

import structlog

from sayso_bot.metrics import Metrics
from sayso_core.change import Change
from sayso_core.outbox.leases import Lease, Work, take_leases
from sayso_core.people.reach import Platforms
from sayso_core.steps import in_step
from sayso_core.transaction import apply
from sayso_store.commit import QueueEntry
from sayso_store.locks import Locks
from sayso_store.store import Store

log = structlog.get_logger()
T = TypeVar("T")
LOGGED = ("request", "batch", "agent", "status", "by", "outcome")
QUIET = ("shown", "voted", "sent", "folded", "reminded")
TOGETHER = 50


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
        leases: Mapping[str, Lease] = MappingProxyType({}),
    ) -> T:
        """Commit a transaction. Calls that name the same lock run in order. `leases` are renewed or ended."""

        def whole(change: Change) -> tuple[T, Change, list[Work]]:
            for lease in leases.values():
                if lease.drawn_from:
                    self.store.spare(lease.drawn_from, needed_now=True)
                    lease.drawn_from = None
            result = apply(change, transaction)
            return result, change, take_leases(change, self._platforms, after_click, leases)

        held = []
        try:
            for name in locks:
                await self._locks.acquire(name)
                held.append(name)
            result, change, work = await self.store.change(whole, entry)
        finally:
            for name in held:
                self._locks.release(name)
        for each in work:
            each.lease.drawn_from = change.stored[each.lease.name]
            self.leased.append(each)
            self._more.set()
        for name, lease in leases.items():
            if not lease.drawn_from and (delivered := change.stored.get(name)):
                self.store.spare(delivered)
        if self._metrics and change.events:
            await in_step()
            _observe(change, self._metrics)
        return result

    async def run_on_each(self, names: list[str], transaction: Callable[[Change, str], T]) -> list[T]:
        """Run a transaction of its own on each of these records, a few at a time."""
        results: list[T] = []
        for start in range(0, len(names), TOGETHER):
            page = names[start : start + TOGETHER]
            await self.store.fetch(page)
            results += await asyncio.gather(
                *(self.run(partial(_on, transaction, name), name) for name in page)
            )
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
