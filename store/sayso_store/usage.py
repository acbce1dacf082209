"""How many bytes of Redis each agent's requests take, from their asking until they are purged."""

from collections import Counter
from collections.abc import Iterable
from typing import Any

from pydantic import ByteSize

from sayso_core.change import Change
from sayso_core.protocol.keys import PREFIX
from sayso_core.stored import encode
from sayso_store.connection import Command, Connection, pairs

HELD = PREFIX + "held"
"""A sorted set of agents by bytes. Each request has a set of its own, with its share under its agent."""
OVERHEAD = 2048


def limit(chosen: int | None, maxmemory: int) -> int:
    """The most that one agent may hold. By default it leaves half of Redis to the others."""
    return chosen or maxmemory // 2 or 2 * 1024**3


def readable(size: int) -> str:
    return ByteSize(size).human_readable(separator=" ")


def estimate(ask: Any, files: Iterable[bytes] = ()) -> int:
    """The bytes that a request takes. Its ask is kept in its record, in the log and in its answer."""
    return OVERHEAD + 3 * len(encode(ask)) + sum(map(len, files))


def commands(change: Change) -> list[Command]:
    """The commands that count what this change adds and purges."""
    out: list[Command] = []
    for name, event in change.events:
        if event["event"] == "asked":
            files = (data for key, data in change.files.items() if data and event["request"] in key)
            size, agent = estimate(event, files), event["agent"]
            out += ("ZINCRBY", HELD, size, agent), ("ZINCRBY", f"{HELD}:{name}", size, agent)
    for name, record in change.written.items():
        if record is None and name.startswith("request:"):
            share = f"{HELD}:{name}"
            out += ("ZUNIONSTORE", HELD, "2", HELD, share, "WEIGHTS", "1", "-1"), ("DEL", share)
    return out


async def by_agent(redis: Connection) -> Counter[str]:
    rows = await redis.call("ZRANGE", HELD, 0, -1, "WITHSCORES")
    return Counter({agent.decode(): int(size) for agent, size in pairs(rows)})
