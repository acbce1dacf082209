"""Time zones, by a city, a country or the name that people use for them."""

import re
import unicodedata
from datetime import datetime, timedelta
from difflib import get_close_matches
from functools import cache
from importlib.resources import files
from zoneinfo import ZoneInfo, available_timezones

from sayso_core.typed import Unclear

_SPOKEN = {
    "America/New_York": "et, est, edt, eastern, us eastern",
    "America/Chicago": "ct, cdt, central, us central",
    "America/Denver": "mt, mdt, mountain, us mountain",
    "America/Los_Angeles": "pt, pst, pdt, pacific, us pacific",
    "America/Anchorage": "akst, akdt",
    "Pacific/Honolulu": "hst",
    "Europe/London": "bst, uk, united kingdom, british, british summer",
    "Europe/Lisbon": "wet, western european",
    "Europe/Berlin": "cet, cest, met, mez, mesz, central european",
    "Europe/Athens": "eet, eest, eastern european",
    "Asia/Shanghai": "china, beijing",
    "Asia/Singapore": "sgt",
    "Asia/Tokyo": "jst",
    "Asia/Seoul": "kst",
    "Australia/Sydney": "aedt",
    "Pacific/Auckland": "nzst, nzdt",
    "UTC": "utc, z, etc/utc",
}
"""The tz database has no such names, or has them as fixed offsets that are an hour off all summer."""
_SHARED = {
    "gmt": "London or UTC",
    "cst": "Chicago, Mexico City or Shanghai",
    "mst": "Denver or Phoenix",
    "ist": "Kolkata, Dublin or Jerusalem",
    "aest": "Sydney or Brisbane",
    "georgia": "Tbilisi or New York",
}


def _key(name: str) -> str:
    letters = "".join(
        c for c in unicodedata.normalize("NFKD", name.casefold()) if not unicodedata.combining(c)
    )
    words = " ".join(re.sub(r"[_.]", " ", letters).split())
    return re.sub(r"( standard| daylight)? time( zone)?$", "", words)


def _table(name: str) -> list[list[str]]:
    lines = files("tzdata.zoneinfo").joinpath(name).read_text(encoding="utf-8").splitlines()
    return [line.split("\t") for line in lines if not line.startswith("#")]


@cache
def _zones() -> dict[str, list[str]]:
    """The zones that each name may mean. A later source of names overrules an earlier one."""
    from tzlocal.windows_tz import win_tz

    # An offset is left out: it ignores summer time, and Etc/GMT+2 is two hours behind.
    names = sorted(name for name in available_timezones() if "/" in name and not name.startswith("Etc/"))
    found = {_key(name): [zone] for name, zone in win_tz.items() if not zone.startswith("Etc/")}
    found |= {_key(name.rpartition("/")[2]): [name] for name in names if name.startswith(("Asia", "Europe"))}
    countries = {code: _key(name) for code, name in _table("iso3166.tab")}
    by_country, by_city = dict[str, list[str]](), dict[str, list[str]]()
    for code, _, zone, *_ in _table("zone.tab"):
        by_country.setdefault(countries[code], []).append(zone)
        by_city.setdefault(_key(zone.rpartition("/")[2]), []).append(zone)
    found |= by_country | by_city | {_key(name): [name] for name in names}
    return found | {name: [zone] for zone, spoken in _SPOKEN.items() for name in spoken.split(", ")}


def _offsets(zone: str) -> tuple[timedelta | None, ...]:
    """A zone's offsets in winter and in summer, under the rules now in force."""
    return tuple(datetime(2100, month, 1, tzinfo=ZoneInfo(zone)).utcoffset() for month in (1, 7))


def read_zone(text: str) -> str:
    """The zone's name in the tz database."""
    key = _key(text[:100])
    zones = _zones().get(key, [])
    if key in _SHARED or len({_offsets(zone) for zone in zones}) > 1:
        unlike = list({_offsets(zone): zone for zone in reversed(zones)}.values())
        listed = sorted(unlike, key=zones.index)[:3]
        cities = _SHARED.get(key) or " or ".join(zone.rpartition("/")[2].replace("_", " ") for zone in listed)
        raise Unclear(f"That could be more than one time zone. Enter a city, such as {cities}.")
    if zones:
        return zones[0]
    if re.search(r"[+−-] ?[0-9]", key):
        raise Unclear("An offset does not follow summer time. Enter a city, such as London or New York.")
    near = get_close_matches(key, _zones(), 1, 0.8)
    guess = f" Did you mean {_zones()[near[0]][0]}?" if near else ""
    raise Unclear(
        f"Enter a time zone or its main city, such as Europe/Berlin, New York or Pacific Time.{guess}"
    )
