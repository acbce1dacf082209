"""Verifying the audit log. chain.py says what the signatures cover."""

import re
import sqlite3
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass, field
from typing import cast

from sayso_core.requests.rollback import WHAT_HAPPENED, Cause
from sayso_store.audit.chain import ERASED, SIGNATURE, START, fits, link
from sayso_store.audit.log import Log, Logged, of_kinds, read_id
from sayso_store.connection import Script
from sayso_store.soundness import LOG, LOG_HEAD

HEAD = re.compile(r"0:|[1-9][0-9]{0,17}:[0-9a-f]{40}")
MOST_PROBLEMS = 20
_NUMBER = re.compile(r"[0-9]{1,18}")
_LOSS = of_kinds("log_went_back", "commit_torn")

# Both at one moment: whatever is written while the log is being read is left for the next time.
_END = Script(f"""
local last = redis.call('XREVRANGE', '{LOG}', '+', '-', 'COUNT', 1)[1]
return {{redis.call('GET', '{LOG_HEAD}') or '0:', last and last[1] or '0-0'}}
""")


@dataclass
class Verification:
    """What verifying found. The log is intact if there are no problems."""

    head: str = START.decode()
    entries: int = 0
    erased: int = 0
    """How many of them have lost their content."""
    problems: list[str] = field(default_factory=list)
    more: int = 0
    """How many further problems there are."""


class _Walk:
    """Checks entries in order. It goes on past a problem, so that an old, explained one hides no new one."""

    def __init__(self, keys: Mapping[bytes, bytes], past: sqlite3.Connection) -> None:
        self.report = Verification()
        self._keys, self._past = keys, past
        self._number, self._hash = 0, ""
        self._vouched = 0
        """The last entry that a later signature has confirmed."""
        self._next: tuple[str, int] | None = None
        """The commit and position that must come next."""
        self._unknown_key = self._broken = False
        self._heads = {0: ""}
        self._commits: set[tuple[int, str]] = set()
        """With `_heads`, what has yet to be saved in `past`."""
        self._saved_seen = -1
        """The latest head that a saved commit names."""
        past.execute("CREATE TABLE heads (number INTEGER PRIMARY KEY, hash)")
        past.execute("CREATE TABLE commits (seen, id, PRIMARY KEY (seen, id)) WITHOUT ROWID")

    def _problem(self, text: str) -> None:
        if len(self.report.problems) < MOST_PROBLEMS:
            self.report.problems.append(text)
        else:
            self.report.more += 1

    def _hash_at(self, number: int) -> str | None:
        if number == self._number:
            return self._hash
        if number in self._heads:
            return self._heads[number]
        row = self._past.execute("SELECT hash FROM heads WHERE number = ?", (number,)).fetchone()
        return row[0] if row else None

    def _repeats(self, seen: int, commit: str) -> bool:
        """Whether this commit has begun before."""
        recent, saved = (seen, commit) in self._commits, "SELECT 1 FROM commits WHERE seen = ? AND id = ?"
        self._commits.add((seen, commit))
        return recent or (seen <= self._saved_seen and any(self._past.execute(saved, (seen, commit))))

    def take(self, page: list[Logged]) -> None:
        for entry in page:
            self._check(entry)
        self._past.executemany("INSERT OR REPLACE INTO heads VALUES (?, ?)", self._heads.items())
        self._past.executemany("INSERT OR IGNORE INTO commits VALUES (?, ?)", sorted(self._commits))
        self._saved_seen = max([self._saved_seen, *(seen for seen, _ in self._commits)])
        self._heads, self._commits = {}, set()

    def _check(self, entry: Logged) -> None:
        expected = self._number + 1
        number = int(entry.number) if _NUMBER.fullmatch(entry.number) else expected
        name = f"Entry {number} ({entry.id})"
        if number > expected:
            one = number == expected + 1
            gone = f"Entry {expected} is" if one else f"Entries {expected} to {number - 1} are"
            self._problem(f"{gone} missing: removed, moved, or archived to another folder.")
        elif entry.number != str(expected):
            self._problem(f"{name} is out of place: entry {expected} belongs there.")
        elif entry.previous != self._hash:
            self._problem(f"{name} does not follow from entry {self._number}: one of them was changed.")
        if number != expected:
            self._number, self._hash, self._next = number - 1, entry.previous, None
        self._check_signature(name, entry)
        if loss := _LOSS.match(entry.body):
            self._problem(f"{name} records a loss: {WHAT_HAPPENED[cast(Cause, loss[1])]}.")
        self._number, self._hash = number, link(entry.previous, entry.id, entry.signature)
        self._heads[number] = self._hash
        self.report.entries += 1
        self.report.erased += ERASED in entry.signature

    def _check_signature(self, name: str, entry: Logged) -> None:
        due, self._next = self._next, None
        parts = SIGNATURE.fullmatch(entry.signature)
        if parts is None:
            return self._problem(f"{name} has no signature.")
        key_id, _, seen, seen_hash, _, commit, position, count, *_ = parts.groups()
        key, again = self._keys.get(key_id.encode()), self._unknown_key
        self._unknown_key = key is None
        if key is None:
            advice = "If it is an earlier key of yours, add it to SAYSO_AUDIT_KEY after a comma."
            if not again:
                self._problem(f"{name} starts a run signed with an unknown key. {advice}")
            return None
        if int(position) < int(count):
            self._next = commit, int(position) + 1
        if not fits(key, parts, entry.body):
            return self._problem(f"{name} was edited: its signature does not fit.")
        if position == "1" and self._repeats(int(seen), commit):
            return self._problem(f"{name} is a replay of an earlier entry.")
        if (commit, int(position)) != (due or (commit, 1)):
            return self._problem(
                f"{name} is out of place: an entry next to it was removed, moved or replayed."
            )
        if self._hash_at(int(seen)) == seen_hash:
            self._vouched, self._broken = max(self._vouched, int(seen)), False
        elif not self._broken:
            self._broken = True
            self._problem(
                f"{name} was signed on a different history: between entry {min(self._vouched, int(seen))} "
                "and it, an entry was removed, added or moved."
            )
        return None

    def finish(self, stored: str, earlier: str | None) -> Verification:
        self.report.head = f"{self._number}:{self._hash}"
        if self._next or stored != self.report.head:
            self._problem(
                f"The log ends at entry {self._number}, which is not where it was last written: its tail was "
                "cut or changed, or archived to another folder."
            )
        if earlier:
            number, _, hash = earlier.partition(":")
            if int(number) > self._number:
                self._problem(
                    f"The tail was cut: the log ends at entry {self._number}, and once had {number}."
                )
            elif self._hash_at(int(number)) != hash:
                self._problem(f"The log up to entry {number} is not the one that had the head given.")
        return self.report


async def verify(log: Log, keys: Mapping[bytes, bytes], earlier: str | None = None) -> Verification:
    """Check the whole log, and that it still holds `earlier`, a head from an earlier report."""
    stored, last = await _END.run(log.redis)
    # An idle writer may name a head from long ago, so all are kept: in a temporary file, not in memory.
    with closing(sqlite3.connect("")) as past:
        walk = _Walk(keys, past)
        async for page in log.pages(last=max(read_id(last.decode()), log.archived)):
            walk.take(page)
        return walk.finish(stored.decode(errors="replace"), earlier)
