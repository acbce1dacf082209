"""`/v1/batches`: alike requests that are reviewed together. Each item is then a request like any other."""

from collections.abc import Callable, Iterator
from functools import partial
from typing import Any

from aiohttp import web

from sayso.batch_options import BatchDraft
from sayso.session import mint
from sayso_bot.agents.api import shapes
from sayso_bot.agents.api.access import credential, refuse, respond
from sayso_bot.agents.api.handlers import Handlers
from sayso_bot.agents.api.locking import locked_draft
from sayso_bot.agents.api.reading import bad_request, given_in, id_in, parse, wait_in
from sayso_core.change import Change
from sayso_core.protocol import messages
from sayso_core.requests.batches import Batch
from sayso_core.requests.receive import handle


class Batches(Handlers):
    async def submit(self, agent: str, request: web.Request) -> web.Response:
        wait, take_in = wait_in(request), partial(self._take_in, agent, credential(request)[1])
        id, turned_away = await self.access.with_body(request, take_in)
        state = await self._state(agent, id, request, wait, turned_away)
        state.items = [item.as_of(self.transactions.store.now()) for item in state.items]
        return respond(state)

    async def read(self, agent: str, request: web.Request) -> web.Response:
        return respond(await self._state(agent, id_in(request), request, wait_in(request)))

    async def _take_in(self, agent: str, secret: str, body: bytes) -> tuple[str, str | None]:
        """Draft the batch in a body, and `admit` it."""
        given, exact = parse(shapes.NewBatch, body)
        options = given_in(given)
        title, items = options.pop("title"), options.pop("items")
        for name in ("label", "target", "why", "key"):
            options[name] = _in_turn(getattr(item, name) for item in items)
        payloads = [item["payload"] for item in exact["items"]]
        with bad_request():
            message = BatchDraft(title, payloads, options, partial(locked_draft, agent, secret)).message
        return await self.admit(agent, message)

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

        state = await self.transactions.run(look)
        if wait and not state.released:
            await self.wait(agent, id, request, wait)
            state = await self.transactions.run(look)
        return state


def _in_turn(values: Iterator[Any]) -> Callable[[Any], Any]:
    """An option as a function of the item, which a batch's draft calls once for each item, in order."""
    listed = iter(list(values))
    return lambda _: next(listed)
