"""Loops that sleep until their next work is due, or until an alarm from any process says that some is."""

import asyncio
import math
import time
from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import aclosing, suppress

from redis.exceptions import ConnectionError, TimeoutError

from sayso_store import alarms
from sayso_store.store import Store

Turn = Callable[[], Awaitable[float]]
RETRY_AFTER = 0.25


class _Alarm:
    """Rings at the earliest time that it has been set for since it was last reset."""

    def __init__(self) -> None:
        self.rung = asyncio.Event()
        self._at = math.inf
        self._timer: asyncio.Handle | None = None

    def set(self, seconds: float) -> None:
        if (at := time.monotonic() + seconds) < self._at:
            if self._timer:
                self._timer.cancel()
            self._at, self._timer = at, asyncio.get_running_loop().call_later(max(0, seconds), self.rung.set)

    def reset(self) -> None:
        if self._timer:
            self._timer.cancel()
        self._at = math.inf
        self.rung.clear()


class Alarms:
    """One process's alarms. `listen` must be among its loops."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._alarms: defaultdict[str, _Alarm] = defaultdict(_Alarm)

    def waking(self, name: str, turn: Turn) -> Turn:
        """The turn, followed by its own pause, which ends early at this alarm or after `LOOK_EVERY`."""
        alarm = self._alarms[name]

        async def turn_and_sleep() -> float:
            alarm.reset()
            if (pause := await turn()) > 0:
                alarm.set(min(pause, alarms.LOOK_EVERY))
                await alarm.rung.wait()
            return 0

        return turn_and_sleep

    def ring(self, name: str, at: float = 0) -> None:
        """Have a loop of this process look at this time, at the latest."""
        for own, alarm in self._alarms.items():
            if name in (own, alarms.ALL):
                alarm.set(at - self._store.now())

    async def listen(self) -> float:
        """Pass on alarms until the subscription breaks, or the store reconnects, perhaps to a new primary."""
        hearing, connects = asyncio.create_task(self._hear()), self._store.redis.connects
        try:
            while connects == self._store.redis.connects:
                if (await asyncio.wait([hearing], timeout=RETRY_AFTER))[0]:
                    hearing.result()
                    return RETRY_AFTER
            return 0
        finally:
            # While there is no subscription, this makes the loops poll.
            self.ring(alarms.ALL)
            hearing.cancel()
            await asyncio.wait([hearing])

    async def _hear(self) -> None:
        # The other loops report a Redis that is away.
        with suppress(ConnectionError, TimeoutError):
            async with aclosing(self._store.redis.subscribe(alarms.CHANNEL)) as messages:
                async for message in messages:
                    # A new subscription may have missed anything.
                    name, _, at = message.decode().partition(" ") if message else (alarms.ALL, "", "0")
                    self.ring(name, float(at))
