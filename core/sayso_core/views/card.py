"""A request as a card, and as pages when the card cannot hold it."""

from base64 import b64encode
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import chain
from typing import Any, cast

from sayso_core.payload import changes, rows, spell
from sayso_core.people.groups import is_group
from sayso_core.requests.request import Request, Seat, Verdict
from sayso_core.requests.revoke import may_revoke
from sayso_core.requests.rollback import WARNING
from sayso_core.requests.silence import may_go_ahead
from sayso_core.text import clip, one_line, visible
from sayso_core.views.pages import Reader
from sayso_core.views.standing import offer
from sayso_core.views.view import Action, Block, Button, Buttons, Field, Moment, Note, Style, View

CLOSING_ROOM = 0.15
"""Left free on an open card for what closing adds to it."""
EXCERPT = 0.15
CHOICE_BUTTONS = 4
_FILE_STATES = {
    None: "is on its way",
    "offered": "waits for you to allow it",
    "failed": "could not be delivered",
}


def field(label: str, value: str, payload: bool = False) -> Field:
    """Several lines go in a box, where they cannot pass for further fields."""
    return Field(one_line(label), visible(value), "\n" in value or len(value) > 300, payload)


def preview(request: Request) -> str:
    return one_line(" · ".join(filter(None, [request.ask.title, request.ask.target])))


_label = lru_cache(maxsize=256)(one_line)  # Nearly every card has the same few buttons.


def button(request: Request, verb: str, label: str, style: str = "plain", arg: str = "") -> Button:
    label, style = request.terms.labels.get(verb, (label, style))
    action = Action(verb, request.id, request.revision, arg)
    return Button(_label(label), action, cast("Style", style))


def menu_item(request: Request, verb: str, label: str, arg: str = "") -> Button:
    """A button for a row's overflow menu."""
    item = button(request, verb, label, arg=arg)
    item.in_menu = True
    return item


def what(request: Request, first: Sequence[str] = ()) -> Iterator[Block]:
    """The target and the whole payload. The labels in `first` lead."""
    ask = request.ask
    if ask.target:
        yield field("Target", ask.target)
    values: Any = rows(ask.payload)
    if first:
        values = sorted(values, key=lambda row: first.index(row[0]) if row[0] in first else len(first))
    for label, value in values:
        yield field(label, spell(value), payload=True)
    for file in ask.attachments:
        yield field("Attachment", f"{file.name}, {file.size:,} bytes, SHA-256 {file.sha256}")
    if request.edited:
        said = changes(request.edited.original, ask.payload)
        yield field(f"Edited by {request.edited.by}", "\n".join(said) or "back to the original")
    if (earlier := request.earlier) and earlier.private:
        yield field(f"Declined before by {earlier.reviewer}", "the same action, asked for someone else")
    elif earlier:
        yield field(f"Declined before by {earlier.reviewer}", earlier.guidance or "no reason given")
        if earlier.title:
            yield field("What was declined", earlier.title)
        since = "Changed since, before the edit" if request.edited else "Changed since"
        yield field(since, "\n".join(earlier.changes) or "nothing in the payload")


def context(request: Request) -> list[Block]:
    terms = request.terms
    notes = {
        "Why": request.ask.why,
        "To undo": terms.reversal,
        "Check": terms.fail_line,
        "Step": terms.steps,
        "Why you": terms.because,
    }
    return [field(label, text) for label, text in notes.items() if text]


def words(request: Request, most: int = 10_000) -> Iterator[Block]:
    """What reviewers and the agent have said."""
    for vote in request.votes:
        if vote.guidance:
            yield field(f"Reply from {vote.reviewer}", clip(vote.guidance, most))
        if vote.note:
            yield field(f"Note from {vote.reviewer}", clip(vote.note, most))
    if request.verdict and request.verdict.answer is not None:
        yield field("Answer", clip(str(request.verdict.answer), most))
    if request.claim and request.claim.note:
        yield field("Agent's note", clip(request.claim.note, most))


def origin(request: Request) -> Iterator[Block]:
    """Who asks. Agents write most of it, so it is content: it can be paged but never cut."""
    ask, run = request.ask, request.ask.run
    parts = [f"Asked by {request.agent}" + (f" for {ask.author}" if ask.author else "")]
    if run:
        parts += [" ".join(filter(None, [run.workflow, run.version])), f"run {run.id}"]
        parts += [f"case {run.case}" if run.case else "", run.url or ""]
    line = one_line(" · ".join(filter(None, parts)))
    yield Note((line,), "quiet") if len(line) <= 200 else Field("Origin", line)


def deadline(request: Request, reader: Reader) -> Note:
    if request.paused:
        return Note(
            (one_line(f"{request.paused} Until that ends, it waits and can only be declined."),), "warning"
        )
    if request.deadline is None:
        return Note(("No deadline",), "quiet")
    at = reader.moment(request.deadline)
    if may_go_ahead(request):
        return Note(("Goes ahead unreviewed unless you decline by ", at), "warning")
    return Note(("Answer by ", at), "quiet")


