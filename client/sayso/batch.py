"""A handle on a batch, and the loop that revises from guidance."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import dataclass
from datetime import datetime, timedelta
from time import time
from typing import Any, Generic, TypeVar

from sayso.options import Terms
from sayso.session import Session
from sayso.ticket import AsyncTicket, patience
from sayso_core.ask import OnReject, Style, Trigger
from sayso_core.decision import Decision
from sayso_core.errors import StillPending
from sayso_core.model import seconds

T = TypeVar("T")
PerItem = str | Callable[[Any], str | None] | None
MAX_DECLINES = 2


class BatchOptions(Terms, total=False):
    """Each is described in docs/batches.md. Text options may be functions of the item."""

    label: PerItem
    target: PerItem
    why: PerItem
    key: PerItem
    type: Style
    fields: Sequence[str]
    trigger: Trigger
    count: int
    release_at: datetime | timedelta | str
    on_reject: OnReject


def release_time(value: datetime | timedelta | str | None) -> float | None:
    if not isinstance(value, datetime):
        return None if value is None else time() + seconds(value)
    if value.tzinfo is None:
        raise ValueError("release_at: give the datetime a time zone, or pass a duration such as '2h'")
    return value.timestamp()


async def resolved(value: Any) -> Any:
    return await value if inspect.isawaitable(value) else value


async def revise_until_settled(
    ticket: AsyncTicket, again: Callable[[str], Awaitable[AsyncTicket]], withdraw: bool
) -> tuple[AsyncTicket, Decision]:
    """Ask `again` with each decline's guidance, up to the two-declines stop."""
    for declines in range(1, MAX_DECLINES + 1):
        async with ticket.withdrawn_if_interrupted() if withdraw else nullcontext():
            decision = await ticket.wait()
        if decision.status != "declined" or not decision.guidance or declines == MAX_DECLINES:
            break
        ticket = await again(decision.guidance)
    return ticket, decision


@dataclass
class Item(Generic[T]):
    """One item of a batch, with its decision."""

    index: int
    ticket: T
    decision: Decision


class AsyncBatch:
    def __init__(
        self,
        id: str,
        session: Callable[[], Session],
        tickets: list[AsyncTicket],
        items: Sequence[Any],
        resubmit: Callable[[int, Any], Awaitable[AsyncTicket]] | None,
    ) -> None:
        self.id = id
        self.tickets = tickets
        """One for each item, in order."""
        self._session = session
        self._first = tickets[0]
        self._items = list(items)
        self._resubmit = resubmit

    async def wait(self, timeout: float | None = None) -> list[Item[AsyncTicket]]:
        """Wait for the trigger, and return the items decided by then. The rest stay answerable."""
        session = self._session()
        async with patience(session, self.id, None):
            [released] = await session.read([self.id])
        if released is None:
            # Items are purged with their batch, so this raises rather than wait for one that is gone.
            await self._decided(0)
            async with patience(session, self.id, timeout):
                await session.wait(self.id, self._first.message)
        found = await asyncio.gather(*(self._decided(index) for index in range(len(self.tickets))))
        return [item for item in found if item]

    async def _decided(self, index: int) -> Item[AsyncTicket] | None:
        try:
            return Item(index, self.tickets[index], await self.tickets[index].wait(0))
        except StillPending:
            return None

    async def answers(
        self, revise: Callable[[Any, str], Any] | None = None
    ) -> AsyncGenerator[Item[AsyncTicket], None]:
        """Each item as it is decided. Under ``rerun``, `revise(item, guidance)` makes its next version."""
        if revise and not self._resubmit:
            raise ValueError('revise: submit the batch with on_reject="rerun"')
        tasks = [asyncio.ensure_future(self._settle(index, revise)) for index in range(len(self.tickets))]
        try:
            for task in asyncio.as_completed(tasks):
                yield await task
        finally:
            for running in tasks:
                running.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def _settle(self, index: int, revise: Callable[[Any, str], Any] | None) -> Item[AsyncTicket]:
        async def again(guidance: str) -> AsyncTicket:
            assert revise and self._resubmit
            self._items[index] = await resolved(revise(self._items[index], guidance))
            self.tickets[index] = await self._resubmit(index, self._items[index])
            return self.tickets[index]

        if revise:
            return Item(index, *await revise_until_settled(self.tickets[index], again, withdraw=False))
        return Item(index, self.tickets[index], await self.tickets[index].wait())

    async def cancel(self) -> list[Decision]:
        """Withdraw what is still open, and return every item's real decision."""
        return list(await asyncio.gather(*(ticket.cancel() for ticket in self.tickets)))


def item_options(options: Mapping[str, Any], item: Any, index: int) -> dict[str, Any]:
    own = {name: value(item) if callable(value) else value for name, value in options.items()}
    if isinstance(options.get("key"), str):
        own["key"] = f"{options['key']}/{index}"
    return own
