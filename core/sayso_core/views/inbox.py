"""Lists of requests: the digest, the inbox and the short notices. None of them can approve anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sayso_core.people.person import Person
from sayso_core.requests.request import Batch, Request
from sayso_core.requests.silence import may_go_ahead
from sayso_core.text import clip, one_line, plural, span
from sayso_core.views.pages import Reader
from sayso_core.views.settings import describe
from sayso_core.views.view import Action, Block, Button, Buttons, Heading, Moment, Note, View

LISTED = 20
"""The most entries that a list shows, before it counts the rest."""
ENTRY_ROOM = 0.2


@dataclass
class Listing:
    """The first entries of a list, and how many there are in all."""

    first: Sequence[Request | Batch] = field(default_factory=list)
    total: int = 0
    skipped: int = 0
    """How many come before `first`."""


def _short(text: str, most: int = 120) -> str:
    return clip(one_line(text), most)


def title(subject: Request | Batch) -> str:
    return subject.title if isinstance(subject, Batch) else subject.ask.title


def _show(subject: Request | Batch) -> Buttons:
    return Buttons([Button("Show card", Action("show", subject.id, 0, subject.kind))])


def _details(subject: Request | Batch, reader: Reader, most: int = 120) -> list[Block]:
    if isinstance(subject, Batch):
        mine = [entry for entry in subject.entries if reader.email in entry.holders]
        what, status = plural(len(mine), "open item"), None
        proceeds = any(entry.proceeds for entry in mine)
        deadline = min((e.deadline for e in mine if e.deadline and e.proceeds == proceeds), default=None)
    else:
        what, status = _short(subject.ask.target or "", most), subject.verdict and subject.verdict.status
        proceeds, deadline = may_go_ahead(subject), subject.deadline
    facts = f"{subject.agent} · asked {span(reader.now - subject.created)} ago · "
    end: tuple[str | Moment, ...]
    if status or deadline is None:
        end = (status or "no deadline",)
    else:
        end = ("goes ahead unless you decline by " if proceeds else "answer by ", reader.moment(deadline))
    return [*([Note((what,))] if what else []), Note((facts, *end), "quiet"), _show(subject)]


def _entry(subject: Request | Batch, reader: Reader) -> list[Block]:
    """Text that is costly to escape is cut shorter, so that one request cannot crowd out the others."""
    for most in (120, 60, 30):
        entry = [Heading(_short(title(subject), most)), *_details(subject, reader, most)]
        if reader.weight(entry) <= ENTRY_ROOM:
            break
    return entry


def _entries(listing: Listing, reader: Reader, room: float, more: str = "") -> list[Block]:
    """`more` labels a button that opens the inbox at the first entry that was left out."""
    blocks: list[Block] = []
    count = listing.skipped
    for subject in listing.first:
        entry = _entry(subject, reader)
        room -= reader.weight(entry)
        if room < 0:
            break
        blocks += entry
        count += 1
    if listing.total > count:
        blocks.append(Note((f"…and {listing.total - count:,} more.",)))
        blocks += [Buttons([Button(more, Action("inbox", arg=str(count)))])] if more else []
    return blocks


def _waiting(total: int) -> str:
    if not total:
        return "Nothing waits for you"
    return f"{plural(total, 'request')} {'waits' if total == 1 else 'wait'} for you"


def digest(pending: Listing, samples: Listing, reader: Reader) -> View:
    room = reader.room * 0.85
    blocks = _entries(pending, reader, room * (0.6 if samples.total else 1), "Show more")
    if samples.total:
        blocks.append(Heading(f"For review after the fact: {plural(samples.total, 'automatic approval')}"))
        blocks += _entries(samples, reader, room - reader.weight(blocks))
    heading = f"Daily digest: {_waiting(pending.total).lower()}"
    return View(heading, blocks, heading)


def inbox(who: Person, pending: Listing, recent: Listing, reader: Reader) -> View:
    away = who.away(reader.now)
    leave = Button("I'm back", Action("back")) if away else Button("Away…", Action("away"))
    foot: list[Block] = [
        Heading("Your settings"),
        Note((describe(who, reader),), "warning" if away else "quiet"),
        Buttons([Button("Settings…", Action("settings")), leave, Button("Refresh", Action("inbox"))]),
    ]
    lines = [
        Note((f"{verdict.status.capitalize()}: {_short(title(done))} · ", reader.moment(verdict.at)), "quiet")
        for done in recent.first
        if isinstance(done, Request) and (verdict := done.verdict)
    ]
    while reader.weight(lines) > 0.25:
        lines.pop()
    foot = [Heading("Recent decisions"), *lines, *foot] if lines else foot
    heading = _waiting(pending.total)
    room = reader.room * 0.9 - reader.weight(foot)
    return View(heading, _entries(pending, reader, room, "Show more") + foot, heading)


def pointer() -> View:
    """The answer to anything typed."""
    text = "Typing decides nothing. Use the buttons on a request's card."
    buttons = Buttons([Button("Open inbox", Action("inbox"))])
    return View("Please use the buttons", [Note((text,)), buttons], text)


def notice(kind: str, subject: Request | Batch, reader: Reader) -> View:
    """A reminder, or word that a request expired or reached nobody."""
    heading = f"{kind.capitalize()}: {_short(title(subject))}"
    if kind == "reminder":
        return View(heading, _details(subject, reader), heading)
    if isinstance(subject, Batch):
        count = sum(entry.status == kind for entry in subject.entries)
        text = f"{plural(count, 'item')} of this batch: {kind}."
    else:
        text = clip(subject.verdict.reason, 600) if subject.verdict else ""
    told = Note((f"The agent {subject.agent} has been told.",), "quiet")
    return View(heading, [Note((text,)), told], heading)


def as_text(view: View) -> str:
    """A list as plain text, for email and the terminal."""
    lines = [view.title]
    for block in view.blocks:
        if isinstance(block, Heading):
            lines += ["", block.text]
        elif isinstance(block, Note):
            lines.append("  " + "".join(part if isinstance(part, str) else part.text for part in block.parts))
    return "\n".join(lines) + "\n"
