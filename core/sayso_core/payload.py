"""Payloads: from an agent's objects to plain JSON, to labelled rows, and back."""

import dataclasses
import itertools
import json
import math
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from datetime import date, datetime, time
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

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
}
"""The types that travel as text and come back as themselves."""

_KINDS = {Decimal: "decimal", datetime: "datetime", date: "date", time: "time", UUID: "uuid", float: "float"}
_SECRET = re.compile(
    r"(pass_?(word|wd|phrase|code)s?|secrets?|token|credentials?|authorization|cookies?|connection_?string"
    r"|(api|access|private|secret|signing|encryption|auth|account|client|license|master|session|ssh)_?keys?"
    r"|(api|access|auth|bearer|refresh|session)_?tokens|(^|_)(pwd|pass|auth|bearer|jwt|otp|pin|cvv|cvc|dsn))"
    r"(_(hash|value|string|header|base|base_?64|pem|json|confirm(ation)?)|_?[0-9]+)?$"
)
_HARMLESS = re.compile(
    r"(^|_)((max|min|num|per|page|next|stop|eos|bos|pad)_token|(map|gpio|location)_pin"
    r"|(boarding|season|day|parking|first|second)_pass|prior_auth(orization)?)$"
)
_ODD_KEY = re.compile(r'^$|^\s|\s$|[.\[\]"]')
_WORD = re.compile(r'[^\s,"\[\]]{1,100}')
_LOOKS_TYPED = frozenset({"", "null", "true", "false", "[]", "{}"})


class Unshowable(TypeError):
    """A value has no exact form that a person can read."""


class Snapshot(NamedTuple):
    """A payload as it was when asked."""

    payload: Any
    types: dict[str, str]
    local: dict[str, Any]
    """Secrets and other values that JSON cannot carry, by label. They never leave the process."""


def label(parent: str, step: str | int) -> str:
    """The one name of a place in a payload, such as ``items[0].sku``."""
    if isinstance(step, int):
        return f"{parent}[{step}]"
    if not step.isidentifier() and _ODD_KEY.search(step):
        return f"{parent}[{json.dumps(step, ensure_ascii=False)}]"
    return f"{parent}.{step}" if parent else step


def members(value: Any) -> Iterable[tuple[Any, Any]] | None:
    """The named parts of a dict, model or dataclass. A model's own serialiser could hide some of them."""
    if type(value) is dict or isinstance(value, Mapping):
        return value.items()
    if isinstance(value, BaseModel):
        return value
    if dataclasses.is_dataclass(value) and not isinstance(value, type):
        return [(field.name, getattr(value, field.name)) for field in dataclasses.fields(value)]
    return None


@lru_cache(maxsize=4096)
def _names_a_secret(name: str) -> bool:
    words = re.sub(r"(?<=[a-z])(?=[A-Z0-9])|(?<=[A-Z])(?=[A-Z][a-z]{2})|[\W_]+", "_", name).strip("_").lower()
    return bool(_SECRET.search(words)) and not _HARMLESS.search(words)


def is_secret(name: str, value: Any) -> bool:
    return hasattr(value, "get_secret_value") or _names_a_secret(name)


def key_text(key: Any) -> str:
    return str(key.value if isinstance(key, Enum) else key)


def too_large(size: str) -> ValueError:
    return ValueError(f"payload: {size} is over the limit of 256 KiB; attach the bulk as a file, or split it")


