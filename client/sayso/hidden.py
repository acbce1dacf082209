"""What a decision holds where its payload had a secret."""

from pydantic_core import SchemaSerializer, core_schema

from sayso_core.payload import HIDDEN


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
