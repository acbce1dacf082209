"""Whom a request goes to: its reviewers, and their deputies when they are away or cannot be reached."""

from collections.abc import Iterator

from sayso_core.change import Change
from sayso_core.outbox.owed import WithOutbox
from sayso_core.people.groups import Group, is_group, members_of
from sayso_core.people.person import Person, whois
from sayso_core.policy.terms import barred_author
from sayso_core.requests.close import close
from sayso_core.requests.duty import (
    first_on_duty,
    hours_begin,
    is_ready,
    on_duty_from,
    staff,
    unask,
    wait_for_hours,
)
from sayso_core.requests.request import Request, Seat
from sayso_core.requests.seats import forbidden, group_size, move, objection
from sayso_core.sweeps import sweep_queue

MAX_HANDOVERS = 20


def seat_reviewers(change: Change, request: Request, cause: str = "") -> None:
    """Give the request to the reviewers that its terms name, and take it from anyone else."""
    named = [whois(change, party).id for party in request.terms.reviewers]
    seats, request.seats = request.seats, []
    # A reviewer's own seat comes before one in which they only stand in.
    for seat in sorted(seats, key=lambda seat: (bool(seat.trail), not seat.voted)):
        owners = (whois(change, party).id for party in (seat.holder, *seat.trail[:1]))
        owner = next((owner for owner in owners if owner in named), None)
        if owner and not any(forbidden(change, request, party) for party in (seat.holder, *seat.asked)):
            named.remove(owner)
            request.seats.append(seat)
            continue
        for person in seat.people():
            request.left[person] = f"Sent on to {', '.join(dict.fromkeys(request.terms.reviewers))} {cause}."
            request.votes = [vote for vote in request.votes if vote.reviewer != whois(change, person).id]
    for party in named:
        for seat in (seat for seat in request.seats if party in seat.asked):
            # Nobody has two says, so a member who is now named in person gives up the group's.
            seat.asked, seat.voted = [other for other in seat.asked if other != party], False
            request.votes = [vote for vote in request.votes if vote.reviewer != party]
        request.seats.append(Seat(holder=party))
        request.left.pop(party, None)
    if not seats:
        start_with_hours(change, request, request.created)
    follow_people(change, request)


def start_with_hours(change: Change, request: Request, at: float) -> None:
    """Start the clock at `at`, or later if the hours of those who must answer have not begun."""
    start = quorum_begins(change, request)
    request.start_clock(at, start if start > change.now else 0)


def quorum_begins(change: Change, request: Request) -> float:
    """When the hours of enough of those who must answer will have begun."""
    openings = []
    for seat in request.open_seats():
        if group := seat.group and change.read(Group, seat.group):
            asked = (hours_begin(change, whois(change, email), group.id) for email in seat.asked)
            other = first_on_duty(change, request, Seat(holder=""), group, hours_begin)
            first = min(filter(None, [other, *asked]), default=None)
        else:
            first = hours_begin(change, whois(change, seat.holder))
        openings.append(first or change.now)
    needed = request.terms.quorum - sum(seat.voted for seat in request.seats)
    return max(sorted(openings)[:needed], default=change.now)


def follow_people(change: Change, request: Request) -> None:
    """Bring an open request's seats in step with who its holders are, and whether they are there."""
    # People come first and then the smallest group, so that someone who is in two is asked where needed.
    for seat in sorted(request.open_seats(), key=lambda seat: group_size(change, seat.holder)):
        if request.verdict is None:
            _follow_holder(change, request, seat)


def _follow_holder(change: Change, request: Request, seat: Seat) -> None:
    if is_group(seat.holder):
        if seat.early and is_ready(change, seat.holder):
            seat.early = False
            start_with_hours(change, request, request.created)
            request.update(change)
        if not staff(change, request, seat):
            seat.unreachable.append(seat.holder)
            _cover(change, request, seat, "has nobody who can answer")
        return
    who = whois(change, seat.holder)
    if who.id != seat.holder and not _rename(change, request, seat, who.id):
        return
    if who.removed or (_known_groups(change, request) and forbidden(change, request, who.id, seat)):
        seat.unreachable.append(who.id)
        _cover(change, request, seat, "has left" if who.removed else "may no longer answer it")
    elif who.away(change.now):
        _cover(change, request, seat, "is away")
    elif seat.back_at or who.id not in request.outbox.told:
        begins = on_duty_from(change, who) or change.now
        back_at = begins if begins > change.now and wait_for_hours(change, request, seat, begins) else None
        if back_at != seat.back_at:
            seat.waited, seat.back_at = begins == change.now, back_at
            change.put(request)


