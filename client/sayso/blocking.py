"""The blocking client. Each method forwards to its async twin, which documents it."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from functools import partial
from typing import Any, Self, Unpack

from sayso.background import Caller, iterate, run
from sayso.batch import AsyncBatch, Item, Revise, send_batch
from sayso.batch_options import BatchDraft, BatchOptions
from sayso.client import AsyncSayso, Client
from sayso.options import Options
from sayso.ticket import AsyncTicket, Claim, Reporting
from sayso_core.protocol.decision import Decision, Pending, Reviewer


class Ticket:
    def __init__(self, aio: AsyncTicket) -> None:
        self.aio = aio
        self.id = aio.id

    def __repr__(self) -> str:
        return repr(self.aio)

    def wait(self, timeout: float | None = None) -> Decision:
        """The decision. Raises `StillPending` at the timeout, which cancels nothing."""
        return run(self.aio.wait(timeout))

    def cancel(self, timeout: float | None = None) -> Decision:
        """Withdraw the request, and return the real decision: an approval may have come first."""
        return run(self.aio.cancel(timeout))

    def claim(
        self, timeout: float | None = None, secrets: Mapping[str, Any] | None = None
    ) -> AbstractContextManager[Claim, None]:
        """Wait, then enter the block at most once for this approval, and report how it ended."""
        # Claimed at once, so that a call without `with` cannot let a decline pass in silence.
        return Reporting(self.aio, run(self.aio.begin(timeout, secrets)))


class Batch:
    def __init__(self, aio: AsyncBatch) -> None:
        self.aio = aio
        self.id = aio.id

    @property
    def tickets(self) -> list[Ticket]:
        return [Ticket(ticket) for ticket in self.aio.tickets]

    def wait(self, timeout: float | None = None) -> list[Item[Ticket]]:
        """Wait for the trigger, and return the items decided by then."""
        return [_item(item) for item in run(self.aio.wait(timeout))]

    def answers(self, revise: Revise | None = None) -> Iterator[Item[Ticket]]:
        """Each item as it is decided."""
        caller = Caller()
        return map(_item, iterate(self.aio._answers(revise, caller.call), caller))  # noqa: SLF001

    def cancel(self) -> list[Decision]:
        return run(self.aio.cancel())


def _item(item: Item[AsyncTicket]) -> Item[Ticket]:
    return Item(item.index, Ticket(item.ticket), item.decision)


class Sayso(Client):
    """Asks people for approval. Safe in threads, after a fork, and inside a running event loop.

    It blocks a loop that it is called in. `AsyncSayso` documents the methods.
    """

    def __init__(self, url: str | None = None, author: str | None = None) -> None:
        """`url` and `author` default to SAYSO_URL and SAYSO_AUTHOR. Nothing connects yet."""
        self._aio = AsyncSayso(url, author)

    @property
    def aio(self) -> AsyncSayso:
        return self._aio

    def ask(self, title: str, payload: Any = None, **options: Unpack[Options]) -> Decision:
        """Ask and wait. Interrupting it withdraws the card, unless there is a `key` to come back with."""
        return run(self.aio.ask(title, payload, **options))

    def submit(self, title: str, payload: Any = None, **options: Unpack[Options]) -> Ticket:
        """Ask without waiting. Returns once the request is stored, whether or not a bot is running."""
        return Ticket(run(self.aio.submit(title, payload, **options)))

    def question(
        self, title: str, choices: Sequence[Any] | None = None, **options: Unpack[Options]
    ) -> Decision:
        return run(self.aio.question(title, choices, **options))

    def ticket(self, id: str) -> Ticket:
        return Ticket(self.aio.ticket(id))

    def revise(self, title: str, produce: Callable[[str | None], Any], **options: Unpack[Options]) -> Ticket:
        caller = Caller()
        return Ticket(run(self.aio.revise(title, partial(caller.call, produce), **options), caller))

    def batch(self, title: str, items: Iterable[Any], **options: Unpack[BatchOptions]) -> Batch:
        # Drafted here, so that the user's functions run on the user's thread.
        made = BatchDraft(title, items, options, self.aio._draft)  # noqa: SLF001
        return Batch(run(send_batch(self.aio._connection, made)))  # noqa: SLF001

    def cancel_run(self, run_id: str, /) -> int:
        return run(self.aio.cancel_run(run_id))

    def pending(self) -> list[Pending]:
        return run(self.aio.pending())

    def reviewer(self, email: str) -> Reviewer:
        return run(self.aio.reviewer(email))

    def decisions(self, consumer: str, wait: float | None = 0) -> Iterator[Decision]:
        return iterate(self.aio.decisions(consumer, wait))

    def close(self) -> None:
        run(self.aio.close())

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        self.close()
