"""An editable value as the text in its input, and what a person makes of that as a value of the same type."""

import csv
import json
import re
from contextlib import suppress
from datetime import date, time
from decimal import Decimal
from typing import Any

from sayso_core.payload import PARSERS
from sayso_core.typed import Unclear
from sayso_core.typed.addresses import ADDRESS, bare, read_addresses
from sayso_core.typed.dates import read_date, read_datetime, read_time
from sayso_core.typed.numbers import read_number, refuse_two_ways

_WORDS = {"": None, "null": None, "none": None, "true": True, "false": False}
_QUOTED = re.compile(r'["“„](.*)["”“]', re.DOTALL)
_NAMES = {"date": "a date", "time": "a time", "datetime": "a date and time", "uuid": "a UUID"}


def as_text(value: Any, asked: Any) -> str:
    """What the input holds at first. `asked` is the value that the agent sent, which gives the type."""
    if isinstance(value, list):
        return "\n".join(_item_text(item, asked) for item in value)
    if asked is not None:
        return str(value)
    if isinstance(value, str):
        return value if _reads_as_text(value) else f'"{value}"'
    return "" if value is None else json.dumps(value)


def hint(asked: Any) -> str:
    """What a person cannot tell from the input itself."""
    if isinstance(asked, list):
        return "One on each line, or with commas between them."
    return 'This had no value. 25 is sent as a number, and "25" in quotes as text.' if asked is None else ""


def read_value(text: str, asked: Any, kind: str | None) -> Any:
    """The text as a payload's value, of the type of the one that was `asked`. Raises `Unclear`."""
    if re.search("[\ud800-\udfff]", text):
        raise Unclear("Part of a character is missing. Type it again.")
    if isinstance(asked, list):
        return _list(text, asked)
    if asked is None:
        return _untyped(text.strip())
    if kind in ("decimal", "float") or isinstance(asked, int | float):
        number = _number(text, asked, kind or type(asked).__name__)
        return str(number) if kind else number
    if kind in _NAMES:
        return _spelt(text.strip(), asked, kind)
    return _text(text, asked)


def _number(text: str, asked: Any, kind: str) -> int | float | Decimal:
    number = read_number(text, Decimal(str(asked)))
    if kind == "int":
        if number is None or number != int(number):
            raise Unclear("Enter a whole number, such as 12.")
        return int(number)
    if number is None:
        raise Unclear("Enter only a number, such as 1200.50, with no unit.")
    if kind == "float" and Decimal(str(float(number))) != number:
        raise Unclear("This number cannot be kept exactly. Use at most 15 digits.")
    return float(number) if kind == "float" else number


def _spelt(text: str, asked: str, kind: str) -> str:
    """A value that travels as text. The example is the agent's own value, which is sure to be accepted."""
    before = PARSERS[kind](asked)
    value: date | time | None = None
    if kind == "uuid":
        with suppress(ValueError):
            return str(PARSERS[kind](text.lower()))
    elif kind == "date":
        value = read_date(text)
    else:
        value = read_time(text, before) if kind == "time" else read_datetime(text, before)
    if value is None:
        raise Unclear(f"Enter {_NAMES[kind]}, such as {before}.")
    return value.isoformat()


def _text(text: str, asked: str) -> str:
    if ADDRESS.fullmatch(asked):
        text = bare(text)
    elif re.fullmatch(r"-?[0-9]+\.[0-9]{2}", asked):
        # An amount that is sent as text will be read as a number by the agent.
        refuse_two_ways(text)
    if "\n" not in asked + text and asked == asked.strip():
        return text.strip()
    # A chat client trims the ends and sends bare line feeds, neither of which the person chose.
    if "\n" not in asked.replace("\r\n", "") and "\r\n" in asked:
        text = text.replace("\n", "\r\n")
    if text and text == text.strip() and asked.strip():
        start, _, end = asked.partition(asked.strip())
        return start + text + end
    return text


def _untyped(text: str) -> Any:
    """A value whose type nothing tells. Digits after a zero or a plus are a code or a phone number."""
    if quoted := _QUOTED.fullmatch(text):
        return quoted[1]
    if text.lower() in _WORDS:
        return _WORDS[text.lower()]
    if re.match(r"\+|0\d|.*[eE]", text) or (number := read_number(text)) is None:
        return text
    if not re.fullmatch(r"[−-]?\d*[.,]?\d+", text):
        raise Unclear(f"Enter {number} for the number, or put it in quotes for text.")
    return _number(str(number), "0.000", "int" if number.as_tuple().exponent == 0 else "float")


def _reads_as_text(text: str) -> bool:
    try:
        return bool(_untyped(text.strip()) == text)
    except Unclear:
        return False


def _item_text(item: Any, asked: list[Any]) -> str:
    if not isinstance(item, str):
        return str(item)
    plain = not re.search(r'[\s,"]', item) and (item in asked or ";" not in item)
    worded = asked and all(isinstance(each, str) for each in asked)
    return (
        item if plain and (worded or not re.fullmatch(_WHOLE, item)) else '"' + item.replace('"', '""') + '"'
    )


_WHOLE = r"0|-?[1-9][0-9]{0,99}"


def _list(text: str, asked: list[Any]) -> list[Any]:
    text = text.strip()
    if text[:1] + text[-1:] == "[]":
        text = text[1:-1]
    if all(ADDRESS.fullmatch(str(item)) for item in asked) and (asked or "@" in text):
        if (addresses := read_addresses(text.replace('"', "") if "<" not in text else text)) is not None:
            return addresses
        if asked:
            raise Unclear("Enter email addresses, one on each line, such as ana@example.com.")
    types = {type(item) for item in asked}
    if types != {str} and re.search(r"(?<![^\s,])-?[1-9]\d{0,2},\d{3}(?!\d)", text):
        raise Unclear("A comma here could mark thousands. Put each number on its own line, with no commas.")
    if not any(";" in str(item) for item in asked):
        text = re.sub(r'("[^"]*")|[;；，、]', lambda found: found[1] or ",", text)
    items: list[Any] = []
    for line in text.splitlines():
        try:
            cells = next(csv.reader([line.strip()], skipinitialspace=True, strict=True), [])
        except csv.Error:
            raise Unclear("A quotation mark is out of place. Put quotes around a whole item.") from None
        for item in filter(None, map(str.strip, cells)):
            items.append(_item(item, '"' + item.replace('"', '""') + '"' in line, types))
    return items


def _item(item: str, quoted: bool, types: set[type]) -> Any:
    if not quoted and re.search(r"\s", item):
        raise Unclear(f"Is “{item[:40]}” one item? Put it in quotes if so, or else each on its own line.")
    if types == {int}:
        return _number(item, 0, "int")
    return int(item) if types != {str} and not quoted and re.fullmatch(_WHOLE, item) else item
