"""A person who reviews, and finding them by any of their addresses."""

from dataclasses import dataclass
from datetime import UTC, date, datetime, time, tzinfo
from functools import lru_cache
from typing import ClassVar, Literal
from zoneinfo import ZoneInfo

from msgspec import field

from sayso_core.change import Change
from sayso_core.model import Party
from sayso_core.outbox.owed import WithOutbox
from sayso_core.people.hours import Hours, opening
from sayso_core.stored import Stored
from sayso_core.text import clip


@dataclass(frozen=True, slots=True)
class Account:
    """A person on one platform."""

    platform: str
    user: str
    """The id that their clicks carry."""
    email: str
    """Their address, in lower case."""
    conversation: str
    """Their DM with the bot."""
    via: str = ""
    """Whatever else the platform needs to reach that conversation."""
    zone: str = ""
    aliases: tuple[str, ...] = ()
    """Their other addresses, in lower case."""
    name: str = ""
    """What the platform calls them. They may have chosen it themselves."""


class Preferences(Stored):
    """What a person has chosen under Settings and Away."""

    digest: bool = True
    digest_time: time = time(9)
    digest_days: tuple[int, ...] = tuple(range(7))
    """Monday is 0."""
    digest_email: bool = False
    zone: str | None = None
    platforms: list[str] = []
    """Where cards go. Empty means the first platform that reaches them."""
    cards: Literal["each", "digest"] = "each"
    away_until: float | None = None
    deputy: Party | None = None
    hours: Hours | None = None


class Reach(Stored):
    """What is known about reaching someone on one platform."""

    account: Account | None = None
    checked: float
    problem: str | None = None
    """Why the account cannot be reached at present."""


class Person(WithOutbox):
    """A reviewer. The id is their email, and the outbox holds their digest."""

    kind: ClassVar[str] = "person"
    reach: dict[str, Reach] = {}
    same_as: str | None = None
    """Set where this address is only another name for someone."""
    removed: bool = False
    """They have left the company, and can answer nothing."""
    preferences: Preferences = field(default_factory=Preferences)
    digest_at: float | None = None
    digest_day: date | None = None
    """The local day on which the last digest went out."""
    samples_since: float = 0
    samples_until: float = 0
    """The last digest covers the samples between these two times."""
    email_at: float | None = None
    """When to try to send the last digest by email."""
    email_tries: int = 0

    def called(self) -> str:
        """Their name, or else their address. A name that could pass for an address or a group is not used."""
        for reach in self.reach.values():
            if reach.account and (name := reach.account.name.strip()) and "@" not in name:
                return clip(name, 60)
        return self.id

    def away(self, now: float) -> bool:
        return (self.preferences.away_until or 0) > now

    def last_day_away(self, now: float, default_zone: str) -> date | None:
        if not self.away(now):
            return None
        return datetime.fromtimestamp((self.preferences.away_until or 0) - 1, self.zone(default_zone)).date()

    def account(self, platform: str) -> Account | None:
        """Their account on a platform, if it could be reached when last tried."""
        reach = self.reach.get(platform)
        return reach.account if reach and not reach.problem else None

    def accounts(self) -> list[Account]:
        """Their accounts that could be reached when last tried."""
        return [reach.account for reach in self.reach.values() if reach.account and not reach.problem]

    def platforms(self) -> list[str]:
        """Where they could be reached when last tried."""
        return sorted(name for name, reach in self.reach.items() if reach.account and not reach.problem)

    def lost(self) -> bool:
        """Whether they once had an account, and none of theirs could be reached when last tried."""
        return any(reach.account for reach in self.reach.values()) and not self.platforms()

    def gone(self) -> bool:
        """Whether they can answer nothing, because they were removed or are `lost`."""
        return self.removed or self.lost()

    def opening(self, at: float, default_zone: str, also: str | None = None) -> float | None:
        """The first moment from `at` that is within their hours, and `also` within these."""
        hours = self.preferences.hours
        return opening(at, self.zone(default_zone), hours, also) if hours or also else at

    def chats(self) -> set[tuple[str, str]]:
        """The platform and the conversation of each chat in which they could be reached when last tried."""
        return {(account.platform, account.conversation) for account in self.accounts()}

    def samples_reported(self) -> float:
        """Up to when samples have been in a digest that went out."""
        unsent = any(new.kind == "digest" for new in self.outbox.outgoing)
        return self.samples_since if unsent else self.samples_until

    def take_samples(self, now: float) -> None:
        self.samples_since, self.samples_until = self.samples_reported(), now

    def own_zone(self) -> str | None:
        """The zone that they have chosen, or else the one in their profile."""
        if (chosen := self.preferences.zone) and find_zone(chosen):
            return chosen
        for reach in self.reach.values():
            if reach.account and (name := reach.account.zone) and find_zone(name):
                return name
        return None

    def zone(self, default: str) -> tzinfo:
        return find_zone(self.own_zone() or default) or UTC

    def lists(self) -> dict[str, float]:
        lists = super().lists()
        if not self.same_as:
            lists["people"] = self.created
        if self.digest_at:
            lists["due:digest"] = self.digest_at
        if self.email_at:
            lists["due:email"] = self.email_at
        return lists


@lru_cache(maxsize=1024)
def find_zone(name: str) -> tzinfo | None:
    try:
        # The tz database's EST has no summer time, and the people who say EST do.
        return ZoneInfo("America/New_York" if name == "EST" else name)
    except (ValueError, LookupError, OSError):
        return None


def whois(change: Change, email: str) -> Person:
    """The person behind an address, on record or not. For reading only."""
    found = change.read(Person, email)
    if found and found.same_as:
        email, found = found.same_as, change.read(Person, found.same_as)
    return found or Person(id=email, created=change.now)


def name_of(change: Change, email: str) -> str:
    return whois(change, email).called()


def person(change: Change, email: str) -> Person:
    """The person behind an address, as a record that may be changed and put."""
    who = whois(change, email)
    return change.get(Person, who.id) or who
