"""Slack, over Socket Mode or signed HTTP."""

from sayso_adapters.slack.platform import Slack

__all__ = ["Slack"]
