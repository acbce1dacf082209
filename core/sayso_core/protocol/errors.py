"""What can go wrong for an agent. Only `NotApproved` means that someone or something said no."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from sayso_core.protocol.decision import Decision


class SaysoError(Exception):
    """The base of the errors below."""

    def __init__(self, message: str, ticket_id: str | None = None) -> None:
        super().__init__(message)
        self.ticket_id = ticket_id


class NotApproved(SaysoError):
    """The action must not run. `decision` says why."""

    def __init__(self, decision: "Decision") -> None:
        super().__init__(decision.reason, decision.id)
        self.decision = decision

    def __reduce__(self) -> tuple[type, tuple["Decision"]]:
        return type(self), (self.decision,)


class StillPending(SaysoError):
    """The wait timed out. The request is still open."""


class KeyConflict(SaysoError):
    """The key already stands for a different request."""


class AlreadyRan(SaysoError):
    """The approval has been spent."""


class OutcomeUnknown(SaysoError):
    """The approval was claimed and nothing was reported: the action is running, or its process died."""


class UnknownTicket(SaysoError):
    """This agent has no such request."""


class Unavailable(SaysoError):
    """Sayso could not be reached or did not accept the message. Nothing was approved or declined."""


BY_NAME = {
    error.__name__: error
    for error in (StillPending, KeyConflict, AlreadyRan, OutcomeUnknown, UnknownTicket, Unavailable)
}
