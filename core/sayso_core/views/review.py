"""The review screen, on which a person works through their queue: one request, or one page of a batch."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import ClassVar

from msgspec.structs import replace

from sayso_core.change import Change, Record
from sayso_core.outbox.notices import Notice
from sayso_core.outbox.owed import IN_USE_FOR
from sayso_core.outbox.platform import Interaction
from sayso_core.people.groups import is_group
from sayso_core.people.person import name_of
from sayso_core.requests.answer import look_at
from sayso_core.requests.batches import Batch
from sayso_core.requests.queue import Section, in_turn, size_of
from sayso_core.requests.request import Request
from sayso_core.requests.timers import tick
from sayso_core.text import plural
from sayso_core.views.batch_page import PER_PAGE, batch_page
from sayso_core.views.card import card
from sayso_core.views.literal import readable_line
from sayso_core.views.pages import Reader, screens
from sayso_core.views.view import WHOLE_QUEUE, Action, Block, Button, Buttons, Note, View

MOST_SKIPPED = 200
FEWEST_ITEMS = 3
"""A batch's page may run on to a second screen to hold so many, or each email would cost a tap."""
SCROLL_UP = Note(("This page is long. Scroll up to its first item before you approve it.",), "warning")
IN_SIGHT = 0.6
"""How much of a screen a small phone shows at once."""


class Review(Record):
    """How far a person has come in one pass through their queue, or a batch. Its id is ``person/screen``.

    It holds no offset: the next page always begins at the next open request that was not skipped.
    """

    kind: ClassVar[str] = "review"
    keep_for: ClassVar[int | None] = 86400
    page: list[str] = []
    """The requests on the screen. They stay until none of them waits for this person."""
    appeared: float = 0
    """When that page first appeared."""
    done: int = 0
    """How many requests this pass has left behind for good."""
    skipped: list[str] = []
    served: list[str] = []
    """The agents who have had a turn, the latest last."""
    notice: str = ""
    """The id of the notice from which the pass began."""


@dataclass
class Turn:
    """A call to draw the review screen, which needs the person's queue to be read first."""

    event: Interaction
    reader: Reader
    screen: str
    depth: int
    """How far to read each list of the queue."""
    said: Note | None = None
    """What became of the click that led here."""
    at: str = ""
    """A request to show, whatever its state and its place in the queue."""

    @property
    def owner(self) -> str:
        """Whose queue the screen goes through: a group's, or the reader's own."""
        return self.screen if is_group(self.screen) else self.reader.email


def review_of(change: Change, person: str, screen: str) -> Review:
    id = f"{person}/{screen}"
    return change.get(Review, id) or Review(id=id)


def turn(change: Change, event: Interaction, reader: Reader, screen: str, said: Note | None = None) -> Turn:
    depth = len(review_of(change, reader.email, screen).skipped) + 2 * PER_PAGE
    return Turn(event, reader, screen, depth, said)


def skip(change: Change, person: str, screen: str, first: str) -> None:
    """Leave the page that begins with this request, for now. A repeated click skips nothing more."""
    review = review_of(change, person, screen)
    if review.page[:1] == [first]:
        still_open = [item.id for item in change.all(Request, review.page) if item.waits_for(person)]
        review.done += len(review.page) - len(still_open)
        review.skipped, review.page = [*review.skipped, *still_open][-MOST_SKIPPED:], []
        change.put(review)


def review_screen(change: Change, turn: Turn, queue: Sequence[Section]) -> View:
    """Draw the screen, moving on if its page is done, and note what the person has now been shown."""
    reader, review = turn.reader, review_of(change, turn.reader.email, turn.screen)
    reader.name = partial(name_of, change)
    sections = [section for section in queue if turn.screen in (WHOLE_QUEUE, turn.owner, section.key.batch)]
    read = {id for section in sections for _, id in section.first}
    review.skipped = [id for id in review.skipped if id in read]
    before, notes = review.page, list[Block](filter(None, [turn.said]))
    page = _current(change, [turn.at] if turn.at else review.page, reader.email)
    if not (turn.at or any(request.waits_for(reader.email) for request in page)):
        review.done += len(review.page)
        page = _next_page(change, review, sections, reader.email)
        if not page and review.skipped:
            notes.append(Note((f"Back to the {plural(len(review.skipped), 'request')} that you skipped.",)))
            review.skipped = []
            page = _next_page(change, review, sections, reader.email)
    review.page = []
    view = _page(change, review, page, size_of(sections), notes, reader) if page else _end(notes, queue)
    for request in page[: len(review.page)]:
        if request.id not in before:
            review.appeared = change.now
            _note_shown(change, request, turn)
    change.put(review)
    keep_in_place(change, turn.event, review, in_use=bool(queue))
    return on_screen(view, turn.screen) if page else view


