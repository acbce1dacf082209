"""What becomes of requests when the store has lost changes: in a restore, a failover or a torn write.

The lost changes may have answered or run any request from before, so none of those is claimable unless a
person approves it after being warned.
"""

from typing import ClassVar, Literal

from sayso_core.change import Change, Record
from sayso_core.requests.request import Request
from sayso_core.sweeps import begin_sweep
from sayso_core.text import stamp

Cause = Literal["restored", "log_went_back", "commit_torn"]
"""Each is also the name of its audit event."""
WHAT_HAPPENED: dict[Cause, str] = {
    "restored": "Sayso was restored from a backup",
    "log_went_back": "Sayso's Redis lost its latest writes",
    "commit_torn": "Sayso's Redis kept only half of a write",
}
WARNING = "This may already have been answered, and may have run: check before you approve."
LATEST = "latest"


class Rollback(Record):
    """The last time that the store was found to have lost changes."""

    kind: ClassVar[str] = "rollback"
    id: str = LATEST
    at: float
    cause: Cause

    def describe(self) -> str:
        return f"{WHAT_HAPPENED[self.cause]} at {stamp(self.at)}"


def note_rollback(change: Change, cause: Cause, whole_until: float, lost_head: str | None = None) -> Rollback:
    """Record that what was stored after `whole_until` may be missing, and have open requests rechecked."""
    earlier = change.get(Rollback, LATEST)
    # This Redis's clock may be behind the one that dated the requests.
    rollback = Rollback(at=max(change.now, whole_until, earlier.at if earlier else 0), cause=cause)
    change.put(rollback)
    begin_sweep(change, "open")
    change.log(rollback, cause, whole_until=stamp(whole_until), lost_head=lost_head)
    return rollback


def doubt_about(change: Change, request: Request) -> Rollback | None:
    """The rollback that may have undone an answer to this request, unless its reviewers were warned of it."""
    rollback = change.read(Rollback, LATEST)
    return (
        rollback if rollback and request.created <= rollback.at and request.rechecked < rollback.at else None
    )


def recheck(change: Change, request: Request) -> None:
    """Warn the reviewers of a request that was open at a rollback. Only a yes under the warning counts."""
    if request.verdict or not (rollback := doubt_about(change, request)):
        return
    request.rechecked = rollback.at
    request.revision += 1
    request.update(change, "rechecked", revision=request.revision)
