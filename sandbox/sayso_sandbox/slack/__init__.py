"""A strict local stand-in for Slack: the Web API, Socket Mode, signed HTTP, and the people who click."""

from .standin import SlackChat

__all__ = ["SlackChat"]
