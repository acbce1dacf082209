"""The operator's rules applied to one ask: refuse it, approve it, or say whom to ask on what terms."""

from dataclasses import dataclass
from functools import cache

from sayso_core.change import Change
from sayso_core.people.groups import is_group
from sayso_core.policy.fields import Refused, text_of, values_at
from sayso_core.policy.gates import ANY_AGENT, Gate, Gates, Tier
from sayso_core.policy.in_force import in_force
from sayso_core.policy.ledger import ledger, used_up
from sayso_core.policy.patterns import matches, names
from sayso_core.policy.standing import likeness
from sayso_core.policy.terms import Terms, basic_terms, name_people
from sayso_core.policy.tiers import Fit, blind_spot, first_fit
from sayso_core.protocol.ask import Ask
from sayso_core.text import clip

DOCTOR = "sayso.doctor"
"""Asks for the operator's test card, outside the rules. No real agent's name has a dot."""
_ASK_FIELDS = ("why", "target", "reversal", "run", "author", "key", "attachments")
_no_tier = cache(Tier)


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
    terms = basic_terms(ask, gate)
    terms.rules = rules.version
    if gate is None:
        name_people(change, terms, ask, gate, _no_tier())
        return Ruling(terms)

    _check_content(gate, ask)
    fit = _fit(gate, ask)
    tier, terms.amount, terms.caution = _take_tier(terms, gate, fit), fit.amount, fit.doubt
    terms.calibrating = bool(gate.calibrate) and ledger(change, ask.gate or "").calibrated < gate.calibrate
    overruled = tier.decide == "approve"
    if overruled or gate.on_timeout == "proceed":
        terms.caution = caution or fit.doubt or _caution(change, gate, tier, ask, terms)
    if overruled:
        if terms.caution is None:
            return Ruling(terms, f"Approved by the operator's rule for {ask.gate}: {terms.condition}.")
        tier = _take_tier(terms, gate, first_fit(gate, ask.payload, asking_only=True))
    name_people(change, terms, ask, gate, tier)
    if overruled or fit.doubt:
        terms.because = terms.caution
    if tier.standing and not (
        caution or terms.caution or terms.calibrating or ask.question or terms.quorum > 1
    ):
        # Without a run, nothing would tell one piece of work from all the others.
        terms.standing = tier.standing if ask.run and likeness(ask, ask.payload, tier.standing) else None
        terms.standing_bounds = tier.standing_bounds()
    return Ruling(terms)


def _gate(change: Change, file: Gates, agent: str, ask: Ask, new: bool) -> Gate | None:
    """The gate that the ask names, if this agent may ask there, and of these people."""
    binding = file.agents.get(agent) or file.agents.get(ANY_AGENT)
    if binding and not binding.allows(ask.gate):
        raise Refused(f"This agent may only ask at these gates: {', '.join(binding.gates or ()) or 'none'}.")
    if binding and binding.people is not None:
        for email in filter(None, [ask.author, ask.deputy, *(ask.reviewers or ())]):
            if not names(change, binding.people, email):
                raise Refused(f"This agent may not ask {email}; the operator's gates file says whom it may.")
    for party in filter(None, [ask.deputy, *(ask.reviewers or ())]):
        if is_group(party) and party[1:] not in file.groups:
            raise Refused(f"There is no group {party}; the operator's gates file says which there are.")
    if not file.gates or (ask.gate is None and (binding or not new)):
        return None
    if gate := file.gate(ask.gate):
        return gate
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
    for field, patterns in gate.allow.items():
        for value in values_at(ask.payload, field):
            text = text_of(value)
            if isinstance(value, dict) or not matches(text, patterns, ask.plain_masks):
                what = f"{clip(text, 100)} as" if text else "a missing"
                raise Refused(f"The gate {ask.gate} does not allow {what} {field}.", field)


def _fit(gate: Gate, ask: Ask) -> Fit:
    """Which tier decides, unless the tiers refuse."""
    fit = first_fit(gate, ask.payload)
    tier = None if fit.place is None else gate.tiers[fit.place]
    if gate.tiers and (tier is None or tier.decide == "refuse"):
        tiers = [tier] if tier and tier.when else reversed(gate.tiers)
        field = next((field for each in tiers for field in [each.field, *each.when] if field), None)
        what = f"this {field}" if field else "this"
        raise Refused(f"The gate {ask.gate} does not allow {what}, whoever is asked.", field)
    return fit


def _take_tier(terms: Terms, gate: Gate, fit: Fit) -> Tier:
    """Note in the terms which tier decides. With none, the gate's own reviewers do."""
    tier = _no_tier() if fit.place is None else gate.tiers[fit.place]
    terms.tier, terms.condition = fit.place, None if fit.place is None else tier.brief
    return tier


def _caution(change: Change, gate: Gate, tier: Tier, ask: Ask, terms: Terms) -> str | None:
    """Why a person must answer what a tier, or silence, would approve."""
    if terms.calibrating:
        return f"Requests at this gate go to a person until people have approved {gate.calibrate}."
    if ask.reviewers or ask.quorum > 1 or ask.question:
        return "The agent asked for a person."
    return blind_spot(gate, tier, ask.payload) or used_up(change, ask.gate or "", gate, terms.amount)
