"""A person's settings: the forms, and the reading of what comes back."""

import re
from collections.abc import Mapping, Sequence
from datetime import time
from functools import cache
from zoneinfo import available_timezones

from sayso_core.change import Change
from sayso_core.model import address
from sayso_core.people.digest import plan_digest
from sayso_core.people.errors import FormError
from sayso_core.people.person import Person
from sayso_core.sweeps import sweep_queue
from sayso_core.text import when
from sayso_core.views.pages import Reader
from sayso_core.views.view import Action, Block, Button, Input, Note, View

DAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_TIME = re.compile(r"([0-9]{1,2})(?:[:.]([0-5][0-9]))?\s*(am|pm)?")


def describe(who: Person, reader: Reader) -> str:
    wishes = who.preferences
    days = ", ".join(DAYS[day][:3] for day in wishes.digest_days)
    days = "every day" if len(wishes.digest_days) == 7 else days
    parts = [
        f"Away until {when((wishes.away_until or 0) - 1, reader.zone)}" if who.away(reader.now) else "",
        f"Deputy: {wishes.deputy}" if wishes.deputy else "",
        f"Digest at {wishes.digest_time:%H:%M} ({reader.zone}), {days}" if wishes.digest else "No digest",
        "Also by email" if wishes.digest_email else "",
        "A card for each request" if wishes.cards == "each" else "Digest only",
        " and ".join(name.capitalize() for name in wishes.platforms),
    ]
    return " · ".join(filter(None, parts))


def settings_form(who: Person, platforms: Sequence[str], email: bool) -> View:
    """`email` says whether the operator has set up SMTP."""
    wishes = who.preferences
    modes = {"on": "On", "off": "Off"} | ({"email": "On, and by email too"} if email else {})
    mode = "off" if not wishes.digest else "email" if wishes.digest_email and email else "on"
    days = {str(number): name for number, name in enumerate(DAYS)}
    cards = {"each": "A card for each request", "digest": "Digest only"}
    blocks: list[Block] = [
        Input("cards", "Cards", "choice", wishes.cards, cards, required=True),
        Input("digest", "Daily digest", "choice", mode, modes, required=True),
        Input("time", "Digest time", value=f"{wishes.digest_time:%H:%M}", required=True, max_length=10),
        Input("zone", "Time zone", value=wishes.zone or "", max_length=60),
        Note(("Such as Europe/Berlin. Leave it empty to follow your profile.",), "quiet"),
        Input("days", "Digest days", "choices", ",".join(map(str, wishes.digest_days)), days),
    ]
    if len(platforms) > 1:
        places = {name: name.capitalize() for name in platforms} | {"all": "Both"}
        place = "all" if len(wishes.platforms) > 1 else next(iter(wishes.platforms), "")
        place = place if place in places else ""
        blocks.insert(1, Input("platforms", "Send cards to", "choice", place, places))
    return View("Settings", blocks, submit=Button("Save", Action("settings"), "primary"))


def away_form(who: Person) -> View:
    blocks: list[Block] = [
        Input("until", "Last day away", "date"),
        Note(("Leave it empty to name a deputy without going away.",), "quiet"),
        Input("deputy", "Deputy's email", value=who.preferences.deputy or "", max_length=254),
        Note(
            ("Your open and new requests go to your deputy. With none, they end as undeliverable.",), "quiet"
        ),
    ]
    return View("Away", blocks, submit=Button("Save", Action("away"), "primary"))


@cache
def _zones() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def _clock_time(text: str) -> time | None:
    found = _TIME.fullmatch(text.strip().lower())
    if not found or int(found[1]) > (12 if found[3] else 23):
        return None
    hour = int(found[1]) % 12 + (12 if found[3] == "pm" else 0) if found[3] else int(found[1])
    return time(hour, int(found[2] or 0))


def save_settings(change: Change, who: Person, sent: Mapping[str, str], platforms: Sequence[str]) -> None:
    wishes, errors = who.preferences.model_copy(), {}
    wishes.digest, wishes.digest_email = sent.get("digest") != "off", sent.get("digest") == "email"
    wishes.cards = "digest" if sent.get("cards") == "digest" else "each"
    wishes.digest_days = [day for day in range(7) if str(day) in sent.get("days", "").split(",")]
    wishes.platforms = [name for name in platforms if sent.get("platforms") in (name, "all")]
    zone = sent.get("zone", "").strip()
    wishes.zone = _zones().get(zone.lower().replace(" ", "_")) if zone else None
    if (at := _clock_time(sent.get("time", ""))) is None:
        errors["time"] = "Enter a time such as 09:00."
    if zone and not wishes.zone:
        errors["zone"] = "Enter a time zone such as Europe/Berlin or America/New_York."
    if wishes.digest and not wishes.digest_days:
        errors["days"] = "Tick at least one day, or turn the digest off."
    if wishes.cards == "digest" and not wishes.digest:
        errors["cards"] = "With neither cards nor a digest you would see nothing. Turn one on."
    if errors or at is None:
        raise FormError(errors)
    wishes.digest_time = at
    if (who.preferences.cards, wishes.cards) == ("digest", "each"):
        # What is open has had no card, and may now be in no digest either.
        sweep_queue(change, who.id)
    who.preferences = wishes
    plan_digest(change, who)


def read_email(text: str, input: str) -> str:
    try:
        return address(text)
    except ValueError:
        raise FormError({input: "Enter one email address, such as ben@example.com."}) from None
