"""The OpenAI Agents SDK: answers the calls of tools that have `needs_approval`."""

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing, asynccontextmanager, suppress
from typing import Any, Unpack, cast

from agents import (
    Agent,
    FunctionTool,
    RunContextWrapper,
    RunHooks,
    Runner,
    RunResult,
    RunResultStreaming,
    RunState,
    StreamEvent,
    ToolApprovalItem,
    UserError,
)
from agents.lifecycle import RunHooksBase
from agents.tool import (
    default_tool_error_function,
    get_function_tool_origin,
    resolve_function_tool_failure_error_function,
)
from agents.tool_context import ToolContext

from sayso.client import Client
from sayso.integrations.calls import Approvals, Call, CallOptions, Permit
from sayso.integrations.defaults import with_defaults
from sayso_core import exact_json


class SaysoRunner:
    """Like `Runner`, but asks about each call that needs approval and carries on.

    The card shows the model's arguments and the defaults in the tool's schema. One that the tool computes
    reads `(not given)`.

    The SDK turns a tool's errors into results. So the outcome is known only for your own function tools,
    and not for those with a custom error message, a timeout, an output guardrail or an output schema, or in
    a nested agent.
    """

    def __init__(self, client: Client, **options: Unpack[CallOptions]) -> None:
        self._approvals = Approvals(client, options, edits=False)

    async def run(self, agent: Agent[Any], input: Any, *, run_id: str, **settings: Any) -> RunResult:
        """Run to the end. Give a saved `RunState` the `run_id` that it had. `settings` go to `Runner`."""
        run = _Run(self._approvals, run_id, settings)
        while True:
            async with run.answering(input) as given:
                result = await Runner.run(agent, input, **given)
            if not result.interruptions:
                return result
            input = run.state_of(result)

    def run_streamed(self, agent: Agent[Any], input: Any, *, run_id: str, **settings: Any) -> "StreamedRun":
        """Like `run`, for a caller that reads `stream_events()`. The run starts when that is first read."""
        return StreamedRun(_Run(self._approvals, run_id, settings), agent, input)


class StreamedRun:
    """One stream across all approvals. Other attributes, such as `final_output`, are the SDK's result's."""

    def __init__(self, run: "_Run", agent: Agent[Any], input: Any) -> None:
        self._result: RunResultStreaming | None = None
        self._events = self._stream(run, agent, input)

    def stream_events(self) -> AsyncGenerator[StreamEvent, None]:
        return self._events

    def __getattr__(self, name: str) -> Any:
        if name.startswith("_") or self._result is None:
            raise AttributeError(f"There is no {name} until stream_events() has been read.")
        return getattr(self._result, name)

    async def _stream(self, run: "_Run", agent: Agent[Any], input: Any) -> AsyncGenerator[StreamEvent, None]:
        while True:
            async with run.answering(input) as given:
                result = self._result = Runner.run_streamed(agent, input, **given)
                async with aclosing(
                    cast(AsyncGenerator[StreamEvent, None], result.stream_events())
                ) as events:
                    async for event in events:
                        yield event
            if not result.interruptions:
                return
            input = run.state_of(result)


class _Run:
    """What one run keeps between its interruptions."""

    def __init__(self, approvals: Approvals, id: str, settings: dict[str, Any]) -> None:
        if not isinstance(id, str) or not id:
            raise ValueError("run_id: name this run with text that stays the same when it is resumed")
        self._approvals, self._id, self._settings = approvals, id, settings
        self._context: RunContextWrapper[Any] = RunContextWrapper(settings.get("context"))

    def state_of(self, result: RunResult | RunResultStreaming) -> RunState[Any]:
        self._context = result.context_wrapper
        return result.to_state()

    @asynccontextmanager
    async def answering(self, input: Any) -> AsyncIterator[dict[str, Any]]:
        """Answer the input's interruptions, and give the settings for running it within the block."""
        hooks = _Outcomes(self._settings.get("hooks") or RunHooks())
        try:
            if isinstance(input, RunState):
                await self._answer(input, hooks.permits)
            yield self._settings | {"hooks": hooks}
        finally:
            for _, permit in hooks.permits:
                await permit.unseen()

    async def _answer(self, state: RunState[Any], permits: list[tuple[ToolApprovalItem, Permit]]) -> None:
        items = state.get_interruptions()
        calls = [await self._call(item) for item in items]
        answers = await self._approvals.settle(calls, await self._approvals.post(calls))
        for item, call, answer in zip(items, calls, answers, strict=True):
            if not isinstance(answer, Permit):
                state.reject(item, rejection_message=answer.message)
                continue
            permits.append((item, answer))
            state.approve(item)
            if answer.notice:
                # The SDK refuses input where the model may have no further turn.
                with suppress(UserError):
                    state.add_input(f"About {call.tool} ({item.call_id}). {answer.notice}")

    async def _call(self, item: ToolApprovalItem) -> Call:
        name, arguments, tools = item.qualified_name or "tool", _arguments(item), item.agent.tools
        if item.tool_origin and item.tool_origin.type == "mcp":
            tools = await item.agent.get_mcp_tools(self._context)
        for tool in tools:
            if isinstance(tool, FunctionTool) and tool.qualified_name == name:
                arguments = with_defaults(arguments, tool.params_json_schema)
        origin, id = item.tool_origin, f"{item.agent.name}/{item.call_id}"
        server = (origin and origin.mcp_server_name) or getattr(item.raw_item, "server_label", None)
        return Call(name, arguments, self._id, id, server=server)


def _arguments(item: ToolApprovalItem) -> Any:
    raw = item.raw_item if isinstance(item.raw_item, dict) else item.raw_item.model_dump(exclude_none=True)
    if "arguments" not in raw:
        # Shell, patch and custom tools each keep what they will do under a name of their own.
        return {name: part for name, part in raw.items() if name not in ("id", "call_id", "status", "type")}
    with suppress(ValueError):
        return exact_json.read(item.arguments or "{}", floats=True)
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
    """Whether this tool's errors come back in the SDK's stock wording, which can be told from a success."""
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
