"""Reading a decision as the agent gets it: with Python's types, and a stand-in for each secret."""

from collections.abc import Mapping
from typing import Any

from pydantic_core import SchemaSerializer, core_schema

from sayso_core.payload import HIDDEN, restore, rows
from sayso_core.protocol.decision import Decision
from sayso_core.protocol.errors import BY_NAME, Unavailable
from sayso_core.seals import hidden_labels


class Hidden:
    """Stands for a hidden or masked value. It can be logged, but is not text, so no action can use it."""

    __pydantic_serializer__ = SchemaSerializer(
        core_schema.any_schema(serialization=core_schema.plain_serializer_function_ser_schema(repr))
    )

    def __init__(self, shown: str = HIDDEN) -> None:
        self._shown = shown

    def __repr__(self) -> str:
        return self._shown

    def __str__(self) -> str:
        raise TypeError("A decision does not hold secrets. Act on `claim.payload`, from `ticket.claim()`.")

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Hidden) and repr(other) == repr(self)

    def __hash__(self) -> int:
        return hash(Hidden)


def read_decision(decision: Decision, local: Mapping[str, Any] | None = None) -> Decision:
    """Raise the error that the bot named, or give the payload its Python types."""
    if decision.error:
        raise BY_NAME.get(decision.error, Unavailable)(decision.reason, decision.id)
    if decision.payload is not None and (decision.types or local):
        hidden = {at: Hidden() for at in hidden_labels(decision)}
        if "masked" in decision.types.values():
            hidden |= {at: Hidden(text) for at, text in rows(decision.payload) if at in hidden}
        types = decision.types | dict.fromkeys(hidden, "hidden")
        decision.payload = restore(decision.payload, types, {**(local or {}), **hidden})
    return decision
