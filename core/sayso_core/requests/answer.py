"""What a reviewer can do to a request."""

from collections.abc import Mapping
from typing import Any

from sayso_core.change import Change
from sayso_core.payload import changes, rebuild, values_like
from sayso_core.people.errors import ClickRefused, FormError
from sayso_core.people.groups import is_group, is_member
from sayso_core.people.person import whois
from sayso_core.policy.evaluation import evaluate
from sayso_core.policy.fields import Refused
from sayso_core.policy.in_force import pause_on
from sayso_core.policy.terms import barred_author
from sayso_core.protocol.decision import Vote
from sayso_core.requests.assign import MAX_HANDOVERS, appeal, follow_people
from sayso_core.requests.batches import Batch
from sayso_core.requests.close import close, instant
from sayso_core.requests.haste import reading_time
from sayso_core.requests.new_terms import take_ruling
from sayso_core.requests.request import Edited, Request, Seat, Verdict
from sayso_core.requests.seats import forbidden, move, objection, seat_of, settle_vote
from sayso_core.requests.timers import tick

MAX_GUIDANCE = 3000
NOT_YOURS = "This request is not yours to answer."


def _ending(verdict: Verdict) -> str:
    """How a request ended, in words that complete "This request …"."""
    if verdict.reviewer:
        how = "answered" if verdict.answer is not None else verdict.status
        return f"was already {how} by {verdict.reviewer}"
    if verdict.status == "approved":
        return "was already approved without review"
    return "has expired" if verdict.status == "expired" else f"was {verdict.status}"


def may_read(change: Change, request: Request, email: str) -> bool:
    readers = request.readers()
    if email in readers or any(whois(change, reader).id == email for reader in readers):
        return True
    return any(is_group(seat.holder) and is_member(change, seat.holder, email) for seat in request.seats)


def entitled(change: Change, request: Request, email: str, revision: int) -> Seat:
    """The seat from which this person may answer this version now, or a `ClickRefused`."""
    if not may_read(change, request, email):
        raise ClickRefused(NOT_YOURS)
    tick(change, request)
    if request.verdict:
        raise ClickRefused(f"This request {_ending(request.verdict)}.")
    seat = seat_of(change, request, email)
    if seat is None:
        raise ClickRefused(
            f"This request is no longer yours to answer. {request.left.get(email, '')}".strip()
        )
    if barred_author(change, request.terms) == email:
        raise ClickRefused("You are the author, and may not approve your own request.")
    if is_group(seat.holder) and not is_member(change, seat.holder, email):
        raise ClickRefused(f"This request is for {seat.holder}, and Sayso does not have you as a member now.")
    if problem := forbidden(change, request, email, seat):
        raise ClickRefused(problem)
    if seat.voted or any(vote.reviewer == email for vote in request.votes):
        raise ClickRefused("You have already answered this request.")
    if revision != request.revision:
        raise ClickRefused(
            "This request has changed since that card was drawn. Read it again before you answer."
        )
    return seat


def look_at(change: Change, request: Request, email: str) -> None:
    """Let a member who was not asked answer a request that they have opened from their group's queue."""
    seat = None if request.verdict or request.seat(email) else seat_of(change, request, email)
    if seat and is_group(seat.holder) and not forbidden(change, request, email):
        seat.looking.append(email)
        change.put(request)


def _record(change: Change, request: Request, seat: Seat, email: str, yes: bool, words: str | None) -> None:
    if yes and (pause := pause_on(change, request.agent, request.ask.gate)):
        raise ClickRefused(
            f"{pause.notice()} Nothing can be approved until that ends. You can still decline."
        )
    if yes and request.files_missing(email):
        raise ClickRefused("You cannot open every attached file yet, so nothing was approved.")
    first = seat.first_holder
    acting_for = None if whois(change, first).id == email else first
    guidance, note = (None, words) if yes else (words, None)
    at = instant(change.now)
    request.votes.append(
        Vote(reviewer=email, approved=yes, at=at, guidance=guidance, note=note, acting_for=acting_for)
    )
    settle_vote(request, seat, email)
    ask, waited = request.ask, max(0, change.now - request.outbox.shown.get(email, request.created))
    reading = reading_time(ask)
    hasty = yes and not ask.question and waited < reading
    request.update(
        change,
        "voted",
        reviewer=email,
        acting_for=acting_for,
        approved=yes,
        guidance=guidance,
        note=note,
        question=ask.question or None,
        waited=round(waited, 3),
        reading=reading,
        hasty=hasty or None,
    )


