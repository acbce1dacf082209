"""The description of one kind of RQ job."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sayso_store import due


@dataclass(frozen=True)
class Kind:
    """A kind of job. Each has its own RQ queue and worker, so a slow one holds up no other."""

    name: str
    """Its work is the records on the list ``due:<name>``."""
    run: Callable[[str], Awaitable[object]]
    """Given a record's name, it must take that record off the list, or move it on, and bear repeating."""
    together: int = 1
    """How many records one job works on at once."""
    lease: float = due.LEASE
    """Seconds after which the job is cancelled and its work comes due again."""
    patience: float | None = None
    """Seconds after which the next job may start, while this one's slow records run on to their lease."""
