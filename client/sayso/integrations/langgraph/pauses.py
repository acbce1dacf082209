"""The shapes of interrupt that Sayso answers: what each asks, and the reply that it expects."""

from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from typing import Any, Literal

from langgraph.types import Interrupt, StateSnapshot

from sayso.integrations.calls import Call, Permit, Refusal
from sayso_core.snapshot import members

Answers = list[Permit | Refusal]
Actor = Literal["tool", "block", "unseen"]
"""What acts on a yes: a LangChain tool, an `approval` block, or code that Sayso cannot see."""
STOCK_PREFIX = "Tool execution requires approval"


@dataclass
class Pause:
    """One interrupt, the calls that it asks about, and how to word their answers."""

    id: str
    actor: Actor
    calls: list[Call]
    reply: Callable[[Answers], Any]


def pauses(state: StateSnapshot, thread: str) -> Iterator[Pause]:
    """The thread's open interrupts, without those of unknown shape, which are the caller's to answer."""
    for task in state.tasks:
        for interrupt in task.interrupts if task.result is None else ():
            if pause := _pause(interrupt, task.name, thread):
                yield pause


def _pause(interrupt: Interrupt, node: str, thread: str) -> Pause | None:
    id, value = interrupt.id, interrupt.value
    schema = interrupt.response_schema if isinstance(interrupt.response_schema, dict) else {}
    if _has(value, "action_requests", "review_configs"):
        actions = enumerate(zip(value["action_requests"], value["review_configs"], strict=True))
        calls = [_tool(a, c["allowed_decisions"], thread, f"{id}/{n}") for n, (a, c) in actions]
        return Pause(id, "tool", calls, lambda answers: {"decisions": list(map(_decision, calls, answers))})
    if is_tool_approval(value):
        call = _tool(value, schema.get("discriminator", {}).get("mapping", ()), thread, id)
        return Pause(id, "tool", [call], lambda answers: _decision(call, answers[0]))
    if is_block(value):
        asks = [value, *value.get("others", ())]
        calls = [Call(ask["name"], ask["args"], thread, id + ask.get("caller", "")) for ask in asks]
        return Pause(id, "block", calls, lambda answers: {"blocks": list(map(_block_reply, asks, answers))})
    if schema.get("type") == "boolean":
        shown = value if isinstance(value, str) or members(value) is not None else {"value": value}
        call = Call(node, shown, thread, id, fixed=True)
        return Pause(id, "unseen", [call], lambda answers: isinstance(answers[0], Permit))
    requests = value if isinstance(value, list) else [value]
    if requests and not schema and all(map(_is_inbox_approval, requests)):
        calls = [_inbox_call(request, thread, f"{id}/{n}") for n, request in enumerate(requests)]
        return Pause(id, "unseen", calls, lambda answers: list(map(_inbox_reply, requests, answers)))
    return None


def _has(value: Any, *keys: str) -> bool:
    return isinstance(value, dict) and all(key in value for key in keys)


def is_tool_approval(value: Any) -> bool:
    """Whether an interrupt's value comes from LangChain's middleware in `per_call` mode."""
    return _has(value, "type", "name", "args") and value["type"] == "tool_approval"


def is_block(value: Any) -> bool:
    """Whether an interrupt's value comes from `approval`."""
    return _has(value, "type", "name", "args", "content") and value["type"] == "sayso"


def _tool(action: dict[str, Any], allowed: Collection[str], thread: str, id: str) -> Call:
    if not {"approve", "reject"} <= set(allowed):
        raise ValueError(f'Add "approve" and "reject" to the allowed_decisions of {action["name"]!r}.')
    # LangChain's stock description repeats the arguments after a prefix, which the caller may have worded.
    why = str(action.get("description") or "").partition(f"\n\nTool: {action['name']}\nArgs: ")[0]
    why = "" if why == STOCK_PREFIX else why
    return Call(action["name"], action["args"], thread, id, fixed="edit" not in allowed, why=why)


def _decision(call: Call, answer: Permit | Refusal) -> dict[str, Any]:
    if isinstance(answer, Refusal):
        return {"type": "reject", "message": answer.message}
    if answer.edits:
        return {"type": "edit", "edited_action": {"name": call.tool, "args": answer.arguments}}
    return {"type": "approve"}


def _block_reply(ask: dict[str, Any], answer: Permit | Refusal) -> dict[str, Any]:
    said = {"ticket": answer.ticket.id} if isinstance(answer, Permit) else {"message": answer.message}
    return {"caller": ask.get("caller", ""), "content": ask["content"], **said}


def _is_inbox_approval(request: Any) -> bool:
    """Whether this is an Agent Inbox request that has both a way to say yes and a way to say no."""
    if not (_has(request, "action_request", "config") and _has(request["action_request"], "action", "args")):
        return False
    allows = request["config"] if isinstance(request["config"], dict) else {}
    return bool(allows.get("allow_accept") and (allows.get("allow_respond") or allows.get("allow_ignore")))


def _inbox_call(request: dict[str, Any], thread: str, id: str) -> Call:
    action, fixed = request["action_request"], not request["config"].get("allow_edit")
    return Call(action["action"], action["args"], thread, id, fixed=fixed, why=request.get("description"))


def _inbox_reply(request: dict[str, Any], answer: Permit | Refusal) -> dict[str, Any]:
    if isinstance(answer, Refusal):
        if request["config"].get("allow_respond"):
            return {"type": "response", "args": answer.message}
        return {"type": "ignore", "args": None}
    if answer.edits:
        return {"type": "edit", "args": request["action_request"] | {"args": answer.arguments}}
    return {"type": "accept", "args": None}


def approved_actor(reply: Any) -> Actor | None:
    """What would act on a stored reply if it were replayed. A block never would: it needs a live claim."""

    def any_of(parts: Any, *types: str) -> bool:
        return isinstance(parts, list) and any(_has(part, "type") and part["type"] in types for part in parts)

    if reply is True or any_of(reply, "accept", "edit"):
        return "unseen"
    decisions = reply["decisions"] if _has(reply, "decisions") else [reply]
    return "tool" if any_of(decisions, "approve", "edit") else None
