"""The app's ids, Microsoft's error shape, and reading the JSON that the bot sends."""

import json
from typing import Any

Json = dict[str, Any]

TENANT_ID = "7e4a4700-0000-4000-8000-000000000001"
APP_ID = "5a450000-0000-4000-8000-000000000002"
CATALOG_ID = "ca7a1060-0000-4000-8000-000000000003"
APP_SECRET = "sandbox-only-not-a-secret"
BOT_ID = f"28:{APP_ID}"


class Refusal(Exception):
    """An error reply. It is recorded in `Chat.rejected` unless it is `blameless`."""

    def __init__(self, status: int, code: str, message: str, *, blameless: bool = False) -> None:
        super().__init__(f"{code}: {message}")
        self.status = status
        self.blameless = blameless
        self.body: Json = {"error": {"code": code, "message": message}}
        self.headers: dict[str, str] = {}


def json_object(body: bytes) -> Json:
    try:
        parsed = json.loads(body)
    except ValueError:
        parsed = None
    if not isinstance(parsed, dict):
        raise Refusal(400, "BadSyntax", "The body is not a JSON object.")
    return parsed


def dig(value: object, *path: str) -> object:
    """The value at this path in JSON of any shape, or None."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value
