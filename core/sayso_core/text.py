"""Text from agents and people, made safe to read; and counts and times as words."""

import re
from datetime import UTC, datetime, tzinfo
from functools import lru_cache

HOUR, DAY = 3600, 86400
TAB = "⇥"
"""Stands for a tab where one could not be told from spaces. So it is spelt out where someone sends it."""

# Controls, Unicode's format and default-ignorable characters, blank look-alikes and private use.
_UNSEEN = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160"
    "\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e\u2060-\u206f\u2800\u3164\ud800-\uf8ff"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc\ufffe\uffff\U000110bd\U000110cd\U00013430-\U0001343f"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U0010ffff"
)
_PICTURE = (
    "[\xa9\xae\u203c\u2049\u2122\u2139\u2194-\u21aa\u231a-\u23fa\u24c2\u25aa-\u27bf\u2934\u2935"
    "\u2b05-\u2b55\u3030\u303d\u3297\u3299\U0001f000-\U0001faff]"
)
# One selector after an emoji, or one joiner between two, changes a picture that is in plain sight.
# No emoji joins more than four pictures.
_PART = f"{_PICTURE}[\ufe0f\U0001f3fb-\U0001f3ff]?"
_HIDDEN = re.compile(f"(\r\n|[0-9#*]\ufe0f\u20e3|{_PART}(?:\u200d{_PART}){{0,3}})|[{_UNSEEN}{TAB}]")


def visible(text: str) -> str:
    """Write invisible and direction-changing characters as [U+202E], and keep everything else."""
    if text.isascii() and text.isprintable():
        return text
    return _HIDDEN.sub(lambda found: found[1] or spelt_out(found[0]), text)


def spelt_out(character: str) -> str:
    return f"[U+{ord(character):04X}]"


def one_line(text: str) -> str:
    """Like `visible`, for places where a line break could pass for something of ours."""
    return visible(text).replace("\r", "[U+000D]").replace("\n", "[U+000A]")


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def clip_middle(text: str, most: int) -> str:
    """Like `clip`, for text whose end says as much as its beginning."""
    return text if len(text) <= most else f"{text[: most // 2]}…{text[len(text) - (most - 1) // 2 :]}"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def span(seconds: float) -> str:
    """A length of time, rounded down to its largest unit."""
    for size, least, unit in ((DAY, 2, "day"), (HOUR, 1, "hour"), (60, 1, "minute")):
        if seconds >= size * least:
            return plural(int(seconds // size), unit)
    return plural(max(0, int(seconds)), "second")


def when(at: float, zone: tzinfo = UTC) -> str:
    return _minute(int(at // 60), zone)


@lru_cache(maxsize=256)
def _minute(minute: int, zone: tzinfo) -> str:
    local = datetime.fromtimestamp(minute * 60, zone)
    return f"{local:%a} {local.day} {local:%b %Y, %H:%M %Z}"


def stamp(at: float) -> str:
    """ISO 8601, in UTC."""
    second, microseconds = divmod(round(at * 1e6), 1_000_000)
    return f"{_second(second)}.{microseconds // 1000:03}Z"


@lru_cache(maxsize=4)
def _second(at: int) -> str:
    return datetime.fromtimestamp(at, UTC).isoformat()[:-6]
