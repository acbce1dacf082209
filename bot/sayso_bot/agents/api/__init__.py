"""The HTTP API for agents. No route here can approve anything."""

from sayso_bot.agents.api.access import Access
from sayso_bot.agents.api.client import ClientRoutes
from sayso_bot.agents.api.requests import Requests

__all__ = ["Access", "ClientRoutes", "Requests"]
