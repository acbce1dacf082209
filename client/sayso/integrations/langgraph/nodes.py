"""`approval`: asking from inside a node or a tool."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any

from langgraph.config import get_config
from langgraph.errors import GraphInterrupt
from langgraph.types import interrupt

from sayso.integrations.calls import Call, refusal
from sayso.integrations.langgraph.guard import Attempt, Guard, Use


@dataclass(frozen=True)
class NodeApproval:
    """What `approval` gives a node. It is true only when the action may run now."""

    approved: bool
    message: str
    """Words for a model: the reason, with any guidance or edits."""
    payload: Any = field(default=None, repr=False)
    """What was approved, edits included."""

    def __bool__(self) -> bool:
        return self.approved


@contextmanager
def approval(name: str, payload: Any = None) -> Iterator[NodeApproval]:
    """Interrupt a node to ask about one action. The end of the block is that action's outcome."""
    use = _ask(name, payload)
    if isinstance(use, str):
        yield NodeApproval(False, use)
        return
    permit = use.permit
    try:
        yield NodeApproval(True, permit.notice or permit.claim.decision.reason, permit.arguments)
    except BaseException as error:
        use.end(error)
        raise
    use.end(None)


def _ask(name: str, payload: Any) -> Use | str:
    """The live claim for this action, or words for the model on why there is none."""
    try:
        content = Call(name, payload, "", "").key
    except Exception as error:
        return refusal(error).message
    config = get_config()
    callbacks: Any = config.get("callbacks")
    guards = (each for each in reversed(getattr(callbacks, "handlers", ())) if isinstance(each, Guard))
    guard = next(guards, None) or Guard([], unseen=False)
    tool = guard.tools.get(getattr(callbacks, "parent_run_id", None))  # type: ignore[arg-type]
    task, caller = config["metadata"]["langgraph_checkpoint_ns"], (tool and tool.call_id) or ""
    ask = {"type": "sayso", "name": name, "args": payload, "content": content, "task": task, "caller": caller}
    with guard.lock:
        reply = _reply(guard.attempts[task], ask)
        if "ticket" not in reply:
            return str(reply["message"])
        # LangGraph repeats a stored reply whenever the node runs again. Only a live claim counts.
        use = guard.take(reply["ticket"])
    if use is None:
        return "Not run again. This was approved, and was attempted before the node restarted."
    if reply["content"] != content:
        use.permit.claim.note = "Not run: the node asked for something else when it was resumed."
        use.end(RuntimeError())
        return use.permit.claim.note
    return use


def _reply(attempt: Attempt, ask: dict[str, Any]) -> dict[str, Any]:
    """This block's part of a reply. The tools of one node share an interrupt, and any may receive it."""
    while True:
        own = [reply for reply in attempt.replies if reply["caller"] == ask["caller"]]
        anyones = [reply for reply in attempt.replies if not reply["caller"]]
        if found := [reply for reply in own + anyones if reply["content"] == ask["content"]] or own:
            attempt.replies.remove(found[0])
            return found[0]
        try:
            received = interrupt(ask)
        except GraphInterrupt:
            attempt.unanswered.append(ask)
            raise
        if not (isinstance(received, dict) and "blocks" in received):
            return {"message": "Not run: the answer did not come from Sayso. Resume with SaysoGraph."}
        attempt.replies += received["blocks"]
