"""Signing the audit log.

The commit numbers each event and folds it into a running hash, the head. Anyone with Redis could recompute
that, so each event also carries an HMAC over its body, its place in its commit, and the latest head that its
writer had seen. Removing or reordering an event changes every later head, and the signatures that name those
no longer fit. The place makes each signature unique, so that a copy of an event shows as one.
"""

import hashlib
import hmac
import os
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from sayso_core.protocol.keys import PREFIX
from sayso_store.connection import StoreError

START = b"0:"


def key_id(key: bytes) -> bytes:
    """A short name for an audit key, which does not give the key away."""
    return hashlib.sha256(b"sayso audit key id" + key).hexdigest()[:8].encode()


def mac(key: bytes, head: bytes, place: bytes, body: bytes) -> bytes:
    """The HMAC of one event."""
    return hmac.digest(key, b"%s %s %s" % (head, place, body), "sha256")[:16].hex().encode()


def link(previous: str, id: str, signature: str) -> str:
    """The running hash after an entry, as the commit computes it. Redis's Lua has only SHA-1."""
    return hashlib.sha1((previous + id + signature).encode(), usedforsecurity=False).hexdigest()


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

    def sign(self, events: list[tuple[str, dict[str, Any]]]) -> Iterator[str | bytes]:
        """Yield, for each event of a commit, its record's key, its body, and its signature.

        A signature is "<key id> <head> <commit>.<position>.<count> <HMAC>".
        """
        commit = os.urandom(6).hex().encode() if events else b""
        for position, (name, event) in enumerate(events, 1):
            body, place = to_json(event), b"%s.%d.%d" % (commit, position, len(events))
            signature = (self.key_id, self._head, place, mac(self._key, self._head, place, body))
            yield from (PREFIX + name, body, b" ".join(signature))