def snapshot(payload: Any, reveal: Collection[str] = ()) -> Snapshot:
    """Copy a payload as plain JSON, with secrets hidden unless `reveal` has their name or label."""
    types: dict[str, str] = {}
    local: dict[str, Any] = {}
    seen, shown = itertools.count(), frozenset(reveal)

    def plain(value: Any, at: str, name: str, depth: int) -> Any:
        _check_place(at, depth)
        # Each value takes two bytes or more. Shared parts can make a small object endless to walk.
        if next(seen) > MAX_PAYLOAD // 2:
            raise too_large("its size")
        if value is None or isinstance(value, bool):
            return value
        if is_secret("" if name in shown or at in shown else name, value):
            types[at], local[at] = "hidden", value
            return HIDDEN
        if type(value) in (str, int) or (type(value) is float and math.isfinite(value)):
            return value
        if isinstance(value, Enum):
            local[at] = value
            return to_jsonable_python(value.value, fallback=str)
        if (parts := members(value)) is not None:
            keyed = [(key if type(key) is str else key_text(key), part) for key, part in parts]
            result = {key: plain(part, label(at, key), key, depth + 1) for key, part in keyed}
            if len(result) < len(keyed):
                raise ValueError(f"Two keys of {one_line(at) or 'the payload'} read the same. Rename one.")
            return result
        if isinstance(value, list | tuple | set | frozenset):
            items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
            return [plain(item, label(at, index), "", depth + 1) for index, item in enumerate(items)]
        if kind := _KINDS.get(type(value)):
            types[at] = kind
            return value.isoformat() if isinstance(value, date | time) else str(value)
        local[at] = value
        return _other(value, at)

    if not (payload is None or isinstance(payload, str) or members(payload) is not None):
        raise TypeError(
            f"A payload is a dict, pydantic model, dataclass or text, not {type(payload).__name__}."
        )
    return Snapshot(plain(payload, "", "", 0), types, local)


def _other(value: Any, at: str) -> Any:
    try:
        if isinstance(value, str) or not isinstance(value, Iterable):
            return to_jsonable_python(value)
    except PydanticSerializationError:
        pass
    raise Unshowable(
        f"{one_line(at)} is a {type(value).__name__}, which a reviewer cannot be shown exactly. "
        "Pass text, numbers, lists or dicts, and send files as attachments."
    )


def _check_place(at: str, depth: int) -> None:
    if depth > MAX_DEPTH or len(at) > MAX_LABEL:
        raise ValueError(
            f"The payload contains itself, is over {MAX_DEPTH} deep, or has keys that add up to over "
            f"{MAX_LABEL} characters, at {one_line(clip(at, 60))}. Flatten it or shorten the keys."
        )


def rebuild(payload: Any, leaf: Callable[[str, Any], Any], at: str = "") -> Any:
    """Copy a plain payload, passing each row's label and value through `leaf`."""
    if isinstance(payload, dict) and payload:
        return {key: rebuild(part, leaf, label(at, key)) for key, part in payload.items()}
    if isinstance(payload, list) and not _is_flat(payload):
        return [rebuild(part, leaf, label(at, index)) for index, part in enumerate(payload)]
    return leaf(at or TEXT, payload)


def restore(payload: Any, types: Mapping[str, str], local: Mapping[str, Any], at: str = "") -> Any:
    """Turn a plain payload back into Python's types, as far as this process knows them."""
    if at in local:
        return type(local[at])(payload) if _was_edited(local[at], payload, types.get(at)) else local[at]
    if isinstance(payload, dict):
        return {key: restore(part, types, local, label(at, key)) for key, part in payload.items()}
    if isinstance(payload, list):
        return [restore(part, types, local, label(at, index)) for index, part in enumerate(payload)]
    parse = PARSERS.get(types.get(at, ""))
    return parse(payload) if parse and isinstance(payload, str) else payload


def _was_edited(original: Any, now: Any, kind: str | None) -> bool:
    return kind != "hidden" and bool(to_jsonable_python(original, fallback=str) != now)


def rows(payload: Any, at: str = "", depth: int = 0) -> Iterator[tuple[str, Any]]:
    """Every value of a plain payload with its label. A list of numbers or single words is one row."""
    _check_place(at, depth)
    if isinstance(payload, dict) and payload:
        for key, part in payload.items():
            inner = label(at, key)
            if type(part) in (str, int):
                # Most values end here, which spares a large payload a generator for each.
                _check_place(inner, depth + 1)
                yield inner, part
            else:
                yield from rows(part, inner, depth + 1)
    elif isinstance(payload, list) and not _is_flat(payload):
        for index, part in enumerate(payload):
            yield from rows(part, label(at, index), depth + 1)
    elif at or isinstance(payload, str):
        yield at or TEXT, payload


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
