"""A gated MCP tool call, from its card to its outcome."""

import asyncio
import json
from dataclasses import dataclass, field
from datetime import UTC, datetime
from typing import Any, NamedTuple

from sayso.integrations.calls import Approvals, Call, Permit, refusal
from sayso.integrations.defaults import with_defaults, with_edits
from sayso.integrations.mcp import inputs, progress
from sayso.integrations.mcp.lines import LOST, Message, Writer, encode, id_of, refuse_call
from sayso.integrations.mcp.tools import Tools, add_notice
from sayso.integrations.withdrawal import withdraw
from sayso.session import mint
from sayso.ticket import AsyncTicket, Claim, give_back
from sayso_core.model import short_hash
from sayso_core.protocol.decision import Decision

PARAMS = {"name", "arguments", "_meta", "task"}


@dataclass(eq=False)
class _Card:
    """The request for one call, which outlasts a host that gives up and calls again."""

    shown: Any
    """The call's arguments, with the tool's defaults."""
    asking: "asyncio.Future[AsyncTicket]"
    caller: Message | None = None
    """The host's request that waits for it now."""
    called: asyncio.Event = field(default_factory=asyncio.Event)
    decision: Decision | None = None

    @property
    def lapsed(self) -> bool:
        """Whether the card ended unanswered, or its approval went stale, while the host was away."""
        if self.caller or self.decision is None or self.decision.status == "declined":
            return False
        until = self.decision.valid_until
        return not self.decision.approved or (until is not None and until < datetime.now(UTC))


class _Approved(NamedTuple):
    """A claimed call."""

    content: str
    permit: Permit
    arguments: Any
    """What the server gets."""
    questions: Any = None
    """What the server has asked the host, and waits for."""


