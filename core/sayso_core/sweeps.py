"""Looking again at every open request on a list, after a change that may concern them all."""

from typing import ClassVar

from sayso_core.change import Change, Record


class Sweep(Record):
    """A walk along a list of open requests, which any replica carries on. Its id is the list's name."""

    kind: ClassVar[str] = "sweep"
    began: float
    after: float = 0
    """The score up to which the list is done."""
    person: str | None = None
    """Whose queue the list is."""
    problem: str | None = None
    """Why that person cannot be reached."""

    def lists(self) -> dict[str, float]:
        return {"due:clock": 0}


def begin_sweep(change: Change, listed: str) -> None:
    """Start at the head of the list, even if a sweep of it is under way."""
    change.put(Sweep(id=listed, began=change.now))


def sweep_queue(change: Change, person: str, problem: str | None = None) -> None:
    """Look again at everything that waits for a person. Given a `problem`, it all goes to others."""
    listed = f"waiting:reviewer:{person}"
    running = change.get(Sweep, listed)
    problem = problem or (running.problem if running else None)
    change.put(Sweep(id=listed, began=change.now, person=person, problem=problem))


def advance_sweep(change: Change, sweep: Sweep, after: float | None) -> None:
    """Note that `sweep` has come as far as this score, or with None that it has ended."""
    current = change.get(Sweep, sweep.id)
    if current != sweep:
        return
    if after is None:
        change.drop(sweep)
    else:
        change.put(sweep.altered(after=after))
