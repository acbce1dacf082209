"""A payload as fields, each part in its own shape: a diff, a row, prose, or a plain value.

What Sayso adds to a label is in square brackets after a space, which no key's label can have.
"""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from sayso_core.payload import TEXT, label, rows, spell
from sayso_core.text import plural
from sayso_core.views.diff import CLOSE, GAP, OPEN, Side, edits_in_place, hunks, replacements
from sayso_core.views.headline import PARTY, rank
from sayso_core.views.literal import readable, readable_line, without_colours
from sayso_core.views.pages import AT_EACH_END
from sayso_core.views.view import Field

ONE_LINE = 300
"""A longer value goes in a box."""
_BLANK = Field("", "")
_PROSE = re.compile(
    r"(?i)(?:body|message|comment|reply|notes?|description|summary|post|draft|html)(?:_?text)?$"
)
_ANY_TEXT = ("text", "content")
"""These are prose only in something that is addressed."""
_ADDRESSED = frozenset({"to", "recipient", "recipients", "subject", "channel"})
_CODE = re.compile(r"\A\s*(?:[{\[<]|#!)|\t|   |\x1b")
_HTML = re.compile(r"(?i)</(?:p|div|a|b|i|span|strong|em|td|li|h[1-6]|body|html)>|<br ?/?>|<p>")
_COLUMN = re.compile(r"[\w-]{1,40}(?: [\w-]{1,20}){0,3}")
# Right-to-left text would swap places with its neighbours in a row.
_UNFIT_FOR_ROW = re.compile("[\n\r\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufeff]")


def field(name: str, value: str, payload: bool = False) -> Field:
    """A label and its value. Several lines go in a box, where they cannot pass for further fields."""
    return Field(readable_line(name), readable(value), "\n" in value or len(value) > ONE_LINE, payload)


def literal_fields(payload: Any) -> Iterator[Field]:
    """Every value as it is, with nothing left out."""
    return (field(at, spell(value), payload=True) for at, value in rows(payload))


@dataclass(slots=True)
class Shapes:
    """One drawing of a payload. What it has come across is known once `fields` has been read to the end."""

    ends_only: bool = False
    """Only the first and the last fields will be shown, so the middle of a long list is left blank."""
    diffs: bool = False
    abridged: bool = False
    """Unchanged text or colour codes were left out."""

    def fields(self, payload: Any) -> Iterator[Field]:
        if isinstance(payload, dict):
            yield from self._object(payload, "")
        elif payload is not None:
            yield from self._text(TEXT, payload, prose=False)

    def legend(self) -> str:
        return f"{OPEN} {CLOSE} marks what changes." + " Unchanged text may be left out." * self.abridged

    def _part(self, value: Any, at: str) -> Iterator[Field]:
        if isinstance(value, dict) and value:
            yield from self._object(value, at)
        elif isinstance(value, list) and any(isinstance(item, dict | list) for item in value):
            for index, item in enumerate(value):
                if self.ends_only and AT_EACH_END <= index < len(value) - AT_EACH_END:
                    yield _BLANK
                elif len(value) > 1 and (row := _row(item)):
                    yield Field(readable_line(label(at, index)), row, payload=True)
                else:
                    yield from self._part(item, label(at, index))
        else:
            for name, part in rows(value, at):
                if isinstance(part, str):
                    yield from self._text(name, part, prose=False)
                else:
                    yield field(name, spell(part), payload=True)

    def _object(self, value: dict[str, Any], at: str) -> Iterator[Field]:
        """An object's fields. Prose comes last, where none of its lines can pass for a field before it."""
        pairs, letters = replacements(value), []
        afters = set(pairs.values()) if pairs else ()
        for key, part in value.items():
            name = label(at, key)
            if type(part) is not str:
                yield from [field(name, str(part), True)] if type(part) is int else self._part(part, name)
            elif key in pairs:
                yield from self._diff(value, at, key, pairs[key])
            elif key in afters:
                continue
            elif len(part) <= ONE_LINE and part.isprintable() and "<" not in part:
                yield field(name, spell(part), True)
            elif _PROSE.search(key) or (key in _ANY_TEXT and not _ADDRESSED.isdisjoint(value)):
                letters.append((name, part))
            else:
                yield from self._text(name, part, prose=False)
        for name, part in letters:
            if _HTML.search(part) and (words := _html_text(part)):
                yield Field(f"{readable_line(name)} [as text]", readable(words), True, True, prose=True)
                yield Field(f"{readable_line(name)} [HTML source]", readable(part), True, True)
            else:
                yield from self._text(name, part, prose=not _CODE.search(part))

    def _text(self, name: str, text: str, prose: bool) -> Iterator[Field]:
        # In a command, a path, an amount or an address, a colour code is part of what is acted on.
        text, codes = without_colours(text) if rank(name) > PARTY else (text, 0)
        shown = field(name, spell(text), payload=True)
        shown.prose = prose and shown.boxed
        if codes:
            self.abridged = True
            shown.label += f" [{plural(codes, 'colour code')} left out]"
        yield shown

    def _diff(self, value: dict[str, Any], at: str, old_key: str, new_key: str) -> Iterator[Field]:
        old, new, old_name, new_name = value[old_key], value[new_key], label(at, old_key), label(at, new_key)
        self.diffs, partial = True, False
        boxed = "\n" in old or "\n" in new or max(len(old), len(new)) > ONE_LINE // 3
        lines = [text.count("\n") + (not text.endswith("\n")) for text in (old, new)]
        for before, after in hunks(old, new):
            partial |= before.first > 1 or before.last < lines[0] * bool(old) or GAP in before.text
            for name, side, word, total in (
                (old_name, before, "before", lines[0]),
                (new_name, after, "after", lines[1]),
            ):
                yield Field(f"{readable_line(name)} [{word}{_lines(side, total)}]", side.text, boxed, True)
        if edits_in_place(value, old_key, new_key):
            self.abridged |= partial
        elif partial:
            yield Field(f"{readable_line(new_name)} [after, whole]", readable(new), True, True)


def _lines(side: Side, total: int) -> str:
    if side.first == 1 and (side.last >= total or total == 1):
        return ""
    return f", lines {side.first:,}–{side.last:,} of {total:,}"


def _row(record: Any) -> str:
    """A small, flat record on one line, or nothing for any other."""
    if not (isinstance(record, dict) and 1 < len(record) <= 12) or replacements(record):
        return ""
    cells = []
    for key, value in record.items():
        if isinstance(value, dict | list) or not _COLUMN.fullmatch(key):
            return ""
        text = spell(value)
        if len(text) > 100 or _UNFIT_FOR_ROW.search(key + text):
            return ""
        if isinstance(value, str) and any(mark in value for mark in (": ", "·", '"')):
            text = json.dumps(value, ensure_ascii=False)
        cells.append(f"{key}: {text}")
    return readable(" · ".join(cells))


def _html_text(source: str) -> str:
    """The words of some HTML, with each link's address after it."""
    import html_text

    try:
        tree = html_text.parse_html(source)
        for link in tree.iterfind(".//a[@href]"):
            link.tail = f" ({link.get('href')}){link.tail or ''}"
        return str(html_text.extract_text(tree))
    except (ValueError, AssertionError, RecursionError):
        # The parser refuses some control codes and nestings. The source is shown either way.
        return ""
