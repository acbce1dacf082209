"""`/v1/batches`: alike requests that are reviewed together. Each item is then a request like any other."""

import asyncio
from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

from aiohttp import web

from sayso.batch_options import BatchDraft
from sayso.session import Session, mint
from sayso_bot.agents.api import shapes
from sayso_bot.agents.api.access import Access, refuse, respond
from sayso_bot.agents.api.locking import locked_draft
from sayso_bot.agents.api.reading import bad_request, given_in, id_in, parse, wait_in
from sayso_bot.agents.limits import Limits
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.protocol import messages
from sayso_core.protocol.errors import Unavailable
from sayso_core.requests.batches import Batch
from sayso_core.requests.receive import handle
from sayso_store import queues


class Batches:
    def __init__(
        self,
        access: Access,
        transactions: Transactions,
        limits: Limits,
        session: Callable[[str], Session],
    ) -> None:
        self._access = access
        self._transactions = transactions
        self._limits = limits
        self._session = session

    async def submit(self, agent: str, request: web.Request) -> web.Response:
        wait, take_in = wait_in(request), partial(self._take_in, agent, self._access.sealing_key(request))
        id, turned_away = await self._access.with_body(request, take_in)
        state = await self._state(agent, id, request, wait, turned_away)
        state.items = [item.as_of(self._transactions.store.now()) for item in state.items]
        return respond(state)

    async def read(self, agent: str, request: web.Request) -> web.Response:
        return respond(await self._state(agent, id_in(request), request, wait_in(request)))

    async def _take_in(self, agent: str, secret: str, body: bytes) -> tuple[str, str | None]:
        """Submit a body. Returns the batch's id, and the reason if a limit turned it away."""
        given, exact = parse(shapes.NewBatch, body)
        options = given_in(given)
        title, items = options.pop("title"), options.pop("items")
        for name in ("label", "target", "why", "key"):
            options[name] = _in_turn(getattr(item, name) for item in items)
        payloads = [item["payload"] for item in exact["items"]]
        with bad_request():
            message = BatchDraft(title, payloads, options, partial(locked_draft, agent, secret)).message
        await queues.check_room(self._transactions.store.redis)
        return messages.ticket_id(agent, message.seed), await self._limits.admit(agent, message)

    async def _state(
        self, agent: str, id: str, request: web.Request, wait: float, turned_away: str | None = None
    ) -> shapes.BatchState:
        def look(change: Change) -> shapes.BatchState:
            batch = change.get(Batch, id)
            if batch is None or batch.agent != agent:
                if turned_away:
                    raise refuse(429, "Unavailable", turned_away)
                raise refuse(404, "UnknownTicket", f"The agent {agent} has no batch {id}.")
            lookups = [messages.Lookup(mid=mint(), id=item) for item in batch.items]
            items = [shapes.State.of(item.id, handle(change, agent, item)) for item in lookups]
            return shapes.BatchState(id=id, released=bool(batch.released), items=items)

        state = await self._transactions.run(look)
        if wait and not state.released:
            with suppress(TimeoutError, Unavailable):
                await asyncio.wait_for(self._session(agent).wait(id), wait)
            await self._access.agent(request)
            state = await self._transactions.run(look)
        return state


def _in_turn(values: Iterator[Any]) -> Callable[[Any], Any]:
    """An option as a function of the item, which a batch's draft calls once for each item, in order."""
    listed = iter(list(values))
    return lambda _: next(listed)
