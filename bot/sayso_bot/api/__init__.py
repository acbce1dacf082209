"""The HTTP API for agents. No route here can approve anything."""

from sayso_bot.api.access import Access
from sayso_bot.api.relay import Relay
from sayso_bot.api.requests import Requests

__all__ = ["Access", "Relay", "Requests"]
