"""Snapshots: an agent's objects as a plain JSON payload, with their secrets hidden."""

import dataclasses
import json
import math
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from datetime import date, datetime, time, timezone
from decimal import Decimal
from enum import Enum
from typing import Any, NamedTuple
from uuid import UUID

from pydantic import BaseModel
from pydantic_core import PydanticSerializationError, to_jsonable_python

from sayso_core.credentials import PAIR_VALUES, Hint, could_be_credential, hint_of, pair_name
from sayso_core.masks import has_clue, is_option_value, mask
from sayso_core.payload import HIDDEN, MAX_PAYLOAD, TEXT, check_place, label, room_for_keys, too_large
from sayso_core.text import one_line

CLASS = "(class)"
"""The key under which a gated function's argument shows its class."""
_KINDS = {Decimal: "decimal", datetime: "datetime", date: "date", time: "time", UUID: "uuid", float: "float"}


class Unshowable(TypeError):
    """A value has no exact form that a person can read."""


class Snapshot(NamedTuple):
    """A payload as it was when asked."""

    payload: Any
    types: dict[str, str]
    local: dict[str, Any]
    """Secrets and other values that JSON cannot carry, by label. They never leave the process."""
    guessed: dict[str, Any]
    """The values that were hidden or masked by a guess, by label. An approval must be bound to them."""


