"""The people who review, and the agents who ask."""

from dataclasses import replace
from datetime import UTC, date, datetime, time, timedelta, tzinfo
from typing import ClassVar, Literal
from zoneinfo import ZoneInfo

from pydantic import Field

from sayso_core.change import Change, Record
from sayso_core.model import Email, Model
from sayso_core.outbox.owed import WithOutbox
from sayso_core.outbox.platform import Account

EXTRA = 1
"""Marks the errand of a digest that the operator asked for, which is not the day's own."""
EMAIL_TRIES = 8


class Agent(Record):
    """A credential. Only a hash of its secret is kept."""

    kind: ClassVar[str] = "agent"
    secret_hash: str
    http: bool
    created: float
    webhook: str | None = None
    webhook_secret: str | None = Field(default=None, repr=False)

    def lists(self) -> dict[str, float]:
        return {"agents": self.created}


class Preferences(Model):
    digest: bool = True
    digest_time: time = time(9)
    digest_days: list[int] = Field(default_factory=lambda: list(range(7)))
    """Monday is 0."""
    digest_email: bool = False
    zone: str | None = None
    platforms: list[str] = Field(default_factory=list)
    """Where cards go. Empty means the first platform that reaches them."""
    cards: Literal["each", "digest"] = "each"
    away_until: float | None = None
    deputy: Email | None = None


class Reach(Model):
    """What is known about reaching someone on one platform."""

    account: Account | None = None
    checked: float
    problem: str | None = None
    """Why the account cannot be reached at present."""


class Person(WithOutbox):
    """Its id is their email."""

    kind: ClassVar[str] = "person"
    reach: dict[str, Reach] = Field(default_factory=dict)
    same_as: str | None = None
    """Set where this address is only another name for someone."""
    preferences: Preferences = Field(default_factory=Preferences)
    digest_at: float | None = None
    digest_day: date | None = None
    """The local day on which the last digest went out."""
    samples_since: float = 0
    samples_until: float = 0
    """The last digest covers the samples between these two times."""
    email_at: float | None = None
    """When to try to send the last digest by email."""
    email_tries: int = 0

    def away(self, now: float) -> bool:
        return (self.preferences.away_until or 0) > now

    def last_day_away(self, now: float, default_zone: str) -> date | None:
        if not self.away(now):
            return None
        return datetime.fromtimestamp((self.preferences.away_until or 0) - 1, self.zone(default_zone)).date()

    def platforms(self) -> list[str]:
        """Where they could be reached when last tried."""
        return sorted(name for name, reach in self.reach.items() if reach.account and not reach.problem)

    def samples_reported(self) -> float:
        """Up to when samples have been in a digest that went out."""
        unsent = any(errand.kind == "digest" for errand in self.outbox.outgoing)
        return self.samples_since if unsent else self.samples_until

    def take_samples(self, now: float) -> None:
        self.samples_since, self.samples_until = self.samples_reported(), now

    def zone(self, default: str) -> tzinfo:
        profiles = (reach.account.zone for reach in self.reach.values() if reach.account)
        for name in (self.preferences.zone, *profiles, default):
            if name and (zone := find_zone(name)):
                return zone
        return UTC

    def lists(self) -> dict[str, float]:
        lists = super().lists()
        if not self.same_as:
            lists["people"] = self.created
        if self.digest_at:
            lists["due:digest"] = self.digest_at
        if self.email_at:
            lists["due:email"] = self.email_at
        return lists


class Login(Record):
    """Whose a platform's user id is. Its id is ``platform:user``."""

    kind: ClassVar[str] = "login"
    email: str


def find_zone(name: str) -> tzinfo | None:
    try:
        return ZoneInfo(name)
    except (ValueError, LookupError, OSError):
        return None


def whois(change: Change, email: str) -> Person:
    """The person behind an address, on record or not. For reading only."""
    found = change.read(Person, email)
    if found and found.same_as:
        email, found = found.same_as, change.read(Person, found.same_as)
    return found or Person(id=email, created=change.now)


def person(change: Change, email: str) -> Person:
    """The same, to be changed."""
    who = whois(change, email)
    return change.get(Person, who.id) or who


def enrol(change: Change, email: str) -> None:
    """Make sure that someone who has never had a card still gets digests."""
    who = person(change, email)
    if who.digest_at is None and who.preferences.digest:
        plan_digest(change, who)


