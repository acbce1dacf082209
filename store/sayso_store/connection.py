"""What the store needs of a Redis connection."""

import hashlib
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Iterator, Sequence
from typing import Any, Protocol

from redis.exceptions import NoScriptError

Arg = str | bytes | int | float
Command = tuple[str | float | None, ...]
"""One write of a commit. Only a score may be a number, since Lua can spell a whole one as 1e+8."""


class Connection(Protocol):
    """A link to Redis, which sends a command again if its reply was lost. Calls raise `RedisError`."""

    connects: int

    @property
    def replicated(self) -> bool:
        """Whether a durable call may have a replica to wait for."""

    def call(self, *command: Arg, durable: bool = False, blocks: float = 0) -> Awaitable[Any]: ...

    def subscribe(self, channel: str) -> AsyncGenerator[bytes | None, None]:
        """Yields None once subscribed, then each message. Raises when the subscription breaks."""


class StoreError(Exception):
    """A problem with the store that the operator must mend. The message says how."""


class CommitFailed(StoreError):
    """Redis began a commit and hit an error in it. Unlike an outage, this does not pass by itself."""


class Script:
    """A Lua script. One without `writes` also runs while Redis refuses writes."""

    def __init__(self, source: str, when_full: bool = True, writes: bool = True) -> None:
        # Work on what is already stored goes on when Redis is full. New requests are refused at the queue.
        flags = "no-writes" if not writes else "allow-oom" if when_full else ""
        self._source = f"#!lua flags={flags}\n{source}"
        self._sha = hashlib.sha1(self._source.encode(), usedforsecurity=False).hexdigest()

    async def run(self, redis: Connection, *args: Arg, durable: bool = False) -> Any:
        try:
            return await redis.call("EVALSHA", self._sha, 0, *args, durable=durable)
        except NoScriptError:
            return await redis.call("EVAL", self._source, 0, *args, durable=durable)


async def scan(redis: Connection, pattern: str, *options: Arg) -> AsyncIterator[list[bytes]]:
    """Pages of the keys that fit a pattern. `options` are those of SCAN."""
    cursor = None
    while cursor != b"0":
        cursor, page = await redis.call("SCAN", cursor or 0, "MATCH", pattern, "COUNT", 1000, *options)
        yield page


def pairs(reply: Sequence[Any]) -> Iterator[tuple[Any, Any]]:
    """A flat reply as its fields and values, or its members and scores."""
    return zip(reply[::2], reply[1::2], strict=True)
