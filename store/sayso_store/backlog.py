"""Whether an agent's queue still holds messages from before some moment."""

from sayso_core.protocol import keys
from sayso_store.connection import Connection, Script

# A script, so that the message itself, which can be large, stays in Redis.
_ANY_BEFORE = Script("return #redis.call('XRANGE', ARGV[1], '-', ARGV[2], 'COUNT', 1)")


async def caught_up(redis: Connection, agent: str, until: float) -> bool:
    """Whether every message that the agent had queued by this time has been committed."""
    return not await _ANY_BEFORE.run(redis, keys.queue(agent), int(until * 1000) + 1)
