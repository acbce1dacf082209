"""Choosing the platforms on which a person gets their messages."""

from collections.abc import Mapping

from msgspec import Struct

from sayso_core.people.person import Account, Person

RECHECK_MISSES_AFTER = 600
Platforms = Mapping[str, float]
"""In order of preference, each with the seconds for which what it said about a person can be trusted."""


class Find(Struct):
    """Look a person up on a platform."""

    email: str
    platform: str


class Lookups(Struct):
    """What has come of looking people up, each by address and platform."""

    missed: dict[tuple[str, str], str] = {}
    """Why a person cannot be reached on a platform."""
    asked: set[tuple[str, str]] = set()
    """Who has been looked up. If that failed, what is on record will do."""
    failed: set[object] = set()
    """The look-ups that met an outage."""


def accounts(now: float, who: Person, platforms: Platforms, lookups: Lookups) -> list[Account] | Find | str:
    """Where this person's messages go; or what to look up first; or why they cannot be reached."""
    if who.removed:
        return "has left"
    wanted = [name for name in who.preferences.platforms if name in platforms]
    found, problems = list[Account](), list[str]()
    postponed: Find | None = None
    for name in dict.fromkeys([*wanted, *platforms]):
        if found and name not in wanted:
            break
        reach, key = who.reach.get(name), (who.id, name)
        age = now - reach.checked if reach else 0
        if key in lookups.missed:
            problems.append(lookups.missed[key])
        elif (account := who.account(name)) and (age < platforms[name] or key in lookups.asked):
            found.append(account)
        elif reach and reach.problem and who.accounts() and age < RECHECK_MISSES_AFTER:
            problems.append(reach.problem)
        elif key in lookups.failed and name not in wanted:
            # One platform's outage must not hold the cards of those who are on another.
            postponed = postponed or Find(who.id, name)
        else:
            return Find(who.id, name)
    return found or postponed or " and ".join(problems)
