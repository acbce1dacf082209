"""The page that shows each person's Slack and Teams DMs, and lets a visitor act as that person."""

from sayso_sandbox.page.guard import local_only
from sayso_sandbox.page.routes import Page

__all__ = ["Page", "local_only"]