def on_screen(view: View, screen: str) -> View:
    """Mark a view's buttons as being on the review screen, so that each leads back there."""
    rows = [block.buttons for block in view.blocks if isinstance(block, Buttons)]
    for button in [*(button for row in rows for button in row), *filter(None, [view.submit])]:
        button.action = replace(button.action, screen=screen)
    return view


def keep_in_place(change: Change, event: Interaction, review: Review, in_use: bool = True) -> None:
    """Where the screen stands in a notice's place, keep that from being redrawn while it is `in_use`."""
    notice = change.get(Notice, review.notice or review.id) if event.in_place else None
    if notice and event.message and (posted := notice.outbox.card_at(event.message)):
        posted.not_before, posted.card_version = change.now + IN_USE_FOR if in_use else 0, -1
        change.put(notice)


def _current(change: Change, ids: Sequence[str], person: str) -> list[Request]:
    requests = change.all(Request, ids)
    for request in requests:
        tick(change, request)
        look_at(change, request, person)
    return requests


def _next_page(change: Change, review: Review, sections: Sequence[Section], person: str) -> list[Request]:
    """The next open request that was not skipped, with the items that follow it if it is in a batch."""
    fresh = [s._replace(first=[head for head in s.first if head[1] not in review.skipped]) for s in sections]
    for section, id in in_turn(fresh, review.served):
        if not any(request.waits_for(person) for request in _current(change, [id], person)):
            continue
        agent, batch = section.key.agent, section.key.batch
        review.served = [*(other for other in review.served if other != agent), agent]
        together = (id for _, id in in_turn(s for s in fresh if s.key.batch == batch)) if batch else [id]
        page = _current(change, list(together)[: 2 * PER_PAGE], person)
        return [request for request in page if request.waits_for(person)][:PER_PAGE]
    return []


def _page(
    change: Change, review: Review, page: list[Request], waiting: int, notes: list[Block], reader: Reader
) -> View:
    """Draw as much of the page as fits, and make that the review's page."""
    first = page[0]
    forward = Button(
        "Skip" if first.waits_for(reader.email) or page[1:] else "Next", Action("turn", first.id)
    )
    widest = Buttons(
        [Button("Approve this page", Action("approve_page", first.id, 0, "199.9999," * PER_PAGE)), forward]
    )
    frame = [*notes, Note(("1,000–1,000 of 100,000",)), widest]
    short = reader.on_one_screen()
    if batch := change.get(Batch, first.batch) if first.batch else None:
        blocks, count, buttons = batch_page(batch, page, short, _room(short, [*frame, SCROLL_UP]))
        room = _room(replace(reader, share=reader.dialog_share), [*frame, SCROLL_UP])
        for most in range(len(page), count if buttons else 0, -1):
            more, fit, approve = batch_page(batch, page[:most], reader, room)
            if approve and fit == most and screens([*frame, *more]) <= (2 if most <= FEWEST_ITEMS else 1):
                blocks, count, buttons = more, fit, approve
                break
        view = View(readable_line(batch.title), blocks)
        view.blocks += [SCROLL_UP] if buttons and screens([*frame, *blocks]) > IN_SIGHT else []
    else:
        share = _room(short, frame) / short.room
        view, count, buttons = card(first, replace(short, share=share), closes=False), 1, []
        row = view.blocks[-1] if view.blocks and not first.terms.decline_reasons else None
        if isinstance(row, Buttons) and len(row.split()[0]) < 6:
            # Skip joins the card's own buttons, which saves a row.
            view.blocks, buttons = view.blocks[:-1], row.buttons
    review.page = [request.id for request in page[:count]]
    start = review.done + len(review.skipped) + 1
    total = max(
        review.done + waiting + sum(not r.waits_for(reader.email) for r in page[:count]), start + count - 1
    )
    where = f"{start:,}{f'–{start + count - 1:,}' if count > 1 else ''} of {total:,}"
    view.blocks = [*notes, Note((where,), "quiet"), *view.blocks, Buttons([*buttons, forward])]
    return view


def _room(reader: Reader, frame: list[Block]) -> float:
    # The rest is for the title, and for marking each button with its screen.
    return reader.room * 0.92 - reader.weight(frame)


def _end(notes: list[Block], queue: Sequence[Section]) -> View:
    if not queue:
        return View("All done", [*notes, Note(("Nothing waits for you.",))])
    more = Button("Review", Action("show"), "primary")
    others = Note(
        (f"Nothing here waits for you. Your queue holds {plural(size_of(queue), 'more request')}.",)
    )
    return View("Done", [*notes, others, Buttons([more])])


def _note_shown(change: Change, request: Request, turn: Turn) -> None:
    person, platform, outbox = turn.reader.email, turn.event.platform, request.outbox
    request.log(change, "shown", revision=request.revision, person=person, platform=platform, on="screen")
    outbox.shown.setdefault(person, change.now)
    if request.files_missing(person) and not any(posted.person == person for posted in outbox.posted):
        # Files go beside a card.
        outbox.send("card", person, platform, urgent=True)
    change.put(request)
