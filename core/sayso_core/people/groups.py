"""Groups of people, and who is in each at the moment."""

from collections.abc import Iterable, Mapping
from functools import cached_property
from typing import Any, ClassVar, Self

from pydantic import Field, model_validator

from sayso_core.change import Change, Record
from sayso_core.model import Duration, Email, Line, Model
from sayso_core.people.hours import Hours
from sayso_core.people.person import whois
from sayso_core.sweeps import sweep_queue

TRUST_FOR = 3600
"""Seconds for which a source's last answer stands while the source is down."""
CONFIRM_EVERY = 300
"""Seconds after which an unchanged answer is stored again."""
MAX_MEMBERS = 5000


class GroupTable(Model):
    """A ``[groups.NAME]`` table of the gates file."""

    members: list[Email] | None = Field(default=None, max_length=MAX_MEMBERS)
    slack: Line | None = None
    entra: Line | None = None
    pagerduty: Line | None = None
    hours: Hours | None = None
    next_after: Duration = 1800

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if sum(given is not None for given in (self.members, self.slack, self.entra, self.pagerduty)) > 1:
            raise ValueError("give only one of members, slack, entra and pagerduty")
        return self

    def source(self) -> tuple[str, str] | None:
        """The service that is polled for the members, and the group's name or id there."""
        named = {"slack": self.slack, "entra": self.entra, "pagerduty": self.pagerduty}
        return next(((service, id) for service, id in named.items() if id), None)


class Group(Record):
    """A group's table, and its members as last known. Its id is its name with the @."""

    kind: ClassVar[str] = "group"
    table: GroupTable
    listed: list[str] = Field(default_factory=list)
    """The addresses that the table, the source or the operator gave."""
    left_out: dict[str, str] = Field(default_factory=dict)
    """Those of them who do not count, such as guests, each with the reason."""
    confirmed: float = 0
    """When the source last answered."""
    problem: str | None = None
    """Why the source does not answer."""

    @cached_property
    def counted(self) -> list[str]:
        return [email for email in self.listed if email not in self.left_out]

    def members(self, now: float) -> list[str] | None:
        """Who is in the group. None while its source has yet to be asked, as after a long stop."""
        if self.table.source() and now > self.confirmed + TRUST_FOR:
            return [] if self.problem else None
        return self.counted

    def altered(self, **fields: Any) -> "Group":
        """A copy with these fields changed, and nothing cached."""
        return Group(**{name: getattr(self, name) for name in Group.model_fields} | fields)

    def lists(self) -> dict[str, float]:
        return {"groups": 0}


def is_group(party: str) -> bool:
    return party.startswith("@")


def members_of(change: Change, name: str) -> list[str] | None:
    """The members of a group, or None while they are not known. One that does not exist has none."""
    group = change.read(Group, name)
    return group.members(change.now) if group else []


def hours_of(change: Change, name: str) -> str | None:
    group = change.read(Group, name)
    return group.table.hours if group else None


def is_member(change: Change, name: str, email: str) -> bool:
    """Whether a person is in a group now, under any of their addresses."""
    who = whois(change, email)
    aliases = (alias for reach in who.reach.values() if reach.account for alias in reach.account.aliases)
    own = (address for address in (email, who.id, *aliases) if whois(change, address).id == who.id)
    members = members_of(change, name) or ()
    return not who.removed and any(address in members for address in own)


def define_groups(change: Change, before: Iterable[str], tables: Mapping[str, GroupTable]) -> None:
    """Make the records match the gates file. A group keeps its members for as long as it keeps its source."""
    for gone in change.all(Group, (f"@{name}" for name in before if name not in tables)):
        change.drop(gone)
    for name, table in tables.items():
        old, new = change.get(Group, f"@{name}"), Group(id=f"@{name}", table=table)
        if old and old.table.members is None and old.table.source() == table.source():
            new = old.altered(table=table)
        new.listed = new.listed if table.members is None else list(dict.fromkeys(table.members))
        change.put(new)


def set_members(
    change: Change, group: Group, listed: Iterable[str], left_out: Mapping[str, str], by: str
) -> None:
    """Store who is in a group, as its source or the operator says, and have its open requests follow."""
    new = Group(id=group.id, table=group.table, listed=list(dict.fromkeys(listed)), confirmed=change.now)
    new.left_out = dict(left_out)
    if (new.listed, new.left_out, None) != (group.listed, group.left_out, group.problem) or (
        group.table.source() and change.now > group.confirmed + CONFIRM_EVERY
    ):
        _store(change, group, new, by)


def source_failed(change: Change, group: Group, problem: str) -> None:
    """Note that a group's source did not answer. Once its last answer is too old, the group is empty."""
    expired = change.now > group.confirmed + TRUST_FOR
    new = group.altered(problem=problem, listed=[] if expired else group.listed)
    if (new.problem, new.listed) != (group.problem, group.listed):
        _store(change, group, new, "outage")


def _store(change: Change, old: Group, new: Group, by: str) -> None:
    change.put(new)
    added, removed = (sorted(set(a.counted) - set(b.counted)) for a, b in ((new, old), (old, new)))
    if added or removed:
        change.log(new, "group_changed", group=new.id, added=added, removed=removed, by=by)
    if added or removed or old.members(change.now) is None:
        # Someone who has left may also hold a request that was passed to them as a member.
        for party in (new.id, *(whois(change, email).id for email in removed)):
            sweep_queue(change, party)
