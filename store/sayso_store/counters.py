"""Daily counts of decisions and votes. The commit keeps them, so that `sayso stats` scans nothing."""

import asyncio
from collections import Counter, defaultdict
from typing import Any

from sayso_core.change import Change
from sayso_core.protocol.keys import PREFIX
from sayso_store import held
from sayso_store.connection import Arg, Connection

DAY = 86400
KEPT_DAYS = 90


def _key(day: int) -> str:
    return f"{PREFIX}counts:{day}"


def _counted(event: dict[str, Any]) -> dict[str, int]:
    """What an event adds to each count, named "<what> <gate:NAME or reviewer:EMAIL>"."""
    if event["event"] == "voted":
        of, waited = f"reviewer:{event['reviewer']}", event["waited"]
        what = "answered" if event.get("question") else "approved" if event["approved"] else "declined"
    elif event["by"] == "reviewer":
        of, waited = f"gate:{event.get('gate', '')}", event["waited"]
        what = "answered" if "answer" in event else event["status"]
    else:
        what = "automatic" if event["status"] == "approved" else event["status"]
        return {f"{what} gate:{event.get('gate', '')}": 1}
    counts = {f"{what} {of}": 1, f"ms {of}": round(waited * 1000)}
    return counts | {f"hasty {of}": 1} if event.get("hasty") else counts


def increments(change: Change) -> list[Arg]:
    """The commands that count this change's events and bytes, flattened for the commit."""
    key = _key(int(change.now // DAY))
    out: list[Arg] = []
    for _, event in change.events:
        if event["event"] in ("voted", "decided"):
            for field, amount in _counted(event).items():
                out += (4, "HINCRBY", key, field, amount)
    if out:
        out += (4, "EXPIRE", key, (KEPT_DAYS + 1) * DAY, "NX")
    return out + held.commands(change)


async def totals(redis: Connection, now: float, days: int) -> dict[str, Counter[str]]:
    """The counts of today and the days before it, for each gate:NAME and reviewer:EMAIL."""
    keys = [_key(int(now // DAY) - ago) for ago in range(days)]
    found: dict[str, Counter[str]] = defaultdict(Counter)
    for fields in await asyncio.gather(*(redis.call("HGETALL", key) for key in keys)):
        for field, amount in zip(fields[::2], fields[1::2], strict=True):
            what, _, of = field.decode().partition(" ")
            found[of][what] += int(amount)
    return found
