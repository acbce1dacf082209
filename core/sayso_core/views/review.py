"""A batch as one paged card."""

from collections import Counter
from collections.abc import Iterator
from itertools import chain

from sayso_core.change import Change
from sayso_core.requests.request import Batch, Request
from sayso_core.text import clip, one_line, plural
from sayso_core.views.card import button, context, deadline, origin, standing, what, with_deadline, words
from sayso_core.views.pages import Reader
from sayso_core.views.view import Action, Block, Button, Buttons, Heading, Note, View

PER_PAGE = 6
_LEAD = {
    "decision": "to decide",
    "content_generation": "to read",
    "classification": "to check",
    "action": "to allow or stop",
}
_ON_REJECT = {
    "halt": "Turning down one item, even to have it revised, stops the whole batch.",
    "escalate": "An item that you turn down goes to a deputy, who has the last word.",
}


def batch_card(change: Change, batch: Batch, reader: Reader, start: int) -> View:
    """The page that begins at this position. It reads only the items that it may show."""
    mine = [at for at, entry in enumerate(batch.entries) if reader.email in entry.readers]
    first = next((n for n, at in enumerate(mine) if at >= start), max(0, len(mine) - PER_PAGE))
    positions = mine[first : first + PER_PAGE]
    found = [(at, change.get(Request, batch.entries[at].id)) for at in positions]
    items = [(at, request) for at, request in found if request]
    title = one_line(batch.title)
    summary = f"{title} · {plural(len(mine), 'item')} {_LEAD[batch.plan.type]}"
    if not items:
        return View(title, [Note(("Nothing here waits for you.",), "quiet")], summary)

    tally = Counter(batch.entries[at].status or "open" for at in mine)
    shared, due = _in_common(batch, items, reader)
    head = with_deadline(shared, due)
    head.append(Note((" · ".join(f"{count} {name}" for name, count in tally.items()),)))
    if batch.halted:
        head.append(
            Note(("Halted: an item was declined, so nothing more will run, approved or not.",), "bad")
        )
    elif tally["open"] and batch.plan.on_reject in _ON_REJECT:
        head.append(Note((_ON_REJECT[batch.plan.on_reject],), "warning"))

    widest = _navigation(batch, ["199.9999"] * PER_PAGE, 199, 199, "Items 200–200 of 200")
    room = reader.room - reader.weight(head + widest)
    body: list[Block] = []
    covered, count = [], 0
    for at, request in items:
        blocks, whole = _item(batch, at, request, reader, shared + due, reader.room * 0.6 if body else room)
        if body and reader.weight(blocks) > room:
            break
        room -= reader.weight(blocks)
        body += blocks
        count += 1
        if whole and _answerable(batch, at, request, reader):
            covered.append(f"{at}.{request.revision}")

    previous = mine[max(0, first - count)] if first else None
    following = mine[first + count] if first + count < len(mine) else None
    where = f"Items {first + 1}–{first + count} of {len(mine)}"
    return View(title, head + body + _navigation(batch, covered, previous, following, where), summary)


def covered_items(batch: Batch, arg: str) -> Iterator[tuple[str, int]]:
    """The id and revision of each item that stood, whole, on the page whose button was pressed."""
    for pair in arg.split(",")[:PER_PAGE]:
        at, _, revision = pair.partition(".")
        if at.isdigit() and revision.isdigit() and len(pair) < 12 and int(at) < len(batch.entries):
            yield batch.entries[int(at)].id, int(revision)


def _answerable(batch: Batch, at: int, request: Request, reader: Reader) -> bool:
    return batch.entries[at].status is None and reader.email in request.holders()


def _about(request: Request) -> list[Block]:
    return [*context(request), *origin(request)]


def _in_common(
    batch: Batch, items: list[tuple[int, Request]], reader: Reader
) -> tuple[list[Block], list[Block]]:
    """What is said once above the items: the context that all have, if short, and the open ones' deadline."""
    first, *others = (_about(request) for _, request in items)
    common = (block for block in first if all(block in other for other in others))
    due: list[Block] = [deadline(item, reader) for at, item in items if _answerable(batch, at, item, reader)]
    return reader.whole(common, reader.room * 0.2) or [], due[:1] if all(d == due[0] for d in due) else []


def _item(
    batch: Batch, at: int, request: Request, reader: Reader, shared: list[Block], room: float
) -> tuple[list[Block], bool]:
    def content() -> Iterator[Block]:
        own = (block for block in _about(request) if block not in shared)
        return chain(what(request, _first(batch, request)), own, words(request))

    name = request.ask.title
    heading = Heading(f"Item {at + 1}" if name == batch.title else clip(one_line(f"{at + 1}. {name}"), 250))
    foot, live = standing(request, reader), _answerable(batch, at, request, reader)
    if live and (due := deadline(request, reader)) not in shared:
        foot.insert(0, due)
    others = [button(request, "reply", "Revise"), button(request, "decline", "Discard", "danger")]
    edit = [button(request, "edit", "Edit…")] if request.ask.editable else []
    buttons = [Buttons([button(request, "approve", "Approve", "primary"), *others, *edit])] if live else []
    room -= reader.weight([heading, *foot, *buttons])
    if (blocks := reader.whole(content(), room)) is not None and len(heading.text) < 250:
        return [heading, *blocks, *foot, *buttons], True
    label, style = ("Review all", "primary") if live else ("Show all", "plain")
    review = button(request, "page", label, style, "0")
    partial = Note(("Only the beginning is shown.",), "warning")
    beginning = next(reader.pages(content(), 0.1 * reader.room))
    excerpt = reader.whole(beginning, room - reader.weigh(partial)) or []
    return [heading, *excerpt, partial, *foot, Buttons([review, *others] if live else [review])], False


def _first(batch: Batch, request: Request) -> list[str]:
    payload = request.ask.payload
    if batch.plan.fields or batch.plan.type != "content_generation" or not isinstance(payload, dict):
        return batch.plan.fields
    return [name for name, value in payload.items() if isinstance(value, str)]


def _navigation(
    batch: Batch, covered: list[str], previous: int | None, following: int | None, where: str
) -> list[Block]:
    buttons = [
        Button(label, Action("turn", batch.id, 0, str(to)))
        for label, to in (("Previous", previous), ("Next", following))
        if to is not None
    ]
    if covered:
        approve = Action("approve_page", batch.id, 0, ",".join(covered))
        buttons.insert(0, Button("Approve this page", approve, "primary"))
    return [Heading(where), Buttons(buttons)] if buttons else []
