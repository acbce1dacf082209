"""The client. Its blocking twin in `blocking` only forwards to it."""

import asyncio
import os
import re
from collections.abc import AsyncGenerator, Callable, Iterable, Mapping, Sequence
from contextlib import nullcontext, suppress
from typing import Any, Self, Unpack

from sayso import address
from sayso.batch import AsyncBatch, BatchOptions, item_options, release_time, resolved, revise_until_settled
from sayso.decorator import Gates
from sayso.options import Draft, Options, draft
from sayso.session import Session, mint, release, session_for
from sayso.ticket import AsyncTicket, patience, read_decision
from sayso.transport import open_transport
from sayso_core import messages
from sayso_core.ask import MAX_ITEMS, Plan
from sayso_core.decision import Decision, Pending, Reviewer
from sayso_core.errors import UnknownTicket
from sayso_core.model import digest, explain
from sayso_core.payload import TEXT, label, members, snapshot


class AsyncSayso(Gates):
    """Asks people for approval. One client serves any number of tasks, loops, threads and forks."""

    def __init__(self, url: str | None = None, author: str | None = None) -> None:
        """`url` and `author` default to SAYSO_URL and SAYSO_AUTHOR. Nothing connects yet."""
        url = url or os.environ.get("SAYSO_URL")
        self.author = author or os.environ.get("SAYSO_AUTHOR") or None
        self._given = address.parse(url) if url else None

    @property
    def aio(self) -> "AsyncSayso":
        return self

    @property
    def _address(self) -> address.Address:
        self._given = self._given or address.local()
        return self._given

    def _start(self) -> Session:
        return Session(open_transport(self._address))

    def _session(self) -> Session:
        return session_for(self._address, self._start)

    async def ask(self, title: str, payload: Any = None, **options: Unpack[Options]) -> Decision:
        """Ask and wait. Interrupting it withdraws the card, unless there is a `key` to come back with."""
        return await (await self.decided(title, payload, options)).wait()

    async def submit(self, title: str, payload: Any = None, **options: Unpack[Options]) -> AsyncTicket:
        """Ask without waiting. Returns once the request is stored, whether or not a bot is running."""
        return await self._send(draft(title, payload, options, self.author), wait=False)

    async def question(
        self, title: str, choices: Sequence[Any] | None = None, **options: Unpack[Options]
    ) -> Decision:
        """Ask a question. `decision.answer` is one of `choices`, or text where there are none."""
        if isinstance(choices, str):
            raise TypeError("choices: pass a list of answers")
        labels = None if choices is None else [_label(choice) for choice in choices]
        decision = await (
            await self.decided(title, None, {**options, "question": True, "choices": labels})
        ).wait()
        if decision.approved and choices:
            decision.answer = next(c for c in choices if str(_label(c)) == str(decision.answer))
        return decision

    async def decided(self, title: str, payload: Any, options: Mapping[str, Any]) -> AsyncTicket:
        """Like `ask`, but returns the ticket, to be claimed."""
        return await self._send(draft(title, payload, options, self.author), wait=True)

    async def _send(self, made: Draft, wait: bool) -> AsyncTicket:
        message, session = made.message, self._session()
        id, encoded = messages.ticket_id(self._address.agent, message.seed), message.encode()
        ticket = AsyncTicket(id, self._session, made.local, encoded)
        async with ticket.withdrawn_if_interrupted() if not message.ask.key else nullcontext():
            async with patience(session, id, None):
                if message.ask.key:
                    ticket.disregard((await session.read([id]))[0], message.ask.replace)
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
            return await self.submit(title, await resolved(produce(guidance)), **keyed)

        return (await revise_until_settled(await attempt(None), attempt, withdraw=not options.get("key")))[0]

    async def batch(self, title: str, items: Iterable[Any], **options: Unpack[BatchOptions]) -> AsyncBatch:
        """Ask about up to 200 alike items on one card. Returns once they are stored."""
        items, shared = list(items), dict[str, Any](options)
        planned = {name: shared.pop(name) for name in Plan.model_fields if name in shared}
        if len(items) > MAX_ITEMS:
            Plan().check(len(items))
        if planned.get("on_reject") == "rerun":
            shared["key"] = shared.get("key") or mint()
        own = [item_options(shared, item, index) for index, item in enumerate(items)]

        def item_draft(index: int, item: Any, **more: Any) -> Draft:
            given = own[index] | more
            if planned.get("type") == "content_generation":
                given.setdefault("editable", _text_fields(item))
            return draft(given.pop("label", None) or title, item, given, self.author)

        async def resubmit(index: int, item: Any) -> AsyncTicket:
            return await self._send(item_draft(index, item, replace=True), wait=False)

        drafts = [item_draft(index, item) for index, item in enumerate(items)]
        entries = [messages.Item(seed=made.message.seed, ask=made.message.ask) for made in drafts]
        seed = digest("batch", title, *(entry.seed for entry in entries))
        try:
            plan = Plan.model_validate(planned | {"release_at": release_time(planned.get("release_at"))})
            message = messages.SubmitBatch(mid=mint(), seed=seed, title=title, plan=plan, items=entries)
            message.check()
        except ValueError as error:
            raise ValueError(explain(error)) from None
        agent, encoded = self._address.agent, message.encode()
        id = messages.ticket_id(agent, seed)
        async with patience(self._session(), id, None):
            await self._session().send(encoded)
        tickets = [
            AsyncTicket(messages.ticket_id(agent, d.message.seed), self._session, d.local, encoded)
            for d in drafts
        ]
        return AsyncBatch(id, self._session, tickets, items, resubmit if plan.on_reject == "rerun" else None)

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
        session, news = self._session(), asyncio.Event()
        session.watch(news, True)
        done = None
        try:
            while True:
                news.clear()
                read = messages.ReadFeed(mid=mint(), consumer=consumer, ack=done)
                entries = (await session.call(read)).data
                for done, decision in entries:
                    if decision is not None:
                        yield read_decision(Decision.model_validate(decision))
                        ack = messages.ReadFeed(mid=mint(), consumer=consumer, ack=done, count=0)
                        await session.send(ack.encode())
                if not entries:
                    with suppress(TimeoutError):
                        await asyncio.wait_for(news.wait(), wait)
                    if not news.is_set():
                        return
        finally:
            session.watch(news, False)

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


def _text_fields(item: Any) -> list[str]:
    if members(item) is None:
        return [TEXT]
    plain, types, local = snapshot(item)
    texts = [label("", name) for name, value in plain.items() if isinstance(value, str)]
    return [at for at in texts if at not in types | local][:20]
