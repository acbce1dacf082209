"""What a machine remembers of the store outside Redis, so that it can tell when Redis has gone back.

It keeps the latest entry of the audit log that it has seen, the claims and revocations that it made, and the
pauses that it knows of. The files outlast a killed process. They are not synced, and a folder that cannot be
written leaves only memory.
"""

import asyncio
import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from sayso_core.change import Change
from sayso_core.erasure import Erasure
from sayso_core.people.agent import Agent
from sayso_core.policy.pauses import Pause
from sayso_core.requests.request import Request, Verdict
from sayso_core.requests.submit import key_id
from sayso_core.stored import Stored, decode, encode

FOLDER = "witness"
DEEDS_BYTES = 16 * 1024 * 1024
"""A file of this size holds about 150,000 deeds. The one before it is kept too."""


class Mark(NamedTuple):
    """An entry of the audit log: the head after it, and its stream id."""

    head: str = "0:"
    id: str = "0-0"

    @property
    def at(self) -> float:
        return int(self.id.partition("-")[0]) / 1000


class Deed(NamedTuple):
    """What no rollback may undo: a claim, a pause, an erasure, a removal, or a revoked approval or secret."""

    at: float
    agent: str
    request: str = ""
    key: str = ""
    """The id of the claimed request's `Key` record."""
    secret_hash: str = ""
    revoked: Verdict | None = None
    pause: Pause | None = None
    erasure: Erasure | None = None
    person: str = ""
    removed: bool = False
    """Whether that person has left, or come back."""


class _Pauses(Stored, forbid_unknown_fields=False):
    pauses: list[Pause] = []


class Witness:
    """The processes that share a data folder share its files. Without `path` it keeps none."""

    def __init__(self, path: Path | None = None) -> None:
        self.mark = Mark()
        self._unsaved = False
        self._path = path
        self._pauses: list[Pause] = []
        self._mark_file: int | None = None
        if path:
            with suppress(OSError, ValueError):
                path.parent.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
                path.parent.mkdir(mode=0o700, exist_ok=True)
                self._mark_file = os.open(path.with_suffix(".mark"), os.O_RDWR | os.O_CREAT, 0o600)
                self.mark = decode(Mark, os.read(self._mark_file, 128))

    @property
    def lasting(self) -> bool:
        """Whether what it sees outlasts this process."""
        return self._mark_file is not None

    def close(self) -> None:
        self._save()
        if self._mark_file is not None:
            os.close(self._mark_file)
        self._mark_file = None

    def saw(self, mark: Mark) -> None:
        """Note the log's latest entry. Commits that end together share one write, in the loop's next turn."""
        if mark != self.mark and not self._unsaved:
            self._unsaved = True
            asyncio.get_running_loop().call_soon(self._save)
        self.mark = mark

    def _save(self) -> None:
        if self._unsaved and self._mark_file is not None:
            with suppress(OSError):
                os.pwrite(self._mark_file, encode(self.mark).ljust(128), 0)
        self._unsaved = False

    def note(self, change: Change, stored: Callable[[str], bytes | None]) -> None:
        """Write down a change's deeds. This comes before its commit, since the process may die just after."""
        for name, event in change.events:
            if event["event"] == "claimed" and isinstance(request := change.written[name], Request):
                key = key_id(request.agent, request.ask.key) if request.ask.key else ""
                self._append(Deed(change.now, request.agent, request.id, key))
            elif event["event"] == "revoked" and isinstance(request := change.written[name], Request):
                self._append(Deed(change.now, request.agent, request.id, revoked=request.revoked))
            elif event["event"] == "erased" and isinstance(erasure := change.written[name], Erasure):
                self._append(Deed(change.now, "", erasure=erasure))
            elif event["event"] in ("person_removed", "person_restored"):
                removed = event["event"] == "person_removed"
                self._append(Deed(change.now, "", person=event["person"], removed=removed))
            elif event["event"] in ("agent_rotated", "agent_removed") and (before := stored(name)):
                agent = Agent.decode(before)
                self._append(Deed(change.now, agent.id, secret_hash=agent.secret_hash))

    def saw_rules(self, document: bytes) -> None:
        """Write down the pauses that have begun or ended, whichever machine's they were."""
        known, self._pauses = self._pauses, _Pauses.decode(document).pauses
        for pause in self._pauses:
            if pause not in known:
                self._append(Deed(pause.at, "", pause=pause))

    def _append(self, deed: Deed) -> None:
        if self._path is None:
            return
        # Erasures are kept for good, since a backup of any age would bring their content back.
        path = self._path.with_suffix(".erasures" if deed.erasure else ".deeds")
        with (
            suppress(OSError),
            open(os.open(path, os.O_WRONLY | os.O_APPEND | os.O_CREAT, 0o600), "ab") as file,
        ):
            # The line break comes first, so that a line that a crash cut short does not spoil this one.
            file.write(b"\n" + encode(deed))
            if file.tell() > DEEDS_BYTES and not deed.erasure:
                path.replace(path.with_suffix(".older"))

    def deeds(self, since: float, until: float) -> list[Deed]:
        deeds = []
        for path in map(self._path.with_suffix, (".older", ".deeds", ".erasures")) if self._path else ():
            with suppress(OSError):
                for line in path.read_bytes().splitlines():
                    with suppress(ValueError):
                        deeds.append(decode(Deed, line))
        return [deed for deed in deeds if since <= deed.at <= until]
