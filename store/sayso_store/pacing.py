"""Keeping within a platform's rates, across replicas.

Work that a limit turns away waits in that limit's lane, in order of age, and only the head of a lane is tried
again. So a backlog costs nothing while it waits, and holds up nobody behind another limit.
"""

import time
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import chain

from sayso_core.outbox.platform import Rate
from sayso_core.protocol.keys import PREFIX
from sayso_store.connection import Arg, Script
from sayso_store.store import Store

LONGEST_WAIT = 60
"""No lane is told to wait longer, so one that seems to dates from before Redis's clock stepped back."""

# A call or a hold that is dated in the future is from before such a step too, and does not count.
# Each rate keeps the times of its latest calls. ARGV, for each rate: its name, how many times to keep and
# for how many seconds, the number of limits, and each limit's calls and seconds.
_PACE = Script(f"""
local call = redis.call
local time = call('TIME')
local now, at, rates = time[1] + time[2] / 1e6, 1, {{}}
local function after(since, seconds) return since and tonumber(since) < now + 1 and since + seconds or 0 end
while ARGV[at] do
  local key = '{PREFIX}rate:' .. ARGV[at]
  local free = after(string.match(call('GET', '{PREFIX}hold:' .. ARGV[at]) or '', '(%S+) (%S+)'))
  for limit = at + 4, at + 2 + 2 * ARGV[at + 3], 2 do
    free = math.max(free, after(call('LINDEX', key, ARGV[limit] - 1), ARGV[limit + 1]))
  end
  if free > now then return {{ARGV[at], string.format('%.4f', math.min(free, now + {LONGEST_WAIT}))}} end
  rates[key] = at
  at = at + 4 + 2 * ARGV[at + 3]
end
for key, rate in pairs(rates) do
  call('LPUSH', key, string.format('%.4f', now))
  call('LTRIM', key, 0, ARGV[rate + 1] - 1)
  call('EXPIRE', key, ARGV[rate + 2])
end
""")


@dataclass
class Wait(Exception):
    lane: str
    until: float


class Pacer:
    def __init__(self, store: Store, on: bool) -> None:
        self._store = store
        self._on = on
        self._holds: dict[str, float] = {}

    async def admit(self, rates: Sequence[Rate], urgent: bool = False) -> None:
        """Count one call against every rate, or against none and raise `Wait`."""
        if self._holds:
            now = time.monotonic()
            self._holds = {name: until for name, until in self._holds.items() if until > now}
            for rate in rates:
                if rate.name in self._holds:
                    raise self._wait(rate.name, self._holds[rate.name] - now)
        if not (self._on and rates):
            return
        args: list[Arg] = []
        for rate in rates:
            limits = rate.limits if urgent else rate.limits + rate.backlog
            most, longest = map(max, zip(*rate.limits, strict=True))
            args += (rate.name, most, int(longest) + 1, len(limits), *chain.from_iterable(limits))
        if refusal := await _PACE.run(self._store.redis, *args):
            # What follows a click has a lane of its own, so that it never queues behind a backlog.
            raise Wait(refusal[0].decode() + (":urgent" if urgent else ""), float(refusal[1]))

    async def hold(self, rate: Rate, seconds: float) -> Wait:
        """Hold back every replica's calls at this rate, as a Retry-After asks."""
        seconds = min(max(seconds, 0.1), 3600)
        self._holds[rate.name] = time.monotonic() + seconds
        wait, hold = self._wait(rate.name, seconds), f"{self._store.now()} {seconds}"
        await self._store.redis.call("SET", f"{PREFIX}hold:{rate.name}", hold, "PX", int(seconds * 1000))
        return wait

    def _wait(self, lane: str, seconds: float) -> Wait:
        return Wait(lane, self._store.now() + min(seconds, LONGEST_WAIT))
