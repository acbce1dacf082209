"""Erasing content from the log. Each entry keeps its id, its number and its running hash."""

import asyncio
import os
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from msgspec.structs import replace
from redis.exceptions import ResponseError

from sayso_core.protocol.keys import PREFIX
from sayso_store import fitness
from sayso_store.audit.archive import DRAFT, line, sync_folder
from sayso_store.audit.chain import erase
from sayso_store.audit.content import content
from sayso_store.audit.log import ARCHIVED, FIRST, LAST, File, Id, Log, Logged, live, newest, read_id
from sayso_store.connection import Arg, Connection, Script, StoreError
from sayso_store.soundness import LOG
from sayso_store.usage import readable

COPY = PREFIX + "log-copy"
COPYING = COPY + ":state"
"""Whose the copy is, the last id in it, and how far the log was archived when it began."""
LASTS, TAIL = 120, 1000
DISTURBED = "An archiving or another erasure disturbed this one. Run it again."

# A stream cannot be edited, so it is copied while commits go on, and the copy then takes its name.
# ARGV: the copier's token, and whether to take over from another copier.
_BEGIN = Script(f"""
local owner = redis.call('HGET', '{COPYING}', 'owner')
if owner and owner ~= ARGV[1] and ARGV[2] == '0' then return 0 end
redis.call('UNLINK', '{COPY}')
local archived = redis.call('GET', '{ARCHIVED}') or ''
redis.call('HSET', '{COPYING}', 'owner', ARGV[1], 'at', '0-0', 'archived', archived)
return redis.call('EXPIRE', '{COPYING}', {LASTS})
""")
# ARGV: the token; the last id to copy, or + for the tail; then an id, a signature and a body for each entry
# that changes. Returns 0 if disturbed, 2 once the copy is the log, and otherwise 1. It bears repeating.
_COPY = Script(f"""
local call, last = redis.call, ARGV[2]
local owner, at, archived = unpack(call('HMGET', '{COPYING}', 'owner', 'at', 'archived'))
if at == ARGV[1] then return 2 end
if owner ~= ARGV[1] or archived ~= (call('GET', '{ARCHIVED}') or '') then return 0 end
local entries, new = call('XRANGE', '{LOG}', '(' .. at, last, 'COUNT', {TAIL}), 3
for _, entry in ipairs(entries) do
  local fields = entry[2]
  at = entry[1]
  if ARGV[new] == at then fields[6], fields[8], new = ARGV[new + 1], ARGV[new + 2], new + 3 end
  call('XADD', '{COPY}', at, unpack(fields))
end
if last == '+' and #entries < {TAIL} then
  call('PERSIST', '{COPY}')
  call('RENAME', '{COPY}', '{LOG}')
  call('HDEL', '{COPYING}', 'owner')
  call('HSET', '{COPYING}', 'at', owner)
  return 2
end
call('HSET', '{COPYING}', 'at', at)
call('EXPIRE', '{COPY}', {LASTS})
return call('EXPIRE', '{COPYING}', {LASTS})
""")


async def check_room_for_copy(redis: Connection) -> None:
    """Raise `StoreError` if a copy of the log would take Redis past its maxmemory."""
    used, limit = await fitness.memory(redis)
    # Some hosts block the command.
    with suppress(ResponseError):
        size, begun = [await redis.call("MEMORY", "USAGE", key, "SAMPLES", 0) or 0 for key in (LOG, COPY)]
        if limit and (needed := size * 5 // 4 - begun) > (free := max(0, limit - used)):
            raise StoreError(
                f"Erasing copies the log, which needs {readable(needed)}, and Redis has {readable(free)} "
                "free. Run `sayso audit archive --before 1s` or raise maxmemory, and try again."
            )


@dataclass
class Rewrite:
    """One pass over the log. Hold the archive's folder alone for it. Running it again finishes it."""

    keys: Mapping[bytes, bytes]
    chosen: Callable[[dict[str, Any]], bool]
    """Whether an event that has content is to lose it."""
    on_page: Callable[[list[Logged]], None] = lambda page: None
    """Sees the entries as they are afterwards."""
    erased: int = 0
    unknown_key: int = 0
    """How many were left as they are, because the key that signed them is missing."""

    async def files(self, log: Log, after: Id = FIRST, last: Id = LAST) -> None:
        """Erase in those of the archive's files that overlap this range."""
        for file in log.files:
            if file.last > after and file.after < last:
                await asyncio.to_thread(self._file, file, last)

    async def stream(self, log: Log, last: Id = LAST, take_over: bool = True) -> None:
        """Erase in Redis. The new stream also lacks the remains that trimming leaves in the old one."""
        redis, token = log.redis, os.urandom(8).hex()
        if not await redis.call("XLEN", LOG):
            return
        await check_room_for_copy(redis)

        async def copy(*arguments: Arg) -> bool:
            if not (reply := await _COPY.run(redis, token, *arguments, durable=arguments == ("+",))):
                raise StoreError(DISTURBED)
            return bool(reply == 2)

        if not await _BEGIN.run(redis, token, int(take_over)):
            raise StoreError(DISTURBED)
        async for page in live(redis, FIRST, await newest(redis, last)):
            changed = (new for old, new in zip(page, self._page(page), strict=True) if new is not old)
            await copy(page[-1].id, *(part for new in changed for part in (new.id, new.signature, new.body)))
        while not await copy("+"):
            pass

    def _file(self, file: File, last: Id) -> None:
        draft, before = file.path.with_suffix(DRAFT), self.erased
        try:
            with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as out:
                for page in file.pages():
                    out.writelines(map(line, self._page(page, last)))
                if self.erased > before:
                    out.flush()
                    os.fsync(out.fileno())
                    draft.replace(file.path)
                    sync_folder(draft.parent)
        finally:
            draft.unlink(missing_ok=True)

    def _page(self, page: list[Logged], last: Id = LAST) -> list[Logged]:
        whole = read_id(page[-1].id) <= last
        page = [self._entry(entry) if whole or read_id(entry.id) <= last else entry for entry in page]
        self.on_page(page)
        return page

    def _entry(self, entry: Logged) -> Logged:
        if not ((event := entry.readable()) and self.chosen(event) and content(event)):
            return entry
        if (new := erase(self.keys, entry.signature, entry.body, event)) is None:
            self.unknown_key += 1
            return entry
        self.erased += 1
        return replace(entry, signature=new[0], body=new[1])
