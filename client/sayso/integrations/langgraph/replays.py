"""Refuses to resume a thread in which LangGraph would replay a stored yes."""

from collections import defaultdict
from collections.abc import Awaitable, Callable, Sequence
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.types import Interrupt, StateSnapshot

from sayso.integrations.langgraph.guard import USE_A_BLOCK
from sayso.integrations.langgraph.pauses import Actor, approved_actor, is_tool_approval
from sayso_core.protocol.errors import OutcomeUnknown

Load = Callable[[RunnableConfig], Awaitable[CheckpointTuple | None]]
INTERRUPT, RESUME, ERROR = "__interrupt__", "__resume__", "__error__"
GO_ON = "Check what happened, then go on with new input."
STOPPED = (
    "This thread stopped in a step that had already been approved, and retrying it could repeat the action. "
    f"{GO_ON} {USE_A_BLOCK}"
)
PAUSED_AGAIN = (
    "A node paused again after an approval, and resuming it from its first line could repeat the action. "
    f"Give each interrupt a node of its own, or use `with approval(…)`. {GO_ON}"
)
ASKED_AGAIN = (
    "An approved tool was retried, and resuming would also repeat its first attempt. "
    f"List HumanInTheLoopMiddleware before any middleware that retries. {GO_ON}"
)


class _Task:
    """What one task has written to a checkpoint."""

    def __init__(self, writes: dict[str, Any]) -> None:
        self.finished = any(
            name not in (INTERRUPT, RESUME) and not name.startswith("__error") for name in writes
        )
        self.interrupts: Sequence[Interrupt] = writes.get(INTERRUPT, ())
        self.paused = bool(self.interrupts) and not self.finished and ERROR not in writes
        replies = list(writes[RESUME]) if isinstance(writes.get(RESUME), list) else []
        untyped = not any(each.response_schema for each in self.interrupts)
        if replies[-1:] == [True] and untyped and not self.paused:
            # The caller gave that answer, to an interrupt of its own.
            replies.pop()
        self.approved: set[Actor | None] = set(map(approved_actor, replies)) - {None}


def _tasks(saved: CheckpointTuple) -> list[_Task]:
    writes: dict[str, dict[str, Any]] = defaultdict(dict)
    for task, channel, value in saved.pending_writes or ():
        writes[task][channel] = value
    # The task whose id is all zeros holds the caller's own input.
    return [_Task(written) for task, written in writes.items() if task.strip("0-")]


def _next_nodes(saved: CheckpointTuple) -> list[str]:
    values = saved.checkpoint["channel_values"]
    edges = [name.removeprefix("branch:to:") for name in values if name.startswith("branch:to:")]
    return edges + [send.node for send in values.get("__pregel_tasks", ())]


def may_be_nested(state: StateSnapshot) -> bool:
    """False if every open task waits at its own first interrupt, so that no subgraph holds a reply."""
    return any(
        [each.id for each in task.interrupts] != [Interrupt.from_ns(None, f"{task.name}:{task.id}").id]
        for task in state.tasks
        if task.result is None
    )


def subgraphs(root: CheckpointTuple, thread: Sequence[CheckpointTuple]) -> list[CheckpointTuple]:
    """The latest checkpoint of each subgraph in the root's step, even one that a tool or a node calls."""
    inside = [each for each in thread if each.metadata.get("parents", {}).get("") == root.checkpoint["id"]]
    inside.sort(key=lambda each: each.checkpoint["id"])
    return list({each.config["configurable"]["checkpoint_ns"]: each for each in inside}.values())


async def check(root: CheckpointTuple, nested: list[CheckpointTuple], load: Load, rewound: bool) -> bool:
    """Raise OutcomeUnknown if going on would replay a yes. True if an approved tool is paused half-way.

    In a thread that is `rewound` to an earlier checkpoint, finished tasks run again too.
    """
    half_way = False
    for saved in [root, *nested]:
        tasks, nodes = _tasks(saved), _next_nodes(saved)
        name = saved.config["configurable"].get("checkpoint_ns", "")
        deeper = [each for each in nested if len(each.config["configurable"]["checkpoint_ns"]) > len(name)]
        inherited = {each.id for inner in deeper for task in _tasks(inner) for each in task.interrupts}
        for task in tasks:
            if not task.approved or (task.finished and not rewound):
                continue
            if not task.paused:
                raise OutcomeUnknown(STOPPED)
            if "unseen" in task.approved:
                raise OutcomeUnknown(PAUSED_AGAIN)
            if any(is_tool_approval(each.value) and each.id not in inherited for each in task.interrupts):
                raise OutcomeUnknown(ASKED_AGAIN)
            half_way = True
        if nodes and (earlier := await _approved_earlier(saved, load)):
            if rewound or sum(task.finished or task.paused for task in tasks) < len(nodes):
                raise OutcomeUnknown(STOPPED)
            half_way |= earlier == "tool"
    return half_way


async def _approved_earlier(saved: CheckpointTuple, load: Load) -> Actor | None:
    """What an earlier step approved for this one to do."""

    def reviews(step: CheckpointTuple) -> bool:
        return any(node.endswith(".after_model") for node in _next_nodes(step))

    async def parent(step: CheckpointTuple) -> CheckpointTuple | None:
        return await load(step.parent_config) if step.parent_config else None

    step = await parent(saved)
    if step and any("unseen" in task.approved for task in _tasks(step)):
        return "unseen"
    # The batched middleware is answered among the steps between the model and the tools.
    while step and reviews(step) and ("tools" in _next_nodes(saved) or reviews(saved)):
        if any("tool" in task.approved for task in _tasks(step)):
            return "tool"
        step = await parent(step)
    return None
