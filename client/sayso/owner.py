"""What a card shows of the object whose method is gated."""

from collections.abc import Mapping
from datetime import date, time
from decimal import Decimal
from enum import Enum
from pathlib import PurePath
from typing import Any
from uuid import UUID

from sayso_core.credentials import could_be_credential, hint_of
from sayso_core.masks import MASK, mask
from sayso_core.payload import HIDDEN
from sayso_core.snapshot import members

SINGLE = str | int | float | Decimal | UUID | date | time | Enum | PurePath


def describe(owner: Any) -> Any:
    """A class's name, or an object's class and its public attributes that hold a single value.

    The object is not an argument: it may also hold connections, a conversation and credentials, which are
    left out, and so are no part of what a key stands for.
    """
    if isinstance(owner, type | Enum):
        return owner.__name__ if isinstance(owner, type) else owner
    shown = {}
    for stored, value in _attributes(owner).items():
        name = stored.lstrip("_")
        public = name == stored or isinstance(getattr(type(owner), name, None), property)
        if not (public and isinstance(value, SINGLE)):
            continue
        # Among an object's settings, a key is usually an API's.
        if not could_be_credential(str(value), hint_of("api_key" if name == "key" else name), name):
            shown[name] = MASK.sub(HIDDEN, mask(value).text) if type(value) is str else value
    return type(type(owner).__name__, (dict,), {})(shown)


def _attributes(owner: Any) -> dict[str, Any]:
    if not isinstance(owner, Mapping) and (parts := members(owner, whole=True)) is not None:
        return dict(parts)
    state: Any = object.__getstate__(owner)
    plain, slots = state if isinstance(state, tuple) else (state, None)
    return {**(plain or {}), **(slots or {})}
