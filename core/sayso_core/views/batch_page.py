"""Several items of one batch as one page of the review screen."""

from collections.abc import Iterator, Sequence
from itertools import chain

from sayso_core.requests.batches import Batch
from sayso_core.requests.request import Request
from sayso_core.text import clip
from sayso_core.views.card import button, deadline, menu_item, reasons, status_notes, with_deadline, with_note
from sayso_core.views.content import context, origin, what, words
from sayso_core.views.headline import title
from sayso_core.views.literal import readable_line
from sayso_core.views.pages import Reader
from sayso_core.views.view import Action, Block, Button, Buttons, Heading, Note

PER_PAGE = 6
_ON_REJECT = {
    "halt": "Turning down one item, even to have it revised, stops the whole batch.",
    "escalate": "An item that you turn down goes to a deputy, who has the last word.",
}


def batch_page(
    batch: Batch, items: Sequence[Request], reader: Reader, room: float
) -> tuple[list[Block], int, list[Button]]:
    """As many of the items as fit: their blocks, how many they are, and the button that approves them all."""
    shared, due = _in_common(items, reader)
    blocks = with_deadline(shared, due)
    if batch.plan.on_reject in _ON_REJECT:
        blocks.append(Note((_ON_REJECT[batch.plan.on_reject],), "warning"))
    room -= reader.weight(blocks)
    covered, count = [], 0
    for request in items:
        drawn, whole = _item(batch, request, reader, shared + due, room)
        if count and not whole:
            break
        blocks += drawn
        room -= reader.weight(drawn)
        count += 1
        if whole and request.waits_for(reader.email) and not request.paused:
            covered.append(f"{request.position}.{request.revision}")
    approve = Button("Approve this page", Action("approve_page", batch.id, 0, ",".join(covered)), "primary")
    return blocks, count, [approve] if covered else []


def covered_items(batch: Batch, arg: str) -> Iterator[tuple[str, int]]:
    """The id and revision of each item that stood, whole, on the page whose button was pressed."""
    for pair in arg.split(",")[:PER_PAGE]:
        at, _, revision = pair.partition(".")
        if at.isdigit() and revision.isdigit() and len(pair) < 12 and int(at) < len(batch.items):
            yield batch.items[int(at)], int(revision)


def _about(request: Request, reader: Reader) -> list[Block]:
    return [*context(request, reader), *origin(request, reader)]


def _in_common(items: Sequence[Request], reader: Reader) -> tuple[list[Block], list[Block]]:
    """What is said once above the items: the context that all have, if short, and the open ones' deadline."""
    first, *others = (_about(item, reader) for item in items)
    common = (block for block in first if all(block in other for other in others))
    due: list[Block] = [deadline(item, reader) for item in items if item.waits_for(reader.email)]
    return reader.whole(common, reader.room * 0.25) or [], due[:1] if all(d == due[0] for d in due) else []


def _item(
    batch: Batch, request: Request, reader: Reader, shared: list[Block], room: float
) -> tuple[list[Block], bool]:
    """One item's blocks, and whether they show all of it. An answered item stays, so that nothing shifts."""

    def content() -> Iterator[Block]:
        own = (block for block in _about(request, reader) if block not in shared)
        return chain(what(request, reader, _leading(batch, request)), own, words(request, reader))

    name, number = title(request), request.position + 1
    heading = Heading(
        f"Item {number}" if name == readable_line(batch.title) else clip(f"{number}. {name}", 250)
    )
    foot, live = status_notes(request, reader), request.waits_for(reader.email)
    if live and (due := deadline(request, reader)) not in shared:
        foot.insert(0, due)
    others = [button(request, "reply", "Revise"), button(request, "decline", "Discard", "danger")]
    edit = [button(request, "edit", "Edit…")] if request.ask.editable else []
    approve, pass_on = (
        button(request, "approve", "Approve", "primary"),
        menu_item(request, "pass", "Pass to…"),
    )
    row = Buttons(
        [*others, pass_on] if request.paused else [approve, *others, *edit, with_note(request), pass_on]
    )
    buttons = [row, *reasons(request)] if live else []
    room -= reader.weight([heading, *foot, *buttons])
    if (blocks := reader.whole(content(), room)) is not None and len(heading.text) < 250:
        return [heading, *blocks, *foot, *buttons], True
    label, style = ("Review all", "primary") if live else ("Show all", "plain")
    review = button(request, "page", label, style, "0")
    partial = Note(("Only the beginning and the end are shown.",), "warning")
    payload = what(request, reader, _leading(batch, request))
    excerpt = reader.on_one_screen().ends(payload, min(room - reader.weigh(partial), 0.4 * reader.room))
    buttons = [Buttons([review, *others, pass_on]), *reasons(request)] if live else [Buttons([review])]
    return [heading, *excerpt, partial, *foot, *buttons], False


def _leading(batch: Batch, request: Request) -> list[str]:
    """The labels that come first in an item."""
    payload = request.ask.payload
    if batch.plan.fields or batch.plan.type != "content_generation" or not isinstance(payload, dict):
        return batch.plan.fields
    return [name for name, value in payload.items() if isinstance(value, str)]
