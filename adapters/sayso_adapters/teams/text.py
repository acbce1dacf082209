"""Text that every Teams client shows literally, and what it costs."""

import re
from json.encoder import encode_basestring
from typing import Any

Json = dict[str, Any]

# A TextRun should be plain text, but iOS parses each one as markdown, and all clients expand {{DATE()}}.
# Markup cannot span runs, so a run ends after every character that could open some.
_OPENER = re.compile(r"[*_\]{&]|[-+.](?=\s)|\\(?=[*_\[\]()])")
_CUT = re.compile(r"(?<=[*_\]{&])|(?<=[-+.])(?=\s)|(?<=\\)(?=[*_\[\]()])")

# Some clients fold spaces and tabs. The last of a run inside a line is left alone, so that lines still wrap.
_FOLDED = re.compile(r"^[ \t]+|[ \t]+(?=[ \t])", re.MULTILINE)
_UNFOLDABLE = str.maketrans({" ": "\N{NO-BREAK SPACE}", "\t": "\N{NO-BREAK SPACE}" * 4})

_MARKUP = re.compile(r"[*`<\[\\~\t\r\n]|_.*_|\{\{|&#?\w+;|  |^(?:[\s#>]|(?:[-+]|\d+[.)])(?:\s|$))")

_RUN_SIZE = len('{"type":"TextRun","text":"","fontType":"Monospace"},')


def runs(text: str, style: Json) -> list[Json]:
    if "  " in text or "\n " in text or "\t" in text or text.startswith(" "):
        text = _FOLDED.sub(lambda spaces: spaces[0].translate(_UNFOLDABLE), text)
    pieces = _CUT.split(text) if _OPENER.search(text) else (text,)
    return [{"type": "TextRun", "text": piece, **style} for piece in pieces if piece]


def is_plain(text: str) -> bool:
    """Whether this can be a label or a button's title, which cannot be split into runs."""
    return bool(text) and not _MARKUP.search(text)


def size(text: str) -> int:
    """The length as a JSON string in UTF-16 units, which is how Teams counts."""
    quoted = encode_basestring(text)
    return len(quoted) if quoted.isascii() else len(quoted.encode("utf-16-le", "backslashreplace")) // 2


def runs_size(text: str) -> int:
    """An upper bound on the size of this text as `runs`, in any one style."""
    return size(text) + 2 * text.count("\t") + _RUN_SIZE * (len(_OPENER.findall(text)) + 1)
