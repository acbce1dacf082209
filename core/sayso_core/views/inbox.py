"""A person's inbox: what waits for them, what was decided lately, and their settings."""

from collections.abc import Mapping, Sequence

from sayso_core.people.person import Person
from sayso_core.requests.request import Request, Verdict
from sayso_core.text import plural
from sayso_core.views.card import ending, revoke_button
from sayso_core.views.headline import headline
from sayso_core.views.listing import Listing, lines, review_button, short, waits
from sayso_core.views.notices import FEW
from sayso_core.views.pages import Reader
from sayso_core.views.settings import describe, describe_leave
from sayso_core.views.standing import Given, section
from sayso_core.views.view import WHOLE_QUEUE, Action, Block, Button, Buttons, Field, Heading, Note, View

MOST_GROUPS = 5
_WORDS = {
    "Card": "One request, with its buttons. Approve lets the agent do exactly what it shows, once.",
    "Reply": "Declines, and gives the agent your words.",
    "Review": "Shows all that waits for you, one after another. Skip leaves one for later.",
    "Batch": "Many items of one kind, which you review a page at a time.",
    "Digest": "One message a day that lists what still waits.",
    "Group": "A team such as @finance. One member is asked, and any member may answer from the inbox.",
    "Deputy": "The colleague who gets your requests while you are away.",
    "Expired": "Nobody answered by the deadline, so it was not approved.",
    "Undeliverable": "Nobody was there to answer, so it was not approved.",
}


def inbox(
    who: Person,
    pending: Listing,
    groups: Mapping[str, Listing],
    recent: Listing,
    theirs: Listing,
    given: Sequence[Given],
    reader: Reader,
    top: Sequence[Block] = (),
) -> View:
    """Draw a person's inbox. Its list of requests gets the room that the other sections leave.

    `groups` has the queue of each of their groups, and `theirs` what others decided on their own requests.
    """
    above: list[Block] = [*top, *_leave(who, reader), *([review_button()] if pending.total else [])]
    below = [
        *section(given, reader),
        *_groups(groups, reader),
        *_decisions("Recent decisions", recent, reader),
        *_decisions("Decided for you", theirs, reader),
        *_settings(who, reader),
    ]
    listed = lines(pending, reader, reader.room * 0.9 - reader.weight(above + below))
    return View(waits(pending.total), [*above, *listed, *below], waits(pending.total))


def _groups(queues: Mapping[str, Listing], reader: Reader) -> list[Block]:
    """A section for each group with a queue, the longest first, and one line for the others."""
    busy = sorted((name for name in queues if queues[name].total), key=lambda name: -queues[name].total)
    blocks: list[Block] = []
    for name in busy[:MOST_GROUPS]:
        first = lines(queues[name], reader, 0.15 * reader.room / len(busy), FEW)
        blocks += [Heading(f"{name}: {plural(queues[name].total, 'open request')}"), *first]
        blocks.append(Buttons([Button(f"Review {name}", Action("show", name))]))
    rest = [
        f"{name} ({queue.total:,} open)" for name, queue in queues.items() if name not in busy[:MOST_GROUPS]
    ]
    return [*blocks, Note((short(f"You are in {', '.join(rest)}.", 300),), "quiet")] if rest else blocks


def _leave(who: Person, reader: Reader) -> list[Block]:
    if not who.away(reader.now):
        return []
    buttons = [Button("I'm back", Action("back")), Button("Change leave…", Action("away"))]
    return [Note((describe_leave(who, reader),), "warning"), Buttons(buttons)]


def _decisions(heading: str, recent: Listing, reader: Reader) -> list[Block]:
    decided: list[Block] = []
    for request in (row.request for row in recent.rows):
        decided += [_decision(request, request.verdict, reader)] if request.verdict else []
        decided += revoke_button(request, reader, WHOLE_QUEUE)
    while reader.weight(decided) > 0.15:
        decided.pop()
    return [Heading(heading), *decided] if decided else []


def _decision(request: Request, verdict: Verdict, reader: Reader) -> Note:
    others = {
        "agent": f" by {request.agent}",
        "operator": " by the operator",
        "policy": " by a rule",
        "timeout": " with no answer",
    }
    how = ending(request, verdict, reader) + ("" if verdict.reviewer else others.get(verdict.by, ""))
    how += ", then revoked" if request.revoked else ""
    words = f" (“{short(verdict.guidance)}”)" if verdict.guidance else ""
    return Note((f"{how}: {headline(request)}{words} · ", reader.moment(verdict.at)), "quiet")


def _settings(who: Person, reader: Reader) -> list[Block]:
    away = [] if who.away(reader.now) else [Button("Away…", Action("away"))]
    buttons = [Button("Settings…", Action("settings")), *away, Button("Refresh", Action("inbox"))]
    return [Heading("Your settings"), *describe(who, reader), Buttons(buttons)]


def saved(said: Sequence[Note]) -> View:
    """The page that takes the place of a form that was saved."""
    return View("Saved", [*said, inbox_button()], "Saved")


def help_page() -> View:
    about = (
        "Before an AI agent does something that matters, Sayso asks you, and the agent waits for your answer."
    )
    typing = "Only buttons decide. You can type inbox, settings, away or help."
    words = [Field(word, meaning) for word, meaning in _WORDS.items()]
    return View("About Sayso", [Note((about,)), *words, Note((typing,), "quiet"), inbox_button()], about)


def pointer() -> View:
    """The answer to typed text that is none of Sayso's words."""
    text = "Typing decides nothing. Use the buttons on a request's card, or type help."
    return View("Please use the buttons", [Note((text,)), inbox_button()], text)


def inbox_button() -> Buttons:
    return Buttons([Button("Open inbox", Action("inbox"))])
