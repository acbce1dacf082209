"""The client. Its blocking twin in `blocking` only forwards to it."""

import asyncio
import os
import re
import time
from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, Self, Unpack, overload

from sayso.awaited import must_be_awaited
from sayso.batch import AsyncBatch, call_here, revise_until_settled, send_batch
from sayso.batch_options import BatchDraft, BatchOptions
from sayso.connection import Connection
from sayso.decorator import F, GateOptions, gate
from sayso.hidden import read_decision
from sayso.options import Draft, Options, draft
from sayso.sending import send
from sayso.session import mint
from sayso.ticket import AsyncTicket, check_seconds
from sayso_core.model import explain
from sayso_core.protocol import messages
from sayso_core.protocol.decision import Decision, Pending, Reviewer
from sayso_core.protocol.errors import Unavailable, UnknownTicket
from sayso_core.snapshot import choice_label


class Client(ABC):
    """The base of `Sayso` and `AsyncSayso`, for code that takes either."""

    @property
    @abstractmethod
    def aio(self) -> "AsyncSayso":
        """The async client behind this one."""

    @overload
    def gate(self, name: F, /) -> F: ...

    @overload
    def gate(self, name: str | None = None, /, **options: Unpack[GateOptions]) -> Callable[[F], F]: ...

    def gate(self, name: Any = None, /, **options: Any) -> Any:
        """Put a function or method, sync or async, behind the gate of this name (by default, its own).

        The function keeps its signature, docstring and types. It gets a copy of the arguments as they were
        when asked, in their own classes, so the card shows each object's class, as `(class)`, and its
        private attributes. `self` and what `omit` names are neither shown nor copied. With `as_text`,
        errors other than `NotApproved` are still raised, and the return type gains `str`.
        """
        return gate(partial(self.aio._decided, whole=True), name, options)  # noqa: SLF001


