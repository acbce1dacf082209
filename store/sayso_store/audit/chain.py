"""Signing the audit log.

The commit numbers each event and folds it into a running hash, the head. Anyone with Redis could recompute
that, so each event also carries an HMAC over its body, its place in its commit, and the latest head that its
writer had seen. Removing or reordering an event changes every later head, and the signatures that name those
no longer fit. The place makes each signature unique, so that a copy of an event shows as one.

The running hash covers signatures, not bodies. So an erasure cuts the body and adds a second HMAC to the
signature, and every head stays what it was. The place includes a fingerprint of the event's facts, so that a
head also binds what an erasure leaves.
"""

import hashlib
import hmac
import os
import re
from collections.abc import Mapping, Sequence
from functools import lru_cache
from typing import Any

from sayso_core.protocol.keys import PREFIX
from sayso_store.audit.content import fingerprint, without_content, write_body
from sayso_store.connection import StoreError

START = b"0:"
ERASED = " erased "
SIGNATURE = re.compile(
    r"(?P<key>\w+) (?P<head>(?P<seen>[0-9]{1,18}):(?P<seen_hash>\w*)) "
    r"(?P<place>(?P<commit>\w+)\.(?P<position>[0-9]{1,9})\.(?P<count>[0-9]{1,9})(?:\.(?P<facts>\w+))?) "
    rf"(?P<mac>\w+)(?:{ERASED}(?P<erased>\w+))?",
    re.ASCII,
)


def key_id(key: bytes) -> bytes:
    """A short name for an audit key, which does not give the key away."""
    return hashlib.sha256(b"sayso audit key id" + key).hexdigest()[:8].encode()


@lru_cache(maxsize=16)
def _keyed(key: bytes) -> hmac.HMAC:
    return hmac.new(key, digestmod="sha256")


def mac(key: bytes, head: bytes, place: bytes, body: bytes) -> bytes:
    """The HMAC of one event."""
    signing = _keyed(key).copy()
    signing.update(b"%s %s %s" % (head, place, body))
    return signing.hexdigest()[:32].encode()


def link(previous: str, id: str, signature: str) -> str:
    """The running hash after an entry, as the commit computes it. Redis's Lua has only SHA-1."""
    written = signature.partition(ERASED)[0]
    return hashlib.sha1((previous + id + written).encode(), usedforsecurity=False).hexdigest()


def _erasure_mac(key: bytes, written: str, body: str) -> str:
    return mac(key, b"erased", written.encode(), body.encode()).decode()


def fits(key: bytes, signature: re.Match[str], body: str) -> bool:
    """Whether a body is the one that was signed, or what an erasure with this key left of it."""
    if erased := signature["erased"]:
        same_facts = signature["facts"] in (None, fingerprint(body.encode()).decode())
        written = signature[0].partition(ERASED)[0]
        return same_facts and hmac.compare_digest(erased, _erasure_mac(key, written, body))
    expected = mac(key, signature["head"].encode(), signature["place"].encode(), body.encode())
    return hmac.compare_digest(signature["mac"].encode(), expected)


def erase(
    keys: Mapping[bytes, bytes], signature: str, body: str, event: dict[str, Any]
) -> tuple[str, str] | None:
    """An entry's signature and body without its content. None if the key that signed it is not given."""
    left, parts = without_content(body, event), SIGNATURE.fullmatch(signature)
    if parts is None:
        return signature, left
    if (key := keys.get(parts["key"].encode())) is None:
        return None
    # An entry that had been tampered with is not vouched for, so verifying still finds it.
    sound = fits(key, parts, body) and not parts["erased"]
    return signature + ERASED + _erasure_mac(key, signature, left) if sound else signature, left


class Signer:
    """Signs events with the audit key, and with the latest head that it has been shown."""

    def __init__(self, keys: Sequence[bytes]) -> None:
        """The first key signs. The others are earlier ones, for verifying."""
        # A stray comma in the setting must not make the empty key, which anyone has, a valid one.
        keys = [key for key in keys if key]
        if not keys:
            raise StoreError("The audit key is empty. Set SAYSO_AUDIT_KEY to a long random secret.")
        self.keys = {key_id(key): key for key in keys}
        self.key_id, self._key = key_id(keys[0]), keys[0]
        self._head = START

    def saw(self, head: bytes | None) -> None:
        """Note the log's head, which later signatures will name."""
        self._head = head or START

    def sign(self, events: list[tuple[str, dict[str, Any]]]) -> list[str | bytes]:
        """For each event of a commit, its record's key, its body, and its signature.

        A signature is "<key id> <head> <commit>.<position>.<count>.<facts> <HMAC>". Format 1 has no <facts>.
        """
        commit = os.urandom(6).hex().encode() if events else b""
        signed: list[str | bytes] = []
        for position, (name, event) in enumerate(events, 1):
            body, facts = write_body(event)
            place = b"%s.%d.%d.%s" % (commit, position, len(events), facts)
            signature = (self.key_id, self._head, place, mac(self._key, self._head, place, body))
            signed += PREFIX + name, body, b" ".join(signature)
        return signed
