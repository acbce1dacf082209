"""Pydantic AI: a capability that answers the deferred calls that need approval."""

from dataclasses import dataclass
from typing import Any, Unpack

from pydantic_ai import DeferredToolRequests, DeferredToolResults, RunContext, ToolApproved, ToolDenied
from pydantic_ai.capabilities import AbstractCapability
from pydantic_ai.exceptions import ApprovalRequired, CallDeferred, ToolFailed
from pydantic_ai.toolsets import AbstractToolset, ToolsetTool, WrapperToolset
from pydantic_core import to_jsonable_python

from sayso.client import Client
from sayso.integrations.calls import Approvals, Call, CallOptions, Permit
from sayso.integrations.defaults import with_edits
from sayso.session import mint
from sayso_core.payload import rows

Permits = dict[tuple[str | None, str | None], Permit]
"""The claims whose tools have not started, by run and call."""


class SaysoApprovals(AbstractCapability[Any]):
    """A capability that asks about each deferred call, waits for the answer and lets the run carry on.

    The card shows the validated arguments, with their defaults. The tool does not run if validation rejects
    or changes an edit.
    """

    def __init__(self, client: Client, **options: Unpack[CallOptions]) -> None:
        self._approvals = Approvals(client, options)
        self._permits: Permits = {}

    @classmethod
    def get_serialization_name(cls) -> str | None:
        return None

    async def handle_deferred_tool_calls(
        self, ctx: RunContext[Any], *, requests: DeferredToolRequests
    ) -> DeferredToolResults | None:
        if not requests.approvals:
            return None
        run = ctx.conversation_id or ctx.run_id or mint()
        calls = [
            Call(
                part.tool_name,
                requests.validated_args.get(part.tool_call_id, part.args_as_dict()),
                run,
                part.tool_call_id,
                why=_reason(requests.metadata.get(part.tool_call_id) or {}),
            )
            for part in requests.approvals
        ]
        answers = await self._approvals.settle(calls, await self._approvals.post(calls))
        results: dict[str, ToolApproved | ToolDenied] = {}
        reviewers = {}
        for part, call, answer in zip(requests.approvals, calls, answers, strict=True):
            id = part.tool_call_id
            if not isinstance(answer, Permit):
                results[id] = ToolDenied(answer.message)
                continue
            self._permits[ctx.run_id, id] = answer
            results[id] = ToolApproved()
            if answer.edits:
                edited = _override(part.args_as_dict(), call.arguments, answer.arguments)
                results[id] = ToolApproved(override_args=edited)
            if answer.notice:
                ctx.enqueue(f"About {part.tool_name} ({id}). {answer.notice}")
            if reviewer := answer.claim.decision.reviewer:
                reviewers[id] = reviewer
        return requests.build_results(approvals=results, answered_by=reviewers)

    def get_wrapper_toolset(self, toolset: AbstractToolset[Any]) -> AbstractToolset[Any]:
        return _Reporting(toolset, self._permits)

    async def wrap_run(self, ctx: RunContext[Any], *, handler: Any) -> Any:
        try:
            return await handler()
        finally:
            for key in [key for key in self._permits if key[0] == ctx.run_id]:
                await self._permits.pop(key).unseen()


@dataclass
class _Reporting(WrapperToolset[Any]):
    """Reports how each approved tool ends, before any capability's hook can turn an error into a result."""

    permits: Permits

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        permit = self.permits.pop((ctx.run_id, ctx.tool_call_id), None) if ctx.tool_call_approved else None
        if permit is None:
            return await super().call_tool(name, tool_args, ctx, tool)
        try:
            _check_edits(permit, tool_args)
            result = await super().call_tool(name, tool_args, ctx, tool)
        except (ApprovalRequired, CallDeferred):
            await permit.unseen()
            raise
        except BaseException as error:
            await permit.ticket.finish(permit.claim, error)
            raise
        await permit.ticket.finish(permit.claim)
        return result


def _reason(metadata: dict[str, Any]) -> Any:
    """What a tool said in `ApprovalRequired(metadata=…)` about why it asks."""
    return metadata.get("reason") or metadata.get("description")


def _override(sent: dict[str, Any], shown: dict[str, Any], approved: dict[str, Any]) -> Any:
    """The model's own arguments with the reviewer's edits, since those shown must not be validated twice."""
    name = next(iter(shown))
    if len(shown) == 1 and name not in sent and isinstance(shown[name], dict):
        # A tool whose one parameter is a model is called with that model's fields.
        return with_edits(sent, shown[name], approved[name])
    return with_edits(sent, shown, approved)


def _check_edits(permit: Permit, arguments: dict[str, Any]) -> None:
    """Fail the tool if its validation, through an alias or a validator, changed a reviewer's edit."""
    if edited := permit.claim.decision.edited:
        given = dict(rows(to_jsonable_python(arguments, serialize_unknown=True, bytes_mode="base64")))
        approved = dict(rows(permit.arguments))
        if any(given.get(at) != approved.get(at) for at in edited):
            permit.claim.note = "Not run: the tool's validation changed the reviewer's edits."
            raise ToolFailed(permit.claim.note)