class AsyncSayso(Client):
    """Asks people for approval. One client serves any number of tasks, loops, threads and forks.

    It holds two Redis connections for each event loop, however many requests it waits on. It needs no
    `close`, unless you close a loop by hand: await that first. Testing a call without awaiting it raises.

    With no bot running, `wait`, `cancel` and `claim` wait for one, and log one warning on the `sayso`
    logger. `pending` and `decisions` need a bot too. Over HTTP the client obeys HTTPS_PROXY, HTTP_PROXY and
    NO_PROXY, except for a bot on its own machine.
    """

    def __init__(self, url: str | None = None, author: str | None = None) -> None:
        """`url` and `author` default to SAYSO_URL and SAYSO_AUTHOR. Nothing connects yet."""
        self.author = author or os.environ.get("SAYSO_AUTHOR") or None
        self._connection = Connection(url)

    @property
    def aio(self) -> "AsyncSayso":
        return self

    def _draft(self, title: str, payload: Any, options: Mapping[str, Any], whole: bool = False) -> Draft:
        return draft(title, payload, options, self.author, self._connection.secret, whole)

    @must_be_awaited
    async def ask(self, title: str, payload: Any = None, **options: Unpack[Options]) -> Decision:
        """Ask and wait. Interrupting it withdraws the card, unless there is a `key` to come back with."""
        decision = await (await self._decided(title, payload, options)).wait()
        # A key can bring back an old approval, and nothing here is claimed.
        return decision.as_of(time.time()) if options.get("key") else decision

    async def submit(self, title: str, payload: Any = None, **options: Unpack[Options]) -> AsyncTicket:
        """Ask without waiting. Returns once the request is stored, whether or not a bot is running."""
        return await send(self._connection, self._draft(title, payload, options))

    @must_be_awaited
    async def question(
        self, title: str, choices: Sequence[Any] | None = None, **options: Unpack[Options]
    ) -> Decision:
        """Ask a question. `decision.answer` is one of `choices`, or text where there are none."""
        if isinstance(choices, str):
            raise TypeError("choices: pass a list of answers")
        offered = list(choices or ())
        labels = None if choices is None else [choice_label(choice) for choice in offered]
        ticket = await self._decided(title, None, {**options, "question": True, "choices": labels})
        decision = await ticket.wait()
        decision.question = True
        if decision.approved and labels:
            decision.answer = offered[[str(label) for label in labels].index(str(decision.answer))]
        return decision

    async def _decided(
        self, title: str, payload: Any, options: Mapping[str, Any], whole: bool = False
    ) -> AsyncTicket:
        """Ask and wait, and return the ticket, to be claimed. For `whole`, see `snapshot`."""
        return await send(self._connection, self._draft(title, payload, options, whole), wait=True)

    def ticket(self, id: str) -> AsyncTicket:
        """The ticket of an earlier request by this agent, from any process."""
        if not isinstance(id, str) or not re.fullmatch(messages.ID, id):
            raise UnknownTicket("That is not a ticket's id. Pass the `id` of what `submit` returned.")
        return AsyncTicket(id, self._connection)

    async def revise(
        self, title: str, produce: Callable[[str | None], Any], **options: Unpack[Options]
    ) -> AsyncTicket:
        """Ask about `produce(None)`, then about `produce(guidance)` if declined. Returns the last ticket.

        A card shows the earlier guidance if it has the same run or author, or its reviewers saw the first.
        """
        keyed: Options = {**options, "key": options.get("key") or mint(), "replace": True}

        async def attempt(guidance: str | None) -> AsyncTicket:
            return await self.submit(title, await call_here(produce, guidance), **keyed)

        ticket, _ = await revise_until_settled(await attempt(None), attempt, withdraw=not options.get("key"))
        return ticket

    async def batch(self, title: str, items: Iterable[Any], **options: Unpack[BatchOptions]) -> AsyncBatch:
        """Ask about up to 200 alike items on one card. Returns once they are stored.

        `release_at` is a datetime with a zone, or a duration. A batch whose trigger can no longer be met is
        released when its last item closes. A reviewer sees only the items that are theirs.
        """
        return await send_batch(self._connection, BatchDraft(title, items, options, self._draft))

    async def cancel_run(self, run: str, /) -> int:
        """Withdraw this agent's open requests of that run, and count them."""
        return int((await self._connection.session().call(messages.CancelRun(mid=mint(), run=run))).data)

    async def pending(self) -> list[Pending]:
        """This agent's open requests, oldest first."""
        found: dict[str, Pending] = {}
        after = None
        while True:
            data = (await self._connection.session().call(messages.ListPending(mid=mint(), after=after))).data
            found |= {row["id"]: Pending.model_validate(row) for row in data["requests"]}
            if (after := data["next"]) is None:
                return list(found.values())

    async def reviewer(self, email: str) -> Reviewer:
        """Whether this person is reachable, away and covered, without asking them anything.

        Covered means that they or a deputy would get the card now. If not, a request waits for their
        return, if its deadline allows.
        """
        try:
            message = messages.AskReviewer(mid=mint(), email=email)
        except ValueError as error:
            raise ValueError(explain(error)) from None
        return Reviewer.model_validate((await self._connection.session().call(message)).data)

    async def decisions(self, consumer: str, wait: float | None = 0) -> AsyncGenerator[Decision, None]:
        """This agent's decisions that `consumer` has not handled, oldest first.

        Asking for the next acknowledges the last, so one that a crash or a `break` interrupts comes again.
        Ends once none has come for `wait` seconds; None follows for ever.

        A new consumer starts as far back as retention reaches. Two processes with one name can see the same
        decision, and only one can claim it. A decision is passed over, here and for webhooks, if its key is
        asked again with `replace=True` before it was read or posted.
        """
        check_seconds(wait, "wait")
        session, done, quiet_since = self._connection.session(), None, time.monotonic()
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
        await self._connection.close()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *error: object) -> None:
        await self.close()
