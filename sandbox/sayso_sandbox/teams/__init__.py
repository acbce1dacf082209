"""A strict local stand-in for Microsoft Teams: sign-in, signing keys, the connector, Graph and the client."""

from sayso_sandbox.teams.client import TeamsChat

__all__ = ["TeamsChat"]
