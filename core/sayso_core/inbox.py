"""Lists of requests: the digest, the inbox and the short notices. None of them can approve anything."""

from collections.abc import Sequence
from dataclasses import dataclass, field

from sayso_core.pages import Reader
from sayso_core.people import Person
from sayso_core.preferences import describe
from sayso_core.request import Batch, Request
from sayso_core.text import clip, one_line, plural, span
from sayso_core.view import Action, Block, Button, Buttons, Heading, Moment, Note, View

LISTED = 20
"""The most entries that a list shows, before it counts the rest."""


@dataclass
class Listing:
    """The first entries of a list, and how many there are in all."""

    first: Sequence[Request | Batch] = field(default_factory=list)
    total: int = 0


def _short(text: str) -> str:
    return clip(one_line(text), 120)


def title(subject: Request | Batch) -> str:
    return subject.title if isinstance(subject, Batch) else subject.ask.title


def _show(subject: Request | Batch) -> Buttons:
    return Buttons([Button("Show card", Action("show", subject.id, 0, subject.kind))])


def _details(subject: Request | Batch, reader: Reader) -> Note:
    if isinstance(subject, Batch):
        held = [entry for entry in subject.entries if reader.email in entry.holders]
        what, deadline = plural(len(held), "open item"), subject.deadline
    else:
        what, deadline = _short(subject.ask.target or ""), subject.deadline
    facts = " · ".join(filter(None, [what, subject.agent, f"asked {span(reader.now - subject.created)} ago"]))
    if isinstance(subject, Request) and subject.verdict:
        return Note((f"{facts} · {subject.verdict.status}",), "quiet")
    end: tuple[str | Moment, ...] = (
        (" · answer by ", reader.moment(deadline)) if deadline else (" · no deadline",)
    )
    return Note((facts, *end), "quiet")


def _entries(listing: Listing, reader: Reader, room: float) -> list[Block]:
    blocks: list[Block] = []
    count = 0
    for subject in listing.first:
        entry: list[Block] = [Heading(_short(title(subject))), _details(subject, reader), _show(subject)]
        room -= reader.weight(entry)
        if room < 0:
            break
        blocks += entry
        count += 1
    return blocks + ([Note((f"…and {listing.total - count:,} more.",))] if listing.total > count else [])


def _waiting(total: int) -> str:
    return (
        f"{plural(total, 'request')} {'waits' if total == 1 else 'wait'} for you"
        if total
        else "Nothing waits for you"
    )


def digest(pending: Listing, samples: Listing, reader: Reader) -> View:
    room = reader.room * 0.85
    blocks = _entries(pending, reader, room * (0.6 if samples.total else 1))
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
        Note(
            (
                f"{done.verdict.status.capitalize()}: {_short(done.ask.title)} · ",
                reader.moment(done.verdict.at),
            ),
            "quiet",
        )
        for done in recent.first
        if isinstance(done, Request) and done.verdict
    ]
    past = reader.whole([Heading("Recent decisions"), *lines], 0.3) if lines else None
    foot = (past or []) + foot
    heading = _waiting(pending.total)
    return View(heading, _entries(pending, reader, reader.room * 0.95 - reader.weight(foot)) + foot, heading)


def pointer() -> View:
    """The answer to anything typed."""
    text = "Typing decides nothing. Use the buttons on a request's card."
    return View(
        "Please use the buttons", [Note((text,)), Buttons([Button("Open inbox", Action("inbox"))])], text
    )


def notice(kind: str, subject: Request | Batch, reader: Reader) -> View:
    """A reminder, or word that a request expired or reached nobody."""
    heading = f"{kind.capitalize()}: {_short(title(subject))}"
    if kind == "reminder":
        return View(heading, [_details(subject, reader), _show(subject)], heading)
    if isinstance(subject, Batch):
        text = (
            f"{plural(sum(entry.status == kind for entry in subject.entries), 'item')} of this batch: {kind}."
        )
    else:
        text = clip(subject.verdict.reason, 600) if subject.verdict else ""
    return View(
        heading, [Note((text,)), Note((f"The agent {subject.agent} has been told.",), "quiet")], heading
    )


def as_text(view: View) -> str:
    """A list as plain text, for email and the terminal."""
    lines = [view.title]
    for block in view.blocks:
        if isinstance(block, Heading):
            lines += ["", block.text]
        elif isinstance(block, Note):
            lines.append("  " + "".join(part if isinstance(part, str) else part.text for part in block.parts))
    return "\n".join(lines) + "\n"
