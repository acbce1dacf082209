"""Choosing audit events or decisions, and writing them as a table, JSON Lines or CSV."""

import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, fields
from datetime import UTC, datetime
from itertools import islice
from operator import attrgetter
from typing import Any

from pydantic_core import to_json

from sayso_core.model import seconds
from sayso_core.text import clip, one_line
from sayso_store.audit.decisions import DecisionRow
from sayso_store.audit.log import Event, Logged

COLUMNS = ("number", "at", "event", "correlation", "agent", "run", "gate", "reviewer")
_IN_COLUMNS = {*COLUMNS, "request"}
_PEOPLE = ("reviewer", "person", "to", "acting_for")
_TABLE = "{:>7}  {:24}  {:13}  {:24}  {:10}  {:10}  {:10}  {:18}  {}"
_ROW = [field.name for field in fields(DecisionRow)]
_ROW_TABLE = "{:24}  {:16}  {:14}  {:10}  {:24}  {:13}  {:24}  {:16}  {:7}  {}"
_ROW_HEADER = ("request", "asked", "agent", "gate", "rules", "status", "by", "decided", "ran", "what")
_FORMULA = re.compile(r"\0(?=\t|\s*[-=+@＝＋－＠])")
"""The NUL in front of a cell that a spreadsheet would run as a formula."""
_ISO = re.compile(r"\d{4}-\d\d-\d\d([T ]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d:?\d\d)?)?")
_json_line = json.JSONEncoder(separators=(",", ":"), check_circular=False).encode


def moment(text: str, now: float, closing: bool = False) -> float:
    """Read a date, an ISO time or a duration ago. A date that is `closing` a range includes its whole day."""
    text = text.strip()
    try:
        if iso := _ISO.fullmatch(text.upper()):
            at = datetime.fromisoformat(iso[0])
            return at.replace(tzinfo=at.tzinfo or UTC).timestamp() + (86400 if closing and not iso[1] else 0)
        # A bare number could be a year or a Unix time, and 3M could be months.
        if text[-1:].isalpha() and text.islower():
            return now - seconds(text.removesuffix(" ago"))
    except (ValueError, OverflowError):
        pass
    raise ValueError(
        f"{text!r} is not a clear time. Use a date (2026-03-31), an ISO time (2026-03-31T14:00, UTC unless "
        "it has an offset) or a duration ago (30m, 12h, 7d)."
    )


@dataclass
class Choice:
    gate: str | None = None
    agent: str | None = None
    reviewer: str | None = None
    request: str | None = None

    def among(self, entries: list[Logged]) -> list[Event]:
        # Looking for the text first spares parsing most of what does not fit.
        for value in filter(None, vars(self).values()):
            text = to_json(value).decode()
            entries = [entry for entry in entries if text in entry.body]
        return [event for entry in entries if self._fits(event := entry.event())]

    def _fits(self, event: Event) -> bool:
        return (
            self.gate in (None, event.get("gate", ""))
            and self.agent in (None, event.get("agent"))
            and (self.reviewer is None or self.reviewer in map(event.get, _PEOPLE))
            and self.request in (None, event["correlation"], event.get("batch"), *event.get("requests", ()))
        )

    def fits_row(self, row: DecisionRow) -> bool:
        return (
            self.gate in (None, row.gate or "")
            and self.agent in (None, row.agent)
            and self.reviewer in (None, row.edited_by, *row.reviewers, *row.acting_for)
            and self.request in (None, row.request, row.batch)
        )


def details(event: Event) -> str:
    """An event's fields that have no column of their own, as JSON."""
    rest = {name: value for name, value in event.items() if name not in _IN_COLUMNS}
    return to_json(rest).decode() if rest else ""


def _cells(event: Event) -> list[str]:
    return [*[str(event.get(name) or "") for name in COLUMNS], details(event)]


def header(form: str) -> str:
    names = (*COLUMNS, "details")
    return {"csv": ",".join(names) + "\r\n", "table": _TABLE.format(*names).upper() + "\n"}.get(form, "")


def lines(events: Iterable[Event], form: str) -> str:
    """Write events in this form. The table's widths are fixed, so that any number can stream through."""
    if form == "jsonl":
        return "".join([_json_line(event) + "\n" for event in events])
    if form == "table":
        return "".join([one_line(_TABLE.format(*_cells(event)).rstrip()) + "\n" for event in events])
    return _csv(map(_cells, events))


def _csv(rows: Iterable[list[str]]) -> str:
    out = io.StringIO()
    # Quoted throughout, or a spreadsheet that splits at semicolons could find a formula inside a cell.
    csv.writer(out, quoting=csv.QUOTE_ALL).writerows(map(_as_text, rows))
    return out.getvalue()


def _as_text(cells: list[str]) -> list[str]:
    """A row in which no formula runs, and control characters are spelt out."""
    if not ((whole := "".join(cells)).isascii() and whole.isprintable()):
        cells = list(map(one_line, cells))
    # No cell holds a NUL now, so one can mark each cell's start, and the row is escaped in one go.
    marked, formulas = _FORMULA.subn("\0'", "\0" + "\0".join(cells))
    return marked.split("\0")[1:] if formulas else cells


def decision_lines(rows: Iterator[DecisionRow], form: str) -> Iterator[str]:
    """Write decisions in this form, header first, a few hundred at a time."""
    yield {"csv": ",".join(_ROW) + "\r\n", "table": _ROW_TABLE.format(*_ROW_HEADER).upper() + "\n"}.get(
        form, ""
    )
    values = attrgetter(*_ROW)
    while page := list(islice(rows, 500)):
        if form == "jsonl":
            yield "".join([_json_line(dict(zip(_ROW, values(row), strict=True))) + "\n" for row in page])
        elif form == "table":
            yield "".join([_summary(row) + "\n" for row in page])
        else:
            yield _csv(_as_cells(values(row)) for row in page)


def _as_cells(values: Iterable[Any]) -> list[str]:
    return [value if type(value) is str else "" if value is None else _spelt(value) for value in values]


def _spelt(value: Any) -> str:
    if isinstance(value, list) and all(type(item) is str for item in value):
        return ", ".join(value)
    return to_json(value).decode()


def _summary(row: DecisionRow) -> str:
    """A decision's line of the table."""
    [payload] = _as_cells([row.payload])
    # Part by part, since `one_line` is quick only on ASCII, which the dot is not.
    what = " · ".join(map(one_line, filter(None, [row.title, row.target, clip(payload, 120)])))
    who, decided = ", ".join(row.reviewers) or row.by, row.decided_at and row.decided_at[:16]
    cells = [
        row.request,
        row.asked_at[:16],
        row.agent,
        row.gate,
        row.rules,
        row.status,
        who,
        decided,
        row.outcome,
    ]
    columns = _ROW_TABLE.format(*[cell or "-" for cell in cells], "")
    return one_line(columns) + ("[erased]" if row.erased else what)
