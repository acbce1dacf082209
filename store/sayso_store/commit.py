"""The one atomic commit: compare versions, then write state, lists, answers, counts and audit events."""

from typing import NamedTuple

from pydantic_core import to_json

from sayso_core.change import Change, Parsed, Record
from sayso_core.model import Model
from sayso_core.outbox.owed import WithOutbox
from sayso_core.protocol import keys
from sayso_core.protocol.decision import Decision
from sayso_core.protocol.keys import PREFIX
from sayso_core.requests.queue import QueueKey
from sayso_core.stored import encode
from sayso_core.transaction import final_lists
from sayso_store import alarms, counters
from sayso_store.connection import Script
from sayso_store.soundness import DAMAGE, TOUCHED, UNFINISHED
from sayso_store.soundness import LOG as LOG
from sayso_store.soundness import LOG_HEAD as LOG_HEAD

GROUP = "bots"
RECEIPT_SECONDS = 600
LIST = PREFIX + "list:"
LANES = PREFIX + "lanes"
WAITING = PREFIX + "waiting"
"""The names of the lists of open requests by gate and by reviewer."""
ONCE = PREFIX + "committed:"
"""Followed by a commit's version. It lets a commit whose reply was lost recognise itself when sent again."""
RESENT_WITHIN = 60
DONE, STALE, TAKEN, DAMAGED = 1, 2, 3, 4

# A record is a hash: `v` its version, `d` its JSON, `log` the ids of its audit events.
# ARGV: the new version; pairs of a queue and an entry, as JSON; the head and the id of the latest log entry
# that the writer has seen, or two empty strings; the version of each record that was read, as JSON; the
# commands, as JSON; the number of events, and for each a record, a body and a signature; then the values.
# Lua cannot roll back, so nothing is written until everything has been checked.
COMMIT = Script(f"""{DAMAGE}
local version, entries = ARGV[1], cjson.decode(ARGV[2])
local time = call('TIME')
if call('EXISTS', '{ONCE}' .. version) == 1 then return {{{DONE}, time}} end
local stale = {{{STALE}, time}}
for name, seen in pairs(cjson.decode(ARGV[5])) do
  local found = call('HGET', '{PREFIX}' .. name, 'v') or ''
  if found ~= seen then stale[#stale + 1] = {{name, found, call('HGET', '{PREFIX}' .. name, 'd')}} end
end
if ARGV[3] ~= '' and damage(ARGV[3], ARGV[4]) then return {{{DAMAGED}, time}} end
if #stale > 2 then return stale end
local commands, count, event = cjson.decode(ARGV[6]), tonumber(ARGV[7]), 8
local value = event + 3 * count
if #entries == 0 and count == 0 and #commands == 0 then return {{{DONE}, time}} end
for _, entry in ipairs(entries) do
  -- A queue that is gone gives an error, which has no first entry either.
  if not redis.pcall('XPENDING', entry[1], '{GROUP}', entry[2], entry[2], 1)[1] then
    return {{{TAKEN}, time}}
  end
end

call('INCR', '{UNFINISHED}')
call('SETEX', '{ONCE}' .. version, {RESENT_WITHIN}, 1)
local backing_up = call('EXISTS', '{TOUCHED}') == 1
for _, command in ipairs(commands) do
  if command[#command] == cjson.null then command[#command], value = ARGV[value], value + 1 end
  call(unpack(command))
  if backing_up then call('SADD', '{TOUCHED}', command[2]) end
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
-- Last, so that an error above loses no message.
for _, entry in ipairs(entries) do
  call('XACK', entry[1], '{GROUP}', entry[2])
  call('XDEL', entry[1], entry[2])
end
call('DECR', '{UNFINISHED}')
return {{{DONE}, time, id and number .. ':' .. chain, id}}
""")


class QueueEntry(NamedTuple):
    """A message on an agent's queue."""

    agent: str
    id: bytes
    body: bytes


def list_key(name: str) -> str:
    return LIST + name


def queue_index(person: str) -> str:
    """The key of the set that names the lists of this person's queue."""
    return f"{PREFIX}queue-lists:{person}"


