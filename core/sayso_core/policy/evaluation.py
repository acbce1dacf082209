"""The operator's rules applied to one ask: refuse it, approve it, or say whom to ask on what terms."""

from dataclasses import dataclass
from decimal import Decimal
from typing import Any

from sayso_core.change import Change
from sayso_core.masks import MASK
from sayso_core.people.groups import is_group
from sayso_core.policy.fields import Refused, amount_at, values_at
from sayso_core.policy.gates import ANY_AGENT, Gate, Gates, Tier
from sayso_core.policy.in_force import in_force
from sayso_core.policy.ledger import ledger, within_total
from sayso_core.policy.patterns import matches, names
from sayso_core.policy.terms import Terms, conditions, name_people
from sayso_core.protocol.ask import Ask
from sayso_core.text import clip

DOCTOR = "sayso.doctor"
"""Asks for the operator's test card, outside the rules. No real agent's name has a dot."""
_ASK_FIELDS = ("why", "target", "reversal", "run", "author", "key", "attachments")


@dataclass
class Ruling:
    terms: Terms
    automatic: str | None = None
    """The reason, where the rules approve without a person."""


def evaluate(change: Change, agent: str, ask: Ask, caution: str | None = None, new: bool = True) -> Ruling:
    """Apply the rules in force. Raises `Refused`, and changes nothing.

    Given a `caution`, no tier approves. A request that is not `new` may be older than the first gate.
    """
    rules = in_force(change)
    gate = None if agent == DOCTOR else _gate(change, rules.file, agent, ask, new)
    terms, tier = conditions(ask, gate), Tier()
    terms.rules = rules.version
    if gate is None:
        name_people(change, terms, ask, gate, tier)
        return Ruling(terms)

    _check_content(gate, ask)
    tier, terms.amount = _tier(gate, ask)
    terms.calibrating = bool(gate.calibrate) and ledger(change, ask.gate or "").calibrated < gate.calibrate
    overruled = tier.decide == "approve"
    if overruled or gate.on_timeout == "proceed":
        terms.caution = caution or _caution(change, gate, ask, terms)
    if overruled:
        if terms.caution is None:
            return Ruling(terms, f"Approved by the operator's rule for {ask.gate}: {tier.condition()}.")
        tier = _first_fit([tier for tier in gate.tiers if tier.decide == "ask"], ask.payload)[0] or Tier()
    name_people(change, terms, ask, gate, tier)
    if overruled:
        terms.because = terms.caution
    return Ruling(terms)


def _gate(change: Change, file: Gates, agent: str, ask: Ask, new: bool) -> Gate | None:
    """The gate that the ask names, if this agent may ask there, and of these people."""
    binding = file.agents.get(agent) or file.agents.get(ANY_AGENT)
    if binding and binding.gates is not None and ask.gate not in binding.gates:
        raise Refused(f"This agent may only ask at these gates: {', '.join(binding.gates) or 'none'}.")
    if binding and binding.people is not None:
        for email in filter(None, [ask.author, ask.deputy, *(ask.reviewers or ())]):
            if not names(change, binding.people, email):
                raise Refused(f"This agent may not ask {email}; the operator's gates file says whom it may.")
    for party in filter(None, [ask.deputy, *(ask.reviewers or ())]):
        if is_group(party) and party[1:] not in file.groups:
            raise Refused(f"There is no group {party}; the operator's gates file says which there are.")
    if not file.gates or (ask.gate is None and (binding or not new)):
        return None
    if ask.gate in file.gates:
        return file.gates[ask.gate]
    known = clip(", ".join(file.gates), 300)
    if ask.gate is None:
        allow = f'[agents.{agent or "NAME"}] or [agents."*"]'
        raise Refused(
            f"This names no gate; pass gate= with one of {known}, or have the operator add {allow}."
        )
    raise Refused(f"There is no gate named {ask.gate}; use one of {known}.")


def _check_content(gate: Gate, ask: Ask) -> None:
    if ask.question and ask.payload is not None:
        # Any answer closes a question as approved, even "No".
        raise Refused(f"A question at the gate {ask.gate} cannot carry a payload; ask for approval instead.")
    for field in gate.require:
        own, place = field in _ASK_FIELDS, field.removeprefix("payload.")
        values = [getattr(ask, field) or None] if own else values_at(ask.payload, place)
        if any(value in (None, {}) or not str(value).strip() for value in values):
            raise Refused(f"The gate {ask.gate} requires {field}; ask again with it.", place)
    masked = "masked" in ask.types.values()
    for field, patterns in gate.allow.items():
        for value in values_at(ask.payload, field):
            text = "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)
            # A mask may stand for a slash, so only a final star can take it.
            if isinstance(value, dict) or not matches(
                MASK.sub("/hidden", text) if masked else text, patterns
            ):
                what = f"{clip(text, 100)} as" if text else "a missing"
                raise Refused(f"The gate {ask.gate} does not allow {what} {field}.", field)


def _tier(gate: Gate, ask: Ask) -> tuple[Tier, Decimal]:
    """The tier that decides, and the amount that it compared."""
    tier, amount = _first_fit(gate.tiers or [Tier()], ask.payload)
    if tier is None or tier.decide == "refuse":
        field = next((tier.field for tier in reversed(gate.tiers) if tier.field), None)
        what = f"this {field}" if field else "this"
        raise Refused(f"The gate {ask.gate} does not allow {what}, whoever is asked.", field)
    return tier, amount


def _first_fit(tiers: list[Tier], payload: Any) -> tuple[Tier | None, Decimal]:
    amount = Decimal(0)
    for tier in tiers:
        # A last tier that takes everything has no field, and the amount is the one that the others compared.
        amount = amount_at(payload, tier.field) if tier.field else amount
        if tier.fits(amount):
            return tier, amount
    return None, amount


def _caution(change: Change, gate: Gate, ask: Ask, terms: Terms) -> str | None:
    """Why a person must answer what a tier, or silence, would approve."""
    if terms.calibrating:
        return f"Requests at this gate go to a person until people have approved {gate.calibrate}."
    if ask.reviewers or ask.quorum > 1 or ask.question:
        return "The agent asked for a person."
    if not within_total(change, ask.gate or "", gate, terms.amount):
        return f"Automatic approvals would pass their daily total of {gate.daily_total}."
    return None
