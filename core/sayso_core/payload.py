"""Plain JSON payloads: their labelled rows, and the way back to Python's types."""

import json
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from itertools import chain
from typing import Any
from uuid import UUID

from pydantic_core import to_jsonable_python

from sayso_core import exact_json
from sayso_core.masks import unmask
from sayso_core.text import clip, one_line

HIDDEN = "[hidden]"
TEXT = "text"
"""The label of a payload that is plain text."""
MAX_PAYLOAD = 256 * 1024
MAX_DEPTH = 32
MAX_LABEL = 300

PARSERS: dict[str, Callable[[str], Any]] = {
    "decimal": Decimal,
    "datetime": datetime.fromisoformat,
    "date": date.fromisoformat,
    "time": time.fromisoformat,
    "uuid": UUID,
    "float": float,
    "enum": lambda text: exact_json.read(text.partition(" (")[2].removesuffix(")"), floats=True),
    "masked": str.__str__,
}
"""The types that travel as text and come back as themselves."""

_ODD_KEY = re.compile(r'^$|^\s|\s$|[.\[\]"]')
_WORD = re.compile(r'[^\s,"\[\]]{1,100}')
_SIMPLE = frozenset({str, int, float, bool, type(None)})
_LOOKS_TYPED = frozenset({"", "null", "true", "false", "[]", "{}"})


def label(parent: str, step: str | int) -> str:
    """The one name of a place in a payload, such as ``items[0].sku``."""
    if isinstance(step, int):
        return f"{parent}[{step}]"
    if not step.isidentifier() and _ODD_KEY.search(step):
        return f"{parent}[{json.dumps(step, ensure_ascii=False)}]"
    return f"{parent}.{step}" if parent else step


def too_large(size: str) -> ValueError:
    return ValueError(f"payload: {size} is over the limit of 256 KiB; attach the bulk as a file, or split it")


def check_place(at: str, depth: int) -> None:
    """Raise ValueError if a place in a payload is too deep, or its label too long."""
    if depth > MAX_DEPTH or len(at) > MAX_LABEL:
        raise ValueError(
            f"The payload contains itself, is over {MAX_DEPTH} deep, or has keys that add up to over "
            f"{MAX_LABEL} characters, at {one_line(clip(at, 60))}. Flatten it or shorten the keys."
        )


def room_for_keys(at: str, depth: int) -> int:
    """A length up to which any key of the object at this place passes `check_place`, even if escaped."""
    return (MAX_LABEL - len(at) - 4) // 6 if depth < MAX_DEPTH else -1


def rebuild(payload: Any, leaf: Callable[[str, Any], Any], at: str = "") -> Any:
    """Copy a plain payload, passing each row's label and value through `leaf`."""
    if isinstance(payload, dict) and payload:
        return {key: rebuild(part, leaf, label(at, key)) for key, part in payload.items()}
    if isinstance(payload, list) and not _is_flat(payload):
        return [rebuild(part, leaf, label(at, index)) for index, part in enumerate(payload)]
    return leaf(at or TEXT, payload)


def values_like(original: Any, edited: Any, at: str = "") -> dict[str, Any]:
    """An edited payload's values by the original's labels, so that an edited list stays one value."""
    if isinstance(original, dict) and original:
        steps: Iterable[Any] = original
    elif isinstance(original, list) and not _is_flat(original):
        steps = range(len(original))
    else:
        return {at or TEXT: edited}
    parts = (values_like(original[step], edited[step], label(at, step)) for step in steps)
    return {name: value for part in parts for name, value in part.items()}


def restore(payload: Any, types: Mapping[str, str], local: Mapping[str, Any], at: str = "") -> Any:
    """Turn a plain payload back into Python's types, with the secrets that `local` has."""
    if isinstance(payload, dict) and at not in local:
        return {key: restore(part, types, local, label(at, key)) for key, part in payload.items()}
    if isinstance(payload, list) and at not in local:
        return [restore(part, types, local, label(at, index)) for index, part in enumerate(payload)]
    at = at or TEXT
    kind = types.get(at, "")
    original: Any = local.get(at)
    value = PARSERS[kind](payload) if kind in PARSERS and isinstance(payload, str) else payload
    if at not in local:
        return value
    if kind == "hidden":
        return original
    if kind == "datetime":
        return original if payload == original.isoformat() else value.astimezone(original.tzinfo)
    asked = to_jsonable_python(original, fallback=str)
    value = unmask(value, asked) if kind == "masked" else value
    return original if value == asked else type(original)(value)


def rows(payload: Any, at: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every value of a plain payload with its label. A list of numbers or single words is one row."""
    check_place(at, depth)
    if isinstance(payload, dict) and payload:
        for key, part in payload.items():
            inner = label(at, key)
            if type(part) in _SIMPLE and depth < MAX_DEPTH and len(inner) <= MAX_LABEL:
                # Most values end here, which spares a large payload a generator for each.
                yield inner, part
            else:
                yield from rows(part, inner, depth + 1)
    elif isinstance(payload, list) and not _is_flat(payload):
        for index, part in enumerate(payload):
            yield from rows(part, label(at, index), depth + 1)
    elif at or isinstance(payload, str):
        yield at or TEXT, payload


def leaves(payload: Any) -> list[Any] | None:
    """Every single value, or None if some place might fail `check_place`. It spares making the labels."""
    level, found, longest = [payload], [], 0
    for _ in range(MAX_DEPTH):
        objects = [part for part in level if type(part) is dict]
        lists = [part for part in level if type(part) is list]
        found += [part for part in level if type(part) in _SIMPLE]
        steps = {max(map(len, lists), default=0), *chain.from_iterable(objects)}
        longest += max(len(label(".", step)) for step in steps)
        level = [*chain.from_iterable(map(dict.values, objects)), *chain.from_iterable(lists)]
        if not level:
            return found if longest <= MAX_LABEL else None
    return None


def _is_flat(items: list[Any]) -> bool:
    return all(_WORD.fullmatch(item) if isinstance(item, str) else type(item) is int for item in items)


def spell(value: Any) -> str:
    """One row's value as a reviewer reads it. Quotes mark text that would pass for something else."""
    if isinstance(value, str):
        padded = "\n" not in value and value != value.strip()
        return f'"{value}"' if value in _LOOKS_TYPED or padded or value.isspace() else value
    if isinstance(value, list):
        return f"[{', '.join(map(spell, value))}]"
    return json.dumps(value)


def changes(before: Any, after: Any, most: int = 8) -> list[str]:
    """Say briefly how two payloads differ. Long text is compared line by line."""
    old, new = ({at: spell(value) for at, value in rows(side)} for side in (before, after))
    said = []
    for at in old | new:
        was, now = old.get(at), new.get(at)
        if was is None or now is None:
            said.append(f"{at}: {'added' if was is None else 'removed'}")
        elif was != now and "\n" in was + now:
            then, current = dict.fromkeys(was.splitlines()), dict.fromkeys(now.splitlines())
            lines = [f"{at}: removed “{clip(x, 120)}”" for x in then if x not in current and x.strip()]
            lines += [f"{at}: added “{clip(x, 120)}”" for x in current if x not in then and x.strip()]
            said += lines or [f"{at}: lines moved or repeated"]
        elif was != now:
            said.append(f"{at}: was {clip(was, 120)}, now {clip(now, 120)}")
    return said if len(said) <= most else [*said[: most - 1], f"and {len(said) - most + 1} more changes"]
