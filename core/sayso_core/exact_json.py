"""JSON from outside, read strictly, and written back with every digit."""

import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

from pydantic_core import to_jsonable_python

from sayso_core.text import clip, one_line

MAX_NESTING = 200
MAX_DIGITS = 4000
"""The most digits that a number may have before or after its point, once its exponent is written out."""

_TOO_DEEP = f"the JSON nests over {MAX_NESTING} deep; flatten it"
_OUT_OF_RANGE = "a number is out of range; send it as text"


def read(data: bytes | str, floats: bool = False) -> Any:
    """Parse UTF-8 JSON. Raises ValueError, also for whatever two parsers could read differently.

    A number with a point or an exponent is a Decimal. With `floats` it is a float, unless that rounds it.
    """
    try:
        text = data if isinstance(data, str) else data.decode()
        value = json.loads(
            text,
            object_pairs_hook=_object,
            parse_int=_integer,
            parse_float=_float if floats else _decimal,
            parse_constant=_constant,
        )
    except UnicodeError:
        raise ValueError("the JSON is not UTF-8; save it as UTF-8") from None
    except RecursionError:
        raise ValueError(_TOO_DEEP) from None
    if text.count("[") + text.count("{") > MAX_NESTING:
        _check_nesting(value)
    return value


def write(value: Any, other: Callable[[Any], Any] = to_jsonable_python) -> str:
    """One line of ASCII JSON, in which a Decimal is a number. `other` simplifies values of other types."""
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{write(part, other)}" for key, part in value.items()) + "}"
    if isinstance(value, list | tuple):
        return "[" + ",".join(write(part, other) for part in value) + "]"
    if isinstance(value, Decimal | float):
        return str(value) if Decimal(value).is_finite() else f'"{Decimal(value)}"'
    return json.dumps(value) if isinstance(value, str | int | None) else write(other(value), other)


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    found: dict[str, Any] = {}
    for key, value in pairs:
        if key in found:
            raise ValueError(f"the key {one_line(clip(key, 60))} appears twice; keep one")
        found[key] = value
    return found


def _integer(text: str) -> int:
    if len(text) > MAX_DIGITS:
        raise ValueError(_OUT_OF_RANGE)
    return int(text)


def _decimal(text: str) -> Decimal:
    try:
        if len(text) <= MAX_DIGITS and abs((number := Decimal(text)).adjusted()) < MAX_DIGITS:
            return number
    except ArithmeticError:
        pass
    raise ValueError(_OUT_OF_RANGE)


def _float(text: str) -> float | Decimal:
    exact = _decimal(text)
    return float(text) if Decimal(repr(float(text))) == exact else exact


def _constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON; send it as text")


def _check_nesting(value: Any) -> None:
    level = [value]
    for _ in range(MAX_NESTING + 1):
        containers = [part for part in level if type(part) in (dict, list)]
        if not containers:
            return
        level = [inner for part in containers for inner in (part.values() if type(part) is dict else part)]
    raise ValueError(_TOO_DEEP)
