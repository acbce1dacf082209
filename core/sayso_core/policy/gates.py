"""The operator's rules, as the gates file states them."""

import re
from datetime import date
from decimal import Decimal
from functools import cached_property
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, StrictBool, StringConstraints, model_validator

from sayso_core.model import GROUP_NAME, NAME, Count, Duration, Email, Line, Model, Party, Reviewers
from sayso_core.people.groups import GroupTable, is_group
from sayso_core.policy.standing import MAX_WORDS, Standing
from sayso_core.policy.titles import check_title
from sayso_core.policy.words import is_named
from sayso_core.protocol.ask import BatchType, OnReject, Trigger
from sayso_core.text import clip

MAX_STARS = 3
ANY_AGENT = "*"
"""The name of the table that binds every agent that has none of its own."""


def _patterns(value: Any, star: str = r"\*") -> Any:
    if isinstance(value, dict):
        raise ValueError('put a dotted field in quotes, as in "customer.email" = ["*@acme.com"]')
    if not (isinstance(value, list) and all(isinstance(pattern, str) for pattern in value)):
        raise ValueError('give a list of patterns in quotes, as in ["*@acme.com"]')
    if any(len(re.findall(star, pattern)) > MAX_STARS or len(pattern) > 300 for pattern in value):
        raise ValueError(f"a pattern has up to {MAX_STARS} stars and 300 characters; split it")
    return value


def _word_patterns(value: Any) -> Any:
    if any("***" in pattern for pattern in _patterns(value, star=r"\*\*?")):
        raise ValueError("write * for part of a word, or ** for plain words; *** means nothing")
    return value


def _addresses(patterns: list[str]) -> list[str]:
    if not all(re.fullmatch(r"\*|[^\s,;@]*@[^\s,;@]+", pattern.strip()) for pattern in patterns):
        raise ValueError('give one address or pattern in each string, as in ["*@example.com"]')
    return [pattern.strip().lower() for pattern in patterns]


def _path(name: str) -> str:
    if not all(step and step == step.strip() for step in name.split(".")):
        raise ValueError('name a payload field, as in "amount" or "customer.email"')
    return name


Amount = Annotated[Decimal, Field(ge=0, allow_inf_nan=False)]
Sentence = Annotated[str, Field(min_length=1, max_length=500)]
Patterns = Annotated[list[str], BeforeValidator(_patterns)]
WordPatterns = Annotated[list[str], Field(min_length=1), BeforeValidator(_word_patterns)]
People = Annotated[Patterns, AfterValidator(_addresses)]
Place = Annotated[Line, AfterValidator(_path)]
Reason = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=60)]
LabelText = Annotated[str, Field(min_length=1, max_length=30)]


class Tier(Model):
    """One of a gate's tiers: a condition, and who then decides. `tiers.first_fit` applies the conditions."""

    when: dict[Place, WordPatterns] = Field(default_factory=dict)
    """Patterns by payload field. Each field must fit one of its own."""
    field: Place | None = None
    below: Amount | None = None
    up_to: Amount | None = None
    decide: Literal["approve", "ask", "refuse"] = "ask"
    reviewers: Reviewers | None = None
    quorum: Count | None = None
    standing: Standing | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.below is not None and self.up_to is not None:
            raise ValueError("give below or up_to, not both")
        if self.field is None and self.bounded:
            raise ValueError('name the payload field to compare, as in field = "amount"')
        if self.decide != "ask" and (self.reviewers or self.quorum):
            raise ValueError(f'a tier with decide = "{self.decide}" asks nobody; remove reviewers and quorum')
        if self.decide != "ask" and self.standing:
            raise ValueError(f'a tier with decide = "{self.decide}" asks nobody; remove standing')
        if len(self.standing_bounds() or "") > MAX_WORDS:
            raise ValueError(
                "a card must list the patterns of what may vary, and these are too many; split the tier"
            )
        return self

    @property
    def bounded(self) -> bool:
        return (self.below, self.up_to) != (None, None)

    def standing_bounds(self) -> str | None:
        """This tier's whole condition, if that bounds what may vary under its standing approval."""
        checked = [*self.when, *([self.field] if self.field and self.bounded else [])]
        return (
            self.condition(whole=True) if self.standing and any(map(self.standing.frees, checked)) else None
        )

    def covers(self, later: "Tier") -> bool:
        """Whether this leaves nothing for a tier that comes after it."""
        for field, patterns in self.when.items():
            if field not in later.when or not set(later.when[field]) <= set(patterns):
                return False
        if self.when and later.decide == "refuse" != self.decide:
            # It fits more than its patterns spell out.
            return False
        if not self.bounded or self.field != later.field:
            return not self.bounded
        if later.below is not None:
            return later.below == self.below or self.fits(later.below)
        return later.up_to is not None and self.fits(later.up_to)

    def fits(self, amount: Decimal) -> bool:
        return (self.below is None or amount < self.below) and (self.up_to is None or amount <= self.up_to)

    @cached_property
    def brief(self) -> str:
        """The `condition`, which every request at this tier carries."""
        return self.condition()

    def condition(self, whole: bool = False) -> str:
        """What fits this tier. Unless `whole`, a long list of patterns is cut short."""
        parts = []
        for field, patterns in self.when.items():
            quoted = [f"“{pattern}”" if pattern else "nothing" for pattern in patterns]
            if not whole and len(quoted) > 3:
                quoted[2:] = [f"{len(quoted) - 2} others"]
            parts.append(f"{field} like {' or '.join(quoted)}")
        if self.bounded:
            bound = f"up to {self.up_to}" if self.below is None else f"below {self.below}"
            parts.append(f"{self.field} {bound}")
        text = ", and ".join(parts) or "anything"
        return text if whole else clip(text, 300)


