"""Reading the payload fields that a gate checks. The gate and the tool must not read different values."""

import re
import unicodedata
from decimal import Decimal
from functools import lru_cache
from typing import Any

from sayso_core.text import clip

NUMBER = re.compile(r"[0-9]{1,40}(\.[0-9]{1,40})?([eE][-+]?[0-9]{1,2})?")


class Refused(Exception):
    """The rules do not allow a request. `field` is the part of the payload at fault, if one is."""

    def __init__(self, reason: str, field: str | None = None) -> None:
        super().__init__(reason)
        self.field = field


def values_at(payload: Any, field: str) -> list[Any]:
    """Whatever a dotted field names, through any lists on the way. None stands for each that is missing."""
    return _walk(payload, field.split("."), field)


def _walk(part: Any, steps: list[str], field: str) -> list[Any]:
    if isinstance(part, list):
        return [value for member in part or [None] for value in _walk(member, steps, field)]
    return _walk(_member(part, steps, field), steps[1:], field) if steps else [part]


def text_of(value: Any) -> str:
    """A value as patterns see it. One that is missing is empty."""
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def amount_at(payload: Any, field: str) -> Decimal:
    """The one number that a dotted field names."""
    value, steps = payload, field.split(".")
    for depth in range(len(steps)):
        value = _member(value, steps[depth:], field)
    if not NUMBER.fullmatch(str(value)):
        raise Refused(f"{field} must be a number, zero or more, such as 120.00.", field)
    return Decimal(str(value))


def _member(parent: Any, steps: list[str], field: str) -> Any:
    """What the first step names in `parent`, or None."""
    if parent is None:
        return None
    if not isinstance(parent, dict):
        raise Refused(f"The gate checks {field}, so send an object that has that field.", field)
    # Many tools read "Amount" as "amount", and "a.b" as the b inside a.
    names = {_loosely(".".join(steps[: depth + 1])) for depth in range(len(steps))}
    for key in parent:
        if key != steps[0] and _loosely(key) in names:
            twin = clip(key, 60)
            raise Refused(f"The gate checks {field}, and “{twin}” could pass for it; rename that.", field)
    return parent.get(steps[0])


@lru_cache(maxsize=1024)
def _loosely(key: str) -> str:
    return re.sub(r"[^\w.]|_", "", unicodedata.normalize("NFKC", key).casefold())
