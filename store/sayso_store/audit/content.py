"""Which fields of an event can be erased.

An event about a request or a batch has facts, which stay for good, and content, which is all the rest. Its
body has the facts first, then a random salt, then the content. The salt goes with the content, so that not
even the audit key lets anyone test a guess at what was erased.
Format 1 wrote its fields in any order, with no salt.
"""

import hashlib
import os
from typing import Any

from pydantic_core import to_json

FACTS = frozenset(
    {"at", "event", "request", "requests", "batch", "agent", "gate", "rules", "tier", "revision"}
    | {
        "person",
        "to",
        "reviewer",
        "reviewers",
        "acting_for",
        "group",
        "platform",
        "message",
        "kind",
        "notice",
    }
    | {"on", "verb", "status", "by", "approved", "question", "waited", "hasty", "outcome", "trigger"}
    | {"attempt", "again", "reading", "standing", "used", "most", "until"}
)
SALT = "salt"
_BORDER = f',"{SALT}":"'
NO_CONTENT = b"0"


def content(event: dict[str, Any]) -> dict[str, Any]:
    if FACTS.issuperset(event) or not ("request" in event or "batch" in event):
        return {}
    return {name: value for name, value in event.items() if name not in FACTS and name != SALT}


def _facts(event: dict[str, Any]) -> bytes:
    return to_json({name: value for name, value in event.items() if name in FACTS})


def fingerprint(facts: bytes) -> bytes:
    return hashlib.sha256(facts).hexdigest()[:32].encode()


def write_body(event: dict[str, Any]) -> tuple[bytes, bytes]:
    """An event's body, and the fingerprint of what would be left of it after an erasure."""
    if not (erasable := content(event)):
        return to_json(event), NO_CONTENT
    facts = _facts(event)
    return b"%s,%s" % (facts[:-1], to_json({SALT: os.urandom(12).hex(), **erasable})[1:]), fingerprint(facts)


def without_content(body: str, event: dict[str, Any]) -> str:
    """What is left of an event's body after an erasure."""
    return body.partition(_BORDER)[0] + "}" if SALT in event else _facts(event).decode()
