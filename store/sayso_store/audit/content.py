"""Which fields of an event can be erased.

An event about a request or a batch has facts, which stay for good, and content, which is all the rest. Its
body has the facts first, then a random salt, then the content. The salt goes with the content, so that not
even the audit key lets anyone test a guess at what was erased.
Format 1 wrote its fields in any order, with no salt.
"""

import hashlib
import os
from itertools import filterfalse
from typing import Any

from sayso_core.stored import encode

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


def _is_erasable(event: dict[str, Any]) -> bool:
    return "request" in event or "batch" in event


def _split(event: dict[str, Any]) -> tuple[dict[str, Any], dict[str, Any]]:
    """An event's facts, and its content."""
    if FACTS.issuperset(event) or not _is_erasable(event):
        return event, {}
    facts = event.copy()
    return facts, {name: facts.pop(name) for name in filterfalse(FACTS.__contains__, event)}


def content(event: dict[str, Any]) -> dict[str, Any]:
    """The fields that an erasure would take from an event, apart from the salt."""
    if not _is_erasable(event):
        return {}
    return {name: event[name] for name in filterfalse(FACTS.__contains__, event) if name != SALT}


def fingerprint(facts: bytes) -> bytes:
    return hashlib.sha256(facts).hexdigest()[:32].encode()


def write_body(event: dict[str, Any]) -> tuple[bytes, bytes]:
    """An event's body, and the fingerprint of what would be left of it after an erasure."""
    kept, erasable = _split(event)
    facts = encode(kept)
    if not erasable:
        return facts, NO_CONTENT
    return b"%s,%s" % (facts[:-1], encode({SALT: os.urandom(12).hex(), **erasable})[1:]), fingerprint(facts)


def without_content(body: str, event: dict[str, Any]) -> str:
    """What is left of an event's body after an erasure."""
    return body.partition(_BORDER)[0] + "}" if SALT in event else encode(_split(event)[0]).decode()
