"""A handle on one request."""

import asyncio
import hashlib
import threading
import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from math import inf
from pathlib import Path
from typing import Any, Literal

from pydantic_core import from_json

from sayso import background
from sayso.awaited import must_be_awaited
from sayso.connection import Connection
from sayso.hidden import read_decision
from sayso.session import Session, log, mint
from sayso_core.masks import mask
from sayso_core.payload import restore
from sayso_core.protocol import messages
from sayso_core.protocol.decision import Decision
from sayso_core.protocol.errors import AlreadyRan, NotApproved, StillPending, Unavailable
from sayso_core.seals import check_secrets, hidden_labels
from sayso_core.text import clip, one_line

TRUST_SUBMIT_FOR = 600.0
"""How long a ticket may resend its request. One that has been purged would be asked a second time."""
LOOKUP_PATIENCE = 1.0
"""Even the briefest wait gives the bot this long to say that it knows no such ticket."""
BOT_PATIENCE = 1.0
"""How long a claim waits for its grant before it looks whether a bot is running at all."""
CLAIM_AGAIN_AFTER = 60.0
"""A claim that waits out a pause is woken when that ends. This is in case Redis lost the change."""
ANSWERED = ("approved", "declined")


@dataclass
class Claim:
    """The right to run an approved action, once."""

    decision: Decision
    payload: Any = field(repr=False)
    """What was approved, with this process's secrets back in place."""
    note: str | None = None
    """Set it to put a few words beside the outcome, on the card and in the log."""
    id: str = field(default_factory=mint)


def _may_be_replaced(answer: bytes) -> bool:
    """Whether an ask with the same key, still in the queue, could take this answer's place."""
    decision = from_json(answer)
    return decision.get("status") not in ANSWERED and bool(decision.get("key"))


def _check_files(paths: Mapping[Path, str]) -> None:
    """Raise ValueError if an attached file is no longer what was shown. One that has gone can do no harm."""
    for path, shown in paths.items():
        if path.is_file():
            with path.open("rb") as file:
                if hashlib.file_digest(file, "sha256").hexdigest() != shown:
                    raise ValueError(
                        f"attachments: {one_line(path.name)} has changed since it was shown, so nothing was "
                        "claimed. Ask again, and pass (name, bytes) if the action does not use the file."
                    )


@asynccontextmanager
async def patience(session: Session, id: str, timeout: float | None) -> AsyncIterator[None]:
    """Bound a wait. The timeout raises `StillPending`, or `Unavailable` during an outage."""
    try:
        async with asyncio.timeout(timeout):
            yield
    except Unavailable as error:
        raise Unavailable(str(error), id) from None
    except TimeoutError:
        if session.trouble:
            raise Unavailable(str(session.trouble), id) from None
        with suppress(Unavailable, TimeoutError):
            await asyncio.wait_for(session.check_bot(), 0.5)
        raise StillPending(
            f"{id} has no answer yet. It stays open, so wait again or cancel it.", id
        ) from None


def check_seconds(timeout: object, name: str = "timeout") -> None:
    if timeout is not None and not (isinstance(timeout, int | float) and timeout == timeout):
        raise TypeError(f"{name}: pass a number of seconds, or None to wait for ever")