def feed_key(agent: str) -> str:
    return f"{PREFIX}feed:{agent}"


class Writes:
    """What a change writes, as `COMMIT` takes it.

    Each argument costs both ends some time, so the commands travel as one. Their values may be large or
    binary, and follow on their own. With `defer_wakes`, the caller wakes the agents that are in `wakes`.
    """

    def __init__(self, change: Change, version: str, defer_wakes: bool) -> None:
        self.commands = counters.increments(change)
        self.values: list[bytes] = []
        self.records: dict[str, Parsed | None] = {}
        self.wakes: list[tuple[str, bytes]] = []
        self._soon = change.now + alarms.SOON
        self._alarms: dict[str, float] = {}
        for name, record in change.written.items():
            self._record(change, name, record, version)
        for loop, at in self._alarms.items():
            self.commands.append(alarms.ring(loop, at))
        for name, data in change.files.items():
            self._set(PREFIX + name, data)
        for (agent, id), answer in change.answers.items():
            self._answer(change, agent, id, answer)
        while self.wakes and not defer_wakes:
            channel, message = self.wakes.pop(0)
            self._with_value(message, "PUBLISH", channel)

    def _alarm(self, loop: str, at: float) -> None:
        if at < self._alarms.get(loop, self._soon):
            self._alarms[loop] = at

    def _with_value(self, value: bytes, *command: str) -> None:
        self.commands.append((*command, None))
        self.values.append(value)

    def _set(self, key: str, value: bytes | None) -> None:
        if value is None:
            self.commands.append(("DEL", key))
        else:
            self._with_value(value, "SET", key)

    def _record(self, change: Change, name: str, record: Record | None, version: str) -> None:
        key, add = PREFIX + name, self.commands.append
        if name.startswith("agent:"):
            add(("SET", alarms.AGENTS_VERSION, version))
            self._alarm(alarms.AGENTS, 0)
        if record is None:
            self.records[name] = None
            add(("DEL", key))
            self._lists(name, change.listed[name], {})
            return
        document, lists = encode(record), final_lists(change, name, record)
        self.records[name] = Parsed(document, record, lists)
        self._with_value(document, "HSET", key, "v", version, "d")
        if record.keep_for:
            add(("EXPIRE", key, str(record.keep_for)))
        self._lists(name, change.listed[name], lists)
        if isinstance(record, WithOutbox):
            for lane, until in record.outbox.lanes.items():
                add(("ZADD", LANES, until, lane))
                self._alarm("outbox", until)

    def _lists(self, name: str, before: dict[str, float], after: dict[str, float]) -> None:
        add = self.commands.append
        for listed in before:
            if listed not in after:
                add(("ZREM", LIST + listed, name))
        for listed, score in after.items():
            # Taking due work moves its score behind the record's back, so those are always set again.
            if before.get(listed) != score or listed.startswith(("due:", "lane:")):
                add(("ZADD", LIST + listed, score, name))
                kind, _, rest = listed.partition(":")
                if kind == "due":
                    self._alarm(rest, score)
                elif kind == "waiting":
                    add(("SADD", WAITING, listed))
                elif kind == "queue":
                    add(("SADD", queue_index(QueueKey.of_list(listed)[0]), listed))

    def _answer(self, change: Change, agent: str, id: str, answer: Model | None) -> None:
        key = keys.answer(agent, id)
        if answer is None:
            self._set(key, None)
            return
        body = to_json(answer, exclude_none=True)
        decision = answer if isinstance(answer, Decision) else None
        # A receipt, or a refusal that left no record, is of use only to whoever waits for it now.
        if id.startswith("re:") or (decision is not None and f"request:{id}" not in change.written):
            self._with_value(body, "SETEX", key, str(RECEIPT_SECONDS))
        else:
            self._set(key, body)
            if decision is not None and not (decision.error or id in change.amended):
                self.commands.append(("XADD", feed_key(agent), "*", "id", id))
        self.wakes.append((keys.wake(agent), b"%s %s" % (id.encode(), body)))
