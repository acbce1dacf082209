"""`/v1/requests`: the life of a request, for agents in any language."""

import asyncio
import math
import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar

from aiohttp import web

from sayso.options import draft
from sayso.session import Session, mint
from sayso.ticket import read_decision
from sayso_bot.admission import Admission
from sayso_bot.api import shapes
from sayso_bot.api.access import Access, Refusal, credential, refuse, respond
from sayso_bot.api.locking import lock, unlock
from sayso_bot.api.shapes import Problem, State
from sayso_bot.desk import Desk
from sayso_bot.queries import Queries
from sayso_core import exact_json, messages, rules
from sayso_core.decision import Decision
from sayso_core.errors import SaysoError, Unavailable
from sayso_core.masks import mask
from sayso_core.model import Model, explain
from sayso_core.payload import restore
from sayso_core.request import Request
from sayso_core.seals import check_secrets, hidden_labels
from sayso_core.text import clip, one_line
from sayso_store import queues

M = TypeVar("M", bound=Model)
LONGEST_WAIT = 60


class Requests:
    def __init__(
        self,
        access: Access,
        desk: Desk,
        admission: Admission,
        queries: Queries,
        session: Callable[[str], Session],
    ) -> None:
        self._access = access
        self._desk = desk
        self._admission = admission
        self._queries = queries
        self._session = session

    def routes(self) -> list[web.RouteDef]:
        handlers = (self._submit, self._list, self._read, self._cancel, self._claim, self._report)
        pairs = zip(shapes.OPERATIONS, handlers, strict=True)
        routes = [
            web.route(method.upper(), path, self._access.guard(handler))
            for (method, path, *_), handler in pairs
        ]
        return [*routes, web.get("/v1/openapi.json", self._describe)]

    async def _describe(self, request: web.Request) -> web.Response:
        return web.json_response(shapes.openapi())

    async def _submit(self, agent: str, request: web.Request) -> web.Response:
        wait = _number(request, "wait")
        take_in = partial(self._take_in, agent, credential(request)[1])
        id, turned_away = await self._access.with_body(request, take_in)
        try:
            state = await self._state(agent, id, request, wait)
        except Refusal as refusal:
            # A request that is already on record is rejoined, whatever the limits.
            if turned_away and refusal.problem.error == "UnknownTicket":
                raise refuse(429, "Unavailable", turned_away) from None
            raise
        if state.decision is not None and state.decision.key:
            # A key can bring back an old approval, and its sender may act without a claim.
            state.decision = state.decision.as_of(self._desk.store.now())
            state.status = state.decision.status
        return respond(state)

    async def _take_in(self, agent: str, secret: str, body: bytes) -> tuple[str, str | None]:
        """Submit a body. Returns the request's id, and the reason if a limit turned it away."""
        given, exact = _parse(shapes.NewRequest, body)
        options = {name: value for name, value in given if name in given.model_fields_set}
        options["attachments"] = [(file.name, file.content) for file in options.get("attachments", ())]
        options.pop("payload", None)
        try:
            message, local = draft(options.pop("title"), exact.get("payload"), options, None, lambda: secret)
            id = messages.ticket_id(agent, message.seed)
            message.ask.locked = lock(secret, id, local) if local else None
        except (ValueError, TypeError) as error:
            raise refuse(400, "BadRequest", str(error)) from None
        del given, exact
        await queues.check_room(self._desk.store.redis)
        return id, await self._admission.admit(agent, message)

    async def _list(self, agent: str, request: web.Request) -> web.Response:
        return respond(await self._queries.pending(agent, _number(request, "after") or None))

    async def _read(self, agent: str, request: web.Request) -> web.Response:
        return respond(await self._state(agent, _id(request), request, _number(request, "wait")))

    async def _cancel(self, agent: str, request: web.Request) -> web.Response:
        await self._tell(agent, messages.Cancel(mid=mint(), id=_id(request)))
        return respond(await self._look(agent, _id(request)))

    async def _claim(self, agent: str, request: web.Request) -> web.Response:
        return await self._access.with_body(request, partial(self._spend, agent, request))

    async def _spend(self, agent: str, request: web.Request, body: bytes) -> web.Response:
        given, exact = _parse(shapes.NewClaim, body or b"{}")
        id, claim = _id(request), given.claim or mint()
        decision = (await self._tell(agent, messages.Lookup(mid=mint(), id=id))).decision
        if decision is None:
            raise refuse(409, "StillPending", "The request has not been answered yet.")
        payload = await self._with_secrets(decision, exact.get("secrets", {}), credential(request)[1])
        refused = (await self._tell(agent, messages.Claim(mid=claim, id=id))).decision
        if refused is not None:
            raise Refusal(409, Problem(error="NotApproved", message=refused.reason, decision=refused))
        return respond(shapes.Granted(claim=claim, payload=payload))

    async def _with_secrets(self, decision: Decision, given: dict[str, Any], secret: str) -> Any:
        """The approved payload, with the hidden values that came with the request or come with its claim."""
        if not decision.approved:
            return None
        sealed, values = hidden_labels(decision) & set(decision.seals or ()), given
        if sealed:
            record = await self._desk.store.change(lambda change: change.get(Request, decision.id))
            values = unlock(secret, decision.id, record.ask.locked if record else None) | given
        try:
            check_secrets(decision, values, secret)
        except ValueError as error:
            raise refuse(400, "BadRequest", str(error)) from None
        if missing := sorted(sealed - set(values)):
            problem = (
                f"The hidden value {one_line(missing[0])} is not at hand, so nothing was claimed. Send it in "
                "`secrets`, or ask again if the agent's credential has been rotated since."
            )
            raise refuse(400, "BadRequest", problem)
        return restore(decision.payload, decision.types, values)

    async def _report(self, agent: str, request: web.Request) -> web.Response:
        return await self._access.with_body(request, partial(self._note_outcome, agent, request))

    async def _note_outcome(self, agent: str, request: web.Request, body: bytes) -> web.Response:
        outcome, _ = _parse(shapes.Outcome, body)
        outcome.note = outcome.note and clip(mask(outcome.note).text, 300)
        await self._tell(agent, messages.Report(mid=mint(), id=_id(request), **dict(outcome)))
        return respond(await self._look(agent, _id(request)))

    async def _tell(self, agent: str, message: messages.About) -> messages.Receipt:
        receipt = await self._desk.act(
            lambda change: rules.handle(change, agent, message), f"request:{message.id}"
        )
        if receipt.error:
            raise refuse(404 if receipt.error == "UnknownTicket" else 409, receipt.error, receipt.message)
        return receipt

    async def _look(self, agent: str, id: str) -> State:
        receipt = await self._tell(agent, messages.Lookup(mid=mint(), id=id))
        if receipt.decision is None:
            return State(id=id, status="open", request=receipt.data)
        try:
            return State(id=id, status=receipt.decision.status, decision=read_decision(receipt.decision))
        except SaysoError as error:
            raise refuse(409, type(error).__name__, str(error)) from None

    async def _state(self, agent: str, id: str, request: web.Request, wait: float) -> State:
        state = await self._look(agent, id)
        if state.decision is None and wait:
            with suppress(TimeoutError, Unavailable):
                await asyncio.wait_for(self._session(agent).wait(id), min(wait, LONGEST_WAIT))
            state = await self._look(await self._access.agent(request), id)
        return state


def _id(request: web.Request) -> str:
    if not re.fullmatch(messages.ID, request.match_info["id"]):
        raise refuse(404, "UnknownTicket", "That is not a request's id.")
    return request.match_info["id"]


def _number(request: web.Request, name: str) -> float:
    with suppress(ValueError):
        if math.isfinite(number := float(request.query.get(name, 0))) and number >= 0:
            return number
    raise refuse(400, "BadRequest", f"{name}: use a number, zero or more")


def _parse(model: type[M], body: bytes) -> tuple[M, dict[str, Any]]:
    """The body as a model, and as JSON in which 120.10 is still 120.10."""
    try:
        messages.check_crowding(body)
        return model.model_validate_json(body), exact_json.read(body)
    except ValueError as error:
        raise refuse(400, "BadRequest", explain(error)) from None
