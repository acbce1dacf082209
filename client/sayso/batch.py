"""A handle on a batch, and the loop that revises from guidance."""

import asyncio
import inspect
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import nullcontext
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

from sayso.batch_options import BatchDraft
from sayso.connection import Connection
from sayso.sending import send, superseded
from sayso.ticket import AsyncTicket, check_seconds, patience, withdrawn_if_interrupted
from sayso_core.protocol.decision import Decision
from sayso_core.protocol.errors import StillPending
from sayso_core.protocol.messages import ticket_id

T = TypeVar("T")
Revise = Callable[[Any, str], Any]
MAX_DECLINES = 2


async def call_here(function: Callable[..., Any], *args: Any) -> Any:
    """Call a user's function, which may be async."""
    result = function(*args)
    return await result if inspect.isawaitable(result) else result


async def revise_until_settled(
    ticket: AsyncTicket, again: Callable[[str], Awaitable[AsyncTicket]], withdraw: bool
) -> tuple[AsyncTicket, Decision]:
    """Ask `again` with each decline's guidance, up to the two-declines stop."""
    for declines in range(1, MAX_DECLINES + 1):
        async with withdrawn_if_interrupted(ticket) if withdraw else nullcontext():
            decision = await ticket.wait()
        if decision.status != "declined" or not decision.guidance or declines == MAX_DECLINES:
            break
        ticket = await again(decision.guidance)
    return ticket, decision


@dataclass
class Item(Generic[T]):
    """One item of a batch, with its decision. It is true only when approved."""

    index: int
    ticket: T
    decision: Decision

    def __bool__(self) -> bool:
        return self.decision.approved


class AsyncBatch:
    """A handle on a batch that has been sent."""

    def __init__(
        self,
        connection: Connection,
        made: BatchDraft,
        id: str,
        tickets: list[AsyncTicket],
        stale: bytes | None,
    ) -> None:
        self.id = id
        self.tickets = tickets
        """The ticket of each item, in order."""
        self._connection, self._made, self._stale = connection, made, stale
        self._first = tickets[0]

    async def wait(self, timeout: float | None = None) -> list[Item[AsyncTicket]]:
        """Wait for the trigger, and return the items decided by then. The rest stay answerable."""
        check_seconds(timeout)
        session = self._connection.session()
        async with patience(session, self.id, None):
            [released] = await session.read([self.id])
        if released in (None, self._stale):
            # Items are purged with their batch, so this raises rather than wait for one that is gone.
            await self._decided(0)
            async with patience(session, self.id, timeout):
                await session.wait(self.id, self._first._message, self._stale, request=self._first.id)  # noqa: SLF001
        found = await asyncio.gather(*map(self._decided, range(len(self.tickets))))
        return [item for item in found if item is not None]

    async def _decided(self, index: int) -> Item[AsyncTicket] | None:
        try:
            return Item(index, self.tickets[index], await self.tickets[index].wait(0))
        except StillPending:
            return None

    def answers(self, revise: Revise | None = None) -> AsyncGenerator[Item[AsyncTicket], None]:
        """Each item as it is decided. Under ``rerun``, `revise(item, guidance)` makes its next version."""
        return self._answers(revise, call_here)

    async def _answers(
        self, revise: Revise | None, call: Callable[..., Awaitable[Any]]
    ) -> AsyncGenerator[Item[AsyncTicket], None]:
        if revise and self._made.message.plan.on_reject != "rerun":
            raise ValueError('revise: submit the batch with on_reject="rerun"')
        items = self._made.items

        async def settle(index: int) -> Item[AsyncTicket]:
            if revise is None:
                return Item(index, self.tickets[index], await self.tickets[index].wait())

            async def again(guidance: str) -> AsyncTicket:
                items[index] = await call(revise, items[index], guidance)
                self.tickets[index] = await send(
                    self._connection, await call(self._made.revision, index, items[index])
                )
                return self.tickets[index]

            return Item(index, *await revise_until_settled(self.tickets[index], again, withdraw=False))

        tasks = [asyncio.create_task(settle(index)) for index in range(len(self.tickets))]
        try:
            for task in asyncio.as_completed(tasks):
                yield await task
        finally:
            for running in tasks:
                running.cancel()
            await asyncio.gather(*tasks, return_exceptions=True)

    async def cancel(self) -> list[Decision]:
        """Withdraw what is still open, and return every item's real decision."""
        return list(await asyncio.gather(*(ticket.cancel() for ticket in self.tickets)))


async def send_batch(connection: Connection, made: BatchDraft) -> AsyncBatch:
    """Queue a batch, and make a ticket for each of its items."""
    session, encoded = connection.session(), made.message.encode()
    seeds = [made.message.seed, *(item.seed for item in made.message.items)]
    ids = [ticket_id(connection.address.agent, seed) for seed in seeds]
    async with patience(session, ids[0], None):
        keyed = any(item.ask.key for item in made.message.items)
        earlier = await session.read(ids) if keyed else [None] * len(ids)
        await session.send(encoded)
    stale = list(map(superseded, earlier))
    if any(stale) and earlier[0] and b'"data"' in earlier[0]:
        # A batch with an item that is asked anew is released anew, and a release names its message.
        stale[0] = earlier[0]
    tickets = [
        AsyncTicket(id, connection, item.local, encoded, old)
        for id, item, old in zip(ids[1:], made.drafts, stale[1:], strict=True)
    ]
    return AsyncBatch(connection, made, ids[0], tickets, stale[0])
