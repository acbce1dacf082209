"""The event loop behind the blocking client. With it, the client's logic is written once."""

import asyncio
import concurrent.futures.thread  # noqa: F401 (redis needs it, and it cannot load once the main thread ends)
import contextvars
import os
import selectors
import socket
import threading
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import suppress
from queue import Empty, SimpleQueue
from typing import Any, TypeVar

T = TypeVar("T")

_loop: asyncio.AbstractEventLoop | None = None
_starting = threading.Lock()
_inherited: list[object] = []


class _Loop(asyncio.SelectorEventLoop):
    async def getaddrinfo(self, host: Any, port: Any, **hints: Any) -> Any:
        try:
            return await super().getaddrinfo(host, port, **hints)
        except RuntimeError:
            # Python closes its thread pools when the main thread ends, though other threads may still ask.
            return socket.getaddrinfo(host, port, **hints)


def _running_loop() -> asyncio.AbstractEventLoop:
    global _loop
    with _starting:
        if _loop is None:
            # Unlike epoll, poll keeps no state in the kernel that a forked child could spoil for its parent.
            _loop = _Loop(getattr(selectors, "PollSelector", selectors.SelectSelector)())
            threading.Thread(target=_loop.run_forever, name="sayso", daemon=True).start()
        return _loop


class Caller:
    """The thread that waits. A user's function runs there, since it may block, exit or use the client."""

    def __init__(self) -> None:
        self.jobs: SimpleQueue[Callable[[], object] | None] = SimpleQueue()
        """None says that the work is done."""

    async def call(self, function: Callable[..., Any], *args: Any) -> Any:
        """Call a function on the waiting thread. What it raises comes out of `run`, and cancels the work."""
        result: Future[Any] = Future()

        def job() -> None:
            if result.set_running_or_notify_cancel():
                result.set_result(function(*args))

        self.jobs.put(job)
        return await asyncio.wrap_future(result)


def run(work: Awaitable[T], caller: Caller | None = None) -> T:
    """Block until the work is done. An interrupt cancels it, and gives it a moment to tidy up."""
    loop, jobs = _loop or _running_loop(), (caller or Caller()).jobs
    if asyncio._get_running_loop() is loop:
        if asyncio.iscoroutine(work):
            work.close()
        raise RuntimeError("This runs on the client's own thread, so it cannot wait for it. Ask beforehand.")
    tasks: list[asyncio.Future[T]] = []

    def start() -> None:
        tasks.append(asyncio.ensure_future(work))
        tasks[0].add_done_callback(lambda _: jobs.put(None))

    loop.call_soon_threadsafe(start, context=contextvars.copy_context())
    try:
        while job := jobs.get():
            job()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        with suppress(Empty):
            while jobs.get(timeout=3):
                pass
        raise
    return tasks[0].result()


def iterate(items: AsyncGenerator[T, None], caller: Caller | None = None) -> Iterator[T]:
    loop = _running_loop()
    try:
        while True:
            try:
                yield run(anext(items), caller)
            except StopAsyncIteration:
                return
    finally:
        # Not awaited: this can run in the garbage collector, on the loop's own thread.
        loop.call_soon_threadsafe(lambda: asyncio.ensure_future(items.aclose()))


def _after_fork() -> None:
    global _loop, _starting
    _inherited.append(_loop)
    _loop, _starting = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)


async def aside(work: Callable[[], T]) -> T:
    """Run blocking work on a daemon thread. Unlike with `to_thread`, the process can end while it hangs."""
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def job() -> None:
        try:
            result.set_result(work())
        except Exception as trouble:
            result.set_exception(trouble)

    threading.Thread(target=job, daemon=True).start()
    return await asyncio.wrap_future(result)
