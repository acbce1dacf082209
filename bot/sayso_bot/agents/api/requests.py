"""`/v1/requests`: the life of a request, for agents in any language."""

import asyncio
import time
from contextlib import suppress
from functools import partial
from typing import Any

from aiohttp import web

from sayso.session import mint
from sayso_bot.agents.api import openapi, shapes
from sayso_bot.agents.api.access import Refusal, credential, refuse, respond
from sayso_bot.agents.api.batches import Batches
from sayso_bot.agents.api.feed import Feed
from sayso_bot.agents.api.handlers import Handlers
from sayso_bot.agents.api.locking import locked_draft, unlock
from sayso_bot.agents.api.reading import bad_request, given_in, id_in, number_in, parse, wait_in
from sayso_bot.agents.api.shapes import Problem, State
from sayso_core.masks import mask
from sayso_core.payload import restore
from sayso_core.protocol import messages
from sayso_core.protocol.decision import Decision
from sayso_core.requests.receive import handle
from sayso_core.requests.request import Request
from sayso_core.seals import check_secrets, hidden_labels
from sayso_core.text import clip, one_line


class Requests(Handlers):
    def routes(self) -> list[web.RouteDef]:
        """Every operation of the API, and its description."""
        batches, feed = Batches(**vars(self)), Feed(**vars(self))
        handlers = {
            "submit": self._submit,
            "list": self._list,
            "read": self._read,
            "cancel": self._cancel,
            "claim": self._claim,
            "report": self._report,
            "submitBatch": batches.submit,
            "readBatch": batches.read,
            "readFeed": feed.read,
        }
        routes = [
            web.route(method.upper(), path, self.access.guard(handlers[name]))
            for method, path, name, *_ in openapi.OPERATIONS
        ]
        return [*routes, web.get("/v1/openapi.json", self._describe)]

    async def _describe(self, request: web.Request) -> web.Response:
        return web.json_response(openapi.document())

    async def _submit(self, agent: str, request: web.Request) -> web.Response:
        wait = wait_in(request)
        take_in = partial(self._take_in, agent, credential(request)[1])
        id, turned_away = await self.access.with_body(request, take_in)
        try:
            state = await self._state(agent, id, request, wait)
        except Refusal as refusal:
            # A request that is already on record is rejoined, whatever the limits.
            if turned_away and refusal.problem.error == "UnknownTicket":
                raise refuse(429, "Unavailable", turned_away) from None
            raise
        return respond(state.as_of(self.transactions.store.now()))

    async def _take_in(self, agent: str, secret: str, body: bytes) -> tuple[str, str | None]:
        """Draft the request in a body, and `admit` it."""
        given, exact = parse(shapes.NewRequest, body)
        options = given_in(given)
        options["attachments"] = [(file.name, file.content) for file in options.get("attachments", ())]
        options.pop("payload", None)
        with bad_request():
            message = locked_draft(agent, secret, options.pop("title"), exact.get("payload"), options).message
        del given, exact
        return await self.admit(agent, message)

    async def _list(self, agent: str, request: web.Request) -> web.Response:
        return respond(await self.queries.pending(agent, number_in(request, "after") or None))

    async def _read(self, agent: str, request: web.Request) -> web.Response:
        return respond(await self._state(agent, id_in(request), request, wait_in(request)))

    async def _cancel(self, agent: str, request: web.Request) -> web.Response:
        await self._tell(agent, messages.Cancel(mid=mint(), id=id_in(request)))
        return respond(await self._look(agent, id_in(request)))

    async def _claim(self, agent: str, request: web.Request) -> web.Response:
        """Spend an approval. During a pause it waits, as long as `wait` says, for the decision to change."""
        id, session, until = id_in(request), self.session(agent), time.monotonic() + wait_in(request)
        given, payload = await self.access.with_body(request, partial(self._prepare, agent, request))
        claim = messages.Claim(mid=given or mint(), id=id)
        while True:
            [seen] = await session.read([id]) if time.monotonic() < until else [None]
            try:
                refused = (await self._tell(agent, claim)).decision
                break
            except Refusal as refusal:
                if refusal.problem.error != "StillPending" or time.monotonic() >= until:
                    raise
                with suppress(TimeoutError):
                    await asyncio.wait_for(session.wait(id, stale=seen), until - time.monotonic())
                # A claim that nobody is left to hear of would spend the approval on nothing.
                if request.transport is None:
                    raise
                await self.access.agent(request)
        if refused is not None:
            raise Refusal(409, Problem(error="NotApproved", message=refused.reason, decision=refused))
        return respond(shapes.Granted(claim=claim.mid, payload=payload))

    async def _prepare(self, agent: str, request: web.Request, body: bytes) -> tuple[str | None, Any]:
        """The id that the agent chose for its claim, if any, and the payload that a grant would give it."""
        given, exact = parse(shapes.NewClaim, body or b"{}")
        id = id_in(request)
        decision = (await self._tell(agent, messages.Lookup(mid=mint(), id=id))).decision
        if decision is None:
            raise refuse(409, "StillPending", "The request has not been answered yet.")
        return given.claim, await self._with_secrets(
            decision, exact.get("secrets", {}), credential(request)[1]
        )

    async def _with_secrets(self, decision: Decision, given: dict[str, Any], secret: str) -> Any:
        """The approved payload, with the hidden values that came with the request or come with its claim."""
        if not decision.approved:
            return None
        sealed, values = hidden_labels(decision) & set(decision.seals or ()), given
        if sealed:
            record = await self.transactions.store.change(lambda change: change.get(Request, decision.id))
            values = unlock(secret, decision.id, record.ask.locked if record else None) | given
        with bad_request():
            check_secrets(decision, values, secret)
        if missing := sorted(sealed - set(values)):
            problem = (
                f"The hidden value {one_line(missing[0])} is not at hand, so nothing was claimed. Send it in "
                "`secrets`, or ask again if the agent's credential has been rotated since."
            )
            raise refuse(400, "BadRequest", problem)
        with bad_request():
            return restore(decision.payload, decision.types, values)

    async def _report(self, agent: str, request: web.Request) -> web.Response:
        return await self.access.with_body(request, partial(self._note_outcome, agent, request))

    async def _note_outcome(self, agent: str, request: web.Request, body: bytes) -> web.Response:
        outcome, _ = parse(shapes.Outcome, body)
        outcome.note = outcome.note and clip(mask(outcome.note).text, 300)
        await self._tell(agent, messages.Report(mid=mint(), id=id_in(request), **dict(outcome)))
        return respond(await self._look(agent, id_in(request)))

    async def _tell(self, agent: str, message: messages.About) -> messages.Receipt:
        receipt = await self.transactions.run(
            lambda change: handle(change, agent, message), f"request:{message.id}"
        )
        if receipt.error:
            raise refuse(404 if receipt.error == "UnknownTicket" else 409, receipt.error, receipt.message)
        return receipt

    async def _look(self, agent: str, id: str) -> State:
        receipt = await self._tell(agent, messages.Lookup(mid=mint(), id=id))
        if receipt.decision is not None and receipt.decision.error:
            raise refuse(409, receipt.decision.error, receipt.decision.reason)
        return State.of(id, receipt)

    async def _state(self, agent: str, id: str, request: web.Request, wait: float) -> State:
        state = await self._look(agent, id)
        if state.decision is None and wait:
            await self.wait(agent, id, request, wait)
            state = await self._look(agent, id)
        return state
