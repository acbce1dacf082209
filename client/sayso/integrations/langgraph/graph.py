"""LangGraph's interrupts, including those of LangChain's human-in-the-loop middleware."""

import asyncio
from collections.abc import Awaitable, Coroutine, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, TypeVar, Unpack, cast

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.types import Command, Interrupt, StateSnapshot, interrupt

from sayso import background
from sayso.decorator import Gates
from sayso.integrations.calls import Approvals, Call, CallOptions, Permit, Refusal, refusal
from sayso.integrations.langgraph.claims import Outcomes, Use, holds_a_spent_yes
from sayso.ticket import AsyncTicket
from sayso_core.errors import OutcomeUnknown, StillPending
from sayso_core.payload import members

T = TypeVar("T")
_outcomes: ContextVar[Outcomes] = ContextVar("sayso_outcomes")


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
    try:
        content = Call(name, payload, "", "").key
    except Exception as error:
        reply = {"message": refusal(error).message}
    else:
        reply = interrupt({"type": "sayso", "name": name, "args": payload, "content": content})
    if "ticket" not in reply:
        yield NodeApproval(False, reply["message"])
        return
    # LangGraph repeats a stored reply whenever the node runs again. Only a live claim counts.
    outcomes = _outcomes.get(None)
    use = outcomes.take(reply["ticket"]) if outcomes else None
    if use is None:
        yield NodeApproval(False, "Not run again. This approval has been used.")
    elif reply["content"] != content:
        use.permit.claim.note = "Not run: the node asked for something else when it was resumed."
        use.end(RuntimeError())
        yield NodeApproval(False, use.permit.claim.note)
    else:
        try:
            yield NodeApproval(
                True, use.permit.edits or use.permit.claim.decision.reason, use.permit.arguments
            )
        except BaseException as error:
            use.end(error)
            raise
        use.end(None)


class SaysoGraph:
    """Drives a compiled graph that has a checkpointer. Extra keywords go to the graph's own `invoke`."""

    def __init__(self, client: Gates, graph: Any, **options: Unpack[CallOptions]) -> None:
        self._approvals, self._graph = Approvals(client, options), graph

    def invoke(self, input: Any, config: RunnableConfig, **settings: Any) -> Any:
        """Run to the end, waiting for each answer."""
        return _at_once(self._drive(config, settings, blocking=True).run(input, wait=True))

    def start(self, input: Any, config: RunnableConfig, **settings: Any) -> Any:
        """Run to the first pause, post its cards and return."""
        return _at_once(self._drive(config, settings, blocking=True).run(input, wait=False))

    def resume(self, config: RunnableConfig, **settings: Any) -> Any:
        """If the thread's cards are all answered, run to the next pause. Otherwise return None."""
        return _at_once(self._drive(config, settings, blocking=True).resume())

    async def ainvoke(self, input: Any, config: RunnableConfig, **settings: Any) -> Any:
        return await self._drive(config, settings).run(input, wait=True)

    async def astart(self, input: Any, config: RunnableConfig, **settings: Any) -> Any:
        return await self._drive(config, settings).run(input, wait=False)

    async def aresume(self, config: RunnableConfig, **settings: Any) -> Any:
        return await self._drive(config, settings).resume()

    def _drive(self, config: RunnableConfig, settings: dict[str, Any], blocking: bool = False) -> "_Drive":
        if config.get("configurable", {}).get("thread_id") is None or not self._graph.checkpointer:
            raise ValueError(
                "A graph can only pause with a checkpointer and a thread. Compile it with checkpointer=, "
                'and pass the config {"configurable": {"thread_id": ...}}.'
            )
        return _Drive(self._approvals, self._graph, config, settings, blocking)


def _at_once(work: Coroutine[Any, Any, T]) -> T:
    """A blocking drive never suspends, so the graph runs in the caller's thread with no event loop."""
    try:
        work.send(None)
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("A blocking drive suspended.")