class AsyncTicket:
    """A handle on one request: wait for its decision, withdraw it, or claim its approval."""

    def __init__(
        self,
        id: str,
        connection: Connection,
        local: Mapping[str, Any] | None = None,
        message: bytes | None = None,
        stale: bytes | None = None,
        paths: Mapping[Path, str] | None = None,
    ) -> None:
        self.id = id
        self._connection = connection
        self._local = local or {}
        self._paths = paths or {}
        self._message = message
        """The message that made the request, kept for a while in case a failover loses it."""
        self._sent = time.time()
        self._stale = stale
        self._known = message is not None
        self._answer: bytes | None = None

    def __repr__(self) -> str:
        return f"<ticket {self.id}>"

    def __reduce__(self) -> tuple[Any, ...]:
        """A pickled ticket is like one from `sayso.ticket(id)`: the payload's secrets stay here."""
        return AsyncTicket, (self.id, self._connection)

    @must_be_awaited
    async def wait(self, timeout: float | None = None) -> Decision:
        """The decision. Raises `StillPending` at the timeout, which cancels nothing."""
        check_seconds(timeout)
        session, began = self._connection.session(), time.monotonic()
        if self._message and time.time() > self._sent + TRUST_SUBMIT_FOR:
            self._message, self._known = None, False
        if timeout is not None or not self._known:
            await self._look()
        if self._answer is None and not self._known:
            async with patience(session, self.id, None if timeout is None else max(timeout, LOOKUP_PATIENCE)):
                await session.call(messages.Lookup(mid=mint(), id=self.id))
            self._known = True
        if self._answer is None:
            left = None if timeout is None else began + timeout - time.monotonic()
            async with patience(session, self.id, left):
                self._answer = await session.wait(self.id, self._message, self._stale, request=self.id)
        self._message = None
        return read_decision(Decision.model_validate_json(self._answer), self._local)

    async def _look(self) -> None:
        if self._answer is None:
            async with patience(self._connection.session(), self.id, None):
                [raw] = await self._connection.session().read([self.id])
            if raw and raw != self._stale and (self._known or not _may_be_replaced(raw)):
                self._answer = raw

    @must_be_awaited
    async def cancel(self, timeout: float | None = None) -> Decision:
        """Withdraw the request, and return the real decision: an approval may have come first."""
        check_seconds(timeout)
        await self._look()
        if self._answer is not None:
            return await self.wait()
        async with patience(self._connection.session(), self.id, timeout):
            receipt = await self._connection.session().call(messages.Cancel(mid=mint(), id=self.id))
        assert receipt.decision is not None
        return read_decision(receipt.decision, self._local)

    @asynccontextmanager
    async def claim(
        self, timeout: float | None = None, secrets: Mapping[str, Any] | None = None
    ) -> AsyncIterator[Claim]:
        """Wait, then enter the block at most once for this approval, and report how it ended.

        It waits out a pause too, within `timeout`.
        Raises `NotApproved`, `AlreadyRan` or `OutcomeUnknown` instead of entering.
        `secrets` gives the hidden values, by label, to a ticket that `submit` did not return.

        Without the secrets it raises ValueError and spends nothing. Nor is anything spent by a claim that
        finds no bot, or is interrupted before it is granted. `timeout` does not bound the block. A failure
        is reported with the exception's class, never its message.
        """
        async with Reporting(self, await self.begin(timeout, secrets)) as claim:
            yield claim

    async def begin(self, timeout: float | None = None, secrets: Mapping[str, Any] | None = None) -> Claim:
        """Wait, and claim the approval. With `finish`, it is `claim` for hosts that run the action."""
        began = time.monotonic()
        decision = await self.wait(timeout)
        if not decision.approved:
            raise NotApproved(decision)
        assert self._answer
        plain = Decision.model_validate_json(self._answer).payload
        local = self._with_secrets(decision, secrets or {})
        payload = restore(plain, decision.types, local)
        async with patience(self._connection.session(), self.id, None):
            while not isinstance(granted := await self._try_claim(), str):
                if granted:
                    await self._sit_out(granted.message, None if timeout is None else began + timeout)
                else:
                    # The receipt says that a bot is back.
                    await self._connection.session().call(messages.Lookup(mid=mint(), id=self.id))
        return Claim(decision, payload, id=granted)

    async def _sit_out(self, pause: str, until: float | None) -> None:
        """Wait for the stored decision to change, as it does when a pause ends or the approval is revoked."""
        left = inf if until is None else until - time.monotonic()
        try:
            async with asyncio.timeout(min(left, CLAIM_AGAIN_AFTER)):
                self._answer = await self._connection.session().wait(self.id, stale=self._answer)
        except TimeoutError:
            if left <= CLAIM_AGAIN_AFTER:
                raise StillPending(pause, self.id) from None

    async def _try_claim(self) -> str | messages.Receipt | None:
        """The id of a granted claim, the receipt that tells of a pause, or None if no bot is running.

        A claim that nobody waits for is given back, or it would spend the approval on nothing.
        """
        _check_files(self._paths)
        session, message = self._connection.session(), messages.Claim(mid=mint(), id=self.id)
        try:
            receipt = await session.call_while_running(message, BOT_PATIENCE)
        except (asyncio.CancelledError, Unavailable):
            await _last_word(self, _unused(self, message.mid))
            raise
        if receipt is None or receipt.error:
            # The claim, or a copy that was sent again, may still be in the queue.
            await give_back(self, message.mid)
            return receipt
        if receipt.decision is not None:
            raise NotApproved(receipt.decision)
        return message.mid

    def _with_secrets(self, decision: Decision, secrets: Mapping[str, Any]) -> dict[str, Any]:
        """This ticket's local values with `secrets` added. Raises ValueError if one is wrong or missing."""
        if secrets:
            check_secrets(decision, secrets, self._connection.secret())
        local = {**self._local, **secrets}
        if missing := sorted(hidden_labels(decision) - set(local)):
            names = one_line(clip(", ".join(missing), 300))
            raise ValueError(
                f"This ticket lacks the hidden values {names}, so nothing was claimed. "
                "Pass them as claim(secrets={label: value}), or submit again with the same key."
            )
        return local

    async def finish(self, claim: Claim, error: BaseException | None = None) -> None:
        """Report how a claimed action ended. It has run by now, so a failure to report is only logged."""
        outcome: Literal["done", "failed", "unknown"] = "done"
        note = claim.note
        if error is not None:
            # An interrupt may have come before or after the effect. An error's message may hold secrets.
            outcome = "failed" if isinstance(error, Exception) else "unknown"
            note = note or type(error).__name__
        note = clip(mask(str(note)[:10_000]).text, 300).encode(errors="replace").decode() if note else None
        report = messages.Report(mid=mint(), id=self.id, claim=claim.id, outcome=outcome, note=note)
        try:
            await self._connection.session().send_last(report.encode())
        except Unavailable as trouble:
            log.warning("The outcome of %s (%s) could not be reported: %s", self.id, outcome, trouble)


