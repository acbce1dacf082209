"""What a kind of job is."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

from sayso_core.keys import PREFIX
from sayso_store import due
from sayso_store.connection import Script
from sayso_store.store import Store

# A script, because a plain SET is refused when Redis is full, which is when retention matters most.
_FIRST_IN = Script("return redis.call('SET', ARGV[1], 1, 'NX', 'EX', ARGV[2])")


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
        return [""] if await _first_in(store, self.name, self.every) else [], self.every


async def _first_in(store: Store, name: str, seconds: int) -> bool:
    return bool(await _FIRST_IN.run(store.redis, f"{PREFIX}ran:{name}", seconds))
