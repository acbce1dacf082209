"""Asking the sentinels whether a server is still the primary."""

import asyncio
import time
from contextlib import suppress
from typing import Any

from redis.exceptions import RedisError

PATIENCE = 2.0
NEWS_SPREADS = 3.0
"""Seconds after a promotion by which every sentinel has heard of it."""
ASK_SILENT_EVERY = 30.0


class Sentinels:
    """A service's sentinels. All are asked, since only a failover's leader knows of it from the start."""

    def __init__(self, pool: Any) -> None:
        self._service = pool.service_name
        self._clients = list(pool.sentinel_manager.sentinels)
        self._silent_since: dict[int, float] = {}
        self._skip_until: dict[int, float] = {}

    async def confirm(self, host: str, port: int, wary: bool) -> bool:
        """Whether this server is the primary. With `wary`, a newly silent sentinel counts as a no."""
        views = [view for view in await asyncio.gather(*map(self._ask, range(len(self._clients)))) if view]
        if not views:
            self._skip_until.clear()
            return False
        if wary and any(time.monotonic() < since + NEWS_SPREADS for since in self._silent_since.values()):
            return False
        if any("failover_in_progress" in view["flags"] for view in views):
            return False
        newest = max(views, key=lambda view: view["config-epoch"])
        return (newest["ip"], newest["port"]) == (host, port)

    async def _ask(self, at: int) -> Any:
        if time.monotonic() < self._skip_until.get(at, 0):
            return None
        with suppress(TimeoutError):
            async with asyncio.timeout(PATIENCE):
                # The first try may only find that an idle connection has died.
                for _ in range(2):
                    with suppress(RedisError):
                        view = await self._clients[at].sentinel_master(self._service)
                        self._silent_since.pop(at, None)
                        return view
        now = time.monotonic()
        # One whose host is gone must not hold up every check.
        if now > self._silent_since.setdefault(at, now) + NEWS_SPREADS:
            self._skip_until[at] = now + ASK_SILENT_EVERY
        return None

    async def close(self) -> None:
        for client in self._clients:
            await client.aclose()