@dataclass
class _Drive:
    """Cards are posted from here, once the checkpoint is written: a node runs again at every resume."""

    approvals: Approvals
    graph: Any
    config: RunnableConfig
    settings: dict[str, Any]
    blocking: bool

    async def run(self, input: Any, wait: bool) -> Any:
        if input is None:
            await self._refuse_to_repeat()
        return await self._carry_on(await self._invoke(input, self.config), wait)

    async def _refuse_to_repeat(self) -> None:
        saver, state = self.graph.checkpointer, await self._state(self.config)

        async def stored(config: RunnableConfig | None) -> Any:
            return config and (saver.get_tuple(config) if self.blocking else await saver.aget_tuple(config))

        if not state.next:
            return
        if holds_a_spent_yes(state, await stored(self.config), await stored(state.parent_config)):
            raise OutcomeUnknown(
                "This thread stopped in a step that had already been approved, and retrying it could repeat "
                "the action. Check what happened, then go on with new input."
            )

    async def _state(self, config: RunnableConfig) -> Any:
        return self.graph.get_state(config) if self.blocking else await self.graph.aget_state(config)

    async def resume(self) -> Any:
        pauses, posted = await self._post()
        if not pauses or not await self._do(_answered(posted)):
            return None
        return await self._carry_on(await self._answer(pauses, posted), wait=False)

    async def _carry_on(self, result: Any, wait: bool) -> Any:
        while True:
            pauses, posted = await self._post()
            # Even an instant answer is left to the feed's reader, or two drivers would race for it.
            if not pauses or not (wait or all(isinstance(each, Refusal) for each in posted)):
                return result
            result = await self._answer(pauses, posted)

    @property
    def _latest(self) -> RunnableConfig:
        """The caller's config may point at an earlier checkpoint to start from."""
        given = self.config["configurable"]
        return {**self.config, "configurable": {k: v for k, v in given.items() if k != "checkpoint_id"}}

    async def _post(self) -> tuple[list["_Pause"], list[AsyncTicket | Refusal]]:
        thread = str(self.config["configurable"]["thread_id"])
        pauses = list(_pauses(await self._state(self._latest), thread))
        return pauses, await self._do(self.approvals.post([call for p in pauses for call in p.calls]))

    async def _answer(self, pauses: list["_Pause"], posted: list[AsyncTicket | Refusal]) -> Any:
        calls = [call for pause in pauses for call in pause.calls]
        answers = iter(await self._do(self.approvals.settle(calls, posted)))
        outcomes, replies = Outcomes(), {}
        for pause in pauses:
            own = [next(answers) for _ in pause.calls]
            replies[pause.interrupt.id] = pause.reply(own)
            for call, answer in zip(pause.calls, own, strict=True):
                if isinstance(answer, Permit):
                    outcomes.uses.append(Use(answer, call.tool if pause.of_tools else None))
        token = _outcomes.set(outcomes)
        try:
            config = merge_configs(self._latest, {"callbacks": [outcomes]})
            return await self._invoke(Command(resume=replies), config)
        finally:
            _outcomes.reset(token)
            await self._do(outcomes.report())

    async def _invoke(self, input: Any, config: RunnableConfig) -> Any:
        if self.blocking:
            return self.graph.invoke(input, config, **self.settings)
        return await self.graph.ainvoke(input, config, **self.settings)

    async def _do(self, work: Awaitable[T]) -> T:
        return background.run(work) if self.blocking else await work


async def _answered(posted: Sequence[AsyncTicket | Refusal]) -> bool:
    looks = [ticket.wait(0) for ticket in posted if not isinstance(ticket, Refusal)]
    return not any(isinstance(x, StillPending) for x in await asyncio.gather(*looks, return_exceptions=True))


@dataclass
class _Pause:
    """One interrupt, and the calls that it asks about."""

    interrupt: Interrupt
    shape: str
    calls: list[Call]

    @property
    def of_tools(self) -> bool:
        return self.shape in ("batched", "tool_approval")

    def reply(self, answers: list[Permit | Refusal]) -> Any:
        if self.of_tools:
            decisions = list(map(_decision, self.calls, answers))
            return {"decisions": decisions} if self.shape == "batched" else decisions[0]
        [answer] = answers
        if self.shape == "plain":
            # Anything richer would be true in `if interrupt(...)`, even for a no.
            return isinstance(answer, Permit)
        if isinstance(answer, Permit):
            return {"ticket": answer.ticket.id, "content": self.interrupt.value["content"]}
        return {"message": answer.message}


def _decision(call: Call, answer: Permit | Refusal) -> dict[str, Any]:
    if isinstance(answer, Refusal):
        return {"type": "reject", "message": answer.message}
    if answer.edits:
        return {"type": "edit", "edited_action": {"name": call.tool, "args": answer.arguments}}
    return {"type": "approve"}


def _pauses(state: StateSnapshot, thread: str) -> Iterator[_Pause]:
    nodes = {each.id: task.name for task in state.tasks for each in task.interrupts}
    for each in state.interrupts:
        value, schema = each.value, cast(dict[str, Any], each.response_schema or {})
        fields = value if isinstance(value, dict) else {}
        if "action_requests" in fields and "review_configs" in fields:
            actions = enumerate(zip(value["action_requests"], value["review_configs"], strict=True))
            calls = [_tool(a, c["allowed_decisions"], thread, f"{each.id}/{n}") for n, (a, c) in actions]
            yield _Pause(each, "batched", calls)
        elif fields.get("type") == "tool_approval":
            allowed = schema.get("discriminator", {}).get("mapping", ())
            yield _Pause(each, "tool_approval", [_tool(value, allowed, thread, each.id)])
        elif fields.get("type") == "sayso":
            yield _Pause(each, "sayso", [Call(value["name"], value["args"], thread, each.id)])
        elif schema.get("type") == "boolean" or not schema:
            shown = value if isinstance(value, str) or members(value) is not None else {"value": value}
            yield _Pause(each, "plain", [Call(nodes[each.id], shown, thread, each.id, fixed=True)])


def _tool(action: dict[str, Any], allowed: Sequence[str], thread: str, id: str) -> Call:
    if not {"approve", "reject"} <= set(allowed):
        raise ValueError(f'Add "approve" and "reject" to the allowed_decisions of {action["name"]!r}.')
    return Call(action["name"], action["args"], thread, id, fixed="edit" not in allowed)
