"""A gate's running counts: calibration, the daily limits and sampling."""

from decimal import Decimal
from typing import ClassVar, TypeVar

from sayso_core.change import Change, Record
from sayso_core.policy.gates import Gate
from sayso_core.policy.in_force import in_force

N = TypeVar("N", int, Decimal)


class Ledger(Record):
    """What has been approved at one gate. Its id is the name of the gate's table, which may be a pattern."""

    kind: ClassVar[str] = "ledger"
    calibrated: int = 0
    """How many requests people approved while the gate was calibrating."""
    automatic: int = 0
    spent: dict[int, Decimal] = {}
    """What was approved without a person, by the hour. The day rolls, so midnight does not double it."""
    counted: dict[int, int] = {}
    """How many requests were approved without a person, by the hour."""


def _today(hours: dict[int, N], now: float) -> dict[int, N]:
    return {hour: amount for hour, amount in hours.items() if hour >= now // 3600 - 24}


def ledger(change: Change, name: str) -> Ledger:
    """A gate's ledger. The names under one pattern share it, or each would bring a new day's limit."""
    table = in_force(change).file.table(name) or name
    return change.get(Ledger, table) or Ledger(id=table)


def used_up(change: Change, name: str, gate: Gate, amount: Decimal) -> str | None:
    """Which of the gate's daily limits has no room for one more approval of this amount, as a sentence."""
    if gate.daily_total is None and gate.daily_count is None:
        return None
    counts = ledger(change, name)
    spent, counted = _today(counts.spent, change.now), _today(counts.counted, change.now)
    if gate.daily_total is not None and sum(spent.values()) + amount > gate.daily_total:
        return f"Automatic approvals would pass their daily total of {gate.daily_total}."
    if gate.daily_count is not None and sum(counted.values()) >= gate.daily_count:
        return f"Automatic approvals would pass their daily count of {gate.daily_count}."
    return None


def count_automatic(change: Change, name: str, gate: Gate, amount: Decimal) -> str | None:
    """Count an approval that no person gave. Returns who reviews it afterwards, if it is sampled."""
    if gate.daily_total is None and gate.daily_count is None and gate.sample is None:
        return None
    counts, hour = ledger(change, name), int(change.now // 3600)
    counts.spent, counts.counted = _today(counts.spent, change.now), _today(counts.counted, change.now)
    counts.spent[hour] = counts.spent.get(hour, 0) + amount
    counts.counted[hour] = counts.counted.get(hour, 0) + 1
    counts.automatic += 1
    change.put(counts)
    share = gate.sample.share if gate.sample else 0
    sampled = int(counts.automatic * share) > int((counts.automatic - 1) * share)
    return gate.sample.owner if gate.sample and sampled else None


def count_calibration(change: Change, name: str) -> None:
    """Count a person's approval towards the end of calibration."""
    counts = ledger(change, name)
    counts.calibrated += 1
    change.put(counts)
