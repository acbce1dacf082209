"""Times of day: 9, 9am, 11:30 p.m., 23h30, 23.30, 0930, 14 Uhr and noon."""

import re
from datetime import time

from sayso_core.typed.numbers import plain_digits

CLOCK = (
    r"(?:noon|midday|midnight|[0-9]{1,2}"
    r"(?:(?:[:.]| ?h ?|)[0-5][0-9](?::[0-5][0-9](?:[.,][0-9]{1,6})?)?)?"
    r"(?: ?(?:[ap]\.? ?m\.?|h|uhr)(?![a-z]))?)"
)
"""Finds a time of day in `tidy` text. It has no groups."""
_NAMED = {"noon": time(12), "midday": time(12), "midnight": time(0)}
_PARTS = re.compile(
    r"([0-9]{1,2}?)(?:[:.h ]*([0-9]{2})(?::([0-9]{2})[.,]?([0-9]*))?)? ?(?:([ap])[. m]+|h|uhr)?"
)


def tidy(text: str) -> str:
    return " ".join(plain_digits(text).lower().replace("：", ":").split())


def read_clock(text: str) -> time | None:
    """The time of day, on the 24-hour clock unless it says otherwise. None if the text is not one."""
    text = tidy(text)
    if not (re.fullmatch(CLOCK, text) and (parts := _PARTS.fullmatch(text))):
        return _NAMED.get(text)
    hour, minute, second = (int(part or 0) for part in parts.group(1, 2, 3))
    if hour > 23 or (parts[5] and not 0 < hour <= 12):
        return None
    if parts[5]:
        hour = hour % 12 + 12 * (parts[5] == "p")
    return time(hour, minute, second, int((parts[4] or "").ljust(6, "0")))
