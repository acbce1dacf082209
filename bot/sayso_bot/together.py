"""Group commit: the transactions that come while one commit is on its way share the next."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Generic, TypeVar

from redis.exceptions import RedisError

J = TypeVar("J")
MOST = 32
"""The most jobs in one commit."""


class Together(Generic[J]):
    """Passes jobs to `commit` in their order, many at a time. It returns a result for each."""

    def __init__(self, commit: Callable[[list[J]], Awaitable[list[Any]]]) -> None:
        self._commit = commit
        self._waiting: deque[tuple[J, asyncio.Future[Any]]] = deque()
        self._worker: asyncio.Task[None] | None = None

    def add(self, job: J) -> asyncio.Future[Any]:
        """The job's result, or its own error."""
        result: asyncio.Future[Any] = asyncio.Future()
        self._waiting.append((job, result))
        if self._worker is None:
            self._worker = asyncio.create_task(self._work())
        return result

    async def _work(self) -> None:
        waiting, taken = self._waiting, []
        try:
            while waiting:
                taken = [waiting.popleft() for _ in range(min(len(waiting), MOST))]
                await self._settle([entry for entry in taken if not entry[1].cancelled()])
        finally:
            self._worker = None
            for _, result in (*taken, *waiting):
                result.cancel()

    async def _settle(self, entries: list[tuple[J, asyncio.Future[Any]]]) -> None:
        try:
            values = await self._commit([job for job, _ in entries]) if entries else []
        except Exception as error:
            if len(entries) > 1 and not isinstance(error, RedisError):
                # Nothing was written, and one job's error must not cost the others theirs.
                await asyncio.gather(*(self._settle([entry]) for entry in entries))
            for _, result in entries:
                if not result.done():
                    result.set_exception(error)
        else:
            for (_, result), value in zip(entries, values, strict=True):
                if not result.done():
                    result.set_result(value)