def approve(change: Change, request: Request, email: str, revision: int, note: str | None = None) -> None:
    seat = entitled(change, request, email, revision)
    if request.ask.question:
        raise ClickRefused("This is a question: choose or type an answer.")
    _record(change, request, seat, email, True, None if note is None else _typed(note))
    approvers = [vote.reviewer for vote in request.votes if vote.approved]
    if len(approvers) >= request.terms.quorum:
        edits = changes(request.edited.original, request.ask.payload) if request.edited else []
        with_edits = f" with edits ({'; '.join(edits)})" if edits else ""
        notes = (f" Note from {v.reviewer}: {' '.join(v.note.split())}" for v in request.votes if v.note)
        reason = f"Approved by {' and '.join(approvers)}{with_edits}.{''.join(notes)}"
        close(change, request, "approved", "reviewer", reason, reviewer=email)


def decline(change: Change, request: Request, email: str, revision: int, guidance: str | None = None) -> None:
    seat = entitled(change, request, email, revision)
    guidance = None if guidance is None else _typed(guidance)
    _record(change, request, seat, email, False, guidance)
    batch = change.get(Batch, request.batch) if request.batch else None
    if batch and batch.plan.on_reject == "escalate" and appeal(change, request, seat):
        return
    reason = f"Declined by {email}: {' '.join(guidance.split())}" if guidance else f"Declined by {email}."
    close(change, request, "declined", "reviewer", reason, reviewer=email, guidance=guidance)


def answer(change: Change, request: Request, email: str, revision: int, text: str) -> None:
    """Answer a question. Where it has choices, `text` is the position of one."""
    seat = entitled(change, request, email, revision)
    if not request.ask.question:
        raise ClickRefused("This is not a question: approve or decline it.")
    value = _chosen(request.ask.choices, text, "text") if request.ask.choices else _typed(text)
    _record(change, request, seat, email, True, None)
    close(change, request, "approved", "reviewer", f"{email} answered: {value}", reviewer=email, answer=value)


def too_long(text: str, most: int) -> str:
    return f"Nothing was sent: this has {len(text):,} characters, and the limit is {most:,}. Shorten it."


def _typed(text: str) -> str:
    if len(text.strip()) > MAX_GUIDANCE:
        raise FormError({"text": too_long(text.strip(), MAX_GUIDANCE)})
    if not text.strip():
        raise FormError({"text": f"Write something, in up to {MAX_GUIDANCE:,} characters."})
    return text.strip().encode(errors="replace").decode()


def _chosen(choices: list[Any], position: str, input: str) -> Any:
    by_position = {str(index): choice for index, choice in enumerate(choices)}
    if position not in by_position:
        raise FormError({input: "Choose one of these."})
    return by_position[position]


def pass_to(change: Change, request: Request, email: str, revision: int, colleague: str) -> None:
    seat = entitled(change, request, email, revision)
    if len(seat.trail) >= MAX_HANDOVERS:
        raise ClickRefused("This request has been passed on too often. Please answer it.")
    if problem := objection(change, request, seat, colleague):
        raise FormError({"email": problem})
    if whois(change, colleague).away(change.now):
        raise FormError({"email": f"{colleague} is away."})
    move(change, request, seat, colleague, "passed it on", by=email)
    follow_people(change, request)


def edit(change: Change, request: Request, email: str, revision: int, values: Mapping[str, Any]) -> None:
    """Replace editable values, by label. Mistakes are keyed by label too. The result still needs a yes."""
    entitled(change, request, email, revision)
    before = request.ask
    if fixed := [at for at in values if at not in before.editable]:
        raise FormError({fixed[0]: "This cannot be edited."})
    current = values_like(request.as_asked(), before.payload) | dict(values)
    payload = rebuild(request.as_asked(), lambda at, _: current[at])
    after = before.model_copy(update={"payload": payload})
    if repr(after.payload) == repr(before.payload):  # To Python, 1 equals True.
        return
    try:
        after.check_values()
        ruling = evaluate(change, request.agent, after, request.terms.caution, new=False)
    except (Refused, ValueError) as refused:
        field = getattr(refused, "field", "")
        raise FormError({field if field in values else next(iter(values)): str(refused)}) from None

    request.update(change, "edited", reviewer=email, revision=request.revision + 1, payload=after.payload)
    request.edited = Edited(by=email, original=request.as_asked())
    request.ask = after
    request.revision += 1
    request.void_votes()
    take_ruling(change, request, ruling, "after an edit")
    follow_people(change, request)
