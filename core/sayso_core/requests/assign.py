"""Who holds a request: its reviewers, their deputies, and hand-overs between them."""

from collections.abc import Iterator

from sayso_core.change import Change
from sayso_core.outbox.owed import WithOutbox
from sayso_core.people.person import Person, whois
from sayso_core.policy.patterns import matches
from sayso_core.requests.close import close
from sayso_core.requests.request import Request, Seat
from sayso_core.sweeps import sweep_queue

MAX_HANDOVERS = 20


def seat_reviewers(change: Change, request: Request, cause: str = "") -> None:
    """Give the request to the reviewers that its terms name, and take it from anyone else."""
    named = dict.fromkeys(whois(change, email).id for email in request.terms.reviewers)
    seats, request.seats = request.seats, []
    # A reviewer's own seat comes before one in which they only stand in.
    for seat in sorted(seats, key=lambda seat: bool(seat.trail)):
        owners = (whois(change, email).id for email in (seat.holder, *seat.trail[:1]))
        owner = next((owner for owner in owners if owner in named), None)
        if owner and not _forbidden(change, request, seat.holder):
            del named[owner]
            request.seats.append(seat)
        else:
            request.left[seat.holder] = f"Sent on to {', '.join(request.terms.reviewers)} {cause}."
            request.votes = [vote for vote in request.votes if vote.reviewer != whois(change, seat.holder).id]
    for email in named:
        request.seats.append(Seat(holder=email))
        request.left.pop(email, None)
    follow_people(change, request)


def follow_people(change: Change, request: Request) -> None:
    """Bring an open request's seats in step with who its holders are, and whether they are away."""
    for seat in [seat for seat in request.seats if not seat.voted]:
        who = whois(change, seat.holder)
        if request.verdict or (who.id != seat.holder and not _rename(change, request, seat, who.id)):
            continue
        if who.away(change.now):
            _cover(change, request, seat, "is away")
        elif seat.back_at:
            seat.back_at = None
            change.put(request)


def unreachable(change: Change, record: WithOutbox, email: str, problem: str) -> None:
    """Act on the outbox's report that a message about this record could not reach someone."""
    if not isinstance(record, Request):
        # It stood for many requests.
        return sweep_queue(change, email, problem)
    follow_people(change, record)
    if record.waits_for(email) and (seat := record.seat(email)):
        seat.unreachable.append(email)
        _cover(change, record, seat, problem)
    return None


def seat_of(change: Change, request: Request, email: str) -> Seat | None:
    """The seat that this person holds, under any of their addresses."""
    aliased = (seat for seat in request.seats if whois(change, seat.holder).id == email)
    return request.seat(email) or next(aliased, None)


def objection(change: Change, request: Request, email: str) -> str | None:
    """Why the request may not be handed to this person."""
    who = whois(change, email).id
    has_it = seat_of(change, request, who) or any(vote.reviewer == who for vote in request.votes)
    return _forbidden(change, request, email) or (f"{email} already has this request." if has_it else None)


def move(change: Change, request: Request, seat: Seat, email: str, cause: str) -> None:
    """Hand a seat to someone else. `cause` completes "<holder> …", as in "is away"."""
    to = whois(change, email)
    request.update(change, "handed_over", person=seat.holder, to=to.id, cause=cause)
    request.left.pop(to.id, None)
    request.left[seat.holder] = f"Handed to {to.id}."
    seat.cause = f"{seat.holder} {cause}"
    seat.trail.append(seat.holder)
    seat.holder, seat.voted, seat.reminded_at = to.id, False, None
    seat.back_at = to.preferences.away_until if to.away(change.now) else None


def hand_to_deputy(change: Change, request: Request, seat: Seat, cause: str) -> bool:
    """Hand a seat to a deputy who is present and has not held it. Returns whether there was one."""
    for email, who in _stand_ins(change, request, seat):
        if not (who.away(change.now) or who.id in seat.trail):
            move(change, request, seat, email, cause)
            return True
    return False


