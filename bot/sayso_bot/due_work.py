"""Timers, retries, and outboxes that another process left."""

import asyncio
from collections.abc import Awaitable, Callable
from functools import partial

import structlog
from redis.exceptions import RedisError

from sayso_bot.logs import where
from sayso_bot.transactions import Transactions
from sayso_core.due import Held, revisit, sweep_request
from sayso_core.people.membership import GroupCheck
from sayso_core.sweeps import Sweep, advance_sweep
from sayso_store import due
from sayso_store.backlog import caught_up
from sayso_store.commit import list_key

log = structlog.get_logger()
PAGE, PAGE_LEASE = 100, 5.0
TURN_LEASE = 2.0
"""It only has to last until the commit, which takes a delivery's own lease."""


async def turn(transactions: Transactions, kind: str, check_groups: Callable[[], Awaitable[None]]) -> float:
    """Do the "clock" or "outbox" work that is due, and return the seconds until more is."""

    async def work(name: str) -> None:
        try:
            if name.startswith(f"{Sweep.kind}:"):
                # A page can take longer than a turn's lease, and other replicas would then join in.
                await due.postpone(transactions.store, kind, name, transactions.store.now() + PAGE_LEASE)
                await sweep_page(transactions, name.partition(":")[2])
            elif name.startswith(f"{GroupCheck.kind}:"):
                await check_groups()
            else:
                await _revisit(transactions, name, kind)
        except RedisError:
            raise
        except Exception as error:
            log.error("due_work_failed", error=where(error))

    names, wait = await due.take(transactions.store, kind, lease=TURN_LEASE)
    await asyncio.gather(*map(work, names))
    return 0 if names else wait


async def _revisit(transactions: Transactions, name: str, kind: str) -> None:
    try:
        await transactions.run(partial(revisit, name=name, due=kind), name, shares=kind)
    except Held as held:
        # Otherwise it comes due again when its lease runs out.
        if await caught_up(transactions.store.redis, held.agent, held.until, transactions.store.now()):
            await transactions.run(partial(revisit, name=name, due=kind, caught_up=True), name, shares="held")


async def sweep_page(transactions: Transactions, listed: str) -> None:
    """Look at the next page of a list that is being swept."""
    sweep = await transactions.store.change(lambda change: change.get(Sweep, listed))
    if sweep is None:
        return
    call, key = transactions.store.redis.call, list_key(listed)
    last = await call("ZRANGE", key, f"({sweep.after!r}", "+inf", "BYSCORE", "LIMIT", PAGE, 1, "WITHSCORES")
    # A page ends after a score, not within one: the items of a batch share theirs.
    end = float(last[1]) if last else None
    names = await transactions.store.names(listed, low=f"({sweep.after!r}", high=end or "+inf")
    await transactions.run_on_each(names, lambda change, name: sweep_request(change, name, sweep), "sweeps")
    await transactions.run(lambda change: advance_sweep(change, sweep, end))
