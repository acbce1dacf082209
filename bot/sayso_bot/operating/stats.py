"""Depth, age, time to answer and approval rate, by gate and by reviewer."""

from collections import Counter
from typing import Any

from sayso_core.text import stamp
from sayso_store import counters, waiting
from sayso_store.store import Store

WITHOUT_A_PERSON = ("automatic", "expired", "cancelled", "refused", "undeliverable")
# One quick click proves nothing: the reviewer may have been expecting that card.
FLAG_COUNT, FLAG_SHARE = 3, 0.2


def _row(counts: Counter[str], depth: int, oldest: float, now: float) -> dict[str, Any]:
    judged = counts["approved"] + counts["declined"]
    answers = judged + counts["answered"]
    return {
        "open": depth,
        "oldest_seconds": round(max(0, now - oldest), 3) if depth else None,
        **{what: counts[what] for what in ("approved", "declined", "answered")},
        "approval_rate": round(counts["approved"] / judged, 4) if judged else None,
        "mean_seconds_to_answer": round(counts["ms"] / answers / 1000, 3) if answers else None,
    }


async def gather(store: Store, days: int) -> dict[str, Any]:
    now = store.now()
    depths, totals = await waiting.depths(store.redis), await counters.totals(store.redis, now, days)
    gates: list[dict[str, Any]] = []
    reviewers: list[dict[str, Any]] = []
    for of in sorted(depths.keys() | totals.keys()):
        kind, _, name = of.partition(":")
        counts = totals.get(of, Counter())
        row = _row(counts, *depths.get(of, (0, now)), now)
        if kind == "gate":
            gates.append({"gate": name or None} | row | {what: counts[what] for what in WITHOUT_A_PERSON})
        else:
            flagged = counts["hasty"] >= max(FLAG_COUNT, FLAG_SHARE * counts["approved"])
            reviewers.append({"reviewer": name} | row | {"hasty": counts["hasty"], "flagged": flagged})
    return {
        "since": stamp((now // counters.DAY - days + 1) * counters.DAY),
        "open": sum(row["open"] for row in gates),
        "oldest_seconds": max((row["oldest_seconds"] for row in gates if row["open"]), default=None),
        "gates": gates,
        "reviewers": reviewers,
    }