class Sample(Model):
    share: Annotated[Decimal, Field(gt=0, le=1)]
    owner: Email


class Label(Model):
    text: LabelText
    style: Literal["plain", "primary", "danger"] = "plain"


class BatchRules(Model):
    """What the operator fixes about batches at this gate."""

    type: BatchType | None = None
    fields: list[Line] | None = None
    trigger: Trigger | None = None
    count: Count | None = None
    on_reject: OnReject | None = None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        if self.trigger == "threshold" and self.count is None:
            raise ValueError("the threshold trigger needs a number of items; set count, or thresholdCount")
        return self


class Gate(Model):
    """A ``[gates.NAME]`` table."""

    title: Annotated[Line, AfterValidator(check_title)] | None = None
    kind: Literal["send", "spend", "delete", "speak"] | None = None
    tool: Line | None = None
    review_by: date | None = None
    reversal: Sentence | None = None
    fail_line: Sentence | None = None
    require: list[Place] = Field(default_factory=list)
    allow: dict[Place, Patterns] = Field(default_factory=dict)
    tiers: list[Tier] = Field(default_factory=list)
    daily_total: Amount | None = None
    daily_count: Annotated[int, Field(ge=0, strict=True)] | None = None
    calibrate: Annotated[int, Field(ge=0, strict=True)] = 0
    sample: Sample | None = None
    permanent: StrictBool = False
    reviewers: Reviewers | None = None
    quorum: Count = 1
    self_approval: StrictBool = True
    deputy: Party | None = None
    deputies: People = Field(default_factory=list)
    expires_in: Duration | None = None
    remind_after: Duration | None = None
    on_timeout: Literal["halt", "escalate", "proceed"] = "halt"
    valid_for: Duration = 86400
    batch: BatchRules = Field(default_factory=BatchRules)
    after_step: Line | None = None
    triggers_step: Line | None = None
    labels: dict[Literal["approve", "decline", "reply"], Label] = Field(default_factory=dict)
    decline_reasons: Annotated[list[Reason], Field(max_length=5)] = Field(default_factory=list)

    def asks(self, tier: Tier) -> tuple[list[str], int]:
        """The reviewers, if any, and the quorum at one of this gate's tiers."""
        return tier.reviewers or self.reviewers or [], tier.quorum or self.quorum

    def quorums(self) -> list[tuple[list[str], int]]:
        """What `asks` says of each tier that asks a person, or of the gate itself if none does."""
        return [self.asks(tier) for tier in [t for t in self.tiers if t.decide == "ask"] or [Tier()]]

    def reviewers_named(self) -> list[str]:
        return [*(self.reviewers or ()), *(party for tier in self.tiers for party in tier.reviewers or ())]

    def parties(self) -> list[str]:
        """Everyone, and every group and pattern, that the gate names."""
        return [*self.reviewers_named(), *filter(None, [self.deputy]), *self.deputies]

    def _always_has_amount(self) -> bool:
        """Whether a field has been compared by the time that any tier asks a person."""
        for tier in self.tiers:
            if tier.field and not tier.when:
                return True
            if not tier.field and tier.decide == "ask":
                return False
        return bool(self.tiers)

    def _check_standing(self, index: int, tier: Tier, standing: Standing) -> None:
        if self.permanent:
            raise ValueError("a permanent gate needs a person each time; remove standing")
        if (tier.quorum or self.quorum) > 1:
            raise ValueError(f"tiers[{index}]: one person cannot stand for a quorum; remove standing")
        for field in (
            field for other in self.tiers[:index] if other.decide != "approve" for field in other.when
        ):
            if standing.frees(field) and field not in tier.when:
                raise ValueError(
                    f"tiers[{index}]: any {field} would pass, also one that an earlier tier is meant for; "
                    "take it out of vary, or give this tier a when for it"
                )

    def steps(self) -> str | None:
        after = self.after_step and f"after {self.after_step}"
        starts = self.triggers_step and f"starts {self.triggers_step}"
        return ", ".join(filter(None, [after, starts])) or None

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        automatic = [tier for tier in self.tiers if tier.decide == "approve"]
        if self.permanent and (automatic or self.on_timeout == "proceed"):
            raise ValueError(
                'a permanent gate always needs a person; remove decide = "approve" and on_timeout = "proceed"'
            )
        if self.daily_total is not None and not all(tier.field for tier in automatic):
            raise ValueError("daily_total adds up a field; give each automatic tier one, or use daily_count")
        if self.daily_total is not None and self.on_timeout == "proceed" and not self._always_has_amount():
            raise ValueError('what goes ahead counts towards daily_total; add tiers = [{ field = "amount" }]')
        for index, tier in enumerate(self.tiers):
            if tier.standing:
                self._check_standing(index, tier, tier.standing)
            if any(earlier.covers(tier) for earlier in self.tiers[:index]):
                raise ValueError(
                    f"tiers[{index}] is never reached; put the narrowest tier, or the lowest amount, first"
                )
        if len({label.text.strip().casefold() for label in self.labels.values()}) < len(self.labels):
            raise ValueError("labels: two buttons would read the same; reword one")
        if len({reason.casefold() for reason in self.decline_reasons}) < len(self.decline_reasons):
            raise ValueError("decline_reasons: two would read the same; remove one")
        for named, quorum in self.quorums():
            if named and quorum > len(set(named)) and not any(map(is_group, named)):
                raise ValueError(f"a quorum of {quorum} needs as many different reviewers; name more")
        return self


