"""Text that every Teams client shows literally, and what it costs."""

import re
from functools import lru_cache
from json.encoder import encode_basestring
from typing import Any

from sayso_core.text import TAB

Json = dict[str, Any]

# A TextRun should be plain text, but iOS parses each one as markdown, and all clients expand {{DATE()}}.
# Markup cannot span runs, so a run ends after every character that could open some.
# One class of characters leads, since a search for that is much quicker than one for alternatives.
_OPENER = re.compile(r"[-*_\]{&+.\\](?:(?<=[*_\]{&])|(?<=[-+.])(?=\s)|(?<=\\)(?=[*_\[\]()]))")
_CUT = re.compile(r"(?<=[*_\]{&])|(?<=[-+.])(?=\s)|(?<=\\)(?=[*_\[\]()])")

# Some clients fold spaces. The last of a run inside a line is left alone, so that lines still wrap.
_FOLDED = re.compile(r"^ +| +(?= )", re.MULTILINE)
_KEPT = "\N{NO-BREAK SPACE}"
_TAB = TAB + _KEPT * 3

# An underscore opens emphasis only at the start of a word, and closes it only at the end of one.
_MARKUP = re.compile(
    r"[*`<\[\\~\t\r\n]|(?<!\w)_.*_(?!\w)|\{\{|&#?\w+;|  |^(?:[\s#>]|(?:[-+]|\d+[.)])(?:\s|$))"
)

_WIDE = "\N{FULLWIDTH LOW LINE}"

_RUN_SIZE = len('{"type":"TextRun","text":"","fontType":"Monospace"},')


def runs(text: str, style: Json) -> list[Json]:
    if "  " in text or "\n " in text or text.startswith(" "):
        text = _FOLDED.sub(lambda spaces: _KEPT * len(spaces[0]), text)
    pieces = _CUT.split(text) if _OPENER.search(text) else (text,)
    return [{"type": "TextRun", "text": piece.replace("\t", _TAB), **style} for piece in pieces if piece]


def is_plain(text: str) -> bool:
    """Whether this can be a label or a button's title, which cannot be split into runs."""
    return bool(text) and not _MARKUP.search(text)


@lru_cache(maxsize=256)  # Nearly every card has the same few buttons.
def as_label(text: str) -> str | None:
    """A label that reads as this text, if there can be one. ``__init__`` gets wide underscores."""
    if _WIDE in text:
        return None
    return next(filter(is_plain, (text, text.replace("_", _WIDE))), None)


def size(text: str) -> int:
    """The length as a JSON string in UTF-16 units, which is how Teams counts."""
    quoted = encode_basestring(text)
    return len(quoted) if quoted.isascii() else len(quoted.encode("utf-16-le", "backslashreplace")) // 2


def runs_size(text: str) -> int:
    """An upper bound on the size of this text as `runs`, in any one style."""
    return size(text) + 2 * text.count("\t") + _RUN_SIZE * (len(_OPENER.findall(text)) + 1)
