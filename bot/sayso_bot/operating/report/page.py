"""The report as one HTML page, which loads nothing and runs nothing."""

from collections import Counter
from collections.abc import Sequence
from datetime import UTC, datetime
from importlib.resources import files
from itertools import chain
from math import ceil
from typing import Any

from jinja2 import Environment, StrictUndefined
from markupsafe import Markup

from sayso_bot.operating.report import charts
from sayso_bot.operating.report.figures import BY_PERSON, BY_RULE, DECLINED, UNANSWERED, Figures
from sayso_core.text import clip, one_line, plural, span

MOST_ROWS = 25


def render(figures: Figures) -> str:
    environment = Environment(
        autoescape=True, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, finalize=_as_text
    )
    environment.filters |= {"span": span, "when": _when, "plural": plural, "took": _took}
    template = environment.from_string(files(__package__).joinpath("page.html").read_text(encoding="utf-8"))
    totals = sum(figures.gates.values(), Counter[str]())
    waits = list(chain.from_iterable(figures.waits.values()))
    return template.render(
        figures=figures,
        totals=totals,
        waits=waits,
        by_person=BY_PERSON,
        by_rule=BY_RULE,
        declined=DECLINED,
        unanswered=UNANSWERED,
        colours=charts.COLOURS,
        over_time=charts.over_time(figures) if totals else None,
        time_to_answer=charts.time_to_answer(waits) if waits else None,
        gates=sorted(figures.gates.items(), key=lambda row: -row[1].total()),
        people=sorted(figures.people.items(), key=lambda row: -row[1].messages.total()),
        open_by_gate=_open(figures, "gate:"),
        open_by_person=_open(figures, "reviewer:"),
        most=MOST_ROWS,
    )


def _as_text(value: Any) -> Any:
    """Spell out control characters, such as those that reverse text. Jinja then escapes the markup."""
    if isinstance(value, int):
        return f"{value:,}"
    return value if isinstance(value, Markup) else one_line(clip(str(value), 500))


def _when(at: float) -> str:
    moment = datetime.fromtimestamp(at, UTC)
    return f"{moment.day} {moment:%b %Y, %H:%M}"


def _took(waits: Sequence[float], share: float = 0.5) -> str:
    """The time within which this share of the answers came."""
    return span(sorted(waits)[ceil(len(waits) * share) - 1]) if waits else "–"


def _open(figures: Figures, kind: str) -> list[tuple[str, int, float]]:
    """Each gate or reviewer with open requests, how many they are, and the age of the oldest."""
    rows = [
        (name.removeprefix(kind), count, max(0, figures.until - oldest))
        for name, (count, oldest) in figures.open.items()
        if count and name.startswith(kind)
    ]
    return sorted(rows, key=lambda row: -row[1])