class GatedCalls:
    """Holds each tool call until it is approved, and reports how it ended.

    No id survives a host's retry, so a call is known by its tool and arguments until it has run.

    A repeat that comes while the first still waits takes its place, and the first gets a tool error. A host
    that asked for a task gets a JSON-RPC error in place of a tool error. After SIGKILL the cards stay until
    they expire, and approving one runs nothing.
    """

    def __init__(self, approvals: Approvals, run: str, host: Writer, server: Writer, tools: Tools) -> None:
        self._approvals, self._run, self._host, self._server = approvals, run, host, server
        self._tools, self._progress = tools, progress.Progress(host)
        self._cards: dict[str, _Card] = {}
        self._waiting: dict[str | int, _Card] = {}
        self._running: dict[str | int, tuple[Message, _Approved]] = {}
        self._paused: dict[tuple[str, str], list[_Approved]] = {}
        self._task_notices: dict[str | int | None, str] = {}
        """What to tell the model when the host fetches a background task's result, by the task's id."""
        self._askers: dict[_Card, asyncio.Task[None]] = {}
        self._reports: set[asyncio.Task[None]] = set()

    def holds(self, id: str | int | None) -> bool:
        """Whether a call with this id is waiting or running."""
        return id in self._waiting or id in self._running

    async def call(self, request: Message) -> None:
        """Post or rejoin the card for a host's tool call, without waiting for the answer."""
        params = request["params"]
        arguments = {} if params.get("arguments") is None else params["arguments"]
        try:
            if not isinstance(arguments, dict) or params.keys() - PARAMS - inputs.PARAMS:
                raise ValueError("A call takes a name and an object of arguments; no card shows more.")
            # What could not be written out again is refused before anyone is asked.
            encode(request)
            content, why = _content(params), None
            fixed: dict[str, Any] = {}
            if not inputs.continues(params):
                shown = with_defaults(arguments, self._tools.input_schemas.get(params["name"]))
            elif inputs.need_no_card(answers := params.get("inputResponses")):
                await self._forward(request, self._resume(params))
                return
            else:
                # The answers can change what the call does, so they get a card of their own.
                paused, fixed = self._paused_for(params)[-1], {"editable": None}
                shown, why = (
                    paused.permit.arguments | {inputs.LABEL: answers},
                    inputs.in_words(paused.questions),
                )
                content = _hash([content, _state(params), answers])
        except Exception as error:
            await self._refuse(request, refusal(error).message)
            return

        card = self._cards.get(content)
        if card and card.lapsed:
            self._askers.pop(card).cancel()
        if card is None or card.lapsed:
            call = Call(params["name"], shown, self._run, mint(), server=self._tools.server, why=why)
            asking = asyncio.ensure_future(self._approvals.submit(call, **fixed))
            card = self._cards[content] = _Card(shown, asking)
            self._askers[card] = asyncio.create_task(self._ask(content, card))
        dropped = self._release(card)
        card.caller, self._waiting[request["id"]] = request, card
        self._progress.start(request)
        card.called.set()
        if dropped:
            await self._refuse(dropped, "Not run: an identical call took this one's place in the wait.")

    def cancel(self, id: str | int | None) -> bool:
        """Note that the host gave up. True if the server never saw the call, whose card stays open."""
        if id in self._waiting:
            if request := self._release(self._waiting[id]):
                self._progress.forget(request)
            return True
        if id in self._running:
            self._report(self._end(id).permit, "The host gave up while it ran.", BaseException())
        return False

    def progressed(self, notification: Message) -> bool:
        """Note the server's progress notification. True if that changed it."""
        return self._progress.continue_count(notification)

    def answered(self, response: Message) -> bool:
        """Note the server's response to a running call. True if that changed it."""
        if response["id"] not in self._running:
            return False
        call, result = self._end(response["id"]), response.get("result")
        permit = call.permit
        if id_of(response.get("error"), "code") == LOST:
            self._report(permit, "No result came back from the server.", BaseException())
        elif not isinstance(result, dict):
            self._report(permit, "The server answered with an error.", Exception())
        elif result.get("resultType") == "input_required":
            call = call._replace(questions=result.get("inputRequests"))
            self._paused.setdefault((call.content, _state(result)), []).append(call)
        elif result.get("isError"):
            self._report(permit, "The tool reported an error.", Exception())
        elif "task" in result or result.get("resultType") == "task":
            self._report(permit, "The server took it on as a background task.", BaseException())
            if permit.notice:
                self._task_notices[id_of(result.get("task", result), "taskId")] = permit.notice
        else:
            self._report(permit)
        if permit.notice and isinstance(error := response.get("error"), dict):
            error["message"] = f"{error.get('message')} {permit.notice}"
            return True
        return add_notice(result, permit.notice)

    def task_fetched(self, task: str | int | None, result: Any) -> bool:
        """Add a call's notice to its background task's result, if this holds it. True if that changed it."""
        inner = result.get("result", result) if isinstance(result, dict) else None
        return add_notice(inner, self._task_notices.get(task, ""))

    async def withdraw(self) -> None:
        """Cancel every open card, so that no more calls go to the server."""
        cards, self._askers = self._askers, {}
        for card, asker in cards.items():
            asker.cancel()
            self._release(card)
        await asyncio.gather(*(withdraw(card.asking) for card in cards))

    async def close(self) -> None:
        """Report an unknown outcome for each call that the server, which has gone, left unfinished."""
        paused = [call for calls in self._paused.values() for call in calls]
        for call in paused + [call for _, call in self._running.values()]:
            self._report(call.permit, "The server ended before it answered.", BaseException())
        if self._reports:
            await asyncio.wait(self._reports, timeout=2)

    async def _ask(self, content: str, card: _Card) -> None:
        outcome: Permit | str
        try:
            ticket = await asyncio.shield(card.asking)
            card.decision = await ticket.wait()
            outcome = Permit(ticket, await _claim_for_caller(ticket, card))
        except Exception as error:
            outcome = refusal(error).message
            await withdraw(card.asking)
        self._cards.pop(content)
        self._askers.pop(card)
        request = self._release(card)
        if isinstance(outcome, str):
            if request:
                await self._refuse(request, outcome)
        elif request and inputs.continues(request["params"]):
            await self._pass_answers(request, outcome)
        elif request:
            arguments = with_edits(request["params"].get("arguments") or {}, card.shown, outcome.arguments)
            await self._forward(request, _Approved(content, outcome, arguments))

    def _release(self, card: _Card) -> Message | None:
        request, card.caller = card.caller, None
        if request:
            del self._waiting[request["id"]]
            self._progress.stop(request)
        return request

    def _paused_for(self, params: Message) -> list[_Approved]:
        """The approved calls that these params could continue. Raises ValueError if there are none."""
        if not (calls := self._paused.get((_content(params), _state(params)))):
            raise ValueError("This continues no approved call. Call the tool afresh.")
        return calls

    def _resume(self, params: Message) -> _Approved:
        """The claim of the call that these params continue. Each question lets a call go on once."""
        call = self._paused_for(params).pop()
        self._paused = {key: calls for key, calls in self._paused.items() if calls}
        return call

    async def _pass_answers(self, request: Message, permit: Permit) -> None:
        """Continue a call with answers that have been approved. Its first approval gets its outcome."""
        try:
            call = self._resume(request["params"])
        except ValueError as error:
            self._report(permit, "The call had gone on with other answers.", error)
            await self._refuse(request, refusal(error).message)
        else:
            self._report(permit, "The answers went to the server.")
            await self._forward(request, call)

    async def _forward(self, request: Message, call: _Approved) -> None:
        self._running[request["id"]] = (request, call)
        params = request["params"] | {"arguments": call.arguments}
        await self._server.write(encode(request | {"params": params}))

    def _end(self, id: str | int) -> _Approved:
        request, call = self._running.pop(id)
        self._progress.forget(request)
        return call

    async def _refuse(self, request: Message, text: str) -> None:
        self._progress.forget(request)
        await self._host.write(encode(refuse_call(request, text)))

    def _report(self, permit: Permit, note: str | None = None, error: BaseException | None = None) -> None:
        """Report an outcome, which is unknown for a plain BaseException.

        The note is ours, since the server's words may hold secrets.
        """
        permit.claim.note = note
        report = asyncio.create_task(permit.ticket.finish(permit.claim, error))
        self._reports.add(report)
        report.add_done_callback(self._reports.discard)


def _hash(value: Any) -> str:
    return short_hash(json.dumps(value, sort_keys=True, default=repr))


def _content(params: Message) -> str:
    return _hash([params["name"], params.get("arguments") or {}])


def _state(part: Message) -> str:
    return _hash(part.get("requestState"))


async def _claim_for_caller(ticket: AsyncTicket, card: _Card) -> Claim:
    """Spend an approval only while a host waits for the call. One may give up during a pause."""
    while True:
        while card.caller is None:
            card.called.clear()
            await card.called.wait()
        claim = await ticket.begin()
        if card.caller:
            return claim
        await give_back(ticket, claim.id)
