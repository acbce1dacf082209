"""Dates, times and both together, as edits of a value that had the same type."""

import re
from contextlib import suppress
from datetime import UTC, date, datetime, time, timedelta, timezone, tzinfo
from zoneinfo import ZoneInfo

from sayso_core.typed import Unclear
from sayso_core.typed.clock import CLOCK, read_clock, tidy
from sayso_core.typed.zones import read_zone

_OFFSET = re.compile(r"z|utc|gmt|(?:utc|gmt)? ?([+−-])(0?[0-9]|1[0-4])(?::?([0-5][0-9]))?")
_TIME = re.compile(rf"({CLOCK}) ?([a-z+−-].*)?")
_BOTH = re.compile(rf"(.*?[0-9]{{4}}.*?)(?:t|,? at |,? )({CLOCK}(?: ?[a-z+−-].*)?)")


def read_date(text: str) -> date | None:
    """The date, or None if the text does not name a day, a month and a whole year."""
    from dateutil.parser import parse, parserinfo

    text = re.sub(r"[年月]", "-", tidy(text)).removesuffix("日")
    with suppress(ValueError):
        return date.fromisoformat(text)
    numbers = re.findall("[0-9]+", text)
    if ":" in text or len(numbers) > 3 or [len(number) > 2 for number in numbers].count(True) != 1:
        return None
    text = re.sub(r"\. ?", "/", text.rstrip(".")) if len(numbers) == 3 else text.replace(".", " ")
    orders = (False,) if len(numbers[0]) == 4 else (False, True)
    # The parser fills in what is missing from its default, so two defaults show whether anything was.
    defaults = [datetime(year, n, n, n, tzinfo=UTC) for year, n in ((2000, 1), (2004, 3))]
    try:
        readings = [
            [parse(text, default=d, dayfirst=first, ignoretz=True) for d in defaults] for first in orders
        ]
    except (ValueError, OverflowError):
        return None
    if any(one.date() != other.date() or one.hour == other.hour for one, other in readings):
        return None
    day, *others = sorted({reading[0].date() for reading in readings})
    if others:
        raise Unclear(f"This could be {day} or {others[0]}. Enter one of those.")
    if any(parserinfo().weekday(word) not in (None, day.weekday()) for word in re.findall("[a-z]+", text)):
        raise Unclear(f"{day} is a {day:%A}. Check the date.")
    return day if f"{day.year:04}" in numbers else None


def read_time(text: str, before: time) -> time | None:
    """The time of day. It has an offset exactly if the one that it replaces did."""
    at, zone = _time_and_zone(tidy(text), before)
    if at is None or (zone and not _OFFSET.fullmatch(zone)):
        return None
    return at.replace(tzinfo=_zone(zone) if zone else None)


def read_datetime(text: str, before: datetime) -> datetime | None:
    """The date and time. It has an offset exactly if the one that it replaces did."""
    if not (both := _BOTH.fullmatch(tidy(text)[:200])) or not (day := read_date(both[1])):
        return None
    at, zone = _time_and_zone(both[2], before.timetz())
    if at is None:
        return None
    if both[2].startswith("midnight"):
        raise Unclear("Midnight could be either end of that day. Enter 00:00 or 23:59.")
    moment = datetime.combine(day, at, _zone(zone) if zone else None)
    if moment.utcoffset() != moment.replace(fold=1).utcoffset():
        raise Unclear("The clocks change at that time. Give an offset, such as +01:00, in place of the zone.")
    if re.fullmatch("[a-z]{1,2}[sd]t", zone) and zone.upper() != moment.tzname():
        raise Unclear(f"The clocks there show {moment.tzname()} on that day. Enter that, or an offset.")
    return moment


def _time_and_zone(text: str, before: time) -> tuple[time | None, str]:
    if not (found := _TIME.fullmatch(text)) or (at := read_clock(found[1])) is None:
        return None, ""
    zone = found[2] or ""
    if zone and not before.tzinfo:
        raise Unclear(f"This time has no zone, and cannot be given one. Leave out “{zone[:30]}”.")
    if before.tzinfo and not zone:
        raise Unclear(f"Add the zone after the time. It was {before.isoformat('minutes')[5:]}.")
    until = read_clock(zone[1:]) if re.fullmatch(r"[0-9]+(:..)? ?-[0-9]+(:..)?", text) else None
    if until and until > at and not before.isoformat().endswith(zone):
        raise Unclear(f"This reads as a span of time. Enter one time, and write an offset as UTC{zone}.")
    if before.hour >= 12 and re.fullmatch(r"[1-9]([:.][0-9]{2})?", found[1]):
        raise Unclear(f"This could be {at:%H:%M} or {at.hour + 12}:{at:%M}. Enter one of those.")
    return at, zone


def _zone(text: str) -> tzinfo:
    if not (offset := _OFFSET.fullmatch(text)):
        return ZoneInfo(read_zone(text))
    ahead = timedelta(hours=int(offset[2] or 0), minutes=int(offset[3] or 0))
    return timezone(ahead if offset[1] == "+" else -ahead)
