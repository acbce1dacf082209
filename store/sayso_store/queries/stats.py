"""Depth, age, time to answer and approval rate, by gate, by tier and by reviewer."""

import json
from collections import Counter
from itertools import accumulate

from sayso_core.model import Model
from sayso_core.text import DAY, stamp
from sayso_store import counters, waiting
from sayso_store.store import Store

# One quick click proves nothing: the reviewer may have been expecting that card.
FLAG_COUNT, FLAG_SHARE = 3, 0.2
ALWAYS_FROM = 10
"""So many approvals, with no decline or edit among them, suggest that a rule could decide."""


class Answers(Model):
    approved: int = 0
    declined: int = 0
    answered: int = 0
    approval_rate: float | None
    mean_seconds_to_answer: float | None
    median_seconds: float | None
    slowest_tenth_seconds: float | None
    """One answer in ten took at least this long."""


class Depth(Model):
    open: int
    oldest_seconds: float | None


class Figures(Answers, Depth):
    pass


class TierRow(Answers, extra="ignore"):
    gate: str
    tier: int
    condition: str
    standing: int = 0
    automatic: int = 0
    expired: int = 0
    always_approved: bool


class GateRow(Figures, extra="ignore"):
    gate: str | None
    standing: int = 0
    """Uses of standing approvals, which are nobody's answers."""
    automatic: int = 0
    expired: int = 0
    cancelled: int = 0
    refused: int = 0
    undeliverable: int = 0


class ReviewerRow(Figures, extra="ignore"):
    reviewer: str
    hasty: int = 0
    flagged: bool


class Stats(Model):
    since: str
    open: int
    oldest_seconds: float | None
    gates: list[GateRow]
    tiers: list[TierRow]
    reviewers: list[ReviewerRow]


async def gather(store: Store, days: int) -> Stats:
    """The open requests now, and the answers of today and the days before it."""
    now = store.now()
    depths, totals = await waiting.depths(store.redis), await counters.totals(store.redis, now, days)
    gates, tiers, reviewers = [], [], []
    for of in sorted(depths.keys() | totals.keys()):
        (kind, _, name), counts = of.partition(":"), totals.get(of, Counter())
        depth, oldest = depths.get(of, (0, now))
        judged = counts["approved"] + counts["declined"]
        answers = judged + counts["answered"]
        figures = {
            **counts,
            "open": depth,
            "oldest_seconds": round(max(0, now - oldest), 3) if depth else None,
            "approval_rate": round(counts["approved"] / judged, 4) if judged else None,
            "mean_seconds_to_answer": round(counts["ms"] / answers / 1000, 3) if answers else None,
            "median_seconds": _exceeded_by(counts, 2),
            "slowest_tenth_seconds": _exceeded_by(counts, 10),
        }
        if kind == "gate":
            gates.append(GateRow(gate=name or None, **figures))
        elif kind == "tier":
            gate, tier, condition = json.loads(name)
            always = counts["approved"] >= ALWAYS_FROM and not (counts["declined"] or counts["revision"])
            tiers.append(
                TierRow(gate=gate, tier=tier, condition=condition, always_approved=always, **figures)
            )
        else:
            flagged = counts["hasty"] >= max(FLAG_COUNT, FLAG_SHARE * counts["approved"])
            reviewers.append(ReviewerRow(reviewer=name, flagged=flagged, **figures))
    return Stats(
        since=stamp((now // DAY - days + 1) * DAY),
        open=sum(row.open for row in gates),
        oldest_seconds=max((row.oldest_seconds or 0 for row in gates if row.open), default=None),
        gates=gates,
        tiers=sorted(tiers, key=lambda row: (row.gate, row.tier)),
        reviewers=reviewers,
    )


def _exceeded_by(counts: Counter[str], one_in: int) -> float | None:
    """The seconds that the slowest of every so many answers took, or more."""
    took = (what for what in counts if what.startswith(counters.TOOK))
    times = sorted(((float(what.removeprefix(counters.TOOK)), counts[what]) for what in took), reverse=True)
    slower = list(accumulate(count for _, count in times))
    return next((time for (time, _), n in zip(times, slower, strict=True) if n * one_in >= slower[-1]), None)
