"""Whether an agent's queue still holds messages from before some moment."""

from sayso_core.protocol import keys
from sayso_store.connection import Connection, Script

# A script, so that the message itself, which can be large, stays in Redis.
_OLDEST = Script(
    "local first = redis.call('XRANGE', ARGV[1], '-', '+', 'COUNT', 1)[1] return first and first[1]"
)


async def caught_up(redis: Connection, agent: str, until: float, now: float) -> bool:
    """Whether every message that the agent had queued by this time has been committed."""
    oldest = await _OLDEST.run(redis, keys.queue(agent))
    # After Redis's clock has stepped back, ids are in the future and say nothing of when they were queued.
    return oldest is None or until + 0.001 < int(oldest.partition(b"-")[0]) / 1000 < now + 1