class Reporting:
    """The block in which a claimed action runs, for `with` or `async with`. Its end is the outcome."""

    def __init__(self, ticket: AsyncTicket, claim: Claim) -> None:
        self._ticket, self._claim = ticket, claim
        self._entered = threading.Lock()

    def __enter__(self) -> Claim:
        if not self._entered.acquire(blocking=False):
            raise AlreadyRan("This claim has been used.", self._ticket.id)
        return self._claim

    def __exit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        background.run(self._ticket.finish(self._claim, error))

    async def __aenter__(self) -> Claim:
        return self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, trace: object) -> None:
        await self._ticket.finish(self._claim, error)


@asynccontextmanager
async def withdrawn_if_interrupted(ticket: AsyncTicket) -> AsyncIterator[None]:
    try:
        yield
    except asyncio.CancelledError:
        await _last_word(ticket, messages.Cancel(mid=mint(), id=ticket.id))
        raise


async def give_back(ticket: AsyncTicket, claim: str) -> None:
    """Return a claim whose action will never start, so that the approval can be claimed again."""
    await ticket._connection.session().send_last(_unused(ticket, claim).encode())  # noqa: SLF001


def _unused(ticket: AsyncTicket, claim: str) -> messages.Report:
    return messages.Report(mid=mint(), id=ticket.id, claim=claim, outcome="unknown", started=False)


async def _last_word(ticket: AsyncTicket, message: messages.About) -> None:
    """Try briefly to send a message while an error or an interrupt is on its way out."""
    with suppress(Unavailable, TimeoutError):
        await asyncio.wait_for(ticket._connection.session().send_last(message.encode()), 2)  # noqa: SLF001
