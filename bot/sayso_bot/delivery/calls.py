"""Every call to a chat platform goes through here: pacing, Retry-After, and how the platform is doing."""

from collections import Counter
from collections.abc import Awaitable, Callable, Mapping
from typing import TypeVar

import structlog

from sayso_bot.metrics import Metrics
from sayso_core.outbox.platform import Call, Outage, Platform, Throttled
from sayso_store.pacing import Pacer, Wait
from sayso_store.store import Store

log = structlog.get_logger()
T = TypeVar("T")
IN_FLIGHT = 128
"""The most calls at once to each platform, so that one which hangs cannot starve the other."""


class Calls:
    def __init__(
        self, store: Store, platforms: Mapping[str, Platform], pacing: bool, metrics: Metrics
    ) -> None:
        self.platforms = platforms
        self.memory = {name: platform.remember_for for name, platform in platforms.items()}
        self.trouble = dict.fromkeys(platforms, "")
        """Why the latest call to each platform failed, or an empty string."""
        self._store = store
        self._pacer = Pacer(store, pacing)
        self._metrics = metrics
        self._in_flight: Counter[str] = Counter()

    async def make(
        self,
        name: str,
        kind: Call,
        conversation: str,
        call: Callable[[], Awaitable[T]],
        urgent: bool = False,
        message: str = "",
    ) -> T:
        """Make one call, if the platform's rates allow it now. Otherwise raise `Wait`."""
        rates = self.platforms[name].rates(kind, conversation, message)
        if self._in_flight[name] >= IN_FLIGHT and not urgent:
            raise Wait(f"{name}:busy", self._store.now() + 0.05)
        try:
            await self._pacer.admit(rates, urgent)
        except Wait:
            self._metrics.throttled.labels(name, "pacing").inc()
            raise
        self._in_flight[name] += 1
        try:
            result = await call()
        except Throttled as throttled:
            self._metrics.throttled.labels(name, "429").inc()
            raise await self._pacer.hold(rates[0], throttled.seconds) from None
        except Outage as outage:
            self._metrics.failures.labels(name).inc()
            self.report(name, str(outage))
            raise
        finally:
            self._in_flight[name] -= 1
        # The search for a lost post comes between two tries, and can work while every post fails.
        if rates and kind != "recover":
            self.report(name, "")
        return result

    def report(self, name: str, trouble: str) -> None:
        if bool(trouble) != bool(self.trouble[name]):
            log.warning(
                "platform_failing" if trouble else "platform_recovered", platform=name, reason=trouble
            )
        self.trouble[name] = trouble
