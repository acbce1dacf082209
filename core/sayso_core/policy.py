"""The operator's rules applied to one ask: refuse it, approve it, or say whom to ask on what terms."""

import re
import unicodedata
from dataclasses import dataclass
from decimal import Decimal
from typing import Any, ClassVar

from pydantic import Field

from sayso_core.ask import Ask
from sayso_core.change import Change, Record
from sayso_core.gates import Binding, Gate, Gates, Tier, matches
from sayso_core.people import whois
from sayso_core.request import Terms
from sayso_core.text import clip

DEFAULT_EXPIRY = 72 * 3600
_AMOUNT = re.compile(r"[0-9]{1,40}(\.[0-9]{1,40})?([eE][-+]?[0-9]{1,2})?")
_STRICTNESS = ["halt", "escalate", "proceed"]


class Refused(Exception):
    """The rules do not allow this. `field` is the part of the payload at fault, if one is."""

    def __init__(self, reason: str, field: str | None = None) -> None:
        super().__init__(reason)
        self.field = field


class Ledger(Record):
    """A gate's running counts. Its id is the gate's name."""

    kind: ClassVar[str] = "ledger"
    calibrated: int = 0
    automatic: int = 0
    spent: dict[int, Decimal] = Field(default_factory=dict)
    """Automatic approvals by the hour. The day rolls, so that midnight does not double the total."""

    def today(self, now: float) -> dict[int, Decimal]:
        return {hour: amount for hour, amount in self.spent.items() if hour >= now // 3600 - 24}


@dataclass
class Ruling:
    terms: Terms
    gate: Gate | None
    automatic: str | None = None
    """The reason, where the rules approve without a person."""
    amount: Decimal = Decimal(0)


def ledger(change: Change, gate: str) -> Ledger:
    return change.get(Ledger, gate) or Ledger(id=gate)


def rule(change: Change, agent: str, ask: Ask, declined: bool = False) -> Ruling:
    """Raises `Refused`, and changes nothing. No tier approves a payload that a person has `declined`."""
    binding = change.rules.file.agents.get(agent)
    gate = _gate(change.rules.file, binding, ask)
    if gate is None:
        return Ruling(_terms(change, ask, None, Tier()), None)
    _check_content(gate, ask)
    tier, amount = _tier(gate.tiers, ask.payload) if gate.tiers else (Tier(), Decimal(0))
    if tier is None or tier.decide == "refuse":
        field = next((tier.field for tier in reversed(gate.tiers) if tier.field), None)
        what = f"this {field}" if field else "this"
        raise Refused(f"The gate {ask.gate} does not allow {what}, whoever is asked.", field)

    calibrating = bool(gate.calibrate) and ledger(change, ask.gate or "").calibrated < gate.calibrate
    caution = f"The first {gate.calibrate} requests at this gate go to a person." if calibrating else None
    if tier.decide == "approve":
        caution = "A person declined this before." if declined else caution
        caution = caution or _caution(change, gate, ask, amount)
        if not caution:
            reason = f"Approved by the operator's rule for {ask.gate}: {tier.condition()}."
            valid_for = min(gate.valid_for, ask.valid_for or gate.valid_for)
            return Ruling(Terms(valid_for=valid_for, reversal=gate.reversal), gate, reason, amount)
        tier = _tier([tier for tier in gate.tiers if tier.decide == "ask"], ask.payload)[0] or Tier()

    terms = _terms(change, ask, gate, tier)
    terms.calibrating = calibrating
    terms.because = caution or terms.because
    if caution:
        terms.need_a_yes()
    return Ruling(terms, gate)


def _gate(file: Gates, binding: Binding | None, ask: Ask) -> Gate | None:
    if binding and binding.gates is not None and ask.gate not in binding.gates:
        raise Refused(f"This agent may only ask at these gates: {', '.join(binding.gates) or 'none'}.")
    if binding and binding.people is not None:
        for email in filter(None, [ask.author, ask.deputy, *(ask.reviewers or ())]):
            if not matches(email, binding.people):
                raise Refused(f"This agent may not ask {email}; the operator's gates file says whom it may.")
    if ask.gate is None or not file.gates:
        return None
    if ask.gate not in file.gates:
        raise Refused(f"There is no gate named {ask.gate}; use one of {clip(', '.join(file.gates), 300)}.")
    return file.gates[ask.gate]


def _plain(key: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFKC", key).casefold() if c.isalnum() or c == ".")


def _member(parent: Any, steps: list[str], field: str) -> Any:
    """What the first step names, or None. The rule and the tool must not read different values."""
    if parent is None:
        return None
    if not isinstance(parent, dict):
        raise Refused(f"The gate checks {field}, so send an object that has that field.", field)
    # Many tools read "Amount" as "amount", and "a.b" as the b inside a.
    names = {_plain(".".join(steps[: depth + 1])) for depth in range(len(steps))}
    for key in parent:
        if key != steps[0] and _plain(key) in names:
            twin = clip(key, 60)
            raise Refused(f"The gate checks {field}, and “{twin}” could pass for it; rename that.", field)
    return parent.get(steps[0])


def _values(payload: Any, steps: list[str], field: str) -> list[Any]:
    """Whatever a dotted field names, through any lists on the way. None stands for each that is missing."""
    if isinstance(payload, list):
        return [value for member in payload or [None] for value in _values(member, steps, field)]
    return _values(_member(payload, steps, field), steps[1:], field) if steps else [payload]


def _check_content(gate: Gate, ask: Ask) -> None:
    if ask.question and ask.payload is not None:
        # Any answer closes a question as approved, even "No".
        raise Refused(f"A question at the gate {ask.gate} cannot carry a payload; ask for approval instead.")
    for field in gate.require:
        own = field in ("why", "target", "reversal", "run", "author", "key", "attachments")
        steps = field.removeprefix("payload.").split(".")
        values = [getattr(ask, field) or None] if own else _values(ask.payload, steps, field)
        if any(value in (None, {}) or not str(value).strip() for value in values):
            raise Refused(f"The gate {ask.gate} requires {field}; ask again with it.", field)
    for field, patterns in gate.allow.items():
        for value in _values(ask.payload, field.split("."), field):
            text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
            if isinstance(value, dict) or not matches(text, patterns):
                what = f"{clip(text, 100)} as" if text else "a missing"
                raise Refused(f"The gate {ask.gate} does not allow {what} {field}.", field)


def _tier(tiers: list[Tier], payload: Any) -> tuple[Tier | None, Decimal]:
    for tier in tiers:
        amount = Decimal(0)
        if tier.field:
            value, steps = payload, tier.field.split(".")
            for depth in range(len(steps)):
                value = _member(value, steps[depth:], tier.field)
            if not _AMOUNT.fullmatch(str(value)):
                raise Refused(f"{tier.field} must be a number, zero or more, such as 120.00.", tier.field)
            amount = Decimal(str(value))
        if tier.fits(amount):
            return tier, amount
    return None, Decimal(0)


def _wants_a_person(ask: Ask) -> bool:
    return bool(ask.reviewers) or ask.quorum > 1 or ask.question


def _caution(change: Change, gate: Gate, ask: Ask, amount: Decimal) -> str | None:
    """Why a person must look at what a tier would approve."""
    if _wants_a_person(ask):
        return "The agent asked for a person."
    if gate.daily_total is not None:
        spent = sum(ledger(change, ask.gate or "").today(change.now).values())
        if spent + amount > gate.daily_total:
            return f"Automatic approvals would pass their daily total of {gate.daily_total}."
    return None


def _terms(change: Change, ask: Ask, gate: Gate | None, tier: Tier) -> Terms:
    asked = ask.expires_in
    terms = Terms(
        reviewers=list(dict.fromkeys(ask.reviewers or filter(None, [ask.author]))),
        quorum=ask.quorum,
        deputies=[ask.deputy] if ask.deputy else [],
        expires_in=DEFAULT_EXPIRY if asked == "default" else asked,
        remind_after=ask.remind_after,
        on_timeout=ask.on_timeout or "halt",
        valid_for=ask.valid_for or 86400,
        reversal=ask.reversal,
    )
    if gate:
        _name_people(change, terms, ask, gate, tier)
        _tighten(terms, ask, gate)
    if not terms.reviewers:
        raise Refused("Nobody is named to review this; pass author= or reviewers=, or set SAYSO_AUTHOR.")
    if terms.quorum > len(terms.reviewers):
        raise Refused(f"This needs {terms.quorum} different reviewers, and has {len(terms.reviewers)}.")
    return terms


def _name_people(change: Change, terms: Terms, ask: Ask, gate: Gate, tier: Tier) -> None:
    terms.quorum = max(ask.quorum, tier.quorum or gate.quorum)
    terms.deputies = [*filter(None, [gate.deputy]), *terms.deputies]
    if named := tier.reviewers or gate.reviewers:
        if outsiders := [email for email in ask.reviewers or () if email not in named]:
            raise Refused(
                f"The gate {ask.gate} names its own reviewers, and {outsiders[0]} is not among them."
            )
        terms.reviewers = list(dict.fromkeys(ask.reviewers or named))
        terms.allowed = [*named, *filter(None, [gate.deputy]), *gate.deputies]
        terms.because = f"The gate {ask.gate} sends {tier.condition()} to {', '.join(named)}."
    if not gate.self_approval:
        if ask.author is None:
            raise Refused(f"The gate {ask.gate} forbids self-approval, so it needs to know the author.")
        terms.barred = whois(change, ask.author).id
        terms.reviewers = [email for email in terms.reviewers if whois(change, email).id != terms.barred]
        if not terms.reviewers:
            raise Refused(
                f"The gate {ask.gate} forbids self-approval; name a reviewer other than the author."
            )


def _tighten(terms: Terms, ask: Ask, gate: Gate) -> None:
    """The gate's terms, or the agent's where those are stricter."""
    window = gate.expires_in or DEFAULT_EXPIRY
    if gate.expires_in and (ask.expires_in == "default" or (terms.expires_in or window) >= window):
        terms.expires_in = window
    terms.on_timeout = min(gate.on_timeout, ask.on_timeout or gate.on_timeout, key=_STRICTNESS.index)
    hurried = (terms.expires_in or window) < window
    if hurried or _wants_a_person(ask):
        # A shorter deadline must not be a quicker way to go ahead unreviewed.
        terms.need_a_yes()
    terms.valid_for = min(gate.valid_for, ask.valid_for or gate.valid_for)
    terms.remind_after = gate.remind_after or ask.remind_after
    terms.reversal = gate.reversal or ask.reversal
    terms.fail_line = gate.fail_line
    terms.labels = {verb: (label.text, label.style) for verb, label in gate.labels.items()}
    terms.steps = gate.steps()
