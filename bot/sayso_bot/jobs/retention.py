"""Removing what has been closed for longer than SAYSO_RETENTION. The audit log is not touched."""

import asyncio
from functools import partial

import structlog
from redis.exceptions import RedisError

from sayso_bot.logs import where
from sayso_core import rules
from sayso_store import feed, waiting
from sayso_store.commit import list_key
from sayso_store.store import Store

log = structlog.get_logger()
EVERY = 60
PAGE = 50


class Retention:
    def __init__(self, store: Store, seconds: float) -> None:
        self._store = store
        self._seconds = seconds
        self._staying = {"closed:batches": 0, "closed": 0}
        """How many at the head of each list cannot go yet. A sweep that runs out of time resumes there."""

    async def sweep(self, _: str = "") -> None:
        store, before = self._store, self._store.now() - self._seconds
        await feed.trim(store, before)
        # Batches come first, because their items wait for them.
        if removed := sum([await self._walk(listed, before) for listed in self._staying]):
            log.info("purged", records=removed)
        self._staying = dict.fromkeys(self._staying, 0)
        # This forgets the gates and reviewers that nothing waits for.
        await waiting.depths(store.redis)

    async def _walk(self, listed: str, before: float) -> int:
        removed = 0
        while True:
            start = self._staying[listed]
            page = await self._store.redis.call(
                "ZRANGE", list_key(listed), start, start + PAGE - 1, "WITHSCORES"
            )
            names = [
                name.decode() for name, at in zip(page[::2], page[1::2], strict=True) if float(at) <= before
            ]
            if not names:
                return removed
            gone = sum(await asyncio.gather(*(self._purge(name, before) for name in names)))
            self._staying[listed] += len(names) - gone
            removed += gone

    async def _purge(self, name: str, before: float) -> bool:
        try:
            return await self._store.change(partial(rules.purge, name=name, before=before))
        except RedisError:
            raise
        except Exception as error:
            log.error("purge_failed", record=name, error=where(error))
            return False
