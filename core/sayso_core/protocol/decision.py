"""What an agent is told."""

from datetime import datetime
from typing import Any, Literal

from pydantic import Field

from sayso_core.model import Model
from sayso_core.protocol.ask import Run
from sayso_core.text import stamp

Status = Literal["approved", "declined", "expired", "cancelled", "refused", "undeliverable"]
By = Literal["reviewer", "policy", "timeout", "agent", "operator", "system"]
INTERNAL = {"types", "seals", "question", "error"}
"""The fields of a decision that only the Python client reads."""


class Answer(Model, extra="ignore"):
    """The base of what the bot sends. Unknown fields are ignored, since the bot may be the newer one."""


class Vote(Answer):
    reviewer: str
    approved: bool
    at: datetime
    guidance: str | None = None
    acting_for: str | None = None
    note: str | None = None


class Decision(Answer):
    """The one outcome of a request. It is true only when approved, and a question's has no truth value."""

    id: str
    status: Status
    by: By
    reason: str
    """One sentence that a person or a model can act on."""
    reviewer: str | None = None
    """Whose answer closed it."""
    votes: list[Vote] = Field(default_factory=list)
    guidance: str | None = None
    """The words of the reviewer who declined."""
    note: str | None = None
    """What the approvers added to their yes, one note to a paragraph."""
    payload: Any = None
    """What was approved, edits included."""
    edited: list[str] = Field(default_factory=list)
    """The labels of the values that a reviewer changed."""
    answer: Any = None
    """The answer to a question: one of its choices, or text."""
    at: datetime
    valid_until: datetime | None = None
    """The last moment at which the approval can be claimed. There is none during a pause."""
    title: str = ""
    key: str | None = None
    gate: str | None = None
    run: Run | None = None
    types: dict[str, str] = Field(default_factory=dict, repr=False)
    seals: dict[str, str] | None = Field(default=None, repr=False)
    question: bool | None = Field(default=None, repr=False)
    error: str | None = Field(default=None, repr=False)
    """The name of the error that a client raises in place of returning this."""

    @property
    def approved(self) -> bool:
        return self.status == "approved"

    def __bool__(self) -> bool:
        if self.question or self.answer is not None:
            raise TypeError(
                'The decision on a question is neither true nor false, since "No" is an answer too. '
                "Test `.answer`, which is None if nobody answered."
            )
        return self.approved

    def as_of(self, now: float) -> "Decision":
        """This decision, or its expiry if it is an approval that has gone stale by `now`."""
        if self.valid_until is None or self.answer is not None or now <= self.valid_until.timestamp():
            return self
        reason = f"The approval went stale at {stamp(self.valid_until.timestamp())}; ask with a new key."
        return self.model_copy(
            update={"status": "expired", "by": "timeout", "reason": reason, "payload": None}
        )


class Pending(Answer):
    """An open request."""

    id: str
    title: str
    target: str | None = None
    key: str | None = None
    gate: str | None = None
    run: Run | None = None
    reviewers: list[str]
    asked_at: datetime
    deadline: datetime | None = None


class Reviewer(Answer):
    """Whether a request to this person would be seen."""

    email: str
    reachable: bool
    away: bool
    away_until: datetime | None = None
    deputy: str | None = None
    covered: bool
    """True when they, or a deputy of theirs, would get the card."""
    reason: str
