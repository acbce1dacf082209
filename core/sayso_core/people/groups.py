"""Groups of people, and who is in each at the moment."""

from functools import cached_property
from typing import ClassVar, Self

from pydantic import Field, model_validator

from sayso_core.change import Change, Record
from sayso_core.model import Duration, Email, Line, Model
from sayso_core.people.hours import Hours
from sayso_core.people.person import Person, whois

TRUST_FOR = 3600
"""Seconds for which a source's last answer stands while the source is down."""
MAX_MEMBERS = 5000
Clock = tuple[str | None, str | None]
"""A person's own zone and hours. Members who share them come on duty together."""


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

    def origin(self) -> str:
        """Where the members come from, in words."""
        words = {
            "slack": "the Slack user group",
            "entra": "the Entra group",
            "pagerduty": "the PagerDuty schedule",
        }
        if source := self.source():
            return f"{words[source[0]]} {source[1]}"
        return "`sayso groups set`" if self.members is None else "the gates file"


class Group(Record, dict=True):
    """A group's table, and its members as last known. Its id is its name with the @."""

    kind: ClassVar[str] = "group"
    table: GroupTable
    listed: list[str] = []
    """The addresses that the table, the source or the operator gave."""
    left_out: dict[str, str] = {}
    """Those of them who do not count, such as guests, each with the reason."""
    clocks: dict[str, Clock] = {}
    """The members who can be asked, by their main address. It spares reading each one's record."""
    unchecked: list[str] = []
    """The other members, who are not asked until they have been looked up."""
    confirmed: float = 0
    """When the source last answered."""
    problem: str | None = None
    """Why the source does not answer."""

    @cached_property
    def counted(self) -> list[str]:
        return [*self.clocks, *self.unchecked]

    @cached_property
    def by_clock(self) -> dict[Clock, list[str]]:
        together: dict[Clock, list[str]] = {}
        for email, clock in self.clocks.items():
            together.setdefault(clock, []).append(email)
        return together

    def members(self, now: float) -> list[str] | None:
        """Who is in the group. None while its source has yet to be asked, as after a long stop."""
        if self.table.source() and now > self.confirmed + TRUST_FOR:
            return [] if self.problem else None
        return self.counted

    def zoneless(self) -> list[str]:
        """The members whose hours go by the default zone, for lack of their own."""
        return [
            email for email, (zone, hours) in self.clocks.items() if (hours or self.table.hours) and not zone
        ]

    def lists(self) -> dict[str, float]:
        return {"groups": 0}


class GroupNames(Record):
    """Which groups there are."""

    kind: ClassVar[str] = "group-names"
    id: str = "all"
    names: list[str]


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


def all_groups(change: Change) -> list[Group]:
    """Every group of the gates file in force, for reading only."""
    defined = change.read(GroupNames, "all")
    return [group for name in (defined.names if defined else ()) if (group := change.read(Group, name))]


def groups_of(change: Change, email: str) -> list[Group]:
    return [group for group in all_groups(change) if is_member(change, group.id, email)]


def next_hours(change: Change, who: Person, at: float) -> float:
    """The first moment from `at` within a person's own hours; or, if they have none, within a group's."""
    theirs = [] if who.preferences.hours else [group.table.hours for group in groups_of(change, who.id)]
    openings = (who.opening(at, change.setup.zone, hours) for hours in theirs or [None])
    return min(filter(None, openings), default=at)


def clock_of(who: Person) -> Clock:
    return who.own_zone(), who.preferences.hours
