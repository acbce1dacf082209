"""A gated MCP tool call, from its card to its outcome."""

import asyncio
import json
import time
from dataclasses import dataclass, field
from datetime import UTC, datetime

from sayso.integrations.calls import Approvals, Call, Permit, refusal
from sayso.integrations.mcp.lines import Message, Pipe, encode, tool_error
from sayso.integrations.withdrawal import withdraw
from sayso.session import mint
from sayso.ticket import AsyncTicket
from sayso_core.decision import Decision
from sayso_core.model import digest

PARAMS = {"name", "arguments", "_meta", "task"}
ANSWERS = {"inputResponses", "requestState"}
"""What a host adds when it repeats a call to answer the server's questions."""
HOST_PATIENCE = 25.0
"""Seconds after which a host may have dropped a call without cancelling it."""
CALL_AGAIN = "Approved, but not run yet. To run it, make the same call again with exactly the same arguments."


@dataclass(eq=False)
class _Card:
    asking: "asyncio.Future[AsyncTicket]"
    caller: Message | None = None
    """The host's request that waits for it now."""
    called: asyncio.Event = field(default_factory=asyncio.Event)
    called_at: float = 0
    decision: Decision | None = None

    @property
    def lapsed(self) -> bool:
        """It ended unanswered, or its approval went stale, while the host was away."""
        if self.caller or self.decision is None or self.decision.status == "declined":
            return False
        until = self.decision.valid_until
        return not self.decision.approved or (until is not None and until < datetime.now(UTC))


class GatedCalls:
    """No id survives a host's retry, so a call is known by its tool and arguments until it has run."""

    def __init__(self, approvals: Approvals, run: str, host: Pipe, server: Pipe) -> None:
        self._approvals, self._run, self._host, self._server = approvals, run, host, server
        self._cards: dict[str, _Card] = {}
        self._waiting: dict[str | int, _Card] = {}
        self._running: dict[str | int, tuple[str, Permit]] = {}
        self._paused: dict[tuple[str, str], list[Permit]] = {}
        self._askers: dict[_Card, asyncio.Task[None]] = {}
        self._reports: set[asyncio.Task[None]] = set()

    def holds(self, id: str | int | None) -> bool:
        return id in self._waiting or id in self._running

    async def call(self, request: Message) -> None:
        """Take a call, without waiting for its answer."""
        params = request["params"]
        arguments = {} if params.get("arguments") is None else params["arguments"]
        try:
            if not isinstance(arguments, dict) or params.keys() - PARAMS - ANSWERS:
                raise ValueError("A call takes a name and an object of arguments; no card shows more.")
            # What could not be written out again is refused before anyone is asked.
            encode(request)
            content = digest(json.dumps([params["name"], arguments], sort_keys=True, default=repr))
            if any(params.get(name) is not None for name in ANSWERS):
                await self._forward(request, content, self._resume(content, params))
                return
        except Exception as error:
            await self._refuse(request, refusal(error).message)
            return

        card = self._cards.get(content)
        if card and card.lapsed:
            self._askers.pop(card).cancel()
        if card is None or card.lapsed:
            call = Call(params["name"], arguments, self._run, mint())
            card = self._cards[content] = _Card(asyncio.ensure_future(self._approvals.submit(call)))
            self._askers[card] = asyncio.create_task(self._ask(content, card))
        dropped = self._release(card)
        card.caller, self._waiting[request["id"]] = request, card
        card.called_at = time.monotonic()
        card.called.set()
        if dropped:
            await self._refuse(dropped, "Not run: an identical call took this one's place in the wait.")

    def cancel(self, id: str | int | None) -> bool:
        """The host gave up. True if the server never saw the call, whose card stays open for a retry."""
        if id in self._waiting:
            self._release(self._waiting[id])
            return True
        if id in self._running:
            self._report(self._running.pop(id)[1], "The host gave up while it ran.", BaseException())
        return False

    def answered(self, response: Message) -> bool:
        """Note the server's response to a running call. True if that changed it."""
        if response["id"] not in self._running:
            return False
        content, permit = self._running.pop(response["id"])
        result = response.get("result")
        if not isinstance(result, dict):
            self._report(permit, "The server answered with an error.", Exception())
            return False
        if result.get("resultType") == "input_required":
            self._paused.setdefault((content, _state(result)), []).append(permit)
        elif result.get("isError"):
            self._report(permit, "The tool reported an error.", Exception())
        elif "task" in result or result.get("resultType") == "task":
            self._report(permit, "The server took it on as a background task.", BaseException())
        else:
            self._report(permit)
        if permit.edits and isinstance(result.get("content"), list):
            result["content"].append({"type": "text", "text": permit.edits})
            return True
        return False

    async def withdraw(self) -> None:
        """Close every open card. Nothing more is sent to the server."""
        cards, self._askers = self._askers, {}
        for asker in cards.values():
            asker.cancel()
        await asyncio.gather(*(withdraw(card.asking) for card in cards))

    async def close(self) -> None:
        """Once the server has gone, say so for each call that it left unfinished."""
        paused = [permit for permits in self._paused.values() for permit in permits]
        for permit in paused + [permit for _, permit in self._running.values()]:
            self._report(permit, "The server ended before it answered.", BaseException())
        if self._reports:
            await asyncio.wait(self._reports, timeout=2)

    async def _ask(self, content: str, card: _Card) -> None:
        outcome: Permit | str
        try:
            ticket = await asyncio.shield(card.asking)
            card.decision = await ticket.wait()
            overdue = time.monotonic() > card.called_at + HOST_PATIENCE
            if card.decision.approved and overdue and (late := self._release(card)):
                await self._refuse(late, CALL_AGAIN)
            # An approval is claimed only for a host that is there to see the result.
            while card.caller is None:
                card.called.clear()
                await card.called.wait()
            outcome = Permit(ticket, await ticket.begin())
        except Exception as error:
            outcome = refusal(error).message
            await withdraw(card.asking)
        self._cards.pop(content)
        self._askers.pop(card)
        request = self._release(card)
        if isinstance(outcome, str):
            if request:
                await self._refuse(request, outcome)
        elif request:
            await self._forward(request, content, outcome)
        else:
            self._report(outcome, "Not run: the host gave up just before.", Exception())

    def _release(self, card: _Card) -> Message | None:
        request, card.caller = card.caller, None
        if request:
            del self._waiting[request["id"]]
        return request

    def _resume(self, content: str, params: Message) -> Permit:
        """Each question from the server lets its call go on once, under the same claim."""
        key = (content, _state(params))
        if key not in self._paused:
            raise ValueError("This continues no approved call. Call the tool afresh.")
        permit = self._paused[key].pop()
        if not self._paused[key]:
            del self._paused[key]
        return permit

    async def _forward(self, request: Message, content: str, permit: Permit) -> None:
        self._running[request["id"]] = (content, permit)
        params = request["params"] | {"arguments": permit.arguments}
        await self._server.write(encode(request | {"params": params}))

    async def _refuse(self, request: Message, text: str) -> None:
        await self._host.write(encode(tool_error(request["id"], text)))

    def _report(self, permit: Permit, note: str | None = None, error: BaseException | None = None) -> None:
        """A plain BaseException is an unknown outcome. The server's own words may hold secrets."""
        permit.claim.note = note
        report = asyncio.create_task(permit.ticket.finish(permit.claim, error))
        self._reports.add(report)
        report.add_done_callback(self._reports.discard)


def _state(part: Message) -> str:
    return digest(json.dumps(part.get("requestState"), default=str))
