"""Heartbeats: whether a bot and a worker run, which platforms are served, and whether the clock stepped."""

import asyncio
from collections.abc import Collection

import structlog

from sayso_core.protocol import keys
from sayso_store import alarms
from sayso_store.commit import GROUP, LANES, list_key
from sayso_store.connection import Script, StoreError
from sayso_store.store import Store

log = structlog.get_logger()
LASTS = 2.5
WORKER_LASTS = 6
_SERVED = keys.PREFIX + "platforms"
_CLOCK = keys.PREFIX + "clock"
WORKER_ALIVE = keys.PREFIX + "worker-alive"
_ANNOUNCE_WORKER = Script(f"redis.call('SET', '{WORKER_ALIVE}', 1, 'EX', {WORKER_LASTS})")

# ARGV: the platforms. Returns how far the clock has stepped back since any bot's last beat. Whatever was to
# happen within an hour of that beat then moves back as far. That is safe, because due work is only a reason
# to look: a deadline that has not come is put back on its list.
_ANNOUNCE = Script(f"""
local call = redis.call
local time = call('TIME')
local now = time[1] + time[2] / 1e6
local last = tonumber(call('SET', '{_CLOCK}', now, 'GET')) or now
local expiry = call('PEXPIRETIME', '{keys.ALIVE}')
last = math.max(last, expiry / 1000 - {LASTS})
local function move(key)
  for _, name in ipairs(call('ZRANGE', key, now, last + 3601, 'BYSCORE')) do
    call('ZINCRBY', key, now - last, name)
  end
end
local function each(pattern, act)
  local cursor = '0'
  repeat
    local page = call('SCAN', cursor, 'MATCH', pattern, 'COUNT', 10000)
    for _, key in ipairs(page[2]) do act(key) end
    cursor = page[1]
  until cursor == '0'
end
if last > now + 1 then
  call('DEL', '{_SERVED}')
  move('{LANES}')
  each('{list_key("due:*")}', move)
  -- This restarts the age of what has been read, by which it is taken over.
  each('{keys.queue("*")}', function(queue)
    redis.pcall('XAUTOCLAIM', queue, '{GROUP}', '{GROUP}', 0, 0, 'COUNT', 10000, 'JUSTID')
  end)
end
-- The loops worked out their pauses by the clock as it was.
if last > now + 1 or expiry < 0 then call('PUBLISH', '{alarms.CHANNEL}', '{alarms.ALL} 0') end
call('SET', '{keys.ALIVE}', 1, 'PX', {int(LASTS * 1000)})
for _, platform in ipairs(ARGV) do call('ZADD', '{_SERVED}', now, platform) end
return math.floor(last - now)
""")


async def announce(store: Store, platforms: Collection[str]) -> float:
    """Show that a bot serves these platforms, and bring due work along if Redis's clock stepped back.

    Returns the seconds until it should do so again.
    """
    if (seconds := await _ANNOUNCE.run(store.redis, *platforms)) > 0:
        log.warning("redis_clock_stepped_back", seconds=seconds)
    return alarms.LOOK_EVERY


async def beat(store: Store, platforms: Collection[str]) -> None:
    """Show that a bot still runs. It takes one command, which also fails if the clock has stepped."""
    # After a step forward the key has expired, and after a step back it would expire sooner than before.
    if not await store.redis.call("PEXPIRE", keys.ALIVE, int(LASTS * 1000), "GT"):
        await announce(store, platforms)


async def announce_worker(store: Store) -> float:
    """Show that a worker runs. Returns the seconds until it should do so again."""
    if not await store.redis.call("EXPIRE", WORKER_ALIVE, WORKER_LASTS):
        await _ANNOUNCE_WORKER.run(store.redis)
    return 2


async def running(store: Store) -> tuple[bool, bool]:
    """Whether a bot is running, and whether a worker is."""
    bot, worker = await store.redis.call("MGET", keys.ALIVE, WORKER_ALIVE)
    return bool(bot), bool(worker)


async def check_platforms(store: Store, platforms: Collection[str]) -> None:
    """Refuse a bot that lacks a platform which another serves: it would find everyone there unreachable."""

    async def lacking(since: float) -> list[str]:
        served = await store.redis.call("ZRANGE", _SERVED, since, store.now() + LASTS, "BYSCORE")
        return [name.decode() for name in served if name.decode() not in platforms]

    asked = store.now()
    if await lacking(asked - alarms.LOOK_EVERY - LASTS) and await store.redis.call("EXISTS", keys.ALIVE):
        # That may have been the last word of the bot that this one replaces, so any that runs must repeat it.
        await store.redis.call(*alarms.ring(alarms.PRESENCE))
        await asyncio.sleep(LASTS)
        for name in await lacking(asked):
            raise StoreError(
                f"Another replica serves {name.title()}, and this one has no {name.upper()}_ settings. Give "
                f"it the same ones. To turn {name.title()} off, stop every replica first."
            )
