"""Requests as a list with one line for each, and for each batch. A list can approve nothing."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

from sayso_core.requests.batches import Batch
from sayso_core.requests.request import Request
from sayso_core.requests.silence import warns
from sayso_core.text import clip, plural
from sayso_core.views.headline import headline
from sayso_core.views.literal import readable_line
from sayso_core.views.pages import Reader
from sayso_core.views.view import Action, Block, Button, Buttons, Moment, Note

LISTED = 20
"""The most lines that a list shows, before it counts the rest."""


class Row(NamedTuple):
    """A request, or the first of so many items of one batch."""

    request: Request
    batch: Batch | None = None
    size: int = 1


@dataclass
class Listing:
    """The first rows of a list, and how many requests it has in all."""

    rows: Sequence[Row] = field(default_factory=list)
    total: int = 0


def short(text: str, most: int = 80) -> str:
    return clip(readable_line(text), most)


def line(row: Row, reader: Reader) -> Note:
    """What a request is, who asks, and by when it must be answered."""
    request = row.request
    if row.batch and row.size > 1:
        what = [short(row.batch.title), plural(row.size, "item")]
    else:
        what = [headline(request, values=reader.quotes_payloads)]
    facts = " · ".join(filter(None, [*what, request.agent]))
    end: tuple[str | Moment, ...] = ()
    if request.paused and not request.verdict:
        end = (" · paused",)
    elif request.deadline and not request.verdict:
        goes_ahead = warns(request, reader.now, on_card=False)
        verb = "goes ahead unless you decline by" if goes_ahead else "answer by"
        end = (f" · {verb} ", reader.moment(request.deadline))
    return Note((f"• {facts}", *end))


def lines(listing: Listing, reader: Reader, room: float, most: int = LISTED) -> list[Block]:
    """As many rows as fit, and a count of the rest."""
    blocks: list[Block] = []
    rest = listing.total
    for row in listing.rows[:most]:
        drawn = line(row, reader)
        room -= reader.weigh(drawn)
        if room < 0:
            break
        blocks.append(drawn)
        rest -= row.size
    return blocks + and_more(rest)


def and_more(rest: int) -> list[Block]:
    """The line that counts what a list leaves out, if anything."""
    return [Note((f"…and {rest:,} more.",), "quiet")] if rest > 0 else []


def review_button(id: str = "", topic: str = "") -> Buttons:
    """Opens the review screen: for one batch or at one request, given its id. `topic` names its notice."""
    return Buttons([Button("Review", Action("show", id, 0, topic), "primary")])


def waits(total: int) -> str:
    if not total:
        return "Nothing waits for you"
    return f"{plural(total, 'request')} {'waits' if total == 1 else 'wait'} for you"
