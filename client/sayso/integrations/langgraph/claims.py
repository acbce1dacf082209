"""What becomes of claimed approvals in a LangGraph thread."""

import threading
from dataclasses import dataclass
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import ToolMessage
from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp
from langgraph.types import StateSnapshot

from sayso.integrations.calls import Permit


@dataclass
class Use:
    """What became of one claim."""

    permit: Permit
    tool: str | None
    """None where a node, not a LangChain tool, does the work."""
    started: str | None = None
    ended: bool = False
    error: BaseException | None = None

    def end(self, error: BaseException | None) -> None:
        self.ended, self.error = not isinstance(error, GraphBubbleUp), error


class Outcomes(BaseCallbackHandler):
    """Watches the approved calls of one resume."""

    run_inline = True

    def __init__(self) -> None:
        self.uses: list[Use] = []
        self._running: dict[UUID, Use] = {}
        self._lock = threading.Lock()

    def take(self, ticket: str) -> Use | None:
        use = next((use for use in self.uses if use.permit.ticket.id == ticket and not use.started), None)
        if use:
            use.started = ticket
        return use

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any) -> None:
        # A batched interrupt does not name its calls, so they are known by their content.
        id, started = more.get("tool_call_id"), (serialized.get("name"), more.get("inputs"))
        with self._lock:
            for use in self.uses:
                if id and use.started in (None, id) and (use.tool, use.permit.arguments) == started:
                    use.started, use.ended, self._running[run_id] = id, False, use
                    return

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        if use := self._running.pop(run_id, None):
            use.end(ToolException() if isinstance(output, ToolMessage) and output.status == "error" else None)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        if use := self._running.pop(run_id, None):
            use.end(error)

    async def report(self) -> None:
        for use in self.uses:
            permit = use.permit
            await (permit.ticket.finish(permit.claim, use.error) if use.ended else permit.unseen())


def holds_a_spent_yes(state: StateSnapshot, checkpoint: Any, previous: Any) -> bool:
    """LangGraph stores the answers to interrupts, and would act on one again if its step were retried."""
    unfinished = {task.id for task in state.tasks if task.result is None}
    replies = [reply for task, reply in _replies(checkpoint) if task in unfinished]
    if "tools" in state.next:
        # The batched middleware is answered in the step before the tools run.
        replies += [reply for _, reply in _replies(previous)]
    return any(map(_is_yes, replies))


def _replies(checkpoint: Any) -> list[tuple[str, Any]]:
    """The answers that a checkpoint's tasks were resumed with, by task."""
    writes = checkpoint.pending_writes if checkpoint else ()
    lists = [(task, value) for task, channel, value in writes if channel == "__resume__"]
    return [(task, reply) for task, value in lists if isinstance(value, list) for reply in value]


def _is_yes(reply: Any) -> bool:
    decisions = reply.get("decisions", [reply]) if isinstance(reply, dict) else ()
    return reply is True or any(decision.get("type") in ("approve", "edit") for decision in decisions)
