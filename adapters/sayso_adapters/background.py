"""Work that goes on after a click has been acknowledged."""

import asyncio
from collections.abc import Coroutine
from typing import Any

import structlog

from sayso_core.outbox.platform import ChatError

log = structlog.get_logger()


class Background:
    """The tasks that one adapter has in hand."""

    def __init__(self, platform: str) -> None:
        self._platform = platform
        self._tasks: set[asyncio.Task[Any]] = set()

    async def start(self, work: Coroutine[Any, Any, object], patience: float) -> None:
        """Wait for `work` so many seconds, then let it carry on alone."""
        task = asyncio.create_task(work)
        self.keep(task)
        await asyncio.wait([task], timeout=max(0, patience))

    def keep(self, task: asyncio.Task[Any]) -> None:
        """Have `stop` wait for this task too."""
        self._tasks.add(task)
        task.add_done_callback(self._finished)

    async def stop(self, patience: float) -> None:
        """Give the tasks so many seconds to finish, then cancel the rest."""
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=patience)
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def log_failure(self, error: BaseException) -> None:
        """Log an error. Only a `ChatError` is known to hold no payload, so others give only their type."""
        told = repr(error) if isinstance(error, ChatError) else type(error).__name__
        log.warning("answer_failed", platform=self._platform, error=told)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self.log_failure(error)
