"""Working hours, such as "Mon-Fri 09:00-17:30", and when they next begin."""

import re
from datetime import datetime, time, timedelta, tzinfo
from functools import lru_cache
from typing import Annotated

from pydantic import AfterValidator, StringConstraints

from sayso_core.typed.clock import CLOCK, read_clock, tidy

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_SHIFT = re.compile(rf"([a-z ,-]*?) ?({CLOCK}) ?- ?({CLOCK}) ?(?:[,;] ?|$)")
_ADVICE = 'write hours as "Mon-Fri 09:00-17:30", or "Mon-Thu 22:00-06:00, Sat 10:00-14:00"'
Shift = tuple[int, int, int]
"""A weekday, with Monday as 0, and the minutes after its midnight at which work begins and ends."""


@lru_cache(maxsize=256)
def shifts(text: str) -> tuple[Shift, ...]:
    """Read hours. A shift that ends before it begins runs past midnight. Raises ValueError."""
    text = re.sub(r" ?(?:[-–—]|\bto\b) ?", "-", tidy(text))
    found: list[Shift] = []
    at = 0
    while at < len(text) or not found:
        if not (shift := _SHIFT.match(text, at)):
            raise ValueError(_ADVICE)
        begin, end, at = _minutes(shift[2]), _minutes(shift[3]), shift.end()
        # "9-5" means the afternoon to most people, and the next morning to the clock.
        unclear = end < begin < 13 * 60 and not re.search("^0|m|noon", shift[3])
        if begin == end or begin >= 1440 or unclear:
            raise ValueError(f"use the 24-hour clock, and a different end; {_ADVICE}")
        found += [(day, begin, end if end > begin else end + 1440) for day in _weekdays(shift[1])]
    return tuple(found)


def _minutes(text: str) -> int:
    if text.startswith("24") and read_clock(f"00{text[2:]}") == time(0):
        return 1440
    if (at := read_clock(text)) is None:
        raise ValueError(_ADVICE)
    return at.hour * 60 + at.minute


def _weekdays(text: str) -> set[int]:
    days = set[int]()
    for part in text.replace(",", " ").split():
        ends = [
            day
            for name in part.split("-")
            for day in range(7)
            if name[1:] and DAYS[day].lower().startswith(name)
        ]
        if len(ends) != part.count("-") + 1 or len(ends) > 2:
            raise ValueError(_ADVICE)
        days |= {(ends[0] + step) % 7 for step in range((ends[-1] - ends[0]) % 7 + 1)}
    return days or set(range(7))


def _checked(text: str) -> str:
    shifts(text)
    return " ".join(text.split())


Hours = Annotated[str, StringConstraints(max_length=200), AfterValidator(_checked)]


def opening(now: float, zone: tzinfo, *hours: str | None) -> float | None:
    """The first moment from `now` that lies within all of these hours. None if they never overlap."""
    start = _opening(int(now // 60) * 60, zone, hours) if any(hours) else now
    return None if start is None else max(now, start)


@lru_cache(maxsize=1024)
def _opening(minute: int, zone: tzinfo, hours: tuple[str | None, ...]) -> float | None:
    spans = [(float(minute), minute + 15 * 86400.0)]
    today = datetime.combine(datetime.fromtimestamp(minute, zone).date(), time(), zone)
    days = [today + timedelta(count) for count in range(-1, 9)]
    for text in filter(None, hours):
        # Adding to a local time goes by the clock on the wall, also on the days when that changes.
        own = [
            ((day + timedelta(minutes=begin)).timestamp(), (day + timedelta(minutes=end)).timestamp())
            for day in days
            for weekday, begin, end in shifts(text)
            if weekday == day.weekday()
        ]
        spans = [(max(a, c), min(b, d)) for a, b in spans for c, d in own if max(a, c) < min(b, d)]
    return min((begin for begin, _ in spans), default=None)
