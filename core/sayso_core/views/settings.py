"""A person's settings: the forms, and the reading of what comes back."""

from collections.abc import Mapping, Sequence
from datetime import date

from sayso_core.change import Change
from sayso_core.model import short_hash
from sayso_core.people.availability import Leave
from sayso_core.people.digest import plan_digest
from sayso_core.people.errors import FormError
from sayso_core.people.hours import DAYS, shifts
from sayso_core.people.person import Person
from sayso_core.requests.foresight import Outlook
from sayso_core.sweeps import sweep_queue
from sayso_core.text import clip, one_line, when
from sayso_core.typed import Unclear
from sayso_core.typed.clock import read_clock
from sayso_core.typed.zones import read_zone
from sayso_core.views.forms import colleague_inputs
from sayso_core.views.literal import readable_line
from sayso_core.views.pages import Reader
from sayso_core.views.view import Action, Block, Button, Input, Note, View


def describe(who: Person, reader: Reader) -> list[Note]:
    """A person's settings, and when their next digest comes."""
    wishes = who.preferences
    days = ", ".join(DAYS[day][:3] for day in wishes.digest_days)
    days = "every day" if len(wishes.digest_days) == 7 else days
    places = " and ".join(name.capitalize() for name in wishes.platforms if name in who.platforms())
    parts = [
        ("Cards as requests arrive" if wishes.cards == "each" else "Digest only")
        + (places and f", in {places}"),
        f"Digest at {wishes.digest_time:%H:%M} ({reader.zone}), {days}" if wishes.digest else "No digest",
        "Also by email" if wishes.digest_email else "",
        f"Hours: {wishes.hours} ({reader.zone})" if wishes.hours else "",
        f"Deputy: {readable_line(reader.name(wishes.deputy))}" if wishes.deputy else "",
    ]
    notes = [Note((" · ".join(filter(None, parts)),), "quiet")]
    if who.digest_at:
        notes.append(Note(("Next digest, if anything waits: ", reader.moment(who.digest_at)), "quiet"))
    return notes


def describe_leave(who: Person, reader: Reader) -> str:
    wishes = who.preferences
    deputy = (
        f"Your deputy is {readable_line(reader.name(wishes.deputy))}."
        if wishes.deputy
        else "You have no deputy."
    )
    if not who.away(reader.now):
        return deputy
    return f"Away until {when((wishes.away_until or 0) - 1, reader.zone)}. {deputy}"


def settings_form(who: Person, platforms: Sequence[str], email: bool) -> View:
    """The settings form. `platforms` are this person's, and `email` says whether SMTP is set up."""
    wishes = who.preferences
    modes = {"on": "On", "off": "Off"} | ({"email": "On, and by email too"} if email else {})
    mode = "off" if not wishes.digest else "email" if wishes.digest_email and email else "on"
    days = {str(number): name for number, name in enumerate(DAYS)}
    cards = {"each": "As requests arrive", "digest": "Digest only"}
    blocks: list[Block] = [
        Input("cards", "Cards", "choice", wishes.cards, cards, required=True),
        Input("hours", "Working hours", value=wishes.hours or "", max_length=200),
        Note(("Such as Mon-Fri 09:00-17:30. Outside them, only what cannot wait reaches you.",), "quiet"),
        Input("digest", "Daily digest", "choice", mode, modes, required=True),
        Input("time", "Digest time", value=f"{wishes.digest_time:%H:%M}", required=True, max_length=20),
        Input("zone", "Time zone", value=wishes.zone or "", max_length=60),
        Note(("Such as London or Pacific Time. Leave it empty to follow your profile.",), "quiet"),
        Input("days", "Digest days", "choices", ",".join(map(str, wishes.digest_days)), days),
    ]
    if len(platforms) > 1:
        places = {name: name.capitalize() for name in platforms} | {"all": "Both"}
        place = "all" if len(wishes.platforms) > 1 else next(iter(wishes.platforms), "")
        place = place if place in places else ""
        blocks.insert(1, Input("platforms", "Send cards to", "choice", place, places))
    return View("Settings", blocks, submit=Button("Save", Action("settings"), "primary"))


