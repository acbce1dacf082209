"""Watches a running graph, so that each claim starts one action, and learns how that ends."""

import asyncio
import threading
from collections import defaultdict
from dataclasses import dataclass, field
from typing import Any
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from sayso.integrations.calls import Call, Permit
from sayso.integrations.langgraph.pauses import Actor
from sayso_core.protocol.errors import AlreadyRan, OutcomeUnknown

USE_A_BLOCK = "`with approval(…)` around the action is safe under retries."
STRAGGLERS = 2.0
"""The seconds that a paused node's other tools get to reach an `approval` of their own."""


@dataclass
class Use:
    """One claim, and what became of it."""

    permit: Permit
    call: Call
    actor: Actor
    started: bool = False
    ended: bool = False
    error: BaseException | None = None

    def end(self, error: BaseException | None) -> None:
        self.ended, self.error = not isinstance(error, GraphBubbleUp), error


@dataclass
class Attempt:
    """What the `approval` blocks share during one run of a node."""

    call_ids: list[str | None] = field(default_factory=list)
    """The model's tool calls that the node was given."""
    started: set[str | None] = field(default_factory=set)
    replies: list[dict[str, Any]] = field(default_factory=list)
    """The answers that no block has taken yet."""
    unanswered: list[dict[str, Any]] = field(default_factory=list)

    def holds_back(self, id: str | None) -> bool:
        """Whether this is the first call that waits for an answer, while others have yet to start."""
        asking = {ask["caller"] for ask in self.unanswered}
        first = next((each for each in self.call_ids if each in asking), "")
        return id == first and not self.started.issuperset(self.call_ids)


@dataclass
class ToolRun:
    """A tool that has started and not yet ended."""

    task: str
    call_id: str | None
    use: Use | None


class Guard(BaseCallbackHandler):
    """The callback for one run of the graph. It raises where a retry would repeat an approved action.

    Where the action is `unseen`, nothing is retried in the step that was resumed or the one after it.
    """

    run_inline = raise_error = True

    def __init__(self, uses: list[Use], unseen: bool) -> None:
        self.uses = uses
        self.attempts: dict[str, Attempt] = defaultdict(Attempt)
        """By the checkpoint namespace of the node's task."""
        self.tools: dict[UUID, ToolRun] = {}
        self.lock = threading.Condition()
        self._no_retries = unseen or any(use.actor == "unseen" for use in uses)
        self._first_step: int | None = None
        self._once: set[tuple[str, str | None]] = set()
        """The tasks, and the tool calls in them, that must not start again."""

    def take(self, ticket: str) -> Use | None:
        """The live claim of this ticket, for the first block that asks."""
        use = next((use for use in self.uses if use.permit.ticket.id == ticket and not use.started), None)
        if use:
            use.started = True
        return use

    def on_chain_start(self, serialized: Any, inputs: Any, **more: Any) -> None:
        if not any(tag.startswith("graph:step:") for tag in more.get("tags") or ()):
            return
        about = more["metadata"]
        task, step = about["langgraph_checkpoint_ns"], about["langgraph_step"]
        with self.lock:
            self.attempts[task] = Attempt(_call_ids(inputs))
            if (task, None) in self._once:
                raise OutcomeUnknown(
                    f"The node {about['langgraph_node']} failed after an approval, and retrying it could "
                    f"repeat the action. Check what happened. {USE_A_BLOCK}"
                )
            if self._first_step is None:
                self._first_step = step
            if "|" not in task and step > self._first_step + 1:
                self._no_retries = False
            if self._no_retries:
                self._once.add((task, None))

    def on_tool_start(self, serialized: dict[str, Any], input_str: str, *, run_id: UUID, **more: Any) -> None:
        id, task = more.get("tool_call_id"), (more.get("metadata") or {}).get("langgraph_checkpoint_ns", "")
        with self.lock:
            if id and (task, id) in self._once:
                raise AlreadyRan("Not run again: an approval covers one attempt. Check what that one did.")
            # A batched interrupt does not name its calls, so they are known by their content.
            waiting = [u for u in self.uses if id and u.actor == "tool" and not u.started]
            named = [use for use in waiting if use.call.tool == serialized.get("name")]
            use = next((use for use in named if use.permit.arguments == more.get("inputs")), None)
            if use:
                use.started = True
            # Other middleware may have changed the arguments, so the name alone is enough to stop a retry.
            if id and (named or self._no_retries):
                self._once.add((task, id))
            self.tools[run_id] = ToolRun(task, id, use)
            self.attempts[task].started.add(id)
            self.lock.notify_all()

    def on_tool_end(self, output: Any, *, run_id: UUID, **more: Any) -> None:
        failed = isinstance(output, ToolMessage) and output.status == "error"
        use = self._end(run_id, ToolException() if failed else None)
        if use and (words := " ".join(filter(None, [use.permit.note, use.permit.repeat]))):
            _append(output, words)

    def on_tool_error(self, error: BaseException, *, run_id: UUID, **more: Any) -> None:
        run = self.tools.get(run_id)
        self._end(run_id, error)
        if run and isinstance(error, GraphBubbleUp) and asyncio._get_running_loop() is None:
            # At the first interrupt, a blocking ToolNode drops the calls that are still queued.
            with self.lock:
                self.lock.wait_for(lambda: not self.attempts[run.task].holds_back(run.call_id), STRAGGLERS)

    def _end(self, run_id: UUID, error: BaseException | None) -> Use | None:
        with self.lock:
            run = self.tools.pop(run_id, None)
            self.lock.notify_all()
        if run is None:
            return None
        if run.use:
            run.use.end(error)
        return run.use

    def wait_for_tools(self, tasks: list[str]) -> None:
        """Block until these paused nodes' tools have all ended. An async ToolNode leaves them running."""

        def quiet(task: str) -> bool:
            begun = self.attempts[task].started.issuperset(self.attempts[task].call_ids)
            return begun and not any(run.task == task for run in self.tools.values())

        with self.lock:
            self.lock.wait_for(lambda: all(map(quiet, tasks)), STRAGGLERS)

    async def report(self) -> None:
        """Report the outcome of every claim."""
        for use in self.uses:
            permit = use.permit
            await (permit.ticket.finish(permit.claim, use.error) if use.ended else permit.unseen())


def _call_ids(state: Any) -> list[str | None]:
    messages = state.get("messages") if isinstance(state, dict) else getattr(state, "messages", state)
    last = messages[-1] if isinstance(messages, list) and messages else None
    return [call["id"] for call in last.tool_calls] if isinstance(last, AIMessage) else []


def _append(output: Any, words: str) -> None:
    """Add words for the model to a tool's result. The middleware's yes has no room for them."""
    update = output.update if isinstance(output, Command) else None
    messages = update.get("messages") if isinstance(update, dict) else output
    for message in messages if isinstance(messages, list) else [messages]:
        if isinstance(message, ToolMessage):
            if isinstance(message.content, str):
                message.content += f"\n\n{words}"
            else:
                message.content = [*message.content, {"type": "text", "text": words}]
