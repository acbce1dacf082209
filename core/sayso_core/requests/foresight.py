"""What a person's leave would do to their open requests, found by running the rules on a scratch change."""

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field

from sayso_core.change import Change
from sayso_core.people.availability import Leave, set_away
from sayso_core.people.person import whois
from sayso_core.requests.assign import follow_people
from sayso_core.requests.request import Request
from sayso_core.requests.timers import tick
from sayso_core.text import plural


@dataclass
class Outlook:
    """What follows from a leave."""

    fates: Counter[str] = field(default_factory=Counter)
    """How many requests would `end`, `move` to someone else, or `wait` for the person's return."""
    unchecked: int = 0
    """How many more are open, for which there was no time."""
    deputy_away: str = ""
    """A sentence, if their deputy is away too."""

    def endings(self) -> str:
        """A sentence, if any request would or might end."""
        count = self.fates["end"]
        if self.unchecked:
            rest = f"{self.unchecked:,} more could not be checked in time, and may end too."
            return f"Of {plural(self.fates.total(), 'open request')}, {count:,} would end unapproved. {rest}"
        why = "nobody can stand in before the deadline"
        return f"{plural(count, 'open request')} would end unapproved: {why}." if count else ""

    def summary(self) -> str:
        """What becomes of the requests, once the leave is saved."""
        words = {"move": "handed on", "wait": "kept until the leave is over", "end": "ended unapproved"}
        counts = [f"{self.fates[fate]:,} {said}" for fate, said in words.items() if self.fates[fate]]
        return f"Open requests: {', '.join(counts)}." if counts and not self.unchecked else ""


def foresee(scratch: Change, leave: Leave, ids: Iterable[str]) -> Outlook:
    """Begin the leave on a change that is never committed, and see what becomes of these requests."""
    who, outlook = set_away(scratch, *leave, by=""), Outlook()
    deputy = whois(scratch, leave.deputy) if leave.deputy else None
    if deputy and (last := deputy.last_day_away(scratch.now, scratch.setup.zone)):
        outlook.deputy_away = f"{deputy.id} is away too, until the end of {last}."
    for request in scratch.all(Request, ids):
        tick(scratch, request)
        if who.away(scratch.now) and request.waits_for(who.id):
            follow_people(scratch, request)
            outlook.fates["end" if request.verdict else "wait" if request.waits_for(who.id) else "move"] += 1
    return outlook
