"""Keeping groups in step with the gates file, their sources, and what is known about their members."""

from collections.abc import Collection, Iterable, Mapping
from typing import ClassVar, NamedTuple

from sayso_core.change import Change, Record
from sayso_core.people.groups import TRUST_FOR, Clock, Group, GroupNames, GroupTable, all_groups, clock_of
from sayso_core.people.person import Person, whois
from sayso_core.sweeps import sweep_queue

CONFIRM_EVERY = 60
"""Seconds after which an unchanged answer is stored again."""


class Member(NamedTuple):
    """Someone whom a source lists."""

    email: str
    obstacle: str = ""
    """Why they do not count. It completes "<email> …", as in "is a guest in Slack"."""


class GroupCheck(Record):
    """The work of polling sources and looking members up, which one replica at a time does for all groups."""

    kind: ClassVar[str] = "group-check"
    id: str = "all"
    at: float | None = None
    leased_until: float = 0
    retry_at: float = 0
    """When to look again for those who were not found."""
    again: list[str] = []
    """The members who were not found, and have yet to be looked for again."""
    missed: dict[str, str] = {}
    """Why no platform reaches each of these members."""
    accounts: dict[str, Member] = {}
    """Who is behind each id, for a source that lists only ids."""

    def lists(self) -> dict[str, float]:
        due = self.leased_until or self.at
        return {"due:clock": due} if due else {}


def group_check(change: Change) -> GroupCheck:
    return change.get(GroupCheck, "all") or GroupCheck()


def check_soon(change: Change) -> None:
    """Have the bot poll the sources and look up new members, as soon as it can."""
    check = group_check(change)
    check.at, check.retry_at = change.now, 0
    change.put(check)


def define_groups(change: Change, tables: Mapping[str, GroupTable]) -> None:
    """Make the records match the gates file. A group keeps its members for as long as it keeps its source."""
    before = {group.id: group for group in all_groups(change)}
    if not (before or tables):
        return
    for gone in change.all(Group, (name for name in before if name[1:] not in tables)):
        change.drop(gone)
    for name, table in tables.items():
        old, new = before.get(f"@{name}"), Group(id=f"@{name}", table=table)
        if old and (old.table.members is None, old.table.source()) == (table.members is None, table.source()):
            # New hours need each member's zone.
            new = old.altered(table=table, clocks=old.clocks if old.table.hours or not table.hours else {})
        new.listed = new.listed if table.members is None else list(dict.fromkeys(table.members))
        change.put(_indexed(change, new))
    change.put(GroupNames(names=[f"@{name}" for name in tables]))
    check_soon(change)


def set_members(
    change: Change, group: Group, listed: Iterable[str], left_out: Mapping[str, str], by: str
) -> None:
    """Store who is in a group, as its source or the operator says, and have its open requests follow."""
    fields = {"listed": list(dict.fromkeys(listed)), "left_out": dict(left_out), "problem": None}
    if any(getattr(group, name) != value for name, value in fields.items()) or (
        group.table.source() and change.now > group.confirmed + CONFIRM_EVERY
    ):
        _store(change, group, group.altered(**fields, confirmed=change.now), by)


def source_failed(change: Change, group: Group, problem: str, gone: bool = False) -> None:
    """Note why a source gave no members. The group is empty if it is `gone` there, or its list is too old."""
    expired = gone or change.now > group.confirmed + TRUST_FOR
    new = group.altered(problem=problem, listed=[] if expired else group.listed)
    if (new.problem, new.listed) != (group.problem, group.listed):
        _store(change, group, new, "outage")


def note_lookups(change: Change, group: Group, found: Collection[str], left_out: Mapping[str, str]) -> None:
    """Let the members who were `found` be asked, and leave out those whom no platform reaches."""
    new = group.altered(left_out=dict(left_out))
    if new.left_out != group.left_out or any(email in found for email in group.unchecked):
        _store(change, group, new, "look-up", found)


def follow_member(change: Change, who: Person) -> None:
    """Bring the groups up to date with a change of someone's address, zone or hours."""
    for group in all_groups(change):
        if who.id in group.left_out and who.platforms() and who.id in group_check(change).missed:
            check_soon(change)
        elif who.id in group.clocks and (who.same_as or group.clocks[who.id] != clock_of(who)):
            _store(change, group, group.altered(), "look-up")


def _indexed(change: Change, group: Group, found: Collection[str] = ()) -> Group:
    """The group with each member under their main address, as either ready to be asked or unchecked."""
    clocks, unchecked = dict[str, Clock](), dict[str, None]()
    left_out = {email: group.left_out[email] for email in group.listed if email in group.left_out}
    for email in (email for email in group.listed if email not in left_out):
        who = whois(change, email)
        known = who.platforms() and (who.own_zone() or not group.table.hours)
        if known or who.id in found or who.id in group.clocks or email in group.clocks:
            clocks[who.id] = clock_of(who)
        else:
            unchecked[who.id] = None
    return group.altered(left_out=left_out, clocks=clocks, unchecked=list(unchecked))


def _store(change: Change, old: Group, new: Group, by: str, found: Collection[str] = ()) -> None:
    new = _indexed(change, new, found)
    change.put(new)
    added, removed = (sorted(set(a.counted) - set(b.counted)) for a, b in ((new, old), (old, new)))
    if added or removed:
        change.log(new, "group_changed", group=new.id, added=added, removed=removed, by=by)
    if added or removed or new.clocks != old.clocks or old.members(change.now) is None:
        # Someone who has left may also hold a request that was passed to them as a member.
        for party in (new.id, *(whois(change, email).id for email in removed)):
            sweep_queue(change, party)
