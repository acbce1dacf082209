"""One seat of a request: whose it is, who may take it, and handing it on."""

from sayso_core.change import Change
from sayso_core.people.groups import is_group, is_member, members_of
from sayso_core.people.person import whois
from sayso_core.policy.patterns import matches, names
from sayso_core.policy.terms import barred_author
from sayso_core.requests.duty import candidates
from sayso_core.requests.request import Request, Seat


def seat_of(change: Change, request: Request, email: str) -> Seat | None:
    """The seat that this person has, under any of their addresses; or else one of their groups'."""
    if own := request.seat(email):
        return own
    aliased = (seat for seat in request.seats if whois(change, seat.holder).id == email)
    theirs = (s for s in request.open_seats() if is_group(s.holder) and is_member(change, s.holder, email))
    return next(aliased, None) or min(theirs, key=lambda s: group_size(change, s.holder), default=None)


def objection(change: Change, request: Request, seat: Seat, party: str) -> str | None:
    """Why a seat may not be handed to this person or group."""
    if problem := forbidden(change, request, party, seat):
        return problem
    if is_group(party):
        able = members_of(change, party) is None or next(candidates(change, request, seat, party), None)
        return None if able else f"{party} has nobody else who can answer this."
    who = whois(change, party)
    others = (whois(change, person).id for other in request.seats for person in other.people())
    if who.id in others or any(vote.reviewer == who.id for vote in request.votes):
        return f"{party} already has this request."
    return f"{party} has left." if who.removed else None


def forbidden(change: Change, request: Request, party: str, seat: Seat | None = None) -> str | None:
    """Why the terms do not let this person or group answer, from this seat or from any."""
    terms, who = request.terms, whois(change, party).id
    if barred_author(change, terms) == who:
        return f"{party} is the author, and may not approve their own request."
    if terms.allowed is None:
        return None
    allowed = list(terms.allowed)
    for group in terms.one_from_each if seat else ():
        if seat and not names(change, [group], seat.first_holder):
            allowed.remove(group)
    if names(change, allowed, party) or matches(who, allowed):
        return None
    aliased = any(whois(change, named).id == who for named in allowed if "*" not in named)
    return None if aliased else f"The operator's rules do not let {party} answer this."


def move(change: Change, request: Request, seat: Seat, party: str, cause: str, by: str | None = None) -> None:
    """Hand a seat on. `cause` completes "<holder> …", as in "is away", or "<by> …" if a person did it."""
    to = whois(change, party)
    request.update(change, "handed_over", person=by or seat.holder, to=to.id, cause=cause)
    request.left |= dict.fromkeys([*seat.people(), *seat.looking], f"Handed to {to.id}.")
    request.left.pop(to.id, None)
    for other in request.seats:
        other.looking = [person for person in other.looking if person != to.id]
    seat.cause = f"{by or seat.holder} {cause}"
    seat.trail.append(seat.holder)
    if by and is_group(to.id):
        seat.unreachable.append(by)
    seat.holder, seat.voted, seat.waited, seat.early = to.id, False, False, False
    seat.asked, seat.looking, seat.reminded, seat.next_at = [], [], {}, None
    seat.back_at = to.preferences.away_until if to.away(change.now) else None


def settle_vote(request: Request, seat: Seat, email: str) -> None:
    """Mark a seat as voted. A group's other members go on to its next open seat, if it has one."""
    seat.voted = True
    if is_group(seat.holder):
        others = [person for person in seat.asked if person != email]
        if twin := next((other for other in request.open_seats() if other.holder == seat.holder), None):
            twin.asked, twin.back_at = [*twin.asked, *others], None if others else twin.back_at
        else:
            request.left |= dict.fromkeys([*others, *seat.looking], f"{email} answered for {seat.holder}.")
        seat.asked, seat.looking, seat.back_at = [email], [], None


def group_size(change: Change, party: str) -> int:
    """How many members a group has. A person counts as smaller than any group."""
    return len(members_of(change, party) or ()) if is_group(party) else -1
