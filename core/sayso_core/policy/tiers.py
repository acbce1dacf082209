"""Which of a gate's tiers decides an ask."""

import re
from collections.abc import Iterator
from decimal import Decimal
from typing import Any, NamedTuple

from sayso_core.masks import MASK
from sayso_core.payload import HIDDEN, rows
from sayso_core.policy.fields import amount_at, text_of, values_at
from sayso_core.policy.gates import Gate, Tier
from sayso_core.policy.words import Mentions, surely_any
from sayso_core.text import clip

_EXPANDS = re.compile(r"[$`*?\[{]")
_CURRENCY = re.compile(r"(?i)(?<!con)currenc|ccy")
_ADDRESSES = r"(?i)(?:^|\.)(?:{})(?:_?(?:recipients|address(?:es)?|emails?|list))?(?=$|\.)"
_RECIPIENT, _COPY = (re.compile(_ADDRESSES.format(names)) for names in ("to|recipients?", "b?cc"))
_INDEX = re.compile(r"\[[0-9]+\]")


class Fit(NamedTuple):
    place: int | None
    """The tier's place in the gate's list. None if no tier fits."""
    amount: Decimal
    """What the tiers compared."""
    doubt: str | None = None
    """Why no rule may approve: the ask may be one that an earlier tier is meant for."""


def first_fit(gate: Gate, payload: Any, asking_only: bool = False) -> Fit:
    """The first tier that fits. Raises `Refused` for a payload that the tiers cannot read.

    A tier that refuses fits whatever it may be meant for, and any other only what it is surely meant for.
    One that asks and may be meant still takes the place of a later one that is laxer.
    """
    amount, maybe, unread = Decimal(0), [], []
    for index, tier in enumerate(gate.tiers):
        if asking_only and tier.decide != "ask":
            continue
        sure = not tier.when or all(_is(payload, field, patterns) for field, patterns in tier.when.items())
        if not sure:
            if tier.decide == "approve":
                continue
            others = [field for field, patterns in tier.when.items() if not _may_be(payload, field, patterns)]
            if others:
                unread += others if all(_unreadable(payload, at, tier.when[at]) for at in others) else []
                continue
        # A last tier that takes everything has no field, and the amount is the one that the others compared.
        amount = amount_at(payload, tier.field) if tier.field else amount
        if not tier.fits(amount):
            continue
        if tier.decide == "refuse":
            return Fit(index, amount)
        if not sure:
            maybe.append(index)
            continue
        if not (maybe or unread):
            return Fit(index, amount)
        strictest = max([index, *maybe], key=lambda at: _strictness(gate, gate.tiers[at]))
        if strictest != index:
            return Fit(strictest, amount, f"This may be a case of {gate.tiers[strictest].condition()}.")
        unchecked = [field for field in unread if "*" in tier.when.get(field, ["*"])]
        doubt = f"The rules cannot tell what this {unchecked[0]} stands for." if unchecked else None
        return Fit(index, amount, doubt if tier.decide == "approve" else None)
    return Fit(None, amount)


def unchecked_fields(gate: Gate, tier: Tier, payload: Any) -> list[str]:
    """The payload's fields that may hold anything when this tier approves."""
    checked = [field for field, patterns in [*gate.allow.items(), *tier.when.items()] if "*" not in patterns]
    checked += [tier.field] if tier.field and (tier.bounded or gate.daily_total is not None) else []
    fields = dict.fromkeys(_INDEX.sub("", label) for label, _ in rows(payload))
    return [field for field in fields if field not in checked]


def blind_spot(gate: Gate, tier: Tier, payload: Any) -> str | None:
    """Why a check proves nothing here: the payload has a currency or a copy that no rule names."""
    named = [*gate.allow, *tier.when]
    any_currency = (tier.bounded or gate.daily_total is not None) and not any(map(_CURRENCY.search, named))
    addressed = any(map(_RECIPIENT.search, named))
    for label, value in rows(payload) if any_currency or addressed else ():
        if not value or value is True:
            continue
        field = _INDEX.sub("", label)
        if any_currency and _CURRENCY.search(field) and field != tier.field:
            return f"The rules do not say in which currency their limits are: allow has no {clip(field, 60)}."
        copy = addressed and _COPY.search(field)
        if copy and not any(f"{name}.".startswith(f"{field[: copy.end()]}.") for name in named):
            return f"The rules check who gets this, but not who gets a copy: allow has no {clip(field, 60)}."
    return None


def _strictness(gate: Gate, tier: Tier) -> tuple[bool, int, bool, bool]:
    named, quorum = gate.asks(tier)
    return tier.decide == "ask", quorum, bool(named), not tier.standing


def _is(payload: Any, field: str, patterns: list[str]) -> bool:
    for value in values_at(payload, field):
        if isinstance(value, dict) or not surely_any(text_of(value), patterns):
            return False
    return True


def _may_be(payload: Any, field: str, patterns: list[str]) -> bool:
    """Whether a field may fit a pattern. A list may be one command, so its members are read together."""
    texts = list(_texts(values_at(payload, field)))
    if HIDDEN in texts or any(surely_any(text, patterns) for text in texts):
        return True
    return any(map(Mentions(" ".join(texts)).include, patterns))


def _unreadable(payload: Any, field: str, patterns: list[str]) -> bool:
    """Whether a mask hides part of the value, or a shell would make other words of a command."""
    hiding = _EXPANDS if any(" " in pattern for pattern in patterns) else MASK
    return any(map(hiding.search, _texts(values_at(payload, field))))


def _texts(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for part in [*value, *value.values()] if isinstance(value, dict) else value:
            yield from _texts(part)
    else:
        yield text_of(value)
