"""The messages that stand for many requests: what waits, a batch, a reminder, an ending and the digest."""

from collections import Counter
from collections.abc import Sequence

from msgspec.structs import replace

from sayso_core.outbox.notices import REMINDER, WAITING
from sayso_core.requests.batches import Batch
from sayso_core.requests.queue import QueueKey, Section, size_of
from sayso_core.text import clip, plural
from sayso_core.views.card import deadline
from sayso_core.views.content import origin
from sayso_core.views.headline import headline
from sayso_core.views.headline import title as title_of
from sayso_core.views.listing import Listing, and_more, line, lines, review_button, short, waits
from sayso_core.views.pages import Reader
from sayso_core.views.view import Action, Block, Button, Buttons, Heading, Note, View

FEW = 3
"""How many lines a notice shows."""
_LEAD = {
    "decision": "to decide",
    "content_generation": "to read",
    "classification": "to check",
    "action": "to allow or stop",
}


def waiting_message(sections: Sequence[Section], first: Listing, reader: Reader, more: bool) -> View:
    """Stands for the requests that got no card of their own. `more` says that others wait besides."""
    kinds: Counter[QueueKey] = Counter()
    for key, size, _ in sections:
        kinds[QueueKey("" if key.gate else key.agent, "", "", key.gate)] += size
    total = size_of(sections)
    if not total:
        return View("Nothing more waits for you", [], "Nothing more waits for you")
    title = f"{total:,} more {'waits' if total == 1 else 'wait'} for you" if more else waits(total)
    counted = [_count(key, size) for key, size in kinds.most_common(4)] + ["others"] * (len(kinds) > 4)
    summary = f"{title}: {', '.join(counted)}"
    if len(kinds) == 1 and not sections[0].key.gate:
        summary = f"{title}, from {sections[0].key.agent}"
    return View(summary, [*lines(first, reader, reader.room / 2, FEW), review_button(topic=WAITING)], summary)


def _count(key: QueueKey, size: int) -> str:
    """A count of one kind of request: "12 refunds" if the gate's name is a plain noun."""
    gate = short(key.gate, 30)
    if gate.isalpha() and gate.islower() and gate[-1] not in "hsxz":
        return plural(size, gate)
    return f"{size:,} for {gate}" if gate else f"{size:,} from {key.agent}"


def batch_message(batch: Batch, items: Listing, reader: Reader) -> View:
    """Stands for the items of a batch that wait for one person."""
    title = short(batch.title, 200)
    if batch.halted:
        halted = Note(("Halted: an item was declined, so nothing more will run, approved or not.",), "bad")
        return View(title, [halted], title)
    if not items.rows:
        return View(title, [Note(("Nothing here waits for you.",), "quiet")], title)
    summary = f"{plural(items.total, 'item')} {_LEAD[batch.plan.type]}"
    labelled = title_of(items.rows[0].request) != title
    first = (
        lines(items, reader, reader.room / 2, FEW) if labelled else [deadline(items.rows[0].request, reader)]
    )
    asker = reader.whole(origin(items.rows[0].request, reader), reader.room / 4) or []
    return View(
        title, [Note((summary,)), *first, *asker, review_button(batch.id, batch.id)], f"{title} · {summary}"
    )


def reminder(due: Listing, reader: Reader) -> View:
    row, *others = due.rows
    alone = not others and row.size == due.total
    name = short(row.batch.title) if row.batch and row.size > 1 else headline(row.request)
    title = f"Reminder: {name if alone else waits(due.total).lower()}"
    button = review_button(row.request.batch or row.request.id if alone else "", REMINDER)
    return View(title, [*lines(due, reader, reader.room / 2, FEW), button], title)


def ending(status: str, ended: Listing, reader: Reader) -> View:
    """Word that requests expired, or reached nobody."""
    request, batch, size = ended.rows[0]
    # The operator's contact is told too, and has no business with payloads.
    concerned = all(reader.email in (*row.request.readers(), row.request.ask.author) for row in ended.rows)
    reader = replace(reader, quotes_payloads=concerned)
    name = short(batch.title) if batch and size > 1 else headline(request, values=concerned)
    what = name if size == ended.total else plural(ended.total, "request")
    title = f"{status.capitalize()}: {what}"
    if ended.total == 1 and request.verdict:
        told = [clip(request.verdict.reason, 600), f"The agent {request.agent} has been told."]
        return View(title, [Note((told[0],)), Note((told[1],), "quiet")], title)
    all_told = Note(("None of them was approved, and their agents have been told.",), "quiet")
    return View(title, [*lines(ended, reader, reader.room / 2, FEW), all_told], title)


def digest(pending: Listing, samples: Listing, reader: Reader) -> View:
    room = reader.room * 0.8
    blocks = lines(pending, reader, room * (0.6 if samples.total else 1))
    blocks += [review_button()] if pending.total else []
    if samples.total:
        blocks.append(Heading(f"For review after the fact: {plural(samples.total, 'automatic approval')}"))
        room, rest = room - reader.weight(blocks), samples.total
        for row in samples.rows:
            entry: list[Block] = [
                line(row, reader),
                Buttons([Button("Show", Action("show", row.request.id))]),
            ]
            if (room := room - reader.weight(entry)) >= 0:
                blocks, rest = blocks + entry, rest - 1
        blocks += and_more(rest)
    heading = f"Daily digest: {waits(pending.total).lower()}"
    return View(heading, blocks, heading)


def as_text(view: View) -> str:
    """A list as plain text, for email and the terminal."""
    said = [view.title, ""]
    for block in view.blocks:
        if isinstance(block, Heading):
            said += ["", block.text]
        elif isinstance(block, Note):
            said.append(block.as_text())
    return "\n".join(said) + "\n"
