"""Waiting for answers. Pushes wake a waiter; the stored answer is the truth."""

import asyncio
import logging
import os
import time
from collections.abc import Awaitable, Callable, Iterator, Sequence
from contextlib import aclosing, contextmanager, suppress
from functools import partial
from typing import TypeVar

from sayso.transport.contract import Denied, Transport
from sayso.waiters import Waiter, Waiters
from sayso_core.protocol.decision import Decision
from sayso_core.protocol.errors import BY_NAME, Unavailable, UnknownTicket
from sayso_core.protocol.messages import PAUSED, Claim, Lookup, Message, Receipt, receipt_id

log = logging.getLogger("sayso")
T = TypeVar("T")

RETRIES = (0.05, 0.25, 1.0)
INSIST = 30.0
"""How long a claim or an outcome is sent again, once connected. Giving up on either wastes an approval."""
CHECK_EVERY = 2.0
READ_EVERY = 30.0
OUTAGE_PATIENCE = 600.0
DENIAL_PATIENCE = 15.0
"""After Redis restarts, it refuses agents until the bot has put their credentials back."""


def mint() -> str:
    """A new random id."""
    return os.urandom(12).hex()


class Session:
    """One agent's connections on one event loop: a fixed few, however many requests it waits on."""

    def __init__(self, transport: Transport) -> None:
        self.transport = transport
        self.trouble: Unavailable | None = None
        self._busy = 0
        self._waiters = Waiters()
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
        """Send a message insistently, even from a task whose loop has cancelled everything else."""
        try:
            await self._insist(message, INSIST)
        finally:
            # A session that has never listened was opened for this alone, too late for the loop to end it.
            if not self._wanted.is_set():
                await self.close_if_idle()

    async def read(self, ids: Sequence[str]) -> list[bytes | None]:
        return await self._retry(lambda: self.transport.read(ids))

    async def call(self, message: Message, patient: bool = False) -> Receipt:
        """Send a message and wait for the bot's receipt. Raises any error in it but a pause.

        A `patient` call sits out an outage, as a waiter does.
        """
        encoded = message.encode()
        insist = INSIST if isinstance(message, Claim) else OUTAGE_PATIENCE if patient else 0
        send = partial(self._insist, encoded, insist) if insist else partial(self.send, encoded)
        raw = await self.wait(receipt_id(message.mid), encoded, start=send)
        receipt = Receipt.model_validate_json(raw)
        if receipt.error and receipt.data != PAUSED:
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
        waiter = Waiter(id, stale, message, request)
        self._wanted.set()
        with self._waiters.holding(waiter):
            if start:
                await start()
            else:
                # If this fails, the listener reconnects and reads again.
                with suppress(Unavailable):
                    self._waiters.deliver(id, (await self.transport.read([id]))[0])
            return await waiter.answer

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
        """Log one warning if no bot is running."""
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

    def _tell_watchers(self) -> None:
        for event in self._watchers:
            event.set()

    async def _run(self) -> None:
        try:
            await self._wanted.wait()
            async with asyncio.TaskGroup() as group:
                group.create_task(self._listen())
                group.create_task(self._read_now_and_then())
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
                        self._waiters.deliver(id.decode(), raw)
                        if self._watchers and not id.startswith(b"re:"):
                            self._tell_watchers()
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
        for waiter in self._waiters:
            waiter.fail(Unavailable(str(error)))

    async def _read_now_and_then(self) -> None:
        next_read, covered = 0.0, 0
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(CHECK_EVERY):
                    await self._connected.wait()
            self._connected.clear()
            with suppress(Unavailable):
                if (connects := self._connects) > covered or time.monotonic() > next_read:
                    self._tell_watchers()
                    await self._read_all(reconnected=connects > max(1, covered))
                    next_read, covered = time.monotonic() + READ_EVERY, connects
                if self._waiters:
                    self._note_bot(await self.transport.bot_is_running())

    async def _read_all(self, reconnected: bool) -> None:
        """Read every waiter's stored answer, and send again whatever may have been lost."""
        ids = list(self._waiters.by_id)
        running = bool(ids) and await self.transport.bot_is_running()
        for start in range(0, len(ids), 500):
            some = ids[start : start + 500]
            for id, raw in zip(some, await self.transport.read(some), strict=True):
                self._waiters.deliver(id, raw)
            waiting = [waiter for id in some for waiter in self._waiters.by_id.get(id, ())]
            due = [waiter for waiter in waiting if waiter.needs_resending(reconnected, running)]
            await asyncio.gather(*map(self.transport.send, {w.message for w in due if w.message}))
            for waiter in due:
                waiter.maybe_lost = False
        if running:
            self._all_read.set()

    async def _look_for_lost(self) -> None:
        while True:
            await self._all_read.wait()
            self._all_read.clear()
            await self._waiters.end_the_lost(self._look_up)

    async def _look_up(self, id: str) -> Decision | None:
        """A request's decision, if it has one and the bot can say. Raises `UnknownTicket` if it is gone."""
        connects, receipt = self._connects, None
        try:
            receipt = await self.call_while_running(Lookup(mid=mint(), id=id), CHECK_EVERY)
        except UnknownTicket:
            # After a reconnect, the request may be on its way again.
            if connects == self._connects:
                raise
        except Unavailable:
            pass
        return receipt.decision if receipt else None