def appeal(change: Change, request: Request, seat: Seat) -> bool:
    """Give a deputy the last word on a decline. Spare reviewers leave, or their yes would overrule it."""
    if request.escalated or not hand_to_deputy(change, request, seat, "declined it"):
        return False
    others = sorted(
        (other for other in request.seats if other is not seat), key=lambda other: not other.voted
    )
    for spare in others[request.terms.quorum - 1 :]:
        request.seats.remove(spare)
        request.left[spare.holder] = f"It was declined, and {seat.holder} has the last word."
    request.escalated = True
    request.start_clock(change.now)
    return True


def _cover(change: Change, request: Request, seat: Seat, cause: str) -> None:
    """Find someone for a seat whose holder cannot answer now: a deputy, an earlier holder, or a later day."""
    if hand_to_deputy(change, request, seat, cause):
        return None

    def back_in_time(who: Person) -> bool:
        return who.away(change.now) and (who.preferences.away_until or 0) < (request.deadline or float("inf"))

    holder, others = whois(change, seat.holder), list(_stand_ins(change, request, seat))
    for email, who in others:
        if not who.away(change.now):
            return move(change, request, seat, email, cause)
    if back_in_time(holder) and holder.id not in seat.unreachable:
        if seat.back_at != holder.preferences.away_until:
            seat.back_at = holder.preferences.away_until
            request.update(change, "waits_for_return", person=holder.id)
        return None
    for email, who in others:
        if back_in_time(who):
            return move(change, request, seat, email, cause)
    return _vacate(change, request, seat, cause, *(f"{who.id} is away" for _, who in others))


def _stand_ins(change: Change, request: Request, seat: Seat) -> Iterator[tuple[str, Person]]:
    """Who may take over a seat: the gate's deputy, the request's, the holders' own, then earlier holders."""
    held = [whois(change, email) for email in (seat.holder, *reversed(seat.trail))]
    line = [*request.terms.deputies, *(who.preferences.deputy for who in held), *reversed(seat.trail)]
    seen = {held[0].id, *seat.unreachable}
    for email in line if len(seat.trail) < MAX_HANDOVERS else ():
        if email and (who := whois(change, email)).id not in seen:
            seen.add(who.id)
            if not objection(change, request, email):
                yield email, who
                # The deputy of a deputy who is away joins the end of the line.
                line += [who.preferences.deputy] if who.away(change.now) else []


def _forbidden(change: Change, request: Request, email: str) -> str | None:
    """Why the terms do not let this person answer."""
    terms, who = request.terms, whois(change, email).id
    if terms.barred and whois(change, terms.barred).id == who:
        return f"{email} is the author, and may not approve their own request."
    if terms.allowed is None or matches(email, terms.allowed) or matches(who, terms.allowed):
        return None
    aliased = any(whois(change, named).id == who for named in terms.allowed if "*" not in named)
    return None if aliased else f"The operator's rules do not let {email} answer this."


def _rename(change: Change, request: Request, seat: Seat, email: str) -> bool:
    """Put a seat under its holder's main address, unless that gives them a say that they must not have."""
    if request.seat(email) or (request.terms.barred and whois(change, request.terms.barred).id == email):
        _vacate(change, request, seat, f"is the same person as {email}")
        return False
    request.outbox.readdress(seat.holder, email)
    seat.holder = email
    change.put(request)
    return True


def _vacate(change: Change, request: Request, seat: Seat, cause: str, *deputies: str) -> None:
    """Give up a seat, and end the request if too few are left. `deputies` says why none of those took it."""
    request.update(change, "unreachable", person=seat.holder, cause=cause)
    request.seats.remove(seat)
    request.left[seat.holder] = "No longer waits for you."
    if len(request.seats) < request.terms.quorum:
        chain = "; ".join(filter(None, [seat.cause, f"{seat.holder} {cause}", *deputies]))
        reason = f"Nobody can answer: {chain}, and no deputy is left."
        close(change, request, "undeliverable", "system", reason, told=change.setup.contact)
