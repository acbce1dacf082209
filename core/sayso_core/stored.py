"""The base of the records and their parts, and their JSON.

Only Sayso's code makes them, so they are msgspec structs: checked when they are read, not when they are made.
What comes from outside is a pydantic model, and a struct may hold one.
"""

from functools import cache
from typing import Any, Self, dataclass_transform

from msgspec import Raw, Struct, StructMeta, field, json
from msgspec.structs import replace

from sayso_core.model import Model


def _write_model(model: Model) -> Raw | dict[str, Any]:
    if type(model).stored_as_given:
        fields = vars(model)
        return {name: fields[name] for name in model.__pydantic_fields_set__}
    return Raw(model.__pydantic_serializer__.to_json(model, exclude_defaults=True, by_alias=True))


def _read_model(kind: type[Model], value: Any) -> Model:
    return kind.model_validate(value)


encode = json.Encoder(enc_hook=_write_model).encode
"""Writes JSON without defaults, so changing a default changes the stored format."""


@cache
def _decoder(kind: Any) -> Any:
    return json.Decoder(kind, dec_hook=_read_model)


def decode(kind: Any, document: bytes | str) -> Any:
    """Read JSON as this type. Raises ValueError."""
    return _decoder(kind).decode(document)


class _ByKeyword(StructMeta):
    """Makes every struct's fields keyword-only, which subclasses do not inherit."""

    def __new__(cls, name: str, bases: tuple[type, ...], body: dict[str, Any], **options: Any) -> Any:
        return super().__new__(cls, name, bases, body, kw_only=True, **options)


@dataclass_transform(kw_only_default=True, field_specifiers=(field,))
class Stored(Struct, metaclass=_ByKeyword, omit_defaults=True, forbid_unknown_fields=True):
    """A record or a part of one. An empty list or dict as a default is made afresh for each."""

    @classmethod
    def decode(cls, document: bytes | str) -> Self:
        found: Self = decode(cls, document)
        return found

    def altered(self, **fields: Any) -> Self:
        """A shallow copy with these fields changed."""
        return replace(self, **fields)

    def as_json(self) -> dict[str, Any]:
        """The fields that are stored, as plain values."""
        fields: dict[str, Any] = json.decode(encode(self))
        return fields
