"""An HTTP agent's hidden values, kept for its claim under a key that only its own calls bring."""

import base64
import hmac
import os
from collections.abc import Mapping
from typing import Any

from cryptography.exceptions import InvalidTag
from cryptography.hazmat.primitives.ciphers.aead import AESGCM

from sayso.options import Draft, draft
from sayso_core import exact_json
from sayso_core.protocol.ask import MAX_LOCKED
from sayso_core.protocol.messages import ticket_id

NONCE = 12
BLOCK = 64
"""Values are padded to a multiple of this, so that the store does not show how long a password is."""


def _cipher(secret: str) -> AESGCM:
    return AESGCM(hmac.digest(f"lock {secret}".encode(), b"", "sha256"))


def locked_draft(agent: str, secret: str, title: str, payload: Any, options: Mapping[str, Any]) -> Draft:
    """Draft a request as the Python client would, and lock what that would keep in its process."""
    made = draft(title, payload, options, None, lambda: secret)
    if made.local:
        made.message.ask.locked = _lock(secret, ticket_id(agent, made.message.seed), made.local)
    return made


def _lock(secret: str, id: str, values: dict[str, Any]) -> str:
    """Encrypt the values of the request `id` with the agent's secret."""
    nonce, plain = os.urandom(NONCE), exact_json.write(values).encode()
    plain += b" " * (-len(plain) % BLOCK)
    locked = base64.b64encode(nonce + _cipher(secret).encrypt(nonce, plain, id.encode())).decode()
    if len(locked) > MAX_LOCKED:
        raise ValueError("payload: its hidden values are over 1 MiB; leave them out")
    return locked


def unlock(secret: str, id: str, locked: str | None) -> dict[str, Any]:
    """A request's locked values, or none if this secret cannot open them."""
    try:
        raw = base64.b64decode(locked or "")
        return dict(exact_json.read(_cipher(secret).decrypt(raw[:NONCE], raw[NONCE:], id.encode())))
    except (InvalidTag, ValueError, TypeError):
        return {}
