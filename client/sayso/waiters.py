"""The tasks that wait for answers, and the check that their requests still exist."""

import asyncio
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field

from pydantic_core import to_json

from sayso_core.protocol.decision import Decision
from sayso_core.protocol.errors import SaysoError, UnknownTicket

RESEND_EVERY = 60.0
"""Were every reconnect to send everything again, a shaky network would flood the queue."""
LOOK_UP_AFTER, LOOK_UP_EVERY = 5.0, 600.0
"""The shortest and longest gap before a waiter asks whether its request still exists. It grows with age."""
LOOK_UP_AT_ONCE = 100


@dataclass(eq=False, slots=True)
class Waiter:
    """One task's wait for the answer that is stored under `id`."""

    id: str
    stale: bytes | None
    """An earlier answer under the same id, which does not count."""
    message: bytes | None
    """What asks for the answer. It is sent again if it may have been lost."""
    request: str | None
    """The request whose record must exist for an answer to come."""
    answer: "asyncio.Future[bytes]" = field(default_factory=asyncio.Future)
    since: float = field(default_factory=time.monotonic)
    maybe_lost: bool = False
    resend_after: float = 0
    looked_up: float = 0

    def needs_resending(self, reconnected: bool, bot_is_running: bool) -> bool:
        """Whether to send the message again now. A failover can lose it, and so can the loss of its queue."""
        now = time.monotonic()
        if reconnected:
            self.maybe_lost, self.looked_up = True, 0
        self.maybe_lost |= bot_is_running and self.request is None and now > self.since + RESEND_EVERY
        if self.answer.done() or not self.maybe_lost or now <= self.resend_after:
            return False
        self.resend_after = now + RESEND_EVERY
        return True

    def needs_looking_up(self) -> bool:
        due = max(
            self.since + LOOK_UP_AFTER, self.looked_up + min(LOOK_UP_EVERY, self.looked_up - self.since)
        )
        return bool(self.request) and time.monotonic() > due and not (self.maybe_lost or self.answer.done())

    def fail(self, error: SaysoError) -> None:
        if not self.answer.done():
            self.answer.set_exception(error)


class Waiters:
    """A session's waiters, by the id of their answer."""

    def __init__(self) -> None:
        self.by_id: dict[str, set[Waiter]] = {}

    def __iter__(self) -> Iterator[Waiter]:
        return (waiter for waiters in self.by_id.values() for waiter in waiters)

    def __bool__(self) -> bool:
        return bool(self.by_id)

    @contextmanager
    def holding(self, waiter: Waiter) -> Iterator[None]:
        self.by_id.setdefault(waiter.id, set()).add(waiter)
        try:
            yield
        finally:
            # A failure that nobody is left to hear would be logged by asyncio.
            if waiter.answer.done() and not waiter.answer.cancelled():
                waiter.answer.exception()
            self.by_id[waiter.id].discard(waiter)
            if not self.by_id[waiter.id]:
                del self.by_id[waiter.id]

    def deliver(self, id: str, raw: bytes | None) -> None:
        for waiter in self.by_id.get(id, ()):
            if raw is not None and raw != waiter.stale and not waiter.answer.done():
                waiter.answer.set_result(raw)

    async def end_the_lost(self, look_up: Callable[[str], Awaitable[Decision | None]]) -> None:
        """End the waits whose request or answer is gone. Looks up a few, and more while it finds any."""

        async def is_lost(waiter: Waiter) -> bool:
            waiter.looked_up = time.monotonic()
            try:
                decision = await look_up(waiter.request or "")
            except UnknownTicket:
                gone = f"The request {waiter.id} is gone from Sayso's store, and has no decision. Ask again."
                waiter.fail(UnknownTicket(gone, waiter.id))
                return True
            # Where there is a stale answer, the record may still be the one that gave it.
            if decision is None or waiter.stale or waiter.id != waiter.request:
                return False
            self.deliver(waiter.id, to_json(decision))
            return True

        while True:
            due = sorted(filter(Waiter.needs_looking_up, self), key=lambda waiter: waiter.looked_up)
            if not any(await asyncio.gather(*map(is_lost, due[:LOOK_UP_AT_ONCE]))):
                return
