"""Signing the audit log.

The commit numbers each event and folds it into a running hash, the head. Anyone with Redis could recompute
that, so each event also carries an HMAC over its body and the latest head that its writer had seen. Editing,
removing or reordering an event changes every later head, and the signatures that name those no longer fit.
"""

import hashlib
import hmac
from collections.abc import Iterator, Sequence
from typing import Any

from pydantic_core import to_json

from sayso_core.keys import PREFIX

START = b"0:"


def key_id(key: bytes) -> bytes:
    return hashlib.sha256(b"sayso audit key id" + key).hexdigest()[:8].encode()


def mac(key: bytes, head: bytes, body: bytes) -> bytes:
    return hmac.digest(key, b"%s %s" % (head, body), "sha256")[:16].hex().encode()


class Signer:
    def __init__(self, keys: Sequence[bytes]) -> None:
        """The first key signs. The others are earlier ones, for verifying."""
        self.keys = {key_id(key): key for key in keys}
        self.key_id, self._key = key_id(keys[0]), keys[0]
        self._head = START

    def saw(self, head: bytes | None) -> None:
        self._head = head or START

    def sign(self, events: list[tuple[str, dict[str, Any]]]) -> Iterator[str | bytes]:
        """For each event its record's key, its body, and its signature: "<key id> <head> <HMAC>"."""
        for name, event in events:
            body = to_json(event)
            yield from (
                PREFIX + name,
                body,
                b" ".join((self.key_id, self._head, mac(self._key, self._head, body))),
            )
