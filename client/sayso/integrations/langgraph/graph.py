"""`SaysoGraph`: what callers use in place of the compiled graph."""

from collections.abc import AsyncGenerator, Awaitable, Generator
from contextlib import aclosing, suppress
from typing import Any, TypeVar, Unpack, cast

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import merge_configs
from langgraph.types import Command

from sayso.client import Client
from sayso.integrations.calls import Approvals, CallOptions
from sayso.integrations.langgraph.drive import DRIVEN, Drive

T = TypeVar("T")


class SaysoGraph:
    """Drives a compiled graph that has a checkpointer. Extra keywords go to the graph's own method.

    `HumanInTheLoopMiddleware` works in either `interrupt_mode`. In `per_call` mode, an edit that breaks the
    tool's schema raises LangChain's `ValidationError` and does not run; `resume` then tells the model so.
    The tools of one `ToolNode` ask together, unless `max_concurrency=1` runs them in turn.

    Sayso cannot see the action that follows a yes to a plain `interrupt`, so its outcome is unknown, and
    the yes carries no words for the model. `OutcomeUnknown` is raised rather than retry the step that asked
    or the one after it, or resume a node that paused again after a yes. `approval` needs neither rule.
    Agent Inbox's `HumanInterrupt`, alone or in a list, must allow `accept`, and one of `respond` and
    `ignore`.
    """

    def __init__(self, client: Client, graph: Any, **options: Unpack[CallOptions]) -> None:
        self._approvals, self._graph = Approvals(client, options), graph
        callbacks = (graph.config or {}).get("callbacks") or ()
        if not any(isinstance(each, _ReplayCheck) for each in getattr(callbacks, "handlers", callbacks)):
            graph.config = merge_configs(graph.config, {"callbacks": [_ReplayCheck(self._approvals, graph)]})

    def invoke(self, input: Any, config: RunnableConfig, **settings: Any) -> Any:
        """Run to the end, waiting for each answer."""
        return _at_once(_last(self._drive(config, settings, blocking=True).run(input, wait=True)))

    def stream(self, input: Any, config: RunnableConfig, **settings: Any) -> Generator[Any, None, None]:
        """Yield the graph's chunks to the end, waiting for each answer."""
        return _iterate(self._drive(config, settings, blocking=True, streaming=True).run(input, wait=True))

    def start(self, input: Any, config: RunnableConfig, **settings: Any) -> Any:
        """Run to the first pause, post its cards and return."""
        return _at_once(_last(self._drive(config, settings, blocking=True).run(input, wait=False)))

    def resume(self, config: RunnableConfig, **settings: Any) -> Any:
        """If the thread's cards are all answered, run to the next pause. Otherwise return None."""
        return _at_once(_last(self._drive(config, settings, blocking=True).resume()))

    async def ainvoke(self, input: Any, config: RunnableConfig, **settings: Any) -> Any:
        return await _last(self._drive(config, settings).run(input, wait=True))

    def astream(self, input: Any, config: RunnableConfig, **settings: Any) -> AsyncGenerator[Any, None]:
        return self._drive(config, settings, streaming=True).run(input, wait=True)

    async def astart(self, input: Any, config: RunnableConfig, **settings: Any) -> Any:
        return await _last(self._drive(config, settings).run(input, wait=False))

    async def aresume(self, config: RunnableConfig, **settings: Any) -> Any:
        return await _last(self._drive(config, settings).resume())

    def _drive(self, config: RunnableConfig, settings: dict[str, Any], **how: bool) -> Drive:
        if config.get("configurable", {}).get("thread_id") is None or not self._graph.checkpointer:
            raise ValueError(
                "A graph can only pause with a checkpointer and a thread. Compile it with checkpointer=, "
                'and pass the config {"configurable": {"thread_id": ...}}.'
            )
        return Drive(self._approvals, self._graph, config, settings, **how)


class _ReplayCheck(BaseCallbackHandler):
    """Stays on a wrapped graph, and stops a direct call that would replay an approval."""

    raise_error = True

    def __init__(self, approvals: Approvals, graph: Any) -> None:
        self._approvals, self._graph = approvals, graph

    def on_chain_start(self, serialized: Any, inputs: Any, **more: Any) -> None:
        about = more.get("metadata") or {}
        resumes = inputs is None or isinstance(inputs, Command)
        if resumes and "thread_id" in about and not about.keys() & {DRIVEN, "langgraph_node"}:
            place = {name: about[name] for name in ("thread_id", "checkpoint_id") if name in about}
            drive = Drive(self._approvals, self._graph, {"configurable": place}, {}, blocking=True)
            # An async graph calls this on another thread, where a checkpointer's blocking methods work.
            with suppress(NotImplementedError):
                _at_once(drive.check_replays(self._graph.get_state(drive.config)))


async def _last(results: AsyncGenerator[Any, None]) -> Any:
    last = None
    async with aclosing(results):
        async for result in results:
            last = result
    return last


def _iterate(chunks: AsyncGenerator[T, None]) -> Generator[T, None, None]:
    try:
        while True:
            try:
                yield _at_once(anext(chunks))
            except StopAsyncIteration:
                return
    finally:
        _at_once(chunks.aclose())


def _at_once(work: Awaitable[T]) -> T:
    """Finish a blocking drive's work. That never suspends, so it needs no event loop."""
    try:
        next(work.__await__())
    except StopIteration as end:
        return cast(T, end.value)
    raise AssertionError("A blocking drive suspended.")
