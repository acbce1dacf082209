"""Waiting for answers. Pushes wake a waiter; the stored answer is the truth."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Hashable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import TypeVar

from pydantic_core import to_json

from sayso.transport import Denied, Transport
from sayso_core.errors import BY_NAME, Unavailable, UnknownTicket
from sayso_core.messages import Claim, Lookup, Message, Receipt, receipt_id

log = logging.getLogger("sayso")
T = TypeVar("T")

RETRIES = (0.05, 0.25, 1.0)
INSIST = 30.0
"""How long a claim or an outcome is sent again, once connected. Giving up on either wastes an approval."""
CHECK_EVERY = 2.0
READ_EVERY = 30.0
RESEND_EVERY = 60.0
LOOK_UP_AFTER, LOOK_UP_EVERY = 5.0, 600.0
"""The shortest and longest gap before a waiter asks whether its request still exists. It grows with age."""
LOOK_UP_AT_ONCE = 100
OUTAGE_PATIENCE = 600.0
DENIAL_PATIENCE = 15.0
"""After Redis restarts, it refuses agents until the bot has put their credentials back."""


def mint() -> str:
    return os.urandom(12).hex()


@dataclass(eq=False, slots=True)
class _Waiter:
    answer: "asyncio.Future[bytes]"
    stale: bytes | None
    message: bytes | None
    """Sent again after a reconnect, in case a failover lost it."""
    request: str | None
    """The request whose record must exist for an answer to come."""
    since: float = field(default_factory=time.monotonic)
    looked_up: float = 0
    doubted: bool = False
    resend_after: float = 0
    """Were every reconnect to send everything again, a shaky network would flood the queue."""

    def needs_a_look(self, now: float) -> bool:
        gap = min(LOOK_UP_EVERY, self.looked_up - self.since)
        return now > max(self.since + LOOK_UP_AFTER, self.looked_up + gap) and not self.answer.done()


class Session:
    """One agent's connections on one event loop: a fixed few, however many requests it waits on."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.trouble: Unavailable | None = None
        self._busy = 0
        self._waiters: dict[str, set[_Waiter]] = {}
        self._watchers: set[asyncio.Event] = set()
        self._wanted = asyncio.Event()
        self._connected = asyncio.Event()
        self._all_read = asyncio.Event()
        self._connects = 0
        self._warned = False
        self.task = asyncio.create_task(self._run(), name="sayso")

    async def send(self, message: bytes) -> None:
        await self._retry(lambda: self.transport.send(message))

    async def _insist(self, message: bytes, seconds: float) -> None:
        began = time.monotonic()
        while True:
            try:
                return await self.send(message)
            except Unavailable as error:
                patience = DENIAL_PATIENCE if isinstance(error, Denied) else seconds
                if not self._connects or time.monotonic() >= began + patience:
                    raise

    async def send_last(self, message: bytes) -> None:
        """For a task that may be winding up after its loop has cancelled everything else."""
        try:
            await self._insist(message, INSIST)
        finally:
            # A session that has never listened was opened for this alone, too late for the loop to end it.
            if not self._wanted.is_set():
                await self.close_if_idle()

    async def read(self, ids: Sequence[str]) -> list[bytes | None]:
        return await self._retry(lambda: self.transport.read(ids))

    async def call(self, message: Message, patient: bool = False) -> Receipt:
        """Send a message and wait for the bot's receipt. Raises the error that it names.

        A `patient` call sits out an outage, as a waiter does.
        """
        encoded = message.encode()
        insist = INSIST if isinstance(message, Claim) else OUTAGE_PATIENCE if patient else 0
        send = partial(self._insist, encoded, insist) if insist else partial(self.send, encoded)
        raw = await self.wait(receipt_id(message.mid), encoded, start=send)
        receipt = Receipt.model_validate_json(raw)
        if receipt.error:
            raise BY_NAME.get(receipt.error, Unavailable)(receipt.message, getattr(message, "id", None))
        return receipt

    async def call_while_running(self, message: Message, every: float) -> Receipt | None:
        """Like `call`, but gives None once it finds no bot running. It looks at intervals of `every`."""
        calling = asyncio.ensure_future(self.call(message))
        try:
            while not (await asyncio.wait([calling], timeout=every))[0]:
                with suppress(Unavailable):
                    if not await self.transport.bot_is_running():
                        return None
            return calling.result()
        finally:
            if not calling.cancel() and not calling.cancelled():
                calling.exception()

    async def wait(
        self,
        id: str,
        message: bytes | None = None,
        stale: bytes | None = None,
        start: Callable[[], Awaitable[None]] | None = None,
        request: str | None = None,
    ) -> bytes:
        """The first answer that is not `stale`. `start` causes it; without one, it may be there already.

        Raises `UnknownTicket` if the record of `request` turns out to be gone.
        """
        waiter = _Waiter(asyncio.get_running_loop().create_future(), stale, message, request)
        self._waiters.setdefault(id, set()).add(waiter)
        self._wanted.set()
        try:
            if start:
                await start()
            else:
                # If this fails, the listener reconnects and reads again.
                with suppress(Unavailable):
                    self._deliver(id, (await self.transport.read([id]))[0])
            return await waiter.answer
        finally:
            # A failure that nobody is left to hear would be logged by asyncio.
            if waiter.answer.done() and not waiter.answer.cancelled():
                waiter.answer.exception()
            self._waiters[id].discard(waiter)
            if not self._waiters[id]:
                del self._waiters[id]

    @contextmanager
    def watching(self) -> Iterator[asyncio.Event]:
        """An event that is set whenever there may be a new decision."""
        news = asyncio.Event()
        self._watchers.add(news)
        self._wanted.set()
        try:
            yield news
        finally:
            self._watchers.discard(news)

    async def close_if_idle(self) -> None:
        # A task that is cancelled before its first step never tidies up.
        await asyncio.sleep(0)
        if not (self._busy or self._waiters or self._watchers):
            if not self.task.cancelling():
                self.task.cancel()
            await asyncio.wait([self.task])

    async def check_bot(self) -> None:
        self._busy += 1
        try:
            self._note_bot(await self.transport.bot_is_running())
        finally:
            self._busy -= 1

    def _note_bot(self, running: bool) -> None:
        if not running and not self._warned:
            log.warning("No Sayso bot is running. Requests stay queued until `sayso serve` starts.")
        self._warned = not running

    async def _retry(self, attempt: Callable[[], Awaitable[T]]) -> T:
        self._busy += 1
        try:
            give_up = time.monotonic() + 8
            for pause in RETRIES:
                try:
                    return await attempt()
                except Unavailable:
                    if time.monotonic() > give_up:
                        raise
                await asyncio.sleep(pause)
            return await attempt()
        finally:
            self._busy -= 1

    def _deliver(self, id: str, raw: bytes | None) -> None:
        for waiter in self._waiters.get(id, ()):
            if raw is not None and raw != waiter.stale and not waiter.answer.done():
                waiter.answer.set_result(raw)

    def _stir(self) -> None:
        for event in self._watchers:
            event.set()

    async def _run(self) -> None:
        try:
            await self._wanted.wait()
            async with asyncio.TaskGroup() as group:
                group.create_task(self._listen())
                group.create_task(self._look_now_and_then())
                group.create_task(self._look_for_lost())
        finally:
            self._fail(Unavailable("The client was closed while it waited."))
            await self.transport.close()

    async def _listen(self) -> None:
        since = denied_since = 0.0
        while True:
            try:
                async with aclosing(self.transport.listen()) as pushes:
                    async for push in pushes:
                        if push is None:
                            self.trouble = None
                            self._connects += 1
                            self._connected.set()
                            continue
                        id, _, raw = push.partition(b" ")
                        self._deliver(id.decode(), raw)
                        if self._watchers and not id.startswith(b"re:"):
                            self._stir()
            except Unavailable as error:
                if self.trouble is None:
                    since = time.monotonic()
                    if self._waiters:
                        log.warning("%s Still waiting, and reconnecting.", error)
                # The refusals that end a long outage get their own patience.
                if not (isinstance(error, Denied) and isinstance(self.trouble, Denied)):
                    denied_since = time.monotonic()
                self.trouble = error
                down = time.monotonic() - since
                if down > OUTAGE_PATIENCE or time.monotonic() - denied_since > DENIAL_PATIENCE:
                    self._fail(error)
                await asyncio.sleep(min(2, 0.05 + down / 4))

    def _fail(self, error: Unavailable) -> None:
        for waiter in (waiter for waiters in self._waiters.values() for waiter in waiters):
            if not waiter.answer.done():
                waiter.answer.set_exception(Unavailable(str(error)))

    async def _look_now_and_then(self) -> None:
        next_read, covered = 0.0, 0
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECK_EVERY):
                    await self._connected.wait()
            self._connected.clear()
            with suppress(Unavailable):
                if (connects := self._connects) > covered or time.monotonic() > next_read:
                    self._stir()
                    await self._read_all(resend=connects > max(1, covered))
                    next_read, covered = time.monotonic() + READ_EVERY, connects
                if self._waiters:
                    self._note_bot(await self.transport.bot_is_running())

    async def _read_all(self, resend: bool) -> None:
        ids = list(self._waiters)
        running = bool(ids) and await self.transport.bot_is_running()
        for start in range(0, len(ids), 500):
            some = ids[start : start + 500]
            for id, raw in zip(some, await self.transport.read(some), strict=True):
                self._deliver(id, raw)
            waiting = [w for id in some for w in self._waiters.get(id, ()) if not w.answer.done()]
            for waiter in waiting:
                # A call's message can also be lost with its queue, while the connection stands.
                unheard = waiter.request is None and time.monotonic() > waiter.since + RESEND_EVERY
                waiter.doubted |= resend or (unheard and running)
                waiter.looked_up = 0 if resend else waiter.looked_up
            due = [waiter for waiter in waiting if waiter.doubted and time.monotonic() > waiter.resend_after]
            for waiter in due:
                waiter.resend_after = time.monotonic() + RESEND_EVERY
            await asyncio.gather(*map(self.transport.send, {w.message for w in due if w.message}))
            for waiter in due:
                waiter.doubted = False
        if running:
            self._all_read.set()

    async def _look_for_lost(self) -> None:
        """Look up a few of the waiters' requests after each reading, and all of them once one is gone."""
        while True:
            await self._all_read.wait()
            self._all_read.clear()
            now = time.monotonic()
            waiting = [(id, w) for id, waiters in self._waiters.items() for w in waiters if w.request]
            due = [(id, w) for id, w in waiting if w.needs_a_look(now) and not w.doubted]
            due.sort(key=lambda pair: pair[1].looked_up)
            if any(await asyncio.gather(*(self._is_lost(*pair) for pair in due[:LOOK_UP_AT_ONCE]))):
                self._all_read.set()

    async def _is_lost(self, id: str, waiter: _Waiter) -> bool:
        """Whether a waiter's request or its stored answer is gone. If so, this ends its wait."""
        assert waiter.request
        connects, waiter.looked_up = self._connects, time.monotonic()
        try:
            receipt = await self.call_while_running(Lookup(mid=mint(), id=waiter.request), CHECK_EVERY)
        except UnknownTicket:
            # After a reconnect, the request may be on its way again.
            if connects == self._connects and not waiter.answer.done():
                gone = f"The request {id} is gone from Sayso's store, and has no decision. Ask again."
                waiter.answer.set_exception(UnknownTicket(gone, id))
            return True
        except Unavailable:
            return False
        # Where there is a stale answer, the record may still be the one that gave it.
        if receipt is None or receipt.decision is None or waiter.stale or id != waiter.request:
            return False
        self._deliver(id, to_json(receipt.decision))
        return True


_sessions: dict[tuple[asyncio.AbstractEventLoop, Hashable], Session] = {}
_inherited: list[object] = []


def session_for(name: Hashable, start: Callable[[], Session]) -> Session:
    """Clients with the same credential share a session on each loop, until that cancels its tasks."""
    key = (asyncio.get_running_loop(), name)
    session = _sessions.get(key)
    if session is None or session.task.cancelling() or session.task.done():
        # A loop that was closed by hand never ended its session. Letting go of that frees its sockets.
        for ended in [other for other in list(_sessions) if other[0].is_closed()]:
            _sessions.pop(ended, None)
        session = _sessions[key] = start()
        session.task.add_done_callback(lambda _: _sessions.get(key) is session and _sessions.pop(key))
    return session


async def release(name: Hashable) -> None:
    """End the session, unless another client is using it."""
    if session := _sessions.get((asyncio.get_running_loop(), name)):
        await session.close_if_idle()


def _after_fork() -> None:
    # The sockets are the parent's. They are kept, unused, because closing them would disturb it.
    _inherited.extend(_sessions.values())
    _sessions.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
