"""Removing what has been closed for longer than SAYSO_RETENTION. The audit log is not touched."""

import asyncio
from functools import partial

import structlog
from redis.exceptions import RedisError

from sayso_bot.logs import where
from sayso_core.retention import purge
from sayso_store import feed, waiting
from sayso_store.store import Store

log = structlog.get_logger()
PAGE = 50


class Retention:
    def __init__(self, store: Store, seconds: float) -> None:
        self._store = store
        self._seconds = seconds

    async def run(self) -> None:
        """Purge every request, batch and feed entry whose time is up."""
        store, before = self._store, self._store.now() - self._seconds
        await feed.trim(store, before)
        # Batches come first, because their items wait for them.
        if removed := sum([await self._walk(listed, before) for listed in ("closed:batches", "closed")]):
            log.info("purged", records=removed)
            # This forgets the gates and reviewers that nothing waits for.
            await waiting.depths(store.redis)

    async def _walk(self, listed: str, before: float) -> int:
        """Purge the head of a list, stepping over the records that must stay. Returns how many went."""
        removed = staying = 0
        while names := (await waiting.page(self._store.redis, listed, staying, PAGE, before)):
            gone = sum(await asyncio.gather(*(self._purge(name, before) for name in names)))
            staying += len(names) - gone
            removed += gone
        return removed

    async def _purge(self, name: str, before: float) -> bool:
        try:
            return await self._store.change(partial(purge, name=name, before=before))
        except RedisError:
            raise
        except Exception as error:
            log.error("purge_failed", record=name, error=where(error))
            return False
