"""Binding a hidden value to its approval, without making it recoverable from the store.

A seal is a salted HMAC, keyed with the agent's secret. The store has only a hash of that, so not even a
three-digit value can be found by trying them all.
"""

import hmac
import json
from collections.abc import Mapping
from typing import Any

from pydantic_core import to_jsonable_python

from sayso_core.protocol.decision import Decision
from sayso_core.text import clip, one_line

SALT = 24


def exact_form(value: Any) -> Any:
    """A value as JSON that is the same in every process. Raises ValueError if it has none."""
    return to_jsonable_python(value, bytes_mode="hex")


def seal(secret: str, salt: str, at: str, value: Any) -> str:
    """The seal of the value with the label `at`. It starts with its `salt`, which is 24 hex digits."""
    content = json.dumps([salt, at, exact_form(value)])
    return salt + hmac.digest(f"seal {secret}".encode(), content.encode(), "sha256").hex()[:24]


def hidden_labels(decision: Decision) -> set[str]:
    """The labels of the values that are hidden whole, or have masks."""
    return {at for at, kind in decision.types.items() if kind in ("hidden", "masked")}


def check_secrets(decision: Decision, given: Mapping[str, Any], secret: str) -> None:
    """Raise ValueError unless each value given for a claim is hidden there, and is what was asked about."""
    hidden = hidden_labels(decision)
    for at, value in given.items():
        name = one_line(clip(at, 300))
        if at not in hidden:
            raise ValueError(f"secrets: {name} is not a hidden value of this payload")
        if (expected := (decision.seals or {}).get(at)) and not _fits(expected, secret, at, value):
            raise ValueError(
                f"secrets: {name} is not the value that was asked about, or the agent's credential has been "
                "rotated since. Nothing was claimed; pass that value, or ask again."
            )


def _fits(expected: str, secret: str, at: str, value: Any) -> bool:
    try:
        return hmac.compare_digest(expected, seal(secret, expected[:SALT], at, value))
    except ValueError:
        return False
