"""Copying the store out of a Redis that is in use, and into another. It needs no administrator's commands.

A copy is a series of Redis commands. Keys are read a few at a time, while commits note each key that they
write. Those are read again, the last of them in one script, so the copy is of a single moment.
"""

import asyncio
import os
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import IO, Any

import hiredis

from sayso_core.protocol import keys
from sayso_store.audit.log import ARCHIVED
from sayso_store.audit.rewrite import COPY, COPYING
from sayso_store.commit import LANES, list_key
from sayso_store.connection import Arg, Connection, Script, StoreError, scan
from sayso_store.soundness import LOADING, LOG, LOG_HEAD, RESTORED, TOUCHED, UNFINISHED

_pack: Callable[[Any], bytes] = hiredis.pack_command
CHUNK = 1024 * 1024
FEW, MOST_ROUNDS = 500, 10
_QUEUES = keys.queue("").encode()
_LEFT_OUT = {name.encode() for name in (LOG, COPY, COPYING, TOUCHED, UNFINISHED, RESTORED, keys.ALIVE)}
_READ_LAST = tuple(name.encode() for name in (list_key("due:"), list_key("lane:"), LANES))
"""Taking due work moves records between these, outside any commit."""
DISTURBED = "Another backup, an archiving or a break in the connection disturbed the backup. Run it again."

# ARGV: this backup's token, which stays in the set; what to do; then keys. `begin` and `again` return the
# keys written since the last such call. `some` dumps about a chunk of the keys. `last` dumps them all, with
# those written since, and ends the backup.
_STEP = Script(f"""
local call, token, step = redis.call, ARGV[1], ARGV[2]
if step ~= 'begin' and call('SISMEMBER', '{TOUCHED}', token) == 0 then return false end
local names = step == 'some' and {{}} or call('SMEMBERS', '{TOUCHED}')
if step ~= 'some' then call('DEL', '{TOUCHED}') end
if step ~= 'last' then
  call('SADD', '{TOUCHED}', token)
  call('EXPIRE', '{TOUCHED}', 300)
end
if step == 'begin' or step == 'again' then return names end
for at = 3, #ARGV do names[#names + 1] = ARGV[at] end
local dumps, size = {{}}, 0
for at, name in ipairs(names) do
  dumps[at] = {{name, call('PEXPIRETIME', name), call('DUMP', name)}}
  size = size + #(dumps[at][3] or '')
  if step == 'some' and size > {CHUNK} then break end
end
local newest = step == 'last' and call('XREVRANGE', '{LOG}', '+', '-', 'COUNT', 1)[1]
return {{dumps, newest and newest[1] or '0-0', call('TIME')}}
""")
_TRY = Script(f"redis.call('RESTORE', '{TOUCHED}', 0, ARGV[1], 'REPLACE') redis.call('DEL', '{TOUCHED}')")
_SET = Script("redis.call('SET', ARGV[1], ARGV[2])")


class _Copying:
    def __init__(self, redis: Connection, out: IO[bytes]) -> None:
        self._redis, self._out = redis, out
        self._token = TOUCHED + ":" + os.urandom(8).hex()

    async def step(self, step: str, *names: Arg) -> Any:
        if (reply := await _STEP.run(self._redis, self._token, step, *names)) is None:
            raise StoreError(DISTURBED)
        return reply

    def write(self, dumps: list[Any]) -> None:
        for name, expires, data in dumps:
            restore = ("RESTORE", name, max(expires, 0), data, "REPLACE", "ABSTTL")
            self._out.write(_pack(restore if data else ("DEL", name)))

    async def keys(self, names: list[bytes]) -> None:
        at = 0
        while at < len(names):
            dumps, _, _ = await self.step("some", *names[at : at + FEW])
            self.write(dumps)
            at += len(dumps)

    async def stream(self, name: bytes, last: bytes, count: int) -> None:
        """Copy a stream entry by entry, since a whole one can be more than Redis takes in one command."""
        after = b"0-0"
        while page := await self._redis.call("XRANGE", name, b"(" + after, last, "COUNT", count):
            for id, fields in page:
                self._out.write(_pack(("XADD", name, id, *fields)))
            if (after := page[-1][0]) == last:
                break


async def dump(redis: Connection, out: IO[bytes]) -> float:
    """Write the store's copy, and return the time that it is of."""
    copying = _Copying(redis, out)
    await copying.step("begin")
    connects, archived = redis.connects, await redis.call("GET", ARCHIVED)
    last = {LOG_HEAD.encode()}
    queues: set[bytes] = set()
    async for page in scan(redis, keys.PREFIX + "*"):
        last.update(name for name in page if name.startswith(_READ_LAST))
        queues.update(name for name in page if name.startswith(_QUEUES))
        await copying.keys([name for name in page if name not in _LEFT_OUT and name not in queues])
    # A message that is committed after this is in the copy twice over, and recognises itself.
    for queue in queues:
        for newest, _ in await redis.call("XREVRANGE", queue, "+", "-", "COUNT", 1):
            await copying.stream(queue, newest, 4)
            await copying.step("some")
    for _ in range(MOST_ROUNDS):
        written = await copying.step("again")
        last.update(name for name in written if name.startswith(_READ_LAST))
        await copying.keys(written)
        if len(written) < FEW:
            break
    dumps, newest, (seconds, microseconds) = await copying.step("last", *last)
    copying.write(dumps)
    await copying.stream(LOG.encode(), newest, 100)
    if (connects, archived) != (redis.connects, await redis.call("GET", ARCHIVED)):
        raise StoreError(DISTURBED)
    return int(seconds) + int(microseconds) / 1e6


def _batches(source: IO[bytes]) -> Iterator[list[list[bytes]]]:
    """The commands of a copy, about a chunk at a time."""
    reader = hiredis.Reader()
    while chunk := source.read(CHUNK):
        reader.feed(chunk)
        batch = list(iter(reader.gets, False))
        for name, key, *_ in batch:
            if name not in (b"RESTORE", b"DEL", b"XADD") or not key.startswith(keys.PREFIX.encode()):
                raise ValueError("it holds something other than Sayso's keys")
        yield batch


def check(source: IO[bytes]) -> bytes:
    """Read a copy to its end, and return one of its values for `try_out`. Raises ValueError."""
    values = (command[3] for batch in _batches(source) for command in batch if command[0] == b"RESTORE")
    return min(values, key=len)


async def try_out(redis: Connection, value: bytes) -> None:
    """Raises `ResponseError` if this Redis cannot read the copy's values, as an older version cannot."""
    await _TRY.run(redis, value)


async def load(redis: Connection, source: IO[bytes]) -> None:
    """Replace the store with a copy. No process will use it until `finish`."""
    await _SET.run(redis, RESTORED, LOADING)
    async for page in scan(redis, keys.PREFIX + "*"):
        await _all(redis, [("UNLINK", name) for name in page if name != RESTORED.encode()])
    for batch in _batches(source):
        await _all(redis, batch)


async def finish(redis: Connection, copied_at: float) -> None:
    """Open the store again. Whichever process comes first then voids the approvals in it."""
    await _SET.run(redis, RESTORED, copied_at, durable=True)


async def _all(redis: Connection, commands: Iterable[Sequence[Arg]]) -> None:
    replies = await asyncio.gather(*(redis.call(*command) for command in commands), return_exceptions=True)
    for error in replies:
        if isinstance(error, Exception):
            raise StoreError(f"The restore stopped half-way: {error} Mend that, and run it again.")
