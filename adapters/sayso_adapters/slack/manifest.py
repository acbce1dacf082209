"""The app manifest for one deployment."""

import copy
from typing import Any

EVENTS_PATH = "/slack/events"


def manifest(url: str | None, template: dict[str, Any]) -> dict[str, Any]:
    """The Socket Mode `template` as it is, or its HTTP form for the bot's public base `url`."""
    app = copy.deepcopy(template)
    if url:
        endpoint = url.rstrip("/").removesuffix(EVENTS_PATH) + EVENTS_PATH
        settings = app["settings"]
        settings["socket_mode_enabled"] = False
        settings["event_subscriptions"]["request_url"] = endpoint
        settings["interactivity"]["request_url"] = endpoint
        for command in app["features"]["slash_commands"]:
            command["url"] = endpoint
    return app
