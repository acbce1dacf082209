"""Microsoft Teams."""

from sayso_adapters.teams.platform import Teams

__all__ = ["Teams"]
