"""Daily counts of decisions and votes. The commit keeps them, so that `sayso stats` scans nothing."""

import asyncio
import json
from collections import Counter, defaultdict
from typing import Any

from sayso_core.change import Change
from sayso_core.people.groups import is_group
from sayso_core.protocol.keys import PREFIX
from sayso_core.requests.haste import Answered, rushed
from sayso_core.text import DAY, clip
from sayso_store import usage
from sayso_store.connection import Command, Connection, pairs

KEPT_DAYS = 90
_KEPT = str((KEPT_DAYS + 1) * DAY)
TOOK = "took:"
"""Begins the name of the count of answers that took a given number of seconds."""


def _key(day: int) -> str:
    return f"{PREFIX}counts:{day}"


def _votes_key(day: int) -> str:
    """A line for each vote. A record of each person's last answer would make their clicks take turns."""
    return f"{PREFIX}counts:{day}:votes"


def _subjects(event: dict[str, Any]) -> list[str]:
    """What an event counts for: reviewer:PARTY, or gate:NAME and any tier:[NAME, PLACE, CONDITION]."""
    if event["event"] == "voted":
        groups = [party for party in [event.get("acting_for", "")] if is_group(party)]
        return [f"reviewer:{party}" for party in (event["reviewer"], *groups)]
    gate, terms = event.get("gate", ""), event.get("terms", {})
    if "tier" not in terms:
        return [f"gate:{gate}"]
    return [f"gate:{gate}", f"tier:{json.dumps([gate, terms['tier'], clip(terms['condition'], 100)])}"]


def _counted(event: dict[str, Any]) -> dict[str, int]:
    """What an event adds to the counts of each of its subjects."""
    if event["event"] == "voted":
        what = "answered" if event.get("question") else "approved" if event["approved"] else "declined"
    elif event.get("standing"):
        return {"standing": 1}
    elif event["by"] == "reviewer":
        what = "answered" if "answer" in event else event["status"]
    else:
        return {"automatic" if event["status"] == "approved" else event["status"]: 1}
    # Times are counted to two figures, so that a day's counts do not grow with its answers.
    counts = {what: 1, "ms": round(event["waited"] * 1000), f"{TOOK}{round(event['waited'], 1):.2g}": 1}
    return counts | {mark: 1 for mark in ("hasty", "revision") if event.get(mark)}


def increments(change: Change) -> list[Command]:
    """The commands that count this change's events and bytes."""
    day, votes = int(change.now // DAY), ""
    out: list[Command] = []
    for _, event in change.events:
        if event["event"] in ("voted", "decided"):
            key, counts = _key(day), _counted(event)
            for of in _subjects(event):
                for what, amount in counts.items():
                    if not (what == "hasty" and of.startswith("reviewer:@")):
                        out.append(("HINCRBY", key, f"{what} {of}", str(amount)))
            if event["event"] == "voted":
                unhurried = "approved" in counts and "hasty" not in counts
                votes += f"{change.now:.3f} {event.get('reading', 0)} {unhurried:d} {event['reviewer']}\n"
    if out:
        out.append(("EXPIRE", _key(day), _KEPT, "NX"))
    if votes:
        out += ("APPEND", _votes_key(day), votes), ("EXPIRE", _votes_key(day), _KEPT, "NX")
    return out + usage.commands(change)


async def totals(redis: Connection, now: float, days: int) -> dict[str, Counter[str]]:
    """The counts of today and the days before it, for each subject."""
    span = [int(now // DAY) - ago for ago in range(days)]
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for fields in await asyncio.gather(*(redis.call("HGETALL", _key(day)) for day in span)):
        for field, amount in pairs(fields):
            what, _, of = field.decode().partition(" ")
            found[of][what] += int(amount)
    answers: dict[bytes, list[Answered]] = defaultdict(list)
    for lines in await asyncio.gather(*(redis.call("GET", _votes_key(day)) for day in span)):
        for at, reading, unhurried, person in map(bytes.split, (lines or b"").splitlines()):
            answers[person].append(Answered(float(at), float(reading), unhurried == b"1"))
    for person, own in answers.items():
        found[f"reviewer:{person.decode()}"]["hasty"] += rushed(own)
    return found
