"""What a kind of job is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sayso_store import due
from sayso_store.store import Store


@dataclass(frozen=True)
class Kind:
    """Each kind has its own RQ queue and thread, so a slow one holds up no other."""

    name: str
    """Its work is the records on the list ``due:<name>``."""
    run: Callable[[str], Awaitable[object]]
    """Given a record's name, it must take that record off the list, or move it on, and bear repeating."""
    together: int = 1
    """How many records one job works on at once."""
    lease: float = due.LEASE
    """Seconds after which the job is cancelled and its work comes due again."""
    every: int | None = None
    """For work without a list: one worker runs it every so many seconds, with an empty name."""
    patience: float | None = None
    """Seconds after which the next job may start, while this one's slow records run on to their lease."""

    async def take(self, store: Store) -> tuple[list[str], float]:
        """The names that are due, and the seconds until more are."""
        if self.every is None:
            return await due.take(store, self.name, self.together, self.lease)
        return await due.take(store, self.name, lease=self.every, recurring=True)
