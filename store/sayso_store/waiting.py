"""Counting, paging and crossing the lists of requests, inside Redis."""

import math
from collections.abc import Sequence

from sayso_store.commit import WAITING, list_key
from sayso_store.connection import Connection, Script, pairs

# Forgets the names of lists that have emptied. The commit adds them again.
_DEPTHS = Script(f"""
local call, found = redis.call, {{}}
for _, name in ipairs(call('SMEMBERS', '{WAITING}')) do
  local key = '{list_key("")}' .. name
  local oldest = call('ZRANGE', key, 0, 0, 'WITHSCORES')[2]
  if oldest then found[#found + 1] = {{name, call('ZCARD', key), oldest}}
  else call('SREM', '{WAITING}', name) end
end
return found
""")

# ARGV: how many names to return, then the lists. It walks the shortest list only as far as it must.
_COMMON = Script("""
local call, lists, found = redis.call, {unpack(ARGV, 2)}, {}
table.sort(lists, function(a, b) return call('ZCARD', a) < call('ZCARD', b) end)
local total = #lists == 1 and call('ZCARD', lists[1]) or call('ZINTERCARD', #lists, unpack(lists))
local wanted, start = math.min(total, tonumber(ARGV[1])), 0
while #found < wanted do
  local names, absent = call('ZRANGE', lists[1], start, start + 999), {}
  for other = 2, #lists do
    local scores = call('ZMSCORE', lists[other], unpack(names))
    for at = 1, #names do absent[at] = absent[at] or not scores[at] end
  end
  for at, name in ipairs(names) do
    if not absent[at] and #found < wanted then found[#found + 1] = name end
  end
  start = start + 1000
end
return {found, total}
""")


async def depths(redis: Connection) -> dict[str, tuple[int, float]]:
    """For each gate:NAME and reviewer:EMAIL, how many requests are open and when the oldest was asked."""
    rows = await _DEPTHS.run(redis)
    return {name.decode().removeprefix("waiting:"): (count, float(oldest)) for name, count, oldest in rows}


async def page(
    redis: Connection, listed: str, start: int, count: int, until: float = math.inf, newest: bool = False
) -> list[str]:
    """The records from this position on a list, leaving out any whose score is above `until`."""
    rows = await redis.call(
        "ZRANGE", list_key(listed), start, start + count - 1, "WITHSCORES", *["REV"] * newest
    )
    return [name.decode() for name, at in pairs(rows) if float(at) <= until]


async def on_all(redis: Connection, lists: Sequence[str], limit: int) -> tuple[list[str], int]:
    """The oldest records that are on every one of these lists, and how many there are in all."""
    names, total = await _COMMON.run(redis, limit, *map(list_key, lists))
    return [name.decode() for name in names], total
