"""The event loop behind the blocking client. With it, the client's logic is written once."""

import asyncio
import concurrent.futures.thread  # noqa: F401  Redis needs it, and it cannot load once the main thread ends.
import contextvars
import os
import selectors
import socket
import threading
from collections.abc import AsyncGenerator, Awaitable, Iterator
from contextlib import AbstractAsyncContextManager
from typing import Any, Generic, TypeVar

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


def run(work: Awaitable[T]) -> T:
    """Block until the work is done. An interrupt cancels it, and gives it a moment to tidy up."""
    loop = _loop or _running_loop()
    done = threading.Lock()
    done.acquire()
    tasks: list[asyncio.Future[T]] = []

    def start() -> None:
        tasks.append(asyncio.ensure_future(work))
        tasks[0].add_done_callback(lambda _: done.release())

    loop.call_soon_threadsafe(start, context=contextvars.copy_context())
    try:
        done.acquire()
    except BaseException:
        loop.call_soon_threadsafe(lambda: tasks[0].cancel())
        done.acquire(timeout=3)
        raise
    return tasks[0].result()


class within(Generic[T]):
    """An async context manager, for a plain `with`."""

    def __init__(self, manager: AbstractAsyncContextManager[T]) -> None:
        self._manager = manager

    def __enter__(self) -> T:
        return run(self._manager.__aenter__())

    def __exit__(self, kind: type[BaseException] | None, error: BaseException | None, trace: Any) -> None:
        # A KeyboardInterrupt thrown into the background loop would stop that loop for good.
        if error is not None and not isinstance(error, Exception):
            kind, error, trace = Interrupted, Interrupted(), None
        run(self._manager.__aexit__(kind, error, trace))


class Interrupted(BaseException):
    """Stands for KeyboardInterrupt or SystemExit on the background loop."""


def iterate(items: AsyncGenerator[T, None]) -> Iterator[T]:
    try:
        while True:
            try:
                yield run(anext(items))
            except StopAsyncIteration:
                return
    finally:
        # Not awaited: this can run in the garbage collector, on the loop's own thread.
        loop = _running_loop()
        loop.call_soon_threadsafe(lambda: asyncio.ensure_future(items.aclose()))


def _after_fork() -> None:
    global _loop, _starting
    _inherited.append(_loop)
    _loop, _starting = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
