"""Whether the store still has every change that was committed. Each commit checks this before it writes."""

from sayso_core.protocol.keys import PREFIX
from sayso_store.connection import Connection, Script

LOG = PREFIX + "log"
LOG_HEAD = PREFIX + "log-head"
UNFINISHED = PREFIX + "unfinished"
"""A commit counts this up before its writes and down after them. Above 0, Redis has kept half of one."""
RESTORED = PREFIX + "restored"
"""`LOADING` during a restore, and then the backup's time until a process has dealt with the restore."""
LOADING = "loading"
TOUCHED = PREFIX + "backup:touched"
"""The keys that commits have written since a backup read them. It exists only during a backup."""

# `damage` names what is wrong, given the head and the id of the latest entry that the caller has seen. The
# log may have grown back past that entry, so the one after it must be its successor. If that has a higher
# number still, the entries between were archived.
DAMAGE = f"""
local call = redis.call
local head, unfinished, restored = unpack(call('MGET', '{LOG_HEAD}', '{UNFINISHED}', '{RESTORED}'))
head = head or '0:'
local function damage(seen, id)
  if restored then return restored == '{LOADING}' and restored or 'restored' end
  if unfinished and unfinished ~= '0' then return 'commit_torn' end
  if head == seen then return false end
  local number, hash = string.match(seen, '(%d+):(%x*)')
  number = tonumber(number)
  if (tonumber(string.match(head, '%d+')) or 0) <= number then return 'log_went_back' end
  local after = call('XRANGE', '{LOG}', '(' .. id, '+', 'COUNT', 1)[1]
  local step = after and (tonumber(after[2][2]) or 0) - number or 2
  return (step < 1 or step == 1 and after[2][4] ~= hash) and 'log_went_back'
end
"""

# ARGV: a head and an id. Returns the damage if any, the head and the id of the latest entry, and the time.
EXAMINE = Script(
    f"""{DAMAGE}
local last = head == ARGV[1] and {{ARGV[2]}} or call('XREVRANGE', '{LOG}', '+', '-', 'COUNT', 1)[1]
local id = last and last[1] or call('GET', '{PREFIX}log-archived') or '0-0'
return {{damage(ARGV[1], ARGV[2]) or '', head, id, call('TIME')}}
""",
    writes=False,
)


async def unchanged(redis: Connection, seen: str) -> bool:
    """Whether the log still ends at this head, with nothing amiss. It takes one command; `EXAMINE`, three."""
    head, unfinished, restored = await redis.call("MGET", LOG_HEAD, UNFINISHED, RESTORED)
    return (head or b"0:") == seen.encode() and unfinished in (None, b"0") and restored is None
