"""The client. Its blocking twin in `blocking` only forwards to it."""

import asyncio
import os
import re
import time
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, Self, Unpack

from sayso import address
from sayso.awaited import must_be_awaited
from sayso.batch import AsyncBatch, call_here, revise_until_settled
from sayso.batch_options import BatchDraft, BatchOptions
from sayso.decorator import Gates
from sayso.options import Draft, Options, draft
from sayso.session import Session, mint, release, session_for
from sayso.ticket import (
    AsyncTicket,
    check_seconds,
    patience,
    read_decision,
    superseded,
    withdrawn_if_interrupted,
)
from sayso.transport import open_transport
from sayso_core import messages
from sayso_core.decision import Decision, Pending, Reviewer
from sayso_core.errors import Unavailable, UnknownTicket
from sayso_core.model import explain


class AsyncSayso(Gates):
    """Asks people for approval. One client serves any number of tasks, loops, threads and forks."""

    def __init__(self, url: str | None = None, author: str | None = None) -> None:
        """`url` and `author` default to SAYSO_URL and SAYSO_AUTHOR. Nothing connects yet."""
        self.author = author or os.environ.get("SAYSO_AUTHOR") or None
        self._explicit = bool(url)
        self._given = address.parse(url) if url else address.from_environment()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the credential only where the other process could not find it by itself."""
        return vars(self) | {"_given": self._given if self._explicit else None}

    @property
    def aio(self) -> "AsyncSayso":
        return self

    @property
    def _address(self) -> address.Address:
        self._given = self._given or address.from_environment() or address.local()
        return self._given

    def _start(self) -> Session:
        return Session(open_transport(self._address))

    def _session(self) -> Session:
        return session_for(self._address, self._start)

    @must_be_awaited
    async def ask(self, title: str, payload: Any = None, **options: Unpack[Options]) -> Decision:
        """Ask and wait. Interrupting it withdraws the card, unless there is a `key` to come back with."""
        return await (await self._decided(title, payload, options)).wait()

    async def submit(self, title: str, payload: Any = None, **options: Unpack[Options]) -> AsyncTicket:
        """Ask without waiting. Returns once the request is stored, whether or not a bot is running."""
        return await self._send(draft(title, payload, options, self.author))

    @must_be_awaited
    async def question(
        self, title: str, choices: Sequence[Any] | None = None, **options: Unpack[Options]
    ) -> Decision:
        """Ask a question. `decision.answer` is one of `choices`, or text where there are none."""
        if isinstance(choices, str):
            raise TypeError("choices: pass a list of answers")
        offered = list(choices or ())
        labels = None if choices is None else [_label(choice) for choice in offered]
        ticket = await self._decided(title, None, {**options, "question": True, "choices": labels})
        decision = await ticket.wait()
        if decision.approved and labels:
            decision.answer = offered[[str(label) for label in labels].index(str(decision.answer))]
        return decision

    async def _decided(self, title: str, payload: Any, options: Mapping[str, Any]) -> AsyncTicket:
        """Like `ask`, but returns the ticket, to be claimed."""
        return await self._send(draft(title, payload, options, self.author), wait=True)

    async def _send(self, made: Draft, wait: bool = False) -> AsyncTicket:
        ask, session = made.message.ask, self._session()
        id, encoded = messages.ticket_id(self._address.agent, made.message.seed), made.message.encode()
        stale = None
        if ask.key:
            async with patience(session, id, None):
                stale = superseded((await session.read([id]))[0], ask.replace)
        ticket = AsyncTicket(id, self._session, made.local, encoded, stale)
        async with nullcontext() if ask.key else withdrawn_if_interrupted(ticket):
            async with patience(session, id, None):
                await session.send(encoded)
            if wait:
                await ticket.wait()
        return ticket

    def ticket(self, id: str) -> AsyncTicket:
        """The ticket of an earlier request by this agent, from any process."""
        if not isinstance(id, str) or not re.fullmatch(messages.ID, id):
            raise UnknownTicket("That is not a ticket's id. Pass the `id` of what `submit` returned.")
        return AsyncTicket(id, self._session)

    async def revise(
        self, title: str, produce: Callable[[str | None], Any], **options: Unpack[Options]
    ) -> AsyncTicket:
        """Ask about `produce(None)`, then about `produce(guidance)` if declined. Returns the last ticket."""
        keyed: Options = {**options, "key": options.get("key") or mint(), "replace": True}

        async def attempt(guidance: str | None) -> AsyncTicket:
            return await self.submit(title, await call_here(produce, guidance), **keyed)

        ticket, _ = await revise_until_settled(await attempt(None), attempt, withdraw=not options.get("key"))
        return ticket

    async def batch(self, title: str, items: Iterable[Any], **options: Unpack[BatchOptions]) -> AsyncBatch:
        """Ask about up to 200 alike items on one card. Returns once they are stored."""
        return await self._send_batch(BatchDraft(title, items, options, self.author))

    async def _send_batch(self, made: BatchDraft) -> AsyncBatch:
        session, encoded = self._session(), made.message.encode()
        seeds = [made.message.seed, *(item.seed for item in made.message.items)]
        ids = [messages.ticket_id(self._address.agent, seed) for seed in seeds]
        async with patience(session, ids[0], None):
            keyed = any(item.ask.key for item in made.message.items)
            stale = list(map(superseded, await session.read(ids) if keyed else [None] * len(ids)))
            await session.send(encoded)
        tickets = [
            AsyncTicket(id, self._session, item.local, encoded, earlier)
            for id, item, earlier in zip(ids[1:], made.drafts, stale[1:], strict=True)
        ]
        return AsyncBatch(self, made, ids[0], tickets, stale[0])

    async def cancel_run(self, run: str, /) -> int:
        """Withdraw this agent's open requests of that run, and count them."""
        return int((await self._session().call(messages.CancelRun(mid=mint(), run=run))).data)

    async def pending(self) -> list[Pending]:
        """This agent's open requests, oldest first."""
        found: dict[str, Pending] = {}
        after = None
        while True:
            data = (await self._session().call(messages.ListPending(mid=mint(), after=after))).data
            found |= {row["id"]: Pending.model_validate(row) for row in data["requests"]}
            if (after := data["next"]) is None:
                return list(found.values())

    async def reviewer(self, email: str) -> Reviewer:
        """Whether this person is reachable, away and covered, without asking them anything."""
        try:
            message = messages.AskReviewer(mid=mint(), email=email)
        except ValueError as error:
            raise ValueError(explain(error)) from None
        return Reviewer.model_validate((await self._session().call(message)).data)

    async def decisions(self, consumer: str, wait: float | None = 0) -> AsyncGenerator[Decision, None]:
        """This agent's decisions that `consumer` has not handled, oldest first.

        Asking for the next acknowledges the last, so one that a crash or a `break` interrupts comes again.
        Ends once none has come for `wait` seconds; None follows for ever.
        """
        check_seconds(wait, "wait")
        session, done, quiet_since = self._session(), None, time.monotonic()
        with session.watching() as news:
            while True:
                news.clear()
                read = messages.ReadFeed(mid=mint(), consumer=consumer, ack=done)
                entries = (await session.call(read, patient=wait is None)).data
                for done, decision in entries:
                    if decision is not None:
                        yield read_decision(Decision.model_validate(decision))
                        ack = messages.ReadFeed(mid=mint(), consumer=consumer, ack=done, count=0)
                        # The next read says it again, and raises if the outage lasts.
                        with suppress(Unavailable):
                            await session.send(ack.encode())
                if entries:
                    quiet_since = time.monotonic()
                    continue
                # News is only a hint, and comes now and then by itself, so it must not restart the wait.
                left = None if wait is None else quiet_since + wait - time.monotonic()
                with suppress(TimeoutError):
                    await asyncio.wait_for(news.wait(), left)
                if not news.is_set():
                    return

    async def close(self) -> None:
        """Drop idle connections now, rather than when the loop ends. The client stays usable."""
        await release(self._given)

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()


def _label(choice: Any) -> Any:
    value = getattr(choice, "value", choice)
    return value if type(value) in (str, int, float, bool) else str(value)
