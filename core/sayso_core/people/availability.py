"""Going away, and coming back."""

from datetime import date, datetime, time, timedelta
from typing import NamedTuple

from sayso_core.change import Change
from sayso_core.people.errors import FormError
from sayso_core.people.groups import Group, all_groups, groups_of, is_group
from sayso_core.people.person import Person, person
from sayso_core.sweeps import sweep_queue


class Leave(NamedTuple):
    """What someone asks `set_away` for."""

    email: str
    last_day: str
    deputy: str | None


def set_away(change: Change, email: str, last_day: str, deputy: str | None, by: str) -> Person:
    """Mark a person as away to the end of that day in their zone, or with no day as present."""
    who = person(change, email)
    until = None
    if last_day:
        try:
            back = date.fromisoformat(last_day) + timedelta(1)
            until = datetime.combine(back, time(), who.zone(change.setup.zone)).timestamp()
        except (ValueError, OverflowError):
            raise FormError({"until": "Enter a date such as 2030-01-31."}) from None
        if not change.now < until < change.now + 3650 * 86400:
            raise FormError({"until": "Choose today or a later day, within ten years."})
    if deputy and person(change, deputy).id == who.id:
        raise FormError({"deputy": "Nobody can be their own deputy. Name a colleague."})
    if deputy and is_group(deputy) and not change.read(Group, deputy):
        known = ", ".join(group.id for group in all_groups(change))
        raise FormError(
            {"deputy": f"There is no group {deputy}. Name {f'one of {known}, or ' * bool(known)}a colleague."}
        )
    who.preferences.away_until, who.preferences.deputy = until, deputy
    # Once they are back, what waits for one of their groups can come to them.
    for party in (who.id, *(group.id for group in ([] if until else groups_of(change, who.id)))):
        sweep_queue(change, party)
    change.put(who)
    change.log(who, "away" if until else "back", person=who.id, until=last_day or None, deputy=deputy, by=by)
    return who
