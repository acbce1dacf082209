"""The app's ids, Slack's error shape, and reading the arguments that the bot sends."""

from typing import Any

Json = dict[str, Any]

TEAM = "T0SANDBOX"
APP = "A0SAYSO"
BOT = "B0SAYSO"
BOT_USER = "U0SAYSO"


class Refusal(Exception):
    """An ``ok: false`` answer. It has a `rule` when the bot is to blame, rather than the circumstances."""

    def __init__(self, error: str, rule: str = "", **extra: Any) -> None:
        super().__init__(f"{error}: {rule}" if rule else error)
        self.rule = rule
        self.body: Json = {"ok": False, "error": error, **extra}
        if rule:
            self.body["response_metadata"] = {"messages": [f"[ERROR] {rule}"]}


def flag(value: object, default: bool = False) -> bool:
    """A boolean argument, which forms and query strings spell as text."""
    return default if value is None else value in (True, "1", "true", "True")