def away_form(last_day: date | None, who: Person, groups: Sequence[str] = ()) -> View:
    """The form for going away. `last_day` is that of any leave that they are on."""
    hint = "To end your leave now, press I'm back in the inbox."
    effect = (
        "Your open and new requests go to your deputy. With none, a request waits if you are back before its"
        " deadline, and otherwise ends unapproved."
    )
    blocks: list[Block] = [
        Input("until", "Last day away", "date", str(last_day or ""), required=bool(last_day)),
        Note((hint if last_day else "Leave it empty to name a deputy without going away.",), "quiet"),
        *colleague_inputs("deputy", "Deputy", groups, who.preferences.deputy or ""),
        Note((effect,), "quiet"),
    ]
    return View("Away", blocks, submit=Button("Save", Action("away"), "primary"))


def read_leave(who: Person, last_day: date | None, sent: Mapping[str, str], deputy: str) -> Leave:
    """The leave that a form asks for. One that was opened before their leave began does not end it."""
    return Leave(who.id, sent.get("until") or str(last_day or ""), deputy or None)


def second_thoughts(form: View, leave: Leave, outlook: Outlook, pressed: Action) -> View | None:
    """The away form under its warnings, unless there are none or the person has seen them for this leave."""
    warnings = [Note((text,), "warning") for text in (outlook.deputy_away, outlook.endings()) if text]
    seen = short_hash(leave.last_day, leave.deputy or "", str(bool(outlook.endings())))
    if not warnings or pressed.arg == seen:
        return None
    advice = Note(("Nothing is saved yet. Change the day or the deputy, or save anyway.",))
    anyway = Button("Save anyway", Action("away", arg=seen), "danger")
    return View(form.title, [*warnings, advice, *form.blocks], submit=anyway)


def echo_zone(typed: str, who: Person, reader: Reader) -> list[Note]:
    """How a typed time zone was understood, unless that is exactly what was typed."""
    zone = who.preferences.zone
    if not zone or zone == typed.strip():
        return []
    now = when(reader.now, reader.zone)
    return [Note((f"“{clip(one_line(typed.strip()), 60)}” was read as {zone}, where it is now {now}.",))]


def save_settings(change: Change, who: Person, sent: Mapping[str, str], platforms: Sequence[str]) -> Person:
    wishes, errors = who.preferences.altered(), {}
    wishes.digest, wishes.digest_email = sent.get("digest") != "off", sent.get("digest") == "email"
    wishes.cards = "digest" if sent.get("cards") == "digest" else "each"
    wishes.digest_days = tuple(day for day in range(7) if str(day) in sent.get("days", "").split(","))
    if "platforms" in sent:
        wishes.platforms = [name for name in platforms if sent.get("platforms") in (name, "all")]
    zone = sent.get("zone", "").strip()
    try:
        wishes.zone = read_zone(zone) if zone else None
    except Unclear as unclear:
        errors["zone"] = str(unclear)
    if (at := read_clock(sent.get("time", ""))) is None:
        errors["time"] = "Enter a time such as 09:00."
    wishes.hours = " ".join(sent.get("hours", wishes.hours or "").split()) or None
    try:
        if len(wishes.hours or "") > 200:
            raise ValueError("keep this to 200 characters")
        shifts(wishes.hours or "00:00-24:00")
    except ValueError as mistake:
        errors["hours"] = f"Please {mistake}."
    if wishes.digest and not wishes.digest_days:
        errors["days"] = "Tick at least one day, or turn the digest off."
    if wishes.cards == "digest" and not wishes.digest:
        errors["cards"] = "With neither cards nor a digest you would see nothing. Turn one on."
    if errors or at is None:
        raise FormError(errors)
    wishes.digest_time = at.replace(second=0, microsecond=0)
    new_clock = (wishes.hours, wishes.zone) != (who.preferences.hours, who.preferences.zone)
    if (who.preferences.cards, wishes.cards) == ("digest", "each") or new_clock:
        # What is open may have had no card, or wait for hours that are no longer theirs.
        sweep_queue(change, who.id)
    who.preferences = wishes
    plan_digest(change, who)
    return who