def learn(change: Change, account: Account) -> Person:
    login = change.get(Login, f"{account.platform}:{account.user}")
    known = change.get(Person, account.email) or Person(id=account.email, created=change.now)
    if login and login.email != account.email and (renamed := change.get(Person, login.email)):
        # Their address changed. What waits under the old one still has to be theirs to answer.
        renamed.same_as, renamed.digest_at, renamed.reach = account.email, None, {}
        known.preferences = known.preferences if known.reach else renamed.preferences
        renamed.outbox.send("reroute", renamed.id)
        change.put(renamed)
    before = known.reach.get(account.platform)
    if before and before.account and before.account.user != account.user:
        # The address went to another account, and the old one must not answer for it.
        for stale in change.all(Login, [f"{account.platform}:{before.account.user}"]):
            change.drop(stale)
    if before and before.account and before.account.conversation != account.conversation:
        # Their cards are in a chat that is gone.
        known.outbox.send("reroute", known.id)
    if before and before.account and not account.zone:
        account = replace(account, zone=before.account.zone)
    known.same_as = None
    known.reach[account.platform] = Reach(account=account, checked=change.now)
    change.put(Login(id=f"{account.platform}:{account.user}", email=account.email))
    for alias in account.aliases:
        other = change.get(Person, alias)
        if alias != account.email and not (other and any(r.account for r in other.reach.values())):
            change.put(Person(id=alias, same_as=account.email))
    plan_digest(change, known)
    return known


def lose(change: Change, platform: str, user: str, problem: str) -> None:
    login = change.get(Login, f"{platform}:{user}")
    known = login and change.get(Person, login.email)
    if known:
        miss(change, known, platform, problem)
        known.outbox.send("reroute", known.id)


def miss(change: Change, who: Person, platform: str, problem: str) -> None:
    before = who.reach.get(platform)
    who.reach[platform] = Reach(account=before and before.account, checked=change.now, problem=problem)
    change.put(who)


def plan_digest(change: Change, who: Person) -> None:
    """Set the next digest from the person's settings, keeping to one for each of their days."""
    wishes, zone = who.preferences, who.zone(change.setup.zone)
    today = datetime.fromtimestamp(change.now, zone).date()
    owed = who.digest_at is not None and datetime.fromtimestamp(who.digest_at, zone).date() <= today
    overdue = who.digest_at if who.digest_at and who.digest_at <= change.now else None
    who.digest_at = None
    for day in (today + timedelta(days) for days in range(10 if wishes.digest else 0)):
        # An hour that the clocks skip counts as the hour after; one that they repeat, as its first time.
        at = datetime.combine(day, wishes.digest_time, zone).timestamp()
        fresh = who.digest_day is None or day > who.digest_day
        if fresh and day.weekday() in wishes.digest_days and (at > change.now or owed):
            who.digest_at = overdue or at
            break
    change.put(who)


def send_digest(change: Change, email: str, anything: bool, now: bool = False) -> Person | None:
    """Send the digest if it is due, or `now` as an extra one. Returns the person if it goes out."""
    who = person(change, email)
    if not now:
        if who.digest_at is None or who.digest_at > change.now:
            return None
        today = datetime.fromtimestamp(change.now, who.zone(change.setup.zone)).date()
        anything = anything and (who.digest_day is None or today > who.digest_day)
        who.digest_day, who.digest_at = today if anything else who.digest_day, None
        plan_digest(change, who)
    if not anything:
        return None
    who.take_samples(change.now)
    # One that is still owed, after an outage, would say the same as this one.
    who.outbox.outgoing = [errand for errand in who.outbox.outgoing if errand.kind != "digest"]
    who.outbox.send("digest", who.id, index=EXTRA if now else 0)
    if who.preferences.digest_email:
        who.email_at, who.email_tries = change.now, 0
    change.put(who)
    return who


def digest_arrived(change: Change, who: Person) -> None:
    """One that an outage held past midnight is that day's digest too."""
    today = datetime.fromtimestamp(change.now, who.zone(change.setup.zone)).date()
    if who.digest_day and who.digest_day < today:
        who.digest_day, who.digest_at = today, None
        plan_digest(change, who)


def try_email(change: Change, email: str) -> Person | None:
    """Claim an attempt at the email, if one is due. It counts as failed until `emailed` says otherwise."""
    who = change.get(Person, email)
    if who is None or who.email_at is None or who.email_at > change.now:
        return None
    wanted = who.preferences.digest_email and bool(who.platforms())
    who.email_tries += 1
    again = wanted and who.email_tries < EMAIL_TRIES
    who.email_at = change.now + 30 * 2**who.email_tries if again else None
    change.put(who)
    return who if wanted else None


def emailed(change: Change, tried: Person, sent: bool) -> None:
    who = person(change, tried.id)
    # A newer digest may have asked for an email of its own meanwhile.
    if who.samples_until == tried.samples_until:
        who.email_at = None
        change.put(who)
    if sent:
        change.log(who, "sent", kind="digest", person=who.id, platform="email")