def with_deadline(content: list[Block], foot: list[Block]) -> list[Block]:
    """Both, with who asks and the deadline as one piece of small print where they meet."""
    if content and foot:
        who, due = content[-1], foot[0]
        if isinstance(who, Note) and isinstance(due, Note) and who.tone == due.tone == "quiet":
            gap = "\n" if isinstance(due.parts[-1], Moment) else " · "
            return [*content[:-1], Note((f"{who.parts[0]}{gap}", *due.parts), "quiet"), *foot[1:]]
    return content + foot


def standing(request: Request, reader: Reader) -> list[Block]:
    """Where the request stands for this reader."""
    if request.verdict:
        return _closed(request, reader)
    seat, notes = request.seat(reader.email), list[Block]()
    if seat is None:
        return [Note((request.left.get(reader.email, "Waits for someone else."),))]
    if why := _why_you(seat, reader.email):
        notes.append(Note((clip(one_line(why), 400),)))
    if request.rechecked:
        notes.append(Note((f"Sayso lost some of its records. {WARNING}",), "warning"))
    if request.ran_at:
        notes.append(Note(("The same action already ran on ", reader.moment(request.ran_at)), "warning"))
    if not seat.voted and (missing := request.files_missing(reader.email)):
        notes.append(_files_note(request, reader.email, missing))
    if request.terms.quorum > 1:
        yes = [vote.reviewer for vote in request.votes if vote.approved]
        count = f"{len(yes)} of {request.terms.quorum} approvals" + (f": {', '.join(yes)}" if yes else "")
        notes.append(Note((clip(("You approved. " if seat.voted else "") + count, 400),)))
    return notes


def _why_you(seat: Seat, email: str) -> str:
    """How a request came to someone who was not simply named."""
    first = (seat.trail or [seat.holder])[0]
    how = (
        ""
        if not seat.trail
        else f"It is back with you: {seat.cause}."
        if first == seat.holder
        else f"You are acting for {first}: {seat.cause}."
    )
    if not is_group(seat.holder) or seat.voted:
        return how
    if email not in seat.asked:
        asked = seat.asked[0] if seat.asked else "nobody yet"
        duty = f"It is with {asked}, and anyone in {seat.holder} may answer."
    elif seat.asked[0] == email:
        duty = f"It is your turn in {seat.holder}."
    else:
        duty = f"You are asked as well, since {seat.asked[0]} has not answered for {seat.holder}."
    return f"{duty} {how if first != seat.holder else seat.cause and seat.cause + '.'}".strip()


def _files_note(request: Request, email: str, missing: list[int]) -> Note:
    states = request.outbox.files.get(email, {})
    said = (
        f"{clip(one_line(request.ask.attachments[at].name), 40)} {_FILE_STATES[states.get(at)]}"
        for at in missing
    )
    return Note((f"You can approve once you can open every file: {'; '.join(said)}.",), "warning")


def outcome(request: Request, verdict: Verdict) -> str:
    """How a request ended, with the names of the people who decided it."""
    status = "Answered" if verdict.answer is not None else verdict.status.capitalize()
    who = [v for v in request.votes if v.approved == (verdict.status == "approved")]
    names = [v.reviewer + (f" for {v.acting_for}" if v.acting_for else "") for v in who]
    under = ", under a standing approval" if verdict.standing else ""
    return clip(f"{status} by {' and '.join(names)}", 400) + under if verdict.reviewer else status


def revoke_button(request: Request, reader: Reader, screen: str = "") -> list[Block]:
    """For someone whose approval has not been claimed, and is not stale."""
    if may_revoke(request, reader.email) and (request.paused or reader.now <= request.valid_until()):
        return [Buttons([Button("Revoke", Action("revoke", request.id, request.revision, "", screen))])]
    return []


def _closed(request: Request, reader: Reader) -> list[Block]:
    verdict, claim = request.verdict, request.claim
    assert verdict
    parts: tuple[str | Moment, ...] = (f"{outcome(request, verdict)} · ", reader.moment(verdict.at))
    if not verdict.reviewer:
        parts += (f". {clip(verdict.reason, 300)}",)
    good = verdict.status == "approved"
    tone: Any = "warning" if good and verdict.by == "timeout" else "good" if good else "bad"
    notes: list[Block] = [Note(parts, "quiet" if request.revoked else tone)]
    if revoked := request.revoked:
        who = revoked.reviewer or f"the {revoked.by}"
        notes.append(Note((f"Revoked by {who} before it was claimed · ", reader.moment(revoked.at)), "bad"))
    elif request.paused and not claim:
        notes.append(Note((one_line(f"{request.paused} It cannot be claimed until that ends."),), "warning"))
    notes += revoke_button(request, reader)
    if claim and claim.outcome in ("done", "failed"):
        tone = "quiet" if claim.outcome == "done" else "bad"
        notes.append(Note((f"Ran: {claim.outcome} · ", reader.moment(claim.at)), tone))
    elif claim:
        started = reader.moment(claim.at)
        notes.append(Note(("Outcome unknown: started ", started, " with no report"), "warning"))
    return notes


