"""A request as a card, and as pages when the card cannot hold it."""

from base64 import b64encode
from collections.abc import Iterator
from functools import lru_cache
from itertools import chain
from typing import Any, cast

from sayso_core.people.groups import is_group
from sayso_core.requests.request import Request, Seat, Verdict
from sayso_core.requests.revoke import may_revoke
from sayso_core.requests.rollback import WARNING
from sayso_core.requests.silence import warns
from sayso_core.text import clip, one_line
from sayso_core.views.content import context, origin, what, words
from sayso_core.views.headline import headline, title
from sayso_core.views.literal import readable_line
from sayso_core.views.pages import Reader, screens
from sayso_core.views.standing import offer
from sayso_core.views.view import Action, Block, Button, Buttons, Moment, Note, Style, View

CLOSING_ROOM = 0.15
"""Left free on an open card for what closing adds to it."""
CARD_SCREENS = 2
"""A longer card has pages, each of one screen."""
EXCERPT = 0.7
CHOICE_BUTTONS = 4
_FILE_STATES = {
    None: "is on its way",
    "offered": "waits for you to allow it",
    "failed": "could not be delivered",
}


_label = lru_cache(maxsize=256)(readable_line)  # Nearly every card has the same few buttons.


def button(request: Request, verb: str, label: str, style: str = "plain", arg: str = "") -> Button:
    label, style = request.terms.labels.get(verb, (label, style))
    action = Action(verb, request.id, request.revision, arg)
    return Button(_label(label), action, cast("Style", style))


def menu_item(request: Request, verb: str, label: str) -> Button:
    """A button for a row's overflow menu."""
    item = button(request, verb, label)
    item.in_menu = True
    return item


def deadline(request: Request, reader: Reader) -> Note:
    if request.paused:
        return Note(
            (one_line(f"{request.paused} Until that ends, it waits and can only be declined."),), "warning"
        )
    if request.deadline is None:
        return Note(("No deadline",), "quiet")
    at = reader.moment(request.deadline)
    if warns(request, reader.now):
        return Note(("Goes ahead unreviewed unless you decline by ", at), "warning")
    return Note(("Answer by ", at), "quiet")


def with_deadline(content: list[Block], foot: list[Block]) -> list[Block]:
    """Join a card's content and foot, with who asks and the deadline as one piece of small print."""
    if content and foot:
        who, due = content[-1], foot[0]
        if isinstance(who, Note) and isinstance(due, Note) and who.tone == due.tone == "quiet":
            gap = "\n" if isinstance(due.parts[-1], Moment) else " · "
            return [*content[:-1], Note((f"{who.parts[0]}{gap}", *due.parts), "quiet"), *foot[1:]]
    return content + foot


def status_notes(request: Request, reader: Reader) -> list[Block]:
    """Where the request stands for this reader."""
    if request.verdict:
        return _closed(request, reader)
    seat, notes = request.seat(reader.email), list[Block]()
    if seat is None:
        return [Note((_said(request.left.get(reader.email, "Waits for someone else."), reader),))]
    if why := _why_you(seat, reader.email):
        notes.append(Note((_said(why, reader),)))
    if request.rechecked:
        notes.append(Note((f"Sayso lost some of its records. {WARNING}",), "warning"))
    if request.ran_at:
        notes.append(Note(("The same action already ran on ", reader.moment(request.ran_at)), "warning"))
    if not seat.voted and (missing := request.files_missing(reader.email)):
        notes.append(_files_note(request, reader.email, missing))
    if request.terms.quorum > 1:
        yes = [vote.reviewer for vote in request.votes if vote.approved]
        count = f"{len(yes)} of {request.terms.quorum} approvals" + (f": {', '.join(yes)}" if yes else "")
        notes.append(Note((_said(("You approved. " if seat.voted else "") + count, reader),)))
    return notes


def _said(sentence: str, reader: Reader) -> str:
    """One of our own sentences, with names in place of addresses, made safe and short."""
    return clip(readable_line(reader.with_names(sentence)), 400)


def _why_you(seat: Seat, email: str) -> str:
    """How a request came to someone who was not simply named."""
    first = seat.first_holder
    how = ""
    if seat.trail:
        lead = "It is back with you" if first == seat.holder else f"You are acting for {first}"
        how = f"{lead}: {seat.cause}."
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
        f"{clip(readable_line(request.ask.attachments[at].name), 40)} {_FILE_STATES[states.get(at)]}"
        for at in missing
    )
    return Note((f"You can approve once you can open every file: {'; '.join(said)}.",), "warning")


def ending(request: Request, verdict: Verdict, reader: Reader) -> str:
    """How a request ended, with the names of the people who decided it."""
    status = "Answered" if verdict.answer is not None else verdict.status.capitalize()
    who = [v for v in request.votes if v.approved == (verdict.status == "approved")]
    names = [v.reviewer + (f" for {v.acting_for}" if v.acting_for else "") for v in who]
    under = ", under a standing approval" if verdict.standing else ""
    if verdict.stands and request.terms.standing:
        under = f", and the same for {request.terms.standing.duration()}"
    return _said(f"{status} by {' and '.join(names)}", reader) + under if verdict.reviewer else status


