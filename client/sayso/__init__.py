"""Ask a person before an agent does what cannot be undone."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from sayso_core.protocol.errors import (
    AlreadyRan,
    KeyConflict,
    NotApproved,
    OutcomeUnknown,
    SaysoError,
    StillPending,
    Unavailable,
    UnknownTicket,
)

if TYPE_CHECKING:
    from sayso.batch import AsyncBatch
    from sayso.blocking import Batch, Sayso, Ticket
    from sayso.client import AsyncSayso
    from sayso.ticket import AsyncTicket, Claim
    from sayso_core.protocol.ask import Run
    from sayso_core.protocol.decision import Decision

__all__ = [
    "AlreadyRan",
    "AsyncBatch",
    "AsyncSayso",
    "AsyncTicket",
    "Batch",
    "Claim",
    "Decision",
    "KeyConflict",
    "NotApproved",
    "OutcomeUnknown",
    "Run",
    "Sayso",
    "SaysoError",
    "StillPending",
    "Ticket",
    "Unavailable",
    "UnknownTicket",
]

if not TYPE_CHECKING:

    def __getattr__(name: str) -> Any:
        """Load the client, and pydantic with it, when it is first named."""
        if name not in __all__:
            raise AttributeError(f"module 'sayso' has no attribute {name!r}")
        return getattr(import_module("sayso_core.protocol.ask" if name == "Run" else "sayso.blocking"), name)