def with_note(request: Request) -> Button:
    label = request.terms.labels.get("approve", ("Approve",))[0]
    return menu_item(request, "note", f"{label} with a note…")


def reasons(request: Request) -> list[Block]:
    """The gate's reasons to decline. Each button carries its words, which outlast a change of the rules."""
    row = [
        button(request, "reason", f"Decline: {reason}", arg=b64encode(reason.encode()).decode())
        for reason in request.terms.decline_reasons
    ]
    return [Buttons(row)] if row else []


def answers(request: Request, email: str, whole: bool) -> list[Button]:
    """Approve only ever stands under the whole payload, for someone who can open every attachment."""
    ask = request.ask
    decline, reply = button(request, "decline", "Decline", "danger"), button(request, "reply", "Reply…")
    if request.paused:
        return [*([] if whole else [button(request, "page", "Show all", arg="0")]), decline, reply]
    if request.files_missing(email):
        return [button(request, "files", "Send files again"), decline, reply]
    if not whole:
        return [button(request, "page", "Review all", "primary", "0"), decline, reply]
    if not ask.question:
        edit = [button(request, "edit", "Edit…")] if ask.editable else []
        return [button(request, "approve", "Approve", "primary"), decline, reply, *edit, with_note(request)]
    labels = [one_line(str(choice)) for choice in ask.choices or ()]
    if 0 < len(labels) <= CHOICE_BUTTONS and all(len(text) <= 24 for text in labels):
        return [*(button(request, "answer", text, arg=str(at)) for at, text in enumerate(labels)), decline]
    return [button(request, "answer", "Answer…", "primary"), decline]


def _content(request: Request) -> Iterator[Block]:
    return chain(what(request), context(request), words(request), origin(request))


def _foot(request: Request, reader: Reader, whole: bool) -> list[Block]:
    foot = standing(request, reader)
    if request.waits_for(reader.email):
        buttons = [*answers(request, reader.email, whole), menu_item(request, "pass", "Pass to…")]
        if (
            whole
            and not request.files_missing(reader.email)
            and (offered := offer(request, request.seat(reader.email)))
        ):
            # It comes last, so that the other buttons are where they always are.
            foot, buttons = [*foot, Note((offered.words,), "quiet")], [*buttons, offered.button(request)]
        return [deadline(request, reader), *foot, Buttons(buttons), *reasons(request)]
    return foot if whole else [*foot, Buttons([button(request, "page", "Show all", arg="0")])]


def _excerpt(request: Request, reader: Reader, room: float) -> list[Block]:
    """The payload's beginning. Why, at what cost and who asks follow it if they are short."""
    warning = Note(("This card shows only the beginning.",), "warning")
    room -= reader.weigh(warning)
    start = reader.whole(next(reader.pages(what(request), EXCERPT * reader.room)), room) or []
    room -= reader.weight(start)
    said = list(words(request, 300))
    rest = reader.whole(chain(context(request), said, origin(request)), min(room, reader.room / 2))
    return [*start, warning, *(rest or reader.whole(said, room) or [])]


def card(request: Request, reader: Reader, closes: bool = True) -> View:
    """A request as one view: whole if it fits, or else its beginning. One that `closes` is redrawn then."""
    foot = _foot(request, reader, whole=True)
    room = reader.room * (1 - CLOSING_ROOM if closes and not request.verdict else 1) - reader.weight(foot)
    blocks = reader.whole(_content(request), room)
    if blocks is None:
        foot = _foot(request, reader, whole=False)
        blocks = _excerpt(request, reader, reader.room - reader.weight(foot))
    return View(one_line(request.ask.title), with_deadline(blocks, foot), preview(request))


def page(request: Request, reader: Reader, number: int) -> View:
    """One page of everything that the card would hold. The last one has the answers."""
    back = button(request, "card", "Close")
    foot = _foot(request, reader, whole=True)
    turn = [button(request, "page", label, arg="99999") for label in ("Previous", "Next")]
    spare = reader.weight([*foot, Buttons([*turn, back]), Note(("Page 99999 of 99999",))])
    pages = list(reader.pages(_content(request), max(reader.room - spare, 0.1 * reader.room)))
    number = max(0, min(number, len(pages) - 1))
    last = number == len(pages) - 1
    turn = [button(request, "page", "Previous", arg=str(number - 1))] if number else []
    turn += [] if last else [button(request, "page", "Next", "primary", str(number + 1))]
    blocks = [*pages[number], Note((f"Page {number + 1} of {len(pages)}",), "quiet"), Buttons([*turn, back])]
    return View(one_line(request.ask.title), blocks + foot if last else blocks, preview(request))


def moved(title: str) -> View:
    """What is left of a message once a newer one has taken its place."""
    note = Note(("A newer message below takes the place of this one.",), "quiet")
    return View(one_line(title), [note], one_line(title))
