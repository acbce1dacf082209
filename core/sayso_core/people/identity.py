"""Which person is behind each account on a chat platform, and under which addresses."""

from dataclasses import replace
from typing import ClassVar

from sayso_core.change import Change, Record
from sayso_core.people.digest import plan_digest
from sayso_core.people.groups import groups_of
from sayso_core.people.person import Account, Person, Reach, person, whois
from sayso_core.sweeps import sweep_queue


class Login(Record):
    """Whose a platform's user id is. Its id is ``platform:user``."""

    kind: ClassVar[str] = "login"
    email: str


def learn(change: Change, account: Account) -> Person:
    """Record that a person can be reached at this account, and return them."""
    login = change.get(Login, f"{account.platform}:{account.user}")
    known = change.get(Person, account.email) or Person(id=account.email, created=change.now)
    if login and login.email != account.email and (renamed := change.get(Person, login.email)):
        # Their address changed. What waits under the old one still has to be theirs to answer.
        known.removed |= renamed.removed
        renamed.same_as, renamed.digest_at, renamed.reach = account.email, None, {}
        known.preferences = known.preferences if known.reach else renamed.preferences
        sweep_queue(change, renamed.id)
        change.put(renamed)
    before = known.reach.get(account.platform)
    if before and before.account and before.account.user != account.user:
        # The address went to another account, and the old one must not answer for it.
        for stale in change.all(Login, [f"{account.platform}:{before.account.user}"]):
            change.drop(stale)
    if before and before.account and before.account.conversation != account.conversation:
        # Their cards are in a chat that is gone.
        sweep_queue(change, known.id)
    if before and before.account and not account.zone:
        account = replace(account, zone=before.account.zone)
    if before and before.account and before.account.user == account.user and not account.name:
        account = replace(account, name=before.account.name)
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
    """Record that an account can no longer be reached, and look again at what waits for its person."""
    login = change.get(Login, f"{platform}:{user}")
    known = login and change.get(Person, login.email)
    if known:
        miss(change, known, platform, problem)
        sweep_queue(change, known.id)


def miss(change: Change, who: Person, platform: str, problem: str) -> None:
    """Record why a person cannot be reached on one platform."""
    before = who.reach.get(platform)
    who.reach[platform] = Reach(
        account=before.account if before else None, checked=change.now, problem=problem
    )
    change.put(who)


def heard_since(change: Change, before: Person, platform: str) -> bool:
    """Whether they have been found on this platform since `before` was read, which outdates a failed call."""
    who = whois(change, before.id)
    return bool(who.account(platform)) and who.reach[platform] != before.reach.get(platform)


def member(change: Change, platform: str, user: str) -> Person | None:
    """The person behind an account, unless it has been deactivated or has become a guest's."""
    login = change.read(Login, f"{platform}:{user}")
    who = change.read(Person, login.email) if login else None
    account = who.account(platform) if who and not who.removed else None
    return who if account and account.user == user else None


def set_removed(change: Change, email: str, removed: bool) -> Person:
    """Mark someone as having left, whose requests then move on; or as having returned."""
    who = person(change, email)
    who.removed = removed
    plan_digest(change, who)
    for party in (who.id, *(group.id for group in ([] if removed else groups_of(change, who.id)))):
        sweep_queue(change, party)
    change.log(who, "person_removed" if removed else "person_restored", person=who.id)
    return who
