"""Group commit: the transactions that come while one commit is on its way share the next."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from typing import Any, Generic, NamedTuple, TypeVar

from redis.exceptions import RedisError

J = TypeVar("J")
MOST = 32
"""The most jobs in one commit."""


class _Entry(NamedTuple, Generic[J]):
    job: J
    result: asyncio.Future[Any]
    alone: bool


class Together(Generic[J]):
    """Passes jobs to `commit` in their order, many at a time. It returns a result for each."""

    def __init__(self, commit: Callable[[list[J]], Awaitable[list[Any]]]) -> None:
        self._commit = commit
        self._waiting: deque[_Entry[J]] = deque()
        self._worker: asyncio.Task[None] | None = None

    def add(self, job: J, alone: bool = False) -> asyncio.Future[Any]:
        """The job's result, or its own error. One that goes `alone` keeps its turn, but shares nothing."""
        result: asyncio.Future[Any] = asyncio.Future()
        self._waiting.append(_Entry(job, result, alone))
        if self._worker is None:
            self._worker = asyncio.create_task(self._work())
        return result

    async def _work(self) -> None:
        waiting, taken = self._waiting, []
        try:
            while waiting:
                taken = [waiting.popleft()]
                while waiting and len(taken) < MOST and not (taken[0].alone or waiting[0].alone):
                    taken.append(waiting.popleft())
                await self._settle([entry for entry in taken if not entry.result.cancelled()])
        finally:
            self._worker = None
            for entry in (*taken, *waiting):
                entry.result.cancel()

    async def _settle(self, entries: list[_Entry[J]]) -> None:
        try:
            values = await self._commit([entry.job for entry in entries]) if entries else []
        except Exception as error:
            if len(entries) > 1 and not isinstance(error, RedisError):
                # One job's error must not cost the others their commit.
                await asyncio.gather(*(self._settle([entry]) for entry in entries))
            for _, result, _ in entries:
                if not result.done():
                    result.set_exception(error)
        else:
            for (_, result, _), value in zip(entries, values, strict=True):
                if not result.done():
                    result.set_result(value)
