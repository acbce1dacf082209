"""Reading the head of a person's queue, which is stored as one list for each `QueueKey`."""

from sayso_core.requests.queue import QueueKey, Section
from sayso_store.commit import list_key, queue_index
from sayso_store.connection import Connection, Script, pairs

# ARGV: the set of the lists' names, and the last position to read in each. Forgets lists that have emptied.
_HEADS = Script(f"""
local call, found = redis.call, {{}}
for _, name in ipairs(call('SMEMBERS', ARGV[1])) do
  local key = '{list_key("")}' .. name
  local size = call('ZCARD', key)
  if size > 0 then found[#found + 1] = {{name, size, call('ZRANGE', key, 0, ARGV[2], 'WITHSCORES')}}
  else call('SREM', ARGV[1], name) end
end
return found
""")


async def read_queue(redis: Connection, person: str, depth: int) -> list[Section]:
    """Each list of the queue with its size, and its first `depth` requests."""
    return [
        Section(
            QueueKey.of_list(name.decode())[1],
            size,
            [(float(score), id.decode().partition(":")[2]) for id, score in pairs(heads)],
        )
        for name, size, heads in await _HEADS.run(redis, queue_index(person), depth - 1)
    ]
