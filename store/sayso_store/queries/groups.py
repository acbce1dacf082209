"""The groups, with who is in each and on duty now."""

from sayso_core.change import Change
from sayso_core.model import Model
from sayso_core.people.groups import Group, all_groups
from sayso_core.people.person import Person, whois
from sayso_core.requests.duty import on_duty_from
from sayso_core.text import stamp
from sayso_store.store import Store


class MemberRow(Model):
    email: str
    on_duty: bool = False
    status: str
    zone: str | None = None
    pending: int = 0


class GroupRow(Model):
    group: str
    source: str
    hours: str | None
    pending: int
    problem: str | None
    members: list[MemberRow]


async def group_rows(store: Store) -> list[GroupRow]:
    return await store.change(lambda change: [_group(change, group) for group in all_groups(change)])


def _group(change: Change, group: Group) -> GroupRow:
    pending, *loads = change.sizes([f"waiting:reviewer:{party}" for party in (group.id, *group.counted)])
    members = []
    for who, load in zip((whois(change, email) for email in group.counted), loads, strict=True):
        status = _status(change, group, who)
        zone = who.own_zone() or f"{change.setup.zone} (default)"
        members.append(
            MemberRow(email=who.id, on_duty=status == "on duty", status=status, zone=zone, pending=load)
        )
    members += [MemberRow(email=email, status=f"left out: {why}") for email, why in group.left_out.items()]
    table = group.table
    return GroupRow(
        group=group.id,
        source=table.origin(),
        hours=table.hours,
        pending=pending,
        problem=group.problem,
        members=members,
    )


def _status(change: Change, group: Group, who: Person) -> str:
    if who.gone():
        return "has left" if who.removed else "cannot be reached"
    if who.id not in group.clocks or not group.members(change.now):
        return "not looked up yet"
    if last_day := who.last_day_away(change.now, change.setup.zone):
        return f"away until the end of {last_day}"
    begins = on_duty_from(change, who, group.id)
    if begins is None:
        return "their own hours never meet the group's"
    return "on duty" if begins == change.now else f"off until {stamp(begins)}"
