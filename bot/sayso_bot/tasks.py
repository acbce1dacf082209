"""Background work: tasks that are kept track of, a budget for their bytes, and loops that outlive errors."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from typing import Any

import structlog
from redis.exceptions import RedisError

from sayso_bot.logs import describe, where

log = structlog.get_logger()


class Tasks:
    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        # What Redis's absence interrupts stays due, and the loops report that absence once.
        if not task.cancelled() and (error := task.exception()) and not isinstance(error, RedisError):
            log.error("task_failed", error=where(error))

    async def stop(self, patience: float = 0) -> None:
        """Let the work finish, and any that it starts, for so many seconds. Then cancel the rest."""
        loop = asyncio.get_running_loop()
        give_up = loop.time() + patience
        while self._running and loop.time() < give_up:
            await asyncio.wait(self._running, timeout=give_up - loop.time())
        while self._running:
            for task in self._running:
                task.cancel()
            await asyncio.wait(self._running, timeout=0.1)


class Budget:
    """A semaphore that counts bytes, first come first served. More than its whole size counts as that."""

    def __init__(self, size: int) -> None:
        self._size = self._free = size
        self._turn = asyncio.Lock()
        self._freed = asyncio.Event()

    async def acquire(self, size: int) -> None:
        size = min(size, self._size)
        async with self._turn:
            while self._free < size:
                self._freed.clear()
                await self._freed.wait()
            self._free -= size

    def release(self, size: int) -> None:
        self._free += min(size, self._size)
        self._freed.set()


async def forever(name: str, turn: Callable[[], Awaitable[float]]) -> None:
    """Repeat a turn, pausing for the seconds that it returns. A lasting failure is logged once."""
    trouble = False
    while True:
        try:
            pause = await turn()
            if trouble:
                log.info("recovered", work=name)
            trouble = False
        except Exception as error:
            if not trouble:
                log.error("failing", work=name, error=describe(error))
            trouble, pause = True, 0.25
        if pause > 0:
            await asyncio.sleep(pause)
