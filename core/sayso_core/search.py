"""Looking for an operator's text in what agents and people wrote."""

import unicodedata
from typing import Any

from pydantic_core import to_json


def _fold(text: str) -> str:
    return text.lower() if text.isascii() else unicodedata.normalize("NFKC", text).casefold()


class Search:
    """A text to find, in any case and however its accents are encoded."""

    def __init__(self, text: str) -> None:
        self.text = _fold(text.strip())
        self._in_json = to_json(self.text).decode()[1:-1]

    def finds(self, value: Any) -> bool:
        """Whether the text is in a plain value, or in any of its keys and parts."""
        if isinstance(value, dict):
            return any(map(self.finds, (*value, *value.values())))
        if isinstance(value, list | tuple):
            return any(map(self.finds, value))
        if isinstance(value, bytes):
            value = value.decode(errors="replace")
        return value is not None and self.text in _fold(str(value))

    def may_find(self, json: str) -> bool:
        """False if the text cannot be in this JSON of ours, which then need not be parsed."""
        return self._in_json in _fold(json)


class NoText(Search):
    """Finds nothing. It stands in where only the ids of an erasure are still known."""

    def __init__(self) -> None:
        super().__init__("")

    def finds(self, value: Any) -> bool:
        return False

    def may_find(self, json: str) -> bool:
        return False
