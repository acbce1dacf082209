"""The one atomic commit: compare versions, then write state, lists, answers, counts and audit events."""

from typing import NamedTuple

from pydantic_core import to_json

from sayso_core.change import Change, Record
from sayso_core.outbox.owed import WithOutbox
from sayso_core.protocol import keys
from sayso_core.protocol.decision import Decision
from sayso_core.protocol.keys import PREFIX
from sayso_core.requests.queue import QueueKey
from sayso_store import counters
from sayso_store.connection import Arg, Script
from sayso_store.recovery.soundness import DAMAGE, TOUCHED, UNFINISHED
from sayso_store.recovery.soundness import LOG as LOG
from sayso_store.recovery.soundness import LOG_HEAD as LOG_HEAD

GROUP = "bots"
RECEIPT_SECONDS = 600
LANES = PREFIX + "lanes"
WAITING = PREFIX + "waiting"
"""The names of the lists of open requests by gate and by reviewer."""
ONCE = PREFIX + "committed:"
DONE, STALE, TAKEN, DAMAGED = 1, 2, 3, 4

# A record is a hash: `v` its version, `d` its JSON, `log` the ids of its audit events.
# ARGV: the new version; a queue and an entry, or two empty strings; the head and the id of the latest log
# entry that the writer has seen, or two empty strings; the number of guards, and for each a key and its
# version; the number of events, and for each a record, a body and a signature; then commands, each after its
# length. Lua cannot roll back, so nothing is written until everything has been checked.
COMMIT = Script(f"""{DAMAGE}
local version, queue, entry = ARGV[1], ARGV[2], ARGV[3]
local time = call('TIME')
if call('EXISTS', '{ONCE}' .. version) == 1 then return {{{DONE}, time}} end
local stale, at = {{{STALE}, time}}, 7
for _ = 1, tonumber(ARGV[6]) do
  local found = call('HGET', ARGV[at], 'v') or ''
  if found == version then return {{{DONE}, time}} end
  if found ~= ARGV[at + 1] then
    stale[#stale + 1] = {{ARGV[at], found, call('HGET', ARGV[at], 'd')}}
  end
  at = at + 2
end
if ARGV[4] ~= '' and damage(ARGV[4], ARGV[5]) then return {{{DAMAGED}, time}} end
if #stale > 2 then return stale end
local count, event = tonumber(ARGV[at]), at + 1
at = event + 3 * count
if queue == '' and count == 0 and not ARGV[at] then return {{{DONE}, time}} end
-- A queue that is gone gives an error, which has no first entry either.
if queue ~= '' and not redis.pcall('XPENDING', queue, '{GROUP}', entry, entry, 1)[1] then
  return {{{TAKEN}, time}}
end

call('INCR', '{UNFINISHED}')
local backing_up = call('EXISTS', '{TOUCHED}') == 1
if queue ~= '' then
  call('XACK', queue, '{GROUP}', entry)
  call('XDEL', queue, entry)
end
while ARGV[at] do
  local last = at + tonumber(ARGV[at])
  call(unpack(ARGV, at + 1, last))
  if backing_up then call('SADD', '{TOUCHED}', ARGV[at + 2]) end
  at = last + 1
end
local id
local number, chain = string.match(head, '(%d+):(%x*)')
for _ = 1, count do
  local record, signature = ARGV[event], ARGV[event + 2]
  number = string.format('%d', number + 1)
  id = call('XADD', '{LOG}', '*', 'n', number, 'p', chain, 's', signature, 'e', ARGV[event + 1])
  chain = redis.sha1hex(chain .. id .. signature)
  local held = call('HMGET', record, 'v', 'log')
  if held[1] then call('HSET', record, 'log', (held[2] or '') .. id .. ' ') end
  if backing_up then call('SADD', '{TOUCHED}', record) end
  event = event + 3
end
if id then call('SET', '{LOG_HEAD}', number .. ':' .. chain) end
call('DECR', '{UNFINISHED}')
return {{{DONE}, time, id and number .. ':' .. chain, id}}
""")


class QueueEntry(NamedTuple):
    """A message on an agent's queue."""

    agent: str
    id: bytes
    body: bytes


def list_key(name: str) -> str:
    return f"{PREFIX}list:{name}"


def queue_index(person: str) -> str:
    """The key of the set that names the lists of this person's queue."""
    return f"{PREFIX}queue-lists:{person}"


def feed_key(agent: str) -> str:
    return f"{PREFIX}feed:{agent}"


def commands(
    change: Change, version: str, documents: dict[str, bytes | None], wakes: list[tuple[str, bytes]] | None
) -> list[Arg]:
    """What the change writes, flattened for `COMMIT`. Fills in `documents` with each record's new JSON.

    Given `wakes`, it leaves the waking of agents to the caller, and lists each channel and message there.
    """
    out = counters.increments(change)
    if change.events and not any(change.written.values()):
        # No record will bear this version, so a commit that is sent again would log its events twice.
        out += (5, "SET", ONCE + version, 1, "EX", RECEIPT_SECONDS)
    for name, record in change.written.items():
        key = PREFIX + name
        if record is None:
            documents[name] = None
            out += (2, "DEL", key)
        else:
            document = documents[name] = record.encode()
            out += (6, "HSET", key, "v", version, "d", document)
            if record.keep_for:
                out += (3, "EXPIRE", key, record.keep_for)
        _lists(out, name, change.listed[name], record)
    for name, data in change.files.items():
        out += (2, "DEL", PREFIX + name) if data is None else (3, "SET", PREFIX + name, data)
    for (agent, id), answer in change.answers.items():
        key = keys.answer(agent, id)
        if answer is None:
            out += (2, "DEL", key)
            continue
        body = to_json(answer, exclude_none=True)
        decision = answer if isinstance(answer, Decision) else None
        # A receipt, or a refusal that left no record, is of use only to whoever waits for it now.
        passing = id.startswith("re:") or (decision is not None and f"request:{id}" not in change.written)
        out += (5, "SET", key, body, "EX", RECEIPT_SECONDS) if passing else (3, "SET", key, body)
        if decision is not None and not (decision.error or passing or id in change.amended):
            out += (5, "XADD", feed_key(agent), "*", "id", id)
        wake = keys.wake(agent), b"%s %s" % (id.encode(), body)
        if wakes is None:
            out += (3, "PUBLISH", *wake)
        else:
            wakes.append(wake)
    return out


def _lists(out: list[Arg], name: str, before: dict[str, float], record: Record | None) -> None:
    after = record.lists() if record else {}
    for gone in before.keys() - after.keys():
        out += (3, "ZREM", list_key(gone), name)
    for listed, score in after.items():
        # Taking due work moves its score behind the record's back, so those are always set again.
        if before.get(listed) != score or listed.startswith(("due:", "lane:")):
            out += (4, "ZADD", list_key(listed), score, name)
            if listed.startswith("waiting:"):
                out += (3, "SADD", WAITING, listed)
            elif listed.startswith("queue:"):
                out += (3, "SADD", queue_index(QueueKey.of_list(listed)[0]), listed)
    if isinstance(record, WithOutbox):
        for lane, until in record.outbox.lanes.items():
            out += (4, "ZADD", LANES, until, lane)
