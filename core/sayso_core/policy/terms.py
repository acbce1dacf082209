"""The terms of one request: who may answer it, by when, and what its card says."""

from decimal import Decimal
from itertools import cycle, islice
from typing import Literal

from sayso_core.change import Change
from sayso_core.people.groups import is_group
from sayso_core.people.person import whois
from sayso_core.policy.fields import Refused
from sayso_core.policy.gates import Gate, Tier
from sayso_core.policy.patterns import names
from sayso_core.policy.standing import Standing
from sayso_core.protocol.ask import Ask
from sayso_core.stored import Stored

DEFAULT_EXPIRY = 72 * 3600
DEFAULT_VALIDITY = 86400
MAX_QUORUM = 20
_STRICTEST_FIRST = ["halt", "escalate", "proceed"]


class Terms(Stored):
    """What the operator's rules and the agent's arguments came to."""

    rules: str = ""
    """The version of the rules that these terms follow from."""
    tier: int | None = None
    """The place in the gate's `tiers` of the one that approved, or that says whom to ask."""
    condition: str | None = None
    """That tier in words, which outlast a change of the rules."""
    amount: Decimal = Decimal(0)
    """What the gate's tiers compared."""
    reviewers: list[str] = []
    quorum: int = 1
    deputies: list[str] = []
    allowed: list[str] | None = None
    """Patterns for everyone who may ever hold this request. None allows anyone."""
    one_from_each: list[str] = []
    """The groups that have one say each, so that their members cannot take another's seat."""
    barred: str | None = None
    """The author, where they may not approve their own request."""
    expires_in: float | None = None
    agents_limit: float | None = None
    """The agent's own deadline, in seconds from the asking. It does not wait for anyone's hours."""
    hurried: bool = False
    """The agent gave less time than the gate does."""
    remind_after: float | None = None
    on_timeout: Literal["halt", "escalate", "proceed"] = "halt"
    valid_for: float = DEFAULT_VALIDITY
    title: str | None = None
    """The gate's template, which is filled in from the payload as it is when drawn."""
    reversal: str | None = None
    fail_line: str | None = None
    because: str | None = None
    """Why this goes to these people."""
    caution: str | None = None
    """Why no rule may approve this request."""
    calibrating: bool = False
    standing: Standing | None = None
    """Set where a standing approval may be given on this request, or cover it."""
    standing_bounds: str | None = None
    """The tier's whole condition, where that bounds what may vary."""
    steps: str | None = None
    labels: dict[str, tuple[str, str]] = {}
    """The operator's label and style for a button, by verb."""
    decline_reasons: list[str] = []

    def who(self) -> tuple[object, ...]:
        """The part of the terms that says who may answer."""
        return self.reviewers, self.quorum, self.allowed, self.barred


def basic_terms(ask: Ask, gate: Gate | None) -> Terms:
    """Terms that name nobody yet: the gate's, or the agent's where those are stricter."""
    asked = ask.expires_in
    terms = Terms(
        expires_in=DEFAULT_EXPIRY if asked == "default" else asked,
        agents_limit=None if asked == "default" else asked,
        remind_after=ask.remind_after,
        on_timeout=ask.on_timeout or "halt",
        valid_for=ask.valid_for or DEFAULT_VALIDITY,
        reversal=ask.reversal,
    )
    window = (gate and gate.expires_in) or DEFAULT_EXPIRY
    if gate:
        # A gate that escalates or proceeds depends on its deadline, even if that is only the default one.
        fixed = gate.expires_in or gate.on_timeout != "halt"
        if fixed and (asked == "default" or (terms.expires_in or window) >= window):
            terms.expires_in = window
        terms.on_timeout = min(gate.on_timeout, ask.on_timeout or gate.on_timeout, key=_STRICTEST_FIRST.index)
        terms.valid_for = min(gate.valid_for, ask.valid_for or gate.valid_for)
        terms.remind_after = gate.remind_after or ask.remind_after
        terms.reversal = gate.reversal or ask.reversal
        terms.title = None if ask.question else gate.title
        terms.fail_line = gate.fail_line
        terms.labels = {verb: (label.text, label.style) for verb, label in gate.labels.items()}
        terms.decline_reasons = gate.decline_reasons
        terms.steps = gate.steps()
    if ask.gives_up_after:
        # A deputy gets the second half of the agent's patience.
        most = ask.gives_up_after / (2 if terms.on_timeout == "escalate" else 1)
        terms.expires_in = min(terms.expires_in or most, most)
        terms.agents_limit = min(terms.agents_limit or most, most)
        terms.remind_after = min(terms.remind_after or most, terms.expires_in / 2)
    terms.hurried = gate is not None and (terms.expires_in or window) < window
    return terms


def name_people(change: Change, terms: Terms, ask: Ask, gate: Gate | None, tier: Tier) -> None:
    """Fill in who is asked, and who else may answer. Raises `Refused` if that leaves too few."""
    terms.reviewers = list(ask.reviewers or filter(None, [ask.author]))
    named, needed = gate.asks(tier) if gate else ([], 1)
    terms.quorum = max(ask.quorum, needed)
    terms.deputies = list(filter(None, [gate.deputy if gate else None, ask.deputy]))
    if gate and named:
        if outsiders := [email for email in ask.reviewers or () if not names(change, named, email)]:
            raise Refused(
                f"The gate {ask.gate} names its own reviewers, and {outsiders[0]} is not among them."
            )
        if len(set(named)) > 1 and needed > 1:
            terms.one_from_each = list(dict.fromkeys(filter(is_group, named)))
            chosen = set(ask.reviewers or named)
            if terms.one_from_each and not (
                chosen <= set(named) and len(chosen) >= min(needed, len(set(named)))
            ):
                raise Refused(
                    f"The gate {ask.gate} needs {needed} of {', '.join(named)}; leave out reviewers."
                )
        terms.reviewers = list(ask.reviewers or named)
        terms.allowed = [*named, *filter(None, [gate.deputy]), *gate.deputies]
        terms.because = f"The gate {ask.gate} sends {tier.condition()} to {', '.join(named)}."
    if gate and not gate.self_approval:
        if ask.author is None:
            raise Refused(f"The gate {ask.gate} forbids self-approval, so it needs to know the author.")
        terms.barred = whois(change, ask.author).id
        terms.reviewers = [email for email in terms.reviewers if whois(change, email).id != terms.barred]
        if not terms.reviewers:
            raise Refused(
                f"The gate {ask.gate} forbids self-approval; name a reviewer other than the author."
            )
    # Two addresses of one person are one reviewer.
    terms.reviewers = list({whois(change, email).id: email for email in terms.reviewers}.values())
    if not terms.reviewers:
        raise Refused("Nobody is named to review this; pass author= or reviewers=, or set SAYSO_AUTHOR.")
    # A group gives as many of its members as the quorum needs.
    groups = cycle(filter(is_group, terms.reviewers))
    terms.reviewers += list(islice(groups, max(0, min(terms.quorum, MAX_QUORUM) - len(terms.reviewers))))
    if terms.quorum > len(terms.reviewers):
        raise Refused(f"This needs {terms.quorum} different reviewers, and has {len(terms.reviewers)}.")


def barred_author(change: Change, terms: Terms) -> str | None:
    """The author's main address as it is now, if they may not approve their own request."""
    return terms.barred and whois(change, terms.barred).id
