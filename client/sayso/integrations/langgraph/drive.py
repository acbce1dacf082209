"""The loop that runs a graph, asks about its interrupts and resumes it."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Sequence
from contextlib import aclosing, closing
from dataclasses import dataclass, replace
from typing import Any, TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.types import Command, Interrupt, StateSnapshot

from sayso import background
from sayso.integrations.calls import Approvals, Call, Permit, Refusal
from sayso.integrations.langgraph import replays
from sayso.integrations.langgraph.guard import Guard, Use
from sayso.integrations.langgraph.pauses import Answers, Pause, is_block, pauses
from sayso.ticket import AsyncTicket
from sayso_core.protocol.errors import AlreadyRan, OutcomeUnknown, StillPending, Unavailable

T = TypeVar("T")
DRIVEN = "sayso_driven"
"""Marks the metadata of a run that `SaysoGraph` has started."""
Posted = Sequence[AsyncTicket | Refusal]


@dataclass
class Drive:
    """One call of `SaysoGraph`. It yields the result of each run of the graph or, if `streaming`, its chunks.

    Cards are posted from here, once the checkpoint is written, because a node runs again at every resume.
    """

    approvals: Approvals
    graph: Any
    config: RunnableConfig
    settings: dict[str, Any]
    blocking: bool = False
    streaming: bool = False

    async def run(self, input: Any, wait: bool) -> AsyncGenerator[Any, None]:
        """Run the graph on this input, to the end or, without `wait`, to the first cards."""
        half_way = False
        if input is None or isinstance(input, Command):
            half_way = await self.check_replays(await self._call(self.graph, "get_state", self.config))
        guard = Guard([], half_way)
        async with aclosing(self._run_once(input, self.config, guard)) as outputs:
            async for output in outputs:
                yield output
        async with aclosing(self._carry_on(guard, wait)) as outputs:
            async for output in outputs:
                yield output

    def resume(self) -> AsyncGenerator[Any, None]:
        """Run a paused thread to its next cards, if the present ones are all answered."""
        return self._carry_on(None, wait=False)

    async def _carry_on(self, guard: Guard | None, wait: bool) -> AsyncGenerator[Any, None]:
        """Answer one pause after another. `guard` watched the run that has just ended, if there was one."""
        thread = str(self.config["configurable"]["thread_id"])
        while True:
            state = await self._call(self.graph, "get_state", self._latest)
            if guard and await self._share_interrupts(state, guard):
                state = await self._call(self.graph, "get_state", self._latest)
            if not (asking := list(pauses(state, thread))):
                return
            half_way = await self.check_replays(state)
            calls = [call for pause in asking for call in pause.calls]
            posted = await self._ask(self.approvals.post(calls))
            _raise_outage(posted)
            # After a run, even an instant answer is left to the feed's reader, or two drivers would race.
            if guard and not wait and not all(isinstance(each, Refusal) for each in posted):
                return
            if not await self._ask(_answered(posted, None if wait else 0)):
                return
            replies, uses = _replies(asking, await self._ask(_claim(self.approvals, calls, posted)))
            guard = Guard(uses, half_way)
            async with aclosing(self._run_once(Command(resume=replies), self._latest, guard)) as outputs:
                async for output in outputs:
                    yield output

    async def _run_once(self, input: Any, config: RunnableConfig, guard: Guard) -> AsyncGenerator[Any, None]:
        config = merge_configs(config, {"callbacks": [guard], "metadata": {DRIVEN: True}})
        try:
            if not self.streaming:
                yield await self._call(self.graph, "invoke", input, config, **self.settings)
            elif self.blocking:
                with closing(self.graph.stream(input, config, **self.settings)) as chunks:
                    for chunk in chunks:
                        yield chunk
            else:
                async with aclosing(self.graph.astream(input, config, **self.settings)) as chunks:
                    async for chunk in chunks:
                        yield chunk
        finally:
            if guard.uses:
                await self._ask(guard.report())

    async def check_replays(self, state: StateSnapshot) -> bool:
        """Apply `replays.check` to the checkpoints behind this state."""
        saver = self.graph.checkpointer

        async def load(config: RunnableConfig) -> Any:
            return await self._call(saver, "get_tuple", config)

        if not state.tasks:
            return False
        root, nested = await load(state.config), []
        if replays.may_be_nested(state):
            thread = {"configurable": {"thread_id": state.config["configurable"]["thread_id"]}}
            saved = list(saver.list(thread)) if self.blocking else [one async for one in saver.alist(thread)]
            nested = replays.subgraphs(root, saved)
        rewound = "checkpoint_id" in self.config["configurable"]
        rewound = rewound and (await load(self._latest)).checkpoint["id"] != root.checkpoint["id"]
        return await replays.check(root, nested, load, rewound)

    async def _share_interrupts(self, state: StateSnapshot, guard: Guard) -> bool:
        """Store all that a node's tools asked in the one interrupt that LangGraph keeps. True if stored."""
        blocks = [each.value for each in state.interrupts if is_block(each.value)]
        if not self.blocking and (tasks := [ask["task"] for ask in blocks if ask.get("caller")]):
            await asyncio.to_thread(guard.wait_for_tools, tasks)

        def shared(interrupt: Interrupt) -> Interrupt:
            first = interrupt.value
            asks = guard.attempts[first.get("task")].unanswered if is_block(first) else []
            others = {(ask["caller"], ask["content"]): ask for ask in asks}
            if len(others) < 2 or not others.pop((first["caller"], first["content"]), None):
                return interrupt
            return replace(interrupt, value=first | {"others": list(others.values())})

        changed = False
        for task in state.tasks:
            interrupts = tuple(map(shared, task.interrupts))
            if any(new is not old for new, old in zip(interrupts, task.interrupts, strict=True)):
                writes, changed = [(replays.INTERRUPT, interrupts)], True
                await self._call(self.graph.checkpointer, "put_writes", state.config, writes, task.id)
        return changed

    @property
    def _latest(self) -> RunnableConfig:
        """The caller's config, without the earlier checkpoint that it may name to start from."""
        given = self.config["configurable"]
        return {**self.config, "configurable": {k: v for k, v in given.items() if k != "checkpoint_id"}}

    async def _call(self, owner: Any, method: str, /, *args: Any, **named: Any) -> Any:
        """Call one of LangGraph's methods, or its async twin."""
        if self.blocking:
            return getattr(owner, method)(*args, **named)
        return await getattr(owner, f"a{method}")(*args, **named)

    async def _ask(self, work: Awaitable[T]) -> T:
        """Wait for work that talks to Sayso."""
        return background.run(work) if self.blocking else await work


