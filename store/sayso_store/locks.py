"""Locks by name, within one process."""

import asyncio
from collections import deque
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager


class Locks:
    """A lock for each name, first come first served. One that nobody waits for costs only a dict's entry."""

    def __init__(self) -> None:
        self._waiting: dict[str, deque[asyncio.Future[None]]] = {}

    async def acquire(self, name: str) -> None:
        if name not in self._waiting:
            self._waiting[name] = deque()
            return
        turn = asyncio.get_running_loop().create_future()
        self._waiting[name].append(turn)
        try:
            await turn
        except asyncio.CancelledError:
            if not turn.cancelled():
                self.release(name)
            raise

    def release(self, name: str) -> None:
        waiting = self._waiting[name]
        while waiting:
            if not (turn := waiting.popleft()).cancelled():
                turn.set_result(None)
                return
        del self._waiting[name]

    @asynccontextmanager
    async def __getitem__(self, name: str) -> AsyncIterator[None]:
        await self.acquire(name)
        try:
            yield
        finally:
            self.release(name)
