"""Due work. Taking it only postpones it, so that what a dead replica took comes due again."""

from sayso_store import alarms
from sayso_store.commit import LANES, list_key
from sayso_store.connection import Script
from sayso_store.pacing import LONGEST_WAIT
from sayso_store.store import Store

LEASE = 12.0
"""A little longer than a call to a chat platform may take."""
LANE_STEP = 0.01

# ARGV: the list, how many to take, the lease in seconds, and whether it recurs. Returns the time, when the
# list is next due, and the names. For outboxes it first lets the head of each lane through: see `pacing`.
_TAKE = Script(f"""
local call, list = redis.call, ARGV[1]
local time = call('TIME')
local now = time[1] + time[2] / 1e6
local function first(key) return tonumber(call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]) or now + 3600 end
local soonest = now + 3600
if list == '{list_key("due:outbox")}' and call('EXISTS', '{LANES}') == 1 then
  local lanes = call('ZRANGE', '{LANES}', '-inf', now, 'BYSCORE', 'LIMIT', 0, 64)
  lanes[#lanes + 1] = call('ZRANGE', '{LANES}', now + {LONGEST_WAIT} + 1, '+inf', 'BYSCORE', 'LIMIT', 0, 1)[1]
  for _, lane in ipairs(lanes) do
    local heads = call('ZPOPMIN', '{list_key("lane:")}' .. lane, lane:sub(-5) == ':busy' and 16 or 1)
    for at = 1, #heads, 2 do call('ZADD', list, 0, heads[at]) end
    if #heads == 0 then call('ZREM', '{LANES}', lane)
    else call('ZADD', '{LANES}', now + {LANE_STEP}, lane) end
  end
  soonest = first('{LANES}')
end
if ARGV[4] == '1' then call('ZADD', list, 'NX', 0, '') end
local names, due = {{}}, first(list)
if due <= now then
  names = call('ZRANGE', list, '-inf', now, 'BYSCORE', 'LIMIT', 0, ARGV[2])
  for _, name in ipairs(names) do call('ZADD', list, now + ARGV[3], name) end
  due = first(list)
end
return {{time, tostring(math.min(soonest, due) - now), names}}
""")
_POSTPONE = Script("redis.call('ZADD', ARGV[1], 'XX', ARGV[2], ARGV[3])")


async def take(
    store: Store, kind: str, count: int = 64, lease: float = LEASE, recurring: bool = False
) -> tuple[list[str], float]:
    """The names of the records whose `kind` of work is due, and the seconds until more is.

    Work that is `recurring` has no record. It has one empty name, which comes due again after each lease.
    """
    time, wait, names = await _TAKE.run(store.redis, list_key(f"due:{kind}"), count, lease, int(recurring))
    store.set_clock(time)
    return [name.decode() for name in names], float(wait)


async def postpone(store: Store, kind: str, name: str, until: float) -> None:
    """Set when a record's work is next due, unless it has left the list."""
    await _POSTPONE.run(store.redis, list_key(f"due:{kind}"), until, name)
    if until < store.now() + alarms.SOON:
        await store.redis.call(*alarms.ring(kind, until))
