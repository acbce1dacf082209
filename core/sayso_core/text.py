"""Text from agents and people, made safe to read."""

import re
from datetime import UTC, datetime, tzinfo

# Controls, Unicode's format and default-ignorable characters, blank look-alikes and private use.
_UNSEEN = (
    "\x00-\x08\x0b-\x1f\x7f-\x9f\xad\u034f\u0600-\u0605\u061c\u06dd\u070f\u0890\u0891\u08e2\u115f\u1160"
    "\u17b4\u17b5\u180b-\u180f\u200b-\u200f\u2028-\u202e\u2060-\u206f\u2800\u3164\ud800-\uf8ff"
    "\ufe00-\ufe0f\ufeff\uffa0\ufff0-\ufffc\ufffe\uffff\U000110bd\U000110cd\U00013430-\U0001343f"
    "\U0001bca0-\U0001bca3\U0001d173-\U0001d17a\U000e0000-\U0010ffff"
)
_PICTURE = "\u2190-\u27bf\u2b00-\u2bff\U0001f000-\U0001faff"
# A joiner between two emoji, or a selector after one, changes a picture that is in plain sight.
_HIDDEN = re.compile(
    f"[{_UNSEEN}](?<![{_PICTURE}]\ufe0f)(?!(?<=[{_PICTURE}\ufe0f]\u200d)[{_PICTURE}])(?!(?<=\r)\n)"
)


def visible(text: str) -> str:
    """Write invisible and direction-changing characters as [U+202E], and keep everything else."""
    if text.isascii() and text.isprintable():
        return text
    return _HIDDEN.sub(lambda found: f"[U+{ord(found[0]):04X}]", text)


def one_line(text: str) -> str:
    """Like `visible`, for places where a line break could pass for something of ours."""
    return visible(text).replace("\r", "[U+000D]").replace("\n", "[U+000A]")


def clip(text: str, most: int) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"


def plural(count: int, noun: str) -> str:
    return f"{count:,} {noun}" + ("" if count == 1 else "s")


def span(seconds: float) -> str:
    """A length of time, rounded down to its largest unit."""
    for size, least, unit in ((86400, 2, "day"), (3600, 1, "hour"), (60, 1, "minute")):
        if seconds >= size * least:
            return plural(int(seconds // size), unit)
    return plural(max(0, int(seconds)), "second")


def when(at: float, zone: tzinfo = UTC) -> str:
    local = datetime.fromtimestamp(at, zone)
    return f"{local:%a} {local.day} {local:%b %Y, %H:%M %Z}"


def stamp(at: float) -> str:
    """ISO 8601, in UTC."""
    return datetime.fromtimestamp(at, UTC).isoformat(timespec="milliseconds")[:-6] + "Z"
