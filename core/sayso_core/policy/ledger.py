"""A gate's running counts: calibration, the daily total and sampling."""

from decimal import Decimal
from typing import ClassVar

from pydantic import Field

from sayso_core.change import Change, Record
from sayso_core.policy.gates import Gate


class Ledger(Record):
    """What has been approved at one gate. Its id is the gate's name."""

    kind: ClassVar[str] = "ledger"
    calibrated: int = 0
    """How many requests people approved while the gate was calibrating."""
    automatic: int = 0
    spent: dict[int, Decimal] = Field(default_factory=dict)
    """What was approved without a person, by the hour. The day rolls, so midnight does not double it."""

    def today(self, now: float) -> dict[int, Decimal]:
        return {hour: amount for hour, amount in self.spent.items() if hour >= now // 3600 - 24}


def ledger(change: Change, name: str) -> Ledger:
    return change.get(Ledger, name) or Ledger(id=name)


def within_total(change: Change, name: str, gate: Gate, amount: Decimal) -> bool:
    """Whether the gate's daily total has room for this amount."""
    if gate.daily_total is None:
        return True
    return sum(ledger(change, name).today(change.now).values()) + amount <= gate.daily_total


def count_automatic(change: Change, name: str, gate: Gate, amount: Decimal) -> str | None:
    """Count an approval that no person gave. Returns who reviews it afterwards, if it is sampled."""
    if gate.daily_total is None and gate.sample is None:
        return None
    counts, hour = ledger(change, name), int(change.now // 3600)
    counts.spent = counts.today(change.now)
    counts.spent[hour] = counts.spent.get(hour, 0) + amount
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
