"""A strict local stand-in for Slack: the Web API, Socket Mode, signed HTTP, and the people who click."""

from sayso_sandbox.slack.client import SlackChat

__all__ = ["SlackChat"]
