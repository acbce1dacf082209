"""Strict local stand-ins for Slack and Teams, and a page that shows their direct messages."""

from sayso_sandbox.chat import Chat, Outcome, Person, Screen
from sayso_sandbox.server import Sandbox

__all__ = ["Chat", "Outcome", "Person", "Sandbox", "Screen"]
