"""Claude Agent SDK and Claude Code: a hook that asks before a tool runs, and denies on any error."""

import asyncio
from collections.abc import Mapping
from importlib import import_module
from typing import Any, Unpack

from sayso.decorator import Gates
from sayso.integrations.calls import Approvals, Call, CallOptions, Permit, refusal
from sayso.integrations.claude_claims import Claims
from sayso.integrations.withdrawal import withdraw
from sayso.options import Span
from sayso.session import log
from sayso.ticket import Claim
from sayso_core.errors import StillPending
from sayso_core.model import digest, seconds

BEFORE = "PreToolUse"
AFTER = ("PostToolUse", "PostToolUseFailure")
MARGIN = 10
"""The seconds by which the host's timeout must exceed ours, to start, withdraw the card and answer."""


class Hook:
    """The callback for PreToolUse, and for the two events after it, which report the outcome.

    It denies once `wait` has passed. The default fits within the 60 seconds that the SDK gives a callback.
    """

    def __init__(self, client: Gates, wait: Span = 60 - MARGIN, **options: Unpack[CallOptions]) -> None:
        self._approvals = Approvals(client, options)
        self._client = client.aio
        self.wait = seconds(wait)
        self.claims = Claims()

    async def __call__(self, event: Any, tool_use_id: str | None = None, context: Any = None) -> Any:
        try:
            if isinstance(event, Mapping) and event.get("hook_event_name") in AFTER:
                await self._report(event)
                return {}
            permit = await self._permit(_call(event))
            if not permit.edits:
                return _answer("allow", permit.claim.decision.reason)
            changed = {"updatedInput": permit.arguments, "additionalContext": permit.edits}
            return _answer("allow", permit.claim.decision.reason, **changed)
        except Exception as error:
            return _answer("deny", refusal(error).message)

    async def _permit(self, call: Call) -> Permit:
        asking = asyncio.ensure_future(self._approvals.submit(call))
        try:
            async with asyncio.timeout(self.wait):
                ticket = await asyncio.shield(asking)
                claim = await ticket.begin()
        except BaseException as error:
            # The model's next try has another id, so an answer to this card would reach nobody.
            await withdraw(asking)
            if isinstance(error, TimeoutError):
                raise StillPending("No answer came in time, so the request was withdrawn.") from None
            raise
        self.claims.keep(digest(call.run, call.id), ticket.id, claim.id)
        return Permit(ticket, claim)

    async def _report(self, event: Mapping[str, Any]) -> None:
        """The tool has run, so trouble here is only logged."""
        try:
            if held := self.claims.take(digest(event["session_id"], event["tool_use_id"])):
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
    client: Gates, matcher: str | None = None, wait: Span = "1h", **options: Unpack[CallOptions]
) -> dict[Any, list[Any]]:
    """The value for `ClaudeAgentOptions(hooks=...)`. Without a `matcher`, every tool is gated."""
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
    return Call(event["tool_name"], event["tool_input"], event["session_id"], event["tool_use_id"])


def _answer(decision: str, reason: str, **more: Any) -> dict[str, Any]:
    verdict = {"hookEventName": BEFORE, "permissionDecision": decision, "permissionDecisionReason": reason}
    return {"hookSpecificOutput": verdict | more}
