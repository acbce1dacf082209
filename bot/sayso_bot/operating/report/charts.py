"""The report's charts, as inline SVG. Their labels are only dates, numbers and Sayso's own words."""

from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from datetime import UTC, datetime
from math import ceil
from typing import Any

import pygal
from markupsafe import Markup
from pygal.style import Style

from sayso_bot.operating.report.figures import OUTCOMES, Figures
from sayso_core.text import DAY, HOUR

COLOURS = dict(
    zip(OUTCOMES, ("#1f6fb2", "#2a9d8f", "#9cc7e8", "#d1495b", "#edae49", "#6b5b95", "#b9bfc6"), strict=True)
)
WIDE, NARROW = 880, 340
"""Each chart is drawn at both widths, so that its text can be read on a phone."""
MOST_BARS = 62
WAITS = {60: "<1m", 300: "1–5m", 900: "5–15m", HOUR: "15–60m", 4 * HOUR: "1–4h", DAY: "4–24h"}


def over_time(figures: Figures) -> tuple[str, list[Markup]]:
    """What a bar stands for, and the chart of outcomes."""
    first, last = max(int(figures.since // HOUR), min(figures.hours) - 24 * 31), int(figures.until // HOUR)
    days = ceil((last - first + 1) / 24)
    each = 1 if days <= MOST_BARS else 7 * ceil(days / 7 / MOST_BARS)
    step = 1 if last - first < MOST_BARS else 24 * each
    first -= first % min(step, 24)
    bars = [Counter[str]() for _ in range(first, max(last, *figures.hours) + 1, step)]
    for hour, counts in figures.hours.items():
        bars[max(0, hour - first) // step].update(counts)
    starts = (datetime.fromtimestamp((first + at * step) * HOUR, UTC) for at in range(len(bars)))
    labels = [
        f"{at:%a %H:%M}" if step == 1 else f"{at.day} {at:%b}" + f" {at:%y}" * (days > 300) for at in starts
    ]
    unit = {1: "hour", 24: "day", 168: "week"}.get(step, f"{each // 7} weeks")
    return unit, _draw(labels, {name: [bar[name] for bar in bars] for name in OUTCOMES}, 280, (10, 4))


def time_to_answer(waits: Iterable[float]) -> list[Markup]:
    limits = list(WAITS)
    counts = Counter(bisect_right(limits, wait) for wait in waits)
    labels = [*WAITS.values(), ">24h"]
    return _draw(labels, {"Answers": [counts[at] for at in range(len(labels))]}, 200, (7, 7))


def _draw(
    labels: list[str], series: Mapping[str, Sequence[int]], height: int, most_labels: tuple[int, int]
) -> list[Markup]:
    top = max(map(sum, zip(*series.values(), strict=True)))
    tick = next(n * 10**power for power in range(12) for n in (1, 2, 5) if 5 * n * 10**power >= top)
    drawn = []
    for width, most in zip((WIDE, NARROW), most_labels, strict=True):
        size = 12 if width == WIDE else 10
        style = Style(
            background="transparent",
            plot_background="transparent",
            foreground="#59636e",
            foreground_strong="#59636e",
            guide_stroke_color="#e3e7eb",
            major_guide_stroke_color="#e3e7eb",
            guide_stroke_dasharray="none",
            major_guide_stroke_dasharray="none",
            opacity="1",
            opacity_hover="1",
            stroke_width=0,
            font_family="inherit",
            label_font_size=size,
            major_label_font_size=size,
            colors=tuple(COLOURS.values()),
        )
        chart = pygal.StackedBar(width=width, height=height, style=style, js=[], margin=4, margin_right=14)
        chart.show_legend, chart.show_minor_x_labels, chart.truncate_label = False, False, -1
        chart.x_labels, chart.x_labels_major_every = labels, ceil(len(labels) / most)
        chart.y_labels = list(range(0, top + tick, tick))
        chart.value_formatter = "{:,.0f}".format
        for name, values in series.items():
            chart.add(name, [value or None for value in values])
        chart.add_xml_filter(_without_scripts)
        drawn.append(Markup(chart.render(is_unicode=True, disable_xml_declaration=True)))
    return drawn


def _without_scripts(root: Any) -> Any:
    """Drop pygal's script, the notes that only it reads, and its name as a tooltip."""
    for parent in list(root.iter()):
        for child in [child for child in parent if child.tag in ("script", "desc", "title")]:
            parent.remove(child)
    return root
