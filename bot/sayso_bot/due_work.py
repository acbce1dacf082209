"""Timers, retries, and mail that another process left."""

import asyncio

import structlog
from redis.exceptions import RedisError

from sayso_bot.desk import Desk
from sayso_bot.logs import where
from sayso_core.rules import revisit
from sayso_store import due

log = structlog.get_logger()
LONGEST_PAUSE = 0.25
TURN_LEASE = 2.0
"""It only has to last until the commit, which takes a delivery's own lease."""


async def turn(desk: Desk, kind: str) -> float:
    """Do the "clock" or "mail" work that is due, and return the seconds until it is worth looking again."""

    async def work(name: str) -> None:
        try:
            await desk.act(lambda change: revisit(change, name, kind), name)
        except RedisError:
            raise
        except Exception as error:
            log.error("due_work_failed", error=where(error))

    names, wait = await due.take(desk.store, kind, lease=TURN_LEASE)
    await asyncio.gather(*map(work, names))
    return 0 if names else min(wait, LONGEST_PAUSE)