def spare(change: Change, request: Request, email: str) -> float | None:
    """Let someone off who has yet to be told, if it can wait for their hours. Returns when those begin."""
    if request.verdict or (seat := request.seat(email)) is None:
        return None
    begins = hours_begin(change, whois(change, email), seat.group) or 0
    if begins <= change.now or not (begins <= request.latest_start() or request.can_wait_until(begins, seat)):
        return None
    request.outbox.told.pop(email, None)
    if email in seat.asked:
        unask(change, request, seat, email)
    _follow_holder(change, request, seat)
    return begins


def _known_groups(change: Change, request: Request) -> bool:
    """Whether the terms allow people by group, and the members of all those groups are known."""
    groups = [name for name in request.terms.allowed or () if is_group(name)]
    return bool(groups) and all(members_of(change, name) is not None for name in groups)


def unreachable(change: Change, record: WithOutbox, email: str, problem: str) -> None:
    """Act on the outbox's report that a message about this record could not reach someone."""
    if not isinstance(record, Request):
        # It stood for many requests.
        return sweep_queue(change, email, problem)
    follow_people(change, record)
    if record.waits_for(email) and (seat := record.seat(email)):
        seat.unreachable.append(email)
        if is_group(seat.holder):
            return _follow_holder(change, record, seat)
        _cover(change, record, seat, problem)
    return None


def hand_to_deputy(change: Change, request: Request, seat: Seat, cause: str) -> bool:
    """Hand a seat to a deputy who is present and has not held it. Returns whether there was one."""
    for party, who in _stand_ins(change, request, seat):
        if not (who.away(change.now) or who.id in seat.trail):
            move(change, request, seat, party, cause)
            return True
    return False


def restart(change: Change, request: Request) -> None:
    """Give the deputies to whom a request has escalated its whole time again."""
    request.escalated = True
    start_with_hours(change, request, change.now)
    follow_people(change, request)


def appeal(change: Change, request: Request, seat: Seat) -> bool:
    """Give a deputy the last word on a decline. Spare reviewers leave, or their yes would overrule it."""
    if request.escalated or not hand_to_deputy(change, request, seat, "declined it"):
        return False
    others = sorted(
        (other for other in request.seats if other is not seat), key=lambda other: not other.voted
    )
    for spare in others[request.terms.quorum - 1 :]:
        request.seats = [other for other in request.seats if other is not spare]
        request.left |= dict.fromkeys(
            spare.people(), f"It was declined, and {seat.holder} has the last word."
        )
    restart(change, request)
    return True


def _cover(change: Change, request: Request, seat: Seat, cause: str) -> None:
    """Find someone for a seat whose holder cannot answer now: a deputy, an earlier holder, or a later day."""
    if hand_to_deputy(change, request, seat, cause):
        return _follow_holder(change, request, seat)

    def back_in_time(who: Person) -> bool:
        return who.away(change.now) and (who.preferences.away_until or 0) < (request.deadline or float("inf"))

    holder, others = whois(change, seat.holder), list(_stand_ins(change, request, seat))
    for email, who in others:
        if not who.away(change.now):
            move(change, request, seat, email, cause)
            return _follow_holder(change, request, seat)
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
            if not objection(change, request, seat, email):
                yield email, who
                # The deputy of a deputy who is away joins the end of the line.
                line += [who.preferences.deputy] if who.away(change.now) else []


def _rename(change: Change, request: Request, seat: Seat, email: str) -> bool:
    """Put a seat under its holder's main address, unless that gives them a say that they must not have."""
    if request.seat(email) or barred_author(change, request.terms) == email:
        _vacate(change, request, seat, f"is the same person as {email}")
        return False
    request.outbox.readdress(seat.holder, email)
    seat.holder = email
    change.put(request)
    return True


def _vacate(change: Change, request: Request, seat: Seat, cause: str, *deputies: str) -> None:
    """Give up a seat, and end the request if too few are left. `deputies` says why none of those took it."""
    request.update(change, "unreachable", person=seat.holder, cause=cause)
    request.seats = [other for other in request.seats if other is not seat]
    request.left |= dict.fromkeys(seat.people(), "No longer waits for you.")
    if len(request.seats) < request.terms.quorum:
        chain = "; ".join(filter(None, [seat.cause, f"{seat.holder} {cause}", *deputies]))
        reason = f"Nobody can answer: {chain}, and no deputy is left."
        close(change, request, "undeliverable", "system", reason, told=change.setup.contact)
