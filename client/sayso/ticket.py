"""A handle on one request."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from typing import Any, Literal

from sayso.session import Session, log, mint
from sayso_core import messages
from sayso_core.decision import Decision
from sayso_core.errors import BY_NAME, NotApproved, StillPending, Unavailable
from sayso_core.payload import restore
from sayso_core.text import clip, one_line

TRUST_SUBMIT_FOR = 600.0
"""After that a request may have been purged, and sending it again would ask, or approve, a second time."""
LOOKUP_PATIENCE = 1.0
"""Even the briefest wait gives the bot this long to say that it knows no such ticket."""


@dataclass
class Claim:
    """The right to run an approved action, once."""

    decision: Decision
    payload: Any = field(repr=False)
    """What was approved, with this process's secrets back in place."""
    note: str | None = None
    """Set it to put a few words beside the outcome, on the card and in the log."""
    id: str = field(default_factory=mint)


def read_decision(decision: Decision, local: Mapping[str, Any] | None = None) -> Decision:
    """Raise the error that the bot named, or give the payload its Python types."""
    if decision.error:
        raise BY_NAME.get(decision.error, Unavailable)(decision.reason, decision.id)
    shown = {at: value for at, value in (local or {}).items() if decision.types.get(at) != "hidden"}
    if decision.types or shown:
        decision.payload = restore(decision.payload, decision.types, shown)
    return decision


@asynccontextmanager
async def patience(session: Session, id: str, timeout: float | None) -> AsyncIterator[None]:
    """Bound a wait, and tell "not yet" apart from "cannot know"."""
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


def _check(timeout: object) -> None:
    if timeout is not None and not (isinstance(timeout, int | float) and timeout == timeout):
        raise TypeError("timeout: pass a number of seconds, or None to wait for ever")


class AsyncTicket:
    def __init__(
        self,
        id: str,
        session: Callable[[], Session],
        local: Mapping[str, Any] | None = None,
        message: bytes | None = None,
    ) -> None:
        self.id = id
        self._session = session
        self._local = local or {}
        self.message = message
        """What asked for it, kept for a while in case a failover loses that."""
        self._sent = time.time()
        self._stale: bytes | None = None
        self._known = message is not None
        self._answer: bytes | None = None

    def __repr__(self) -> str:
        return f"<ticket {self.id}>"

    def disregard(self, earlier: bytes | None, replace: bool) -> None:
        """Given the answer to an earlier ask under this id, wait past it if the bot will ask anew."""
        if earlier is not None:
            decision = Decision.model_validate_json(earlier)
            if decision.error == "Unavailable" or (
                replace and decision.status not in ("approved", "declined")
            ):
                self._stale = earlier

    async def wait(self, timeout: float | None = None) -> Decision:
        """The decision. Raises `StillPending` at the timeout, which cancels nothing."""
        _check(timeout)
        session, began = self._session(), time.monotonic()
        if self.message and time.time() > self._sent + TRUST_SUBMIT_FOR:
            self.message, self._known = None, False
        if timeout is not None or not self._known:
            await self._look()
        if self._answer is None and not self._known:
            async with patience(session, self.id, None if timeout is None else max(timeout, LOOKUP_PATIENCE)):
                await session.call(messages.Lookup(mid=mint(), id=self.id))
            self._known = True
        if self._answer is None:
            left = None if timeout is None else began + timeout - time.monotonic()
            async with patience(session, self.id, left):
                self._answer = await session.wait(self.id, self.message, self._stale)
        self.message = None
        return read_decision(Decision.model_validate_json(self._answer), self._local)

    async def _look(self) -> None:
        if self._answer is None:
            async with patience(self._session(), self.id, None):
                [raw] = await self._session().read([self.id])
            self._answer = None if raw == self._stale else raw

    async def cancel(self, timeout: float | None = None) -> Decision:
        """Withdraw the request, and return the real decision: an approval may have come first."""
        _check(timeout)
        await self._look()
        if self._answer is not None:
            return await self.wait()
        async with patience(self._session(), self.id, timeout):
            receipt = await self._session().call(messages.Cancel(mid=mint(), id=self.id))
        assert receipt.decision is not None
        return read_decision(receipt.decision, self._local)

    @asynccontextmanager
    async def withdrawn_if_interrupted(self) -> AsyncIterator[None]:
        try:
            yield
        except asyncio.CancelledError:
            with suppress(Unavailable, TimeoutError):
                await asyncio.wait_for(
                    self._session().send_last(messages.Cancel(mid=mint(), id=self.id).encode()), 2
                )
            raise

    @asynccontextmanager
    async def claim(
        self, timeout: float | None = None, secrets: Mapping[str, Any] | None = None
    ) -> AsyncIterator[Claim]:
        """Wait, then enter the block at most once for this approval, and report how it ended.

        Raises `NotApproved`, `AlreadyRan` or `OutcomeUnknown` instead of entering.
        `secrets` gives the hidden values, by label, to a ticket that `submit` did not return.
        """
        async with self.reporting(await self.begin(timeout, secrets)) as claim:
            yield claim

    @asynccontextmanager
    async def reporting(self, claim: Claim) -> AsyncIterator[Claim]:
        try:
            yield claim
        except BaseException as error:
            await self.finish(claim, error)
            raise
        await self.finish(claim)

    async def begin(self, timeout: float | None = None, secrets: Mapping[str, Any] | None = None) -> Claim:
        """The first half of `claim`, for hosts that run the action themselves."""
        decision = await self.wait(timeout)
        if not decision.approved:
            raise NotApproved(decision)
        assert self._answer
        plain = Decision.model_validate_json(self._answer).payload
        local = self._with_secrets(decision, secrets or {})
        claim = Claim(decision, restore(plain, decision.types, local))
        async with patience(self._session(), self.id, None):
            receipt = await self._session().call(messages.Claim(mid=claim.id, id=self.id))
        if receipt.decision is not None:
            raise NotApproved(receipt.decision)
        return claim

    def _with_secrets(self, decision: Decision, secrets: Mapping[str, Any]) -> dict[str, Any]:
        """No action gets the marker in place of a secret, or anything in place of what was shown."""
        hidden = {at for at, kind in decision.types.items() if kind == "hidden"}
        if shown := sorted(set(secrets) - hidden):
            raise ValueError(f"secrets: {one_line(shown[0])} is not a hidden value of this payload")
        local = {**self._local, **secrets}
        if missing := sorted(hidden - set(local)):
            names = one_line(clip(", ".join(missing), 300))
            raise ValueError(
                f"This ticket lacks the hidden values {names}, so nothing was claimed. "
                "Pass them as claim(secrets={label: value}), or submit again with the same key."
            )
        return local

    async def finish(self, claim: Claim, error: BaseException | None = None) -> None:
        """The second half of `claim`. The action has run by now, so a failure to report it is only logged."""
        outcome: Literal["done", "failed", "unknown"] = "done"
        note = claim.note
        if error is not None:
            # An interrupt may have come before or after the effect. An error's message may hold secrets.
            outcome, note = (
                "failed" if isinstance(error, Exception) else "unknown",
                note or type(error).__name__,
            )
        note = clip(str(note), 300).encode(errors="replace").decode() if note else None
        report = messages.Report(mid=mint(), id=self.id, claim=claim.id, outcome=outcome, note=note)
        try:
            await self._session().send_last(report.encode())
        except Unavailable as trouble:
            log.warning("The outcome of %s (%s) could not be reported: %s", self.id, outcome, trouble)