def revoke_button(request: Request, reader: Reader, screen: str = "") -> list[Block]:
    """The Revoke button, for someone whose approval has not been claimed and is not stale."""
    if may_revoke(request, reader.email) and (request.paused or reader.now <= request.valid_until()):
        return [Buttons([Button("Revoke", Action("revoke", request.id, request.revision, "", screen))])]
    return []


def _closed(request: Request, reader: Reader) -> list[Block]:
    verdict, claim = request.verdict, request.claim
    assert verdict
    parts: tuple[str | Moment, ...] = (f"{ending(request, verdict, reader)} · ", reader.moment(verdict.at))
    if not verdict.reviewer:
        parts += (f". {clip(verdict.reason, 300)}",)
    good = verdict.status == "approved"
    tone: Any = "warning" if good and verdict.by == "timeout" else "good" if good else "bad"
    notes: list[Block] = [Note(parts, "quiet" if request.revoked else tone)]
    if revoked := request.revoked:
        who = revoked.reviewer or f"the {revoked.by}"
        notes.append(
            Note(
                (f"Revoked by {_said(who, reader)} before it was claimed · ", reader.moment(revoked.at)),
                "bad",
            )
        )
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
    """A card's buttons. Approve needs the `whole` payload above it, and every attachment in reach."""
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
    labels = [readable_line(str(choice)) for choice in ask.choices or ()]
    if 0 < len(labels) <= CHOICE_BUTTONS and all(len(text) <= 24 for text in labels):
        return [*(button(request, "answer", text, arg=str(at)) for at, text in enumerate(labels)), decline]
    return [button(request, "answer", "Answer…", "primary"), decline]


def _content(request: Request, reader: Reader, literal: bool = False) -> Iterator[Block]:
    payload = what(request, reader, literal=literal)
    return chain(payload, context(request, reader), words(request, reader), origin(request, reader))


def _foot(request: Request, reader: Reader, whole: bool) -> list[Block]:
    foot = status_notes(request, reader)
    if request.waits_for(reader.email):
        buttons = [*answers(request, reader.email, whole), menu_item(request, "pass", "Pass to…")]
        if (
            whole
            and not request.paused
            and not request.files_missing(reader.email)
            and (offered := offer(request, request.seat(reader.email)))
        ):
            # It comes last, so that the other buttons are where they always are.
            foot, buttons = [*foot, Note((offered.words,), "quiet")], [*buttons, offered.button(request)]
        return [deadline(request, reader), *foot, Buttons(buttons), *reasons(request)]
    return foot if whole else [*foot, Buttons([button(request, "page", "Show all", arg="0")])]


def _excerpt(request: Request, reader: Reader, room: float) -> list[Block]:
    """The payload's beginning and end. Why, at what cost and who asks follow if they are short."""
    warning = Note(("This card shows only the beginning and the end.",), "warning")
    room -= reader.weigh(warning)
    said = list(words(request, reader, 300))
    about = chain(context(request, reader), said, origin(request, reader))
    rest = reader.whole(about, room / 2) or reader.whole(said, room * 0.7) or []
    ends = reader.on_one_screen().ends(
        what(request, reader, ends_only=True), min(room - reader.weight(rest), EXCERPT)
    )
    return [*ends, warning, *rest]


def card(request: Request, reader: Reader, closes: bool = True) -> View:
    """A request as one view: whole if it fits, or else its two ends. One that `closes` is redrawn then."""
    foot = _foot(request, reader, whole=True)
    room = reader.room * (1 - CLOSING_ROOM if closes and not request.verdict else 1) - reader.weight(foot)
    blocks = reader.whole(_content(request, reader), room)
    if blocks is None or screens(blocks) > CARD_SCREENS:
        foot = _foot(request, reader, whole=False)
        blocks = _excerpt(request, reader, reader.room - reader.weight(foot))
    # A closed card notifies nobody, so its title will do as a summary.
    return View(title(request), with_deadline(blocks, foot), "" if request.verdict else headline(request))


def page(request: Request, reader: Reader, number: int, literal: bool = False) -> View:
    """One page of all that the card would hold, or of the `literal` payload. The last has the answers."""
    reader, verb = reader.on_one_screen(), "whole" if literal else "page"
    back = button(request, "card", "Close")
    foot = _foot(request, reader, whole=True)
    turn = [button(request, verb, label, arg="99999") for label in ("Previous", "Next")]
    spare = reader.weight([*foot, Buttons([*turn, back]), Note(("Page 99999 of 99999",))])
    pages = list(
        reader.pages(_content(request, reader, literal), max(reader.room - spare, 0.1 * reader.room))
    )
    number = max(0, min(number, len(pages) - 1))
    last = number == len(pages) - 1
    turn = [button(request, verb, "Previous", arg=str(number - 1))] if number else []
    turn += [] if last else [button(request, verb, "Next", "primary", str(number + 1))]
    blocks = [*pages[number], Note((f"Page {number + 1} of {len(pages)}",), "quiet"), Buttons([*turn, back])]
    return View(title(request), blocks + foot if last else blocks, headline(request))


def moved(request: Request | None) -> View:
    """What is left of a message once a newer one has taken its place."""
    note = Note(("A newer message below takes the place of this one.",), "quiet")
    return View(title(request), [note], headline(request)) if request else View("Sayso", [note], "Sayso")
