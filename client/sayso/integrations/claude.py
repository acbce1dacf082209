"""Claude Agent SDK and Claude Code: a hook that asks before a tool runs, and denies on any error."""

import asyncio
import re
from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import asynccontextmanager
from importlib import import_module
from typing import Any, Unpack

from sayso.client import Client
from sayso.integrations import claude_questions
from sayso.integrations.calls import Approvals, Call, CallOptions, Permit, refusal
from sayso.integrations.claude_claims import Claims
from sayso.integrations.withdrawal import withdraw
from sayso.options import Span
from sayso.session import log
from sayso.ticket import AsyncTicket, Claim
from sayso_core.model import seconds, short_hash
from sayso_core.protocol.errors import StillPending

BEFORE = "PreToolUse"
AFTER = ("PostToolUse", "PostToolUseFailure")
MARGIN = 10
"""The seconds by which the host's timeout must exceed ours, to start, withdraw the card and answer."""


class Hook:
    """The callback for PreToolUse, and for the two events after it, which report the outcome.

    It denies once `wait` has passed. The default fits within the 60 seconds that the SDK gives a callback.
    """

    def __init__(self, client: Client, wait: Span = 60 - MARGIN, **options: Unpack[CallOptions]) -> None:
        self.wait = seconds(wait)
        self._approvals = Approvals(client, {"gives_up_after": self.wait} | options)
        self._client = client.aio
        self.claims = Claims()

    async def __call__(self, event: Any, tool_use_id: str | None = None, context: Any = None) -> Any:
        try:
            if isinstance(event, Mapping) and event.get("hook_event_name") in AFTER:
                await self._report(event)
                return {}
            call = _call(event)
            return await (self._question(call) if call.tool == claude_questions.TOOL else self._approve(call))
        except Exception as error:
            return _answer("deny", refusal(error).message)

    async def _approve(self, call: Call) -> dict[str, Any]:
        async with self._asking([(call, {})]) as [ticket]:
            permit = Permit(ticket, await ticket.begin())
        self.claims.keep(short_hash(call.run, call.id), ticket.id, permit.claim.id)
        more = {"updatedInput": permit.arguments} if permit.edits else {}
        if permit.notice:
            more["additionalContext"] = permit.notice
        return _answer("allow", permit.claim.decision.reason, **more)

    async def _question(self, call: Call) -> dict[str, Any]:
        asked = claude_questions.questions(call)
        async with self._asking(asked.values()) as tickets:
            decisions = [await ticket.wait() for ticket in tickets]
        said = dict(zip(asked, decisions, strict=True))
        if not all(each.approved for each in decisions):
            lines = [f"{text} {each.answer if each.approved else each.reason}" for text, each in said.items()]
            return _answer("deny", "\n".join(["Not every question was answered.", *lines]))
        answers = {text: str(each.answer) for text, each in said.items()}
        return _answer("allow", decisions[0].reason, updatedInput=call.arguments | {"answers": answers})

    @asynccontextmanager
    async def _asking(self, calls: Iterable[tuple[Call, dict[str, Any]]]) -> AsyncIterator[list[AsyncTicket]]:
        """Post a card for each call and its options. Withdraw them if the block fails or outlasts `wait`."""
        asking = [asyncio.ensure_future(self._approvals.submit(call, **more)) for call, more in calls]
        try:
            async with asyncio.timeout(self.wait):
                yield [await asyncio.shield(each) for each in asking]
        except BaseException as error:
            # The model's next try has another id, so an answer to these cards would reach nobody.
            await asyncio.gather(*map(withdraw, asking))
            if isinstance(error, TimeoutError):
                raise StillPending("No answer came in time, so the request was withdrawn.") from None
            raise

    async def _report(self, event: Mapping[str, Any]) -> None:
        """Report the outcome of a tool. It has run by now, so trouble is only logged."""
        try:
            if held := self.claims.take(short_hash(event["session_id"], event["tool_use_id"])):
                ticket, error = self._client.ticket(held[0]), None
                async with asyncio.timeout(MARGIN):
                    claim = Claim(await ticket.wait(), None, id=held[1])
                    if event.get("is_interrupt"):
                        claim.note, error = "The tool was interrupted.", BaseException()
                    elif event["hook_event_name"] == "PostToolUseFailure":
                        claim.note, error = "The tool reported an error.", Exception()
                    await ticket.finish(claim, error)
        except Exception as trouble:
            log.warning("A tool's outcome could not be reported (%s).", type(trouble).__name__)


def hooks(
    client: Client, matcher: str | None = None, wait: Span = "1h", **options: Unpack[CallOptions]
) -> dict[Any, list[Any]]:
    """The value for `ClaudeAgentOptions(hooks=...)`. Without a `matcher`, every tool is gated.

    It registers all three events, sets `on_failure="block"`, and puts the SDK's timeout 10 seconds past
    `wait`. A call is keyed by its session, tool-use id, tool and input, so the same event again rejoins its
    card, and is denied once the approval is spent. A question that allows several options is answered in
    text.
    """
    match = import_module("claude_agent_sdk").HookMatcher
    hook = Hook(client, wait, **options)
    before = match(matcher=matcher, hooks=[hook], timeout=hook.wait + MARGIN, on_failure="block")
    return {BEFORE: [before]} | {event: [match(matcher=matcher, hooks=[hook])] for event in AFTER}


def _call(event: Any) -> Call:
    if not isinstance(event, Mapping) or event.get("hook_event_name") != BEFORE:
        raise ValueError(f"This hook takes only the events {BEFORE}, {' and '.join(AFTER)}.")
    for name in ("session_id", "tool_use_id", "tool_name"):
        if not (isinstance(event.get(name), str) and event[name]):
            raise ValueError(f"The hook's input has no {name}.")
    if not isinstance(event.get("tool_input"), dict):
        raise ValueError("The hook's input has no tool_input object.")
    tool, server = event["tool_name"], re.match(r"mcp__(.+?)__", event["tool_name"])
    where: Any = {"folder": event.get("cwd") or None, "server": server and server[1]}
    return Call(tool, event["tool_input"], event["session_id"], event["tool_use_id"], **where)


def _answer(decision: str, reason: str, **more: Any) -> dict[str, Any]:
    verdict = {"hookEventName": BEFORE, "permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": verdict | more}
