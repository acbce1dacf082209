"""A person's inbox: what waits for them, what was decided lately, and their settings."""

from sayso_core.people.person import Person
from sayso_core.views.listing import Listing, lines, review_button, short, waits
from sayso_core.views.pages import Reader
from sayso_core.views.settings import describe
from sayso_core.views.view import Action, Block, Button, Buttons, Heading, Note, View


def inbox(who: Person, pending: Listing, recent: Listing, reader: Reader) -> View:
    away = who.away(reader.now)
    leave = Button("I'm back", Action("back")) if away else Button("Away…", Action("away"))
    foot: list[Block] = [
        Heading("Your settings"),
        Note((describe(who, reader),), "warning" if away else "quiet"),
        Buttons([Button("Settings…", Action("settings")), leave, Button("Refresh", Action("inbox"))]),
    ]
    decided = [
        Note(
            (f"{verdict.status.capitalize()}: {short(row.request.ask.title)} · ", reader.moment(verdict.at)),
            "quiet",
        )
        for row in recent.rows
        if (verdict := row.request.verdict)
    ]
    while reader.weight(decided) > 0.25:
        decided.pop()
    foot = [Heading("Recent decisions"), *decided, *foot] if decided else foot
    head: list[Block] = [review_button()] if pending.total else []
    room = reader.room * 0.9 - reader.weight(head + foot)
    return View(waits(pending.total), [*head, *lines(pending, reader, room), *foot], waits(pending.total))


def pointer() -> View:
    """The answer to anything typed."""
    text = "Typing decides nothing. Use the buttons on a request's card."
    buttons = Buttons([Button("Open inbox", Action("inbox"))])
    return View("Please use the buttons", [Note((text,)), buttons], text)
