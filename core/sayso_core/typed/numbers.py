"""Numbers, with the separators of any country."""

import re
import unicodedata
from decimal import Decimal

from sayso_core.typed import Unclear

_SIGNS = str.maketrans("−–－＋．，٫٬’_\xa0\u202f\u2009", "---+.,.''    ")
_PLAIN = re.compile(r"[+-]?[0-9]+(\.[0-9]+)?[eE][+-]?[0-9]{1,3}")
_WRITTEN = re.compile(
    r"(?P<sign>[+-]?)"
    # India groups by twos, but for the last three digits.
    r"(?P<whole>[0-9]*|[1-9][0-9]{0,2}(?P<gap>[.,' ])(?:(?:[0-9]{3}(?P=gap))*|(?:[0-9]{2}(?P=gap))+)[0-9]{3})"
    r"(?:(?!(?P=gap))[.,](?P<part>[0-9]+))?"
)
_TWO_WAYS = re.compile(r"([+-]?[1-9][0-9]{0,2})[.,]([0-9]{3})")
LONGEST = 100


def plain_digits(text: str) -> str:
    """The text with the digits of any script as 0 to 9."""
    return re.sub(r"\d", lambda digit: str(unicodedata.decimal(digit[0])), text)


def _tidy(text: str) -> str:
    return plain_digits(text.strip()).translate(_SIGNS)


def refuse_two_ways(text: str) -> None:
    """Raise `Unclear` for a number such as 1.200, whose one separator may mark thousands or decimals."""
    if both := _TWO_WAYS.fullmatch(_tidy(text)):
        whole, part = both.groups()
        small = f"{whole}.{part}".rstrip("0").rstrip(".") if part.endswith("0") else f"{whole}.{part}0"
        raise Unclear(f"This could be {whole}{part} or {small}. Enter one of those.")


def read_number(text: str, before: Decimal | None = None) -> Decimal | None:
    """The number, or None if the text is not one. `before` is the number that it replaces."""
    text = _tidy(text)
    if len(text) > LONGEST:
        return None
    if _PLAIN.fullmatch(text):
        return Decimal(text)
    # Someone who changes 1.125 to 1.250 follows the notation that they were shown.
    fine = before is not None and re.fullmatch(r"-?[0-9]{1,3}\.[0-9]{3,}", str(before))
    if not (fine and "." in text):
        refuse_two_ways(text)
    found = _WRITTEN.fullmatch(text)
    if not found or not (found["whole"] or found["part"]):
        return None
    whole = re.sub(r"\D", "", found["whole"]) or "0"
    return Decimal(found["sign"] + whole + (f".{found['part']}" if found["part"] else ""))