def _is_outage(answer: object) -> bool:
    return isinstance(answer, Refusal) and isinstance(answer.error, Unavailable)


def _raise_outage(answers: Sequence[Any]) -> None:
    """Raise the first `Unavailable` among the answers, so that an outage leaves the thread paused."""
    for answer in filter(_is_outage, answers):
        raise answer.error


async def _answered(posted: Posted, timeout: float | None) -> bool:
    """Whether every card has its answer within the timeout. Raises Unavailable in an outage."""
    waits = [ticket.wait(timeout) for ticket in posted if not isinstance(ticket, Refusal)]
    found = await asyncio.gather(*waits, return_exceptions=True)
    for each in found:
        if isinstance(each, Unavailable):
            raise each
    return not any(isinstance(each, StillPending) for each in found)


async def _claim(approvals: Approvals, calls: list[Call], posted: Posted) -> Answers:
    """Claim the approvals. Once one is held, giving up would waste it, so an outage is waited out."""
    answers = await approvals.settle(calls, posted)
    if not any(isinstance(answer, Permit) for answer in answers):
        _raise_outage(answers)
    for at in range(len(answers)):
        while _is_outage(answers[at]):
            await asyncio.sleep(1)
            [answers[at]] = await approvals.settle([calls[at]], [posted[at]])
    return answers


def _replies(asking: list[Pause], answers: Answers) -> tuple[dict[str, Any], list[Use]]:
    """The reply to each interrupt, and the claims that those replies hand to the graph."""
    replies, uses, left = {}, [], iter(answers)
    spent = False
    for pause in asking:
        own = [next(left) for _ in pause.calls]
        replies[pause.id] = pause.reply(own)
        for call, answer in zip(pause.calls, own, strict=True):
            if isinstance(answer, Permit):
                uses.append(Use(answer, call, pause.actor))
            elif pause.actor == "unseen" and isinstance(answer.error, AlreadyRan | OutcomeUnknown):
                spent = True
    if spent and not uses:
        # A no would tell the node that the action never ran.
        raise OutcomeUnknown(replays.STOPPED)
    return replies, uses