class Binding(Model):
    """What one agent may ask, and whom. None allows anything."""

    gates: list[Line] | None = None
    people: People | None = None

    def allows(self, gate: str | None) -> bool:
        return self.gates is None or (gate is not None and any(is_named(gate, name) for name in self.gates))


class Gates(Model):
    """The whole gates file."""

    gates: dict[Line, Gate] = Field(default_factory=dict)
    agents: dict[str, Binding] = Field(default_factory=dict)
    groups: dict[str, GroupTable] = Field(default_factory=dict)
    operators: People = Field(default_factory=list)
    """Who may pause from the chat."""

    def table(self, name: str | None) -> str | None:
        """The name of the table that rules asks at this gate: its own, or the first pattern that fits."""
        if name is None or name in self.gates:
            return name
        return next((table for table in self.gates if "*" in table and is_named(name, table)), None)

    def gate(self, name: str | None) -> Gate | None:
        """The rules for asks at this gate."""
        return self.gates.get(self.table(name) or "")

    @model_validator(mode="after")
    def _makes_sense(self) -> Self:
        patterns = [name for name in self.gates if "*" in name]
        for index, name in enumerate(patterns):
            if wider := next((other for other in patterns[:index] if is_named(name, other)), None):
                raise ValueError(f'gates."{name}" is never reached; put it before gates."{wider}"')
        for name in self.groups:
            if not re.fullmatch(GROUP_NAME, name):
                raise ValueError(f"groups.{name}: use up to 23 small letters, digits, - and _, with no @")
        named = {f"gates.{name}": gate.parties() for name, gate in self.gates.items()}
        named |= {f"agents.{name}": binding.people or [] for name, binding in self.agents.items()}
        named["operators"] = self.operators
        for table, parties in named.items():
            if missing := [
                party[1:] for party in parties if is_group(party) and party[1:] not in self.groups
            ]:
                raise ValueError(
                    f"{table}: there is no [groups.{missing[0]}]; define it, or correct the name"
                )
        for agent, binding in self.agents.items():
            if agent != ANY_AGENT and not re.fullmatch(NAME, agent):
                raise ValueError(f'agents.{agent}: use an agent\'s exact name, or "*" for all the others')
            for name in binding.gates or ():
                if not (self.table(name) or any(is_named(table, name) for table in self.gates)):
                    raise ValueError(f"agents.{agent}.gates: there is no [gates.{name}]; define or remove it")
        return self
