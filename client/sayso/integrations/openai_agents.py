"""The OpenAI Agents SDK: answers the calls of tools that have `needs_approval`."""

import json
from contextlib import suppress
from typing import Any, Unpack

from agents import Agent, FunctionTool, RunHooks, Runner, RunResult, RunState, ToolApprovalItem
from agents.lifecycle import RunHooksBase
from agents.tool import (
    default_tool_error_function,
    get_function_tool_origin,
    resolve_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from sayso.decorator import Gates
from sayso.integrations.calls import Approvals, Call, CallOptions, Permit


class SaysoRunner:
    """Like `Runner`, but asks about each call that needs approval and carries on."""

    def __init__(self, client: Gates, **options: Unpack[CallOptions]) -> None:
        self._approvals = Approvals(client, options, edits=False)

    async def run(self, agent: Agent[Any], input: Any, *, run_id: str, **settings: Any) -> RunResult:
        """`input` may be a saved `RunState`; give it the `run_id` that it had. `settings` go to `Runner`."""
        if not isinstance(run_id, str) or not run_id:
            raise ValueError("run_id: name this run with text that stays the same when it is resumed")
        theirs = settings.pop("hooks", None) or RunHooks()
        while True:
            hooks = _Outcomes(theirs)
            try:
                if isinstance(input, RunState):
                    hooks.permits = await self._answer(input, run_id)
                result = await Runner.run(agent, input, hooks=hooks, **settings)
            finally:
                for _, permit in hooks.permits:
                    await permit.unseen()
            if not result.interruptions:
                return result
            input = result.to_state()

    async def _answer(self, state: RunState[Any], run: str) -> list[tuple[ToolApprovalItem, Permit]]:
        items = state.get_interruptions()
        calls = [
            Call(item.qualified_name or "tool", _arguments(item), run, f"{item.agent.name}/{item.call_id}")
            for item in items
        ]
        answers = await self._approvals.settle(calls, await self._approvals.post(calls))
        permits = []
        for item, answer in zip(items, answers, strict=True):
            if isinstance(answer, Permit):
                state.approve(item)
                permits.append((item, answer))
            else:
                state.reject(item, rejection_message=answer.message)
        return permits


def _arguments(item: ToolApprovalItem) -> Any:
    raw = item.raw_item if isinstance(item.raw_item, dict) else item.raw_item.model_dump(exclude_none=True)
    if "arguments" not in raw:
        # Shell, patch and custom tools each keep what they will do under a name of their own.
        return {name: part for name, part in raw.items() if name not in ("id", "call_id", "status", "type")}
    with suppress(ValueError, RecursionError):
        return json.loads(item.arguments or "{}")
    return item.arguments


class _Outcomes(RunHooksBase[Any, Any]):
    """Reports how approved calls end, and passes every event on to the caller's hooks."""

    def __init__(self, theirs: RunHooks[Any]) -> None:
        self.permits: list[tuple[ToolApprovalItem, Permit]] = []
        self._theirs = theirs
        for name in vars(RunHooksBase):
            if name.startswith("on_") and name != "on_tool_end":
                setattr(self, name, getattr(theirs, name))

    async def on_tool_end(self, context: Any, agent: Any, tool: Any, result: object) -> None:
        if isinstance(context, ToolContext) and _shows_failure(tool, context):
            ended = (context.tool_call_id, context.tool_name, context.tool_arguments)
            for item, permit in self.permits:
                if (item.call_id, item.name, item.arguments) == ended:
                    self.permits.remove((item, permit))
                    error = RuntimeError()
                    failed = isinstance(result, str) and result == default_tool_error_function(context, error)
                    permit.claim.note = "The tool raised an error." if failed else None
                    await permit.ticket.finish(permit.claim, error if failed else None)
                    break
        await self._theirs.on_tool_end(context, agent, tool, result)


def _shows_failure(tool: Any, context: ToolContext[Any]) -> bool:
    """The SDK turns errors into results. Only its stock wording can be told from a success."""
    if not isinstance(tool, FunctionTool):
        return False
    origin = get_function_tool_origin(tool)
    return (
        origin is not None
        and origin.type == "function"
        and resolve_function_tool_failure_error_function(tool, context) in (None, default_tool_error_function)
        and not (tool.timeout_seconds or tool.tool_output_guardrails or tool.output_json_schema)
        and not (context.run_config and context.run_config.tool_error_formatter)
    )
