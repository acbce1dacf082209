"""The Redis transport."""

import asyncio
import time
from collections.abc import AsyncGenerator, Sequence
from contextlib import aclosing
from typing import Any

from redis.exceptions import AuthenticationError, NoPermissionError, OutOfMemoryError, RedisError

from sayso.transport.contract import Denied
from sayso.transport.link import Arg, Link
from sayso_core.protocol import keys
from sayso_core.protocol.errors import Unavailable

FAILOVER_PATIENCE = 10.0
"""How long a call is retried under Sentinel, while a new primary gets the agents' credentials."""


class RedisTransport:
    def __init__(self, url: str, agent: str) -> None:
        self._link = Link(url, hasty=True)
        self._agent = agent
        self._patience = FAILOVER_PATIENCE if url.partition(":")[0].endswith("+sentinel") else 0

    async def send(self, message: bytes) -> None:
        await self._call("XADD", keys.queue(self._agent), "*", "m", message, durable=True)

    async def read(self, ids: Sequence[str]) -> list[bytes | None]:
        answers: list[bytes | None] = await self._call("MGET", *(keys.answer(self._agent, id) for id in ids))
        return answers

    async def bot_is_running(self) -> bool:
        return await self._call("GET", keys.ALIVE) is not None

    async def listen(self) -> AsyncGenerator[bytes | None, None]:
        try:
            async with aclosing(self._link.subscribe(keys.wake(self._agent))) as messages:
                async for message in messages:
                    yield message
        except RedisError as error:
            raise self._explain(error) from None

    async def close(self) -> None:
        await self._link.close()

    async def _call(self, *command: Arg, durable: bool = False) -> Any:
        give_up = time.monotonic() + self._patience
        while True:
            try:
                return await self._link.call(*command, durable=durable)
            except RedisError as error:
                if time.monotonic() >= give_up or isinstance(error, OutOfMemoryError):
                    raise self._explain(error) from None
            await asyncio.sleep(0.25)

    def _explain(self, error: RedisError) -> Unavailable:
        if isinstance(error, AuthenticationError | NoPermissionError):
            fix = f"`sayso agent rotate {self._agent}` prints a new SAYSO_URL"
            return Denied(f"Redis refused the credential of the agent {self._agent}; {fix}.")
        if isinstance(error, OutOfMemoryError):
            return Unavailable("Redis is out of memory and takes no new requests; ask its operator for more.")
        return Unavailable(f"Cannot reach Sayso's Redis ({error}). Is it running, and is SAYSO_URL right?")