def members(value: Any, whole: bool = False) -> Iterable[tuple[Any, Any]] | None:
    """The named parts of a dict, model or dataclass. A model's own serialiser could hide some of them.

    With `whole`, also an object's private and undeclared attributes, and the fields of a named tuple.
    """
    parts: dict[str, Any]
    if type(value) is dict or isinstance(value, Mapping):
        return value.items()
    if isinstance(value, BaseModel):
        parts = dict(iter(value)) | ((whole and value.__pydantic_private__) or {})
    elif dataclasses.is_dataclass(value) and not isinstance(value, type):
        parts = {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    elif whole and isinstance(value, tuple) and hasattr(value, "_fields"):
        parts = dict(zip(value._fields, value, strict=True))
    else:
        return None
    attributes = getattr(value, "__dict__", {}) if whole else {}
    return (parts | {name: part for name, part in attributes.items() if name != "__orig_class__"}).items()


def choice_label(choice: Any) -> Any:
    """A choice or an enum member as a person sees it. A member whose value is not text shows its name too."""
    value = getattr(choice, "value", choice)
    if isinstance(choice, Enum) and not isinstance(value, str):
        return f"{choice.name} ({json.dumps(to_jsonable_python(value, fallback=str))})"
    return value if type(value) in (str, int, float, bool) else str(value)


def key_text(key: Any) -> str:
    return str(choice_label(key) if isinstance(key, Enum) else key)


def snapshot(payload: Any, reveal: Collection[str] = (), whole: bool = False) -> Snapshot:
    """Copy a payload as plain JSON, with secrets hidden unless `reveal` has their name or label.

    `whole` is for objects that reach the action as they are, so their class and all of their state count.
    """
    if not (payload is None or isinstance(payload, str) or members(payload) is not None):
        raise TypeError(
            f"A payload is a dict, pydantic model, dataclass or text, not {type(payload).__name__}."
        )
    walk = _Walk(frozenset(reveal), whole)
    plain = walk.plain(payload, "", "", Hint.NONE, 0)
    return Snapshot(plain, walk.types, walk.local, walk.guessed)


class _Walk:
    """The making of one snapshot."""

    def __init__(self, reveal: frozenset[str], whole: bool) -> None:
        self.reveal, self.whole = reveal, whole
        self.types: dict[str, str] = {}
        self.local: dict[str, Any] = {}
        self.guessed: dict[str, Any] = {}
        self.room = MAX_PAYLOAD

    def plain(self, value: Any, at: str, name: str, hint: Hint, depth: int) -> Any:
        check_place(at, depth)
        # Each value takes two bytes or more. Shared parts can make a small object endless to walk.
        self._spend(2)
        if value is None or isinstance(value, bool):
            return value
        revealed = bool(self.reveal) and not self.reveal.isdisjoint((name, at or TEXT))
        hint = Hint.NONE if revealed else hint
        shown, kind = value, type(value)
        if kind is dict:
            return self._object(value, value.items(), at, hint, depth)
        if kind not in (str, int):
            if hasattr(value, "get_secret_value"):
                return self._keep(value, at or TEXT, "hidden", HIDDEN)
            if isinstance(value, Enum):
                enum = None if isinstance(value.value, str) else "enum"
                return self._keep(value, at, enum, choice_label(value))
            if (parts := members(value, self.whole)) is not None:
                return self._object(value, parts, at, hint, depth)
            if isinstance(value, list | tuple | set | frozenset):
                return self._list(value, at, name, hint, depth)
            shown = self._scalar(value, at, hint)
        if hint and (shown is None or could_be_credential(_text(shown), hint, name)):
            self.guessed[at] = value
            return self._keep(value, at, "hidden", HIDDEN)
        if isinstance(shown, str) and len(shown) > 5:
            self._spend(len(shown) - 2)
            if not revealed and at not in self.types and (masked := mask(shown)).credentials:
                self.guessed[at or TEXT] = shown
                return self._keep(value, at or TEXT, "masked", masked.text)
        return shown

    def _spend(self, size: int) -> None:
        self.room -= size
        if self.room < 0:
            raise too_large("its size")

    def _keep(self, value: Any, at: str, kind: str | None, shown: Any) -> Any:
        self.local[at] = value
        if kind:
            self.types[at] = kind
        return shown

    def _object(self, value: Any, parts: Iterable[tuple[Any, Any]], at: str, hint: Hint, depth: int) -> Any:
        named, result = {}, {}
        for key, part in parts:
            name = key if type(key) is str else key_text(key)
            if name in named or (self.whole and name == CLASS):
                raise ValueError(f"Two keys of {one_line(at) or 'the payload'} read the same. Rename one.")
            named[name] = part
        if self.whole and type(value).__module__ not in ("builtins", "collections"):
            result[CLASS] = type(value).__name__
        room = room_for_keys(at, depth)
        for key, part in named.items():
            name = (key in PAIR_VALUES and key not in self.reveal and pair_name(named)) or key
            inner, kind = hint_of(name, hint) if name is key else max(hint_of(name), hint), type(part)
            if inner or len(key) > room or not (kind is int or (kind is str and not has_clue(part))):
                result[key] = self.plain(part, label(at, key), name, inner, depth + 1)
            else:
                # Most values need no label, and no closer look.
                self.room -= 2 if kind is int else len(part) + 2
                result[key] = part
        return result

    def _list(self, value: Any, at: str, name: str, hint: Hint, depth: int) -> list[Any]:
        items = sorted(value, key=str) if isinstance(value, set | frozenset) else value
        result: list[Any] = []
        name = at if at in self.reveal else name
        for index, item in enumerate(items):
            inner, before = hint, result[-1] if result else None
            if type(before) is str and type(item) is str and len(before) < 80 and len(item) < 10_000:
                if before[:1] == "-" and is_option_value(before, item):
                    inner = Hint.SECRET
                elif len(items) == 2 and not hint:
                    # A header and its value, or just two field names.
                    inner = min(hint_of(before), Hint.AMBIGUOUS)
                elif len(items) == 2 and type(value) is tuple:
                    # A user and a password.
                    inner = Hint.SECRET
            result.append(self.plain(item, label(at, index), name, inner, depth + 1))
        return result

    def _scalar(self, value: Any, at: str, hint: Hint) -> Any:
        """A single value as JSON. None if it has no such form but has a secret's name, and so is hidden."""
        if type(value) is float and math.isfinite(value):
            return value
        if kind := _KINDS.get(type(value)):
            self.types[at] = kind
            if kind == "datetime" and not isinstance(value.tzinfo, timezone | None):
                # The text has only the offset of that day.
                self.local[at] = value
            return value.isoformat() if isinstance(value, date | time) else str(value)
        with suppress(PydanticSerializationError):
            if isinstance(value, str) or not isinstance(value, Iterable):
                return self._keep(value, at, None, to_jsonable_python(value))
        if hint:
            return None
        raise Unshowable(
            f"{one_line(at)} is a {type(value).__name__}, which a reviewer cannot be shown exactly. "
            "Pass text, numbers, lists or dicts, and send files as attachments."
        )


def _text(value: Any) -> str:
    """A value as text, to judge it by. Python refuses to spell out a very large number."""
    return hex(value) if type(value) is int and value.bit_length() > 1000 else str(value)
