"""Standing approvals as people see them: the offer on a card, its button, and their list in the inbox."""

from collections.abc import Sequence
from typing import NamedTuple

from sayso_core.change import Change
from sayso_core.model import short_hash
from sayso_core.people.errors import ClickRefused
from sayso_core.people.person import whois
from sayso_core.requests.answer import approve, entitled
from sayso_core.requests.grants import Grant, begin_grant, grants_of, is_plain
from sayso_core.requests.history import declined_lately
from sayso_core.requests.request import Request, Seat
from sayso_core.text import one_line, plural
from sayso_core.views.headline import headline
from sayso_core.views.listing import and_more, short
from sayso_core.views.pages import Reader
from sayso_core.views.view import Action, Block, Button, Buttons, Heading, Note

STAND, END = "stand", "end_standing"
"""The verbs that give and end a standing approval."""
INBOX_SHARE = 0.3


class Offer(NamedTuple):
    label: str
    words: str
    """Exactly what the button covers."""

    @property
    def mark(self) -> str:
        """The button carries this, so that it grants nothing but what stood beside it."""
        return short_hash(self.words)[:12]

    def button(self, request: Request) -> Button:
        return Button(self.label, Action(STAND, request.id, request.revision, self.mark))


class Given(NamedTuple):
    """A grant in force, and the request on whose card it was given, unless that has been purged."""

    grant: Grant
    request: Request | None


def offer(request: Request, seat: Seat | None) -> Offer | None:
    """What this seat may grant. Someone who only stands in is not asked the next time, so they may not."""
    standing = request.terms.standing
    if not (standing and seat and is_plain(request)) or seat.trail[:1] not in ([], [seat.holder]):
        return None
    label = f"Approve, and the same for {standing.duration()}"
    bounds = f", within {request.terms.standing_bounds}" if request.terms.standing_bounds else ""
    words = (
        f"“{label}” also approves up to {plural(standing.most, 'more request')} in your name, unseen, "
        f"including any that wait now: from {request.agent}, in this run, at this gate and tier, "
        f"with {standing.sameness()}{bounds}. You can end that in your inbox."
    )
    return Offer(label, one_line(words))


def grant(change: Change, request: Request, email: str, revision: int, mark: str | None = None) -> None:
    """Approve a request and let that stand. `mark` is that of the offer which the person saw."""
    seat = entitled(change, request, email, revision)
    if request.terms.standing and declined_lately(change, request):
        request.terms.standing = None
        request.update(change)
    offered = offer(request, seat)
    if offered is None:
        raise ClickRefused("This request allows no standing approval now, so nothing was approved.")
    if mark not in (None, offered.mark):
        raise ClickRefused("What that button covers has changed. Read it again before you answer.")
    if whois(change, email).away(change.now):
        raise ClickRefused("You are marked as away, so you can only approve this one request.")
    party = seat.holder
    approve(change, request, email, revision)
    begin_grant(change, request, email, party)


def given_by(change: Change, email: str) -> list[Given]:
    return [Given(each, change.read(Request, each.request)) for each in grants_of(change, email)]


def section(given: Sequence[Given], reader: Reader) -> list[Block]:
    """The inbox's list. Each has its own button, and one more ends them all."""
    blocks: list[Block] = []
    shown = 0
    for each in given:
        entry: list[Block] = [_line(each, reader), Buttons([Button("End", Action(END, each.grant.request))])]
        if shown and reader.weight([*blocks, *entry]) > INBOX_SHARE:
            blocks += and_more(len(given) - shown)
            break
        blocks, shown = [*blocks, *entry], shown + 1
    if len(given) > 1:
        blocks.append(Buttons([Button("End all", Action(END))]))
    return [Heading("Your standing approvals"), *blocks] if given else []


def _line(given: Given, reader: Reader) -> Note:
    grant, request = given
    what = [short(grant.gate)]
    if request and request.ask.run:
        what = [headline(request, values=reader.quotes_payloads), f"run {short(request.ask.run.id, 20)}"]
    facts = " · ".join(filter(None, [*what, grant.agent]))
    return Note((f"{facts} · used {grant.used:,} of {grant.most:,} · until ", reader.moment(grant.until)))
