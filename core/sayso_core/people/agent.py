"""The agents who ask."""

from typing import ClassVar

from sayso_core.change import Record


class Agent(Record):
    """An agent's credential and webhook. Only a hash of its secret is kept."""

    kind: ClassVar[str] = "agent"
    secret_hash: str
    http: bool
    created: float
    webhook: str | None = None
    webhook_secret: str | None = None

    def __repr__(self) -> str:
        """Without its secrets."""
        return f"Agent({self.id!r})"

    def lists(self) -> dict[str, float]:
        return {"agents": self.created}
