"""Choosing which member of a group to ask: one who is on duty, and has the fewest open requests."""

from collections.abc import Callable, Iterable, Iterator
from datetime import UTC
from itertools import chain
from typing import ClassVar

from sayso_core.change import Change, Record
from sayso_core.people.groups import Clock, Group, hours_of, is_member, members_of
from sayso_core.people.hours import opening
from sayso_core.people.person import Person, find_zone, whois
from sayso_core.policy.terms import barred_author
from sayso_core.requests.request import Request, Seat
from sayso_core.text import stamp

LOOK_AGAIN_AFTER = 3600
"""The longest that a seat waits before it looks whether a member has come back early."""
COMPARED = 50
"""How many members on duty, the next in turn, have their open requests counted for one choice."""
JUST_BEGUN = 300
"""Seconds into their hours in which all that a member is asked as well comes in one message."""


class LastAsked(Record, forbid_unknown_fields=False):
    """The member who was asked last: in a group, so that equals take turns, or about a batch.

    Its id is the group's, or ``group/batch``. A group's is only a hint, or its requests would queue for it.
    A stored `batch` field is ignored.
    """

    kind: ClassVar[str] = "last-asked"
    keep_for: ClassVar[int | None] = 30 * 86400
    member: str = ""


def on_duty_from(change: Change, who: Person, group: str | None = None) -> float | None:
    """The first moment at which a person is back from any leave, and within their hours and a group's."""
    back = max(change.now, who.preferences.away_until or 0)
    return who.opening(back, change.setup.zone, hours_of(change, group) if group else None)


def hours_begin(change: Change, who: Person, group: str | None = None) -> float | None:
    """The first moment that is within a person's hours and a group's. None if they are on leave then."""
    begins = who.opening(change.now, change.setup.zone, hours_of(change, group) if group else None)
    return None if begins is None or who.away(begins) else begins


def candidates(
    change: Change, request: Request, seat: Seat, group: str, emails: Iterable[str] | None = None
) -> Iterator[Person]:
    """The members who could be asked for a seat, now or later, and have no other part in the request."""
    taken = {
        barred_author(change, request.terms),
        *seat.unreachable,
        *(vote.reviewer for vote in request.votes),
    }
    taken |= {person for other in request.seats for person in other.people()}
    for email in members_of(change, group) or () if emails is None else emails:
        who = whois(change, email)
        if not (who.id in taken or who.gone()):
            yield who


def openings(change: Change, group: Group) -> list[tuple[float, Clock]]:
    """When the members who share each clock are next within their hours, the soonest first."""
    found = []
    for zone, hours in group.by_clock if group.members(change.now) else ():
        at = opening(change.now, find_zone(zone or change.setup.zone) or UTC, hours, group.table.hours)
        found += [(at, (zone, hours))] if at else []
    return sorted(found, key=lambda each: each[0])


def first_on_duty(
    change: Change,
    request: Request,
    seat: Seat,
    group: Group,
    ready: Callable[[Change, Person, str], float | None] = on_duty_from,
) -> float | None:
    """The first moment at which a group has someone to ask. It reads no more members than it must."""
    first: float | None = None
    for begins, clock in openings(change, group):
        for who in candidates(change, request, seat, group.id, group.by_clock[clock]):
            if first and first <= begins:
                return first
            first = min(filter(None, [first, ready(change, who, group.id)]), default=None)
    return first


def wait_for_hours(change: Change, request: Request, seat: Seat, begins: float) -> bool:
    """Whether a seat can wait for hours that begin then. The clock stops for that, but not an agent's own."""
    return request.can_wait_until(begins, seat) or move_deadline(change, request, begins)


def move_deadline(change: Change, request: Request, begins: float) -> bool:
    """Count the time that is left from hours that begin then. False if the agent cannot wait for them."""
    if request.deadline is None or begins > request.latest_start():
        if request.terms.on_timeout == "proceed" and not request.terms.hurried:
            # The gate would have waited, and the silence of someone who is off duty is no consent.
            request.terms.hurried = True
            request.update(change)
        return False
    # By whole minutes, so that a batch's items still share a deadline.
    left = min(request.deadline - change.now // 60 * 60, request.terms.expires_in or 0)
    request.deadline = min(begins + max(left, request.time_to_answer()), request.agents_deadline())
    request.update(change, "deadline_moved", deadline=stamp(request.deadline))
    return True


def is_ready(change: Change, name: str) -> bool:
    """Whether a group's members are known, and any of them has been looked up."""
    group = change.read(Group, name)
    members = group.members(change.now) if group else []
    return members is not None and not (group and members and not group.clocks)


def staff(change: Change, request: Request, seat: Seat) -> bool:
    """Keep a group's seat with members who can answer, and ask one more when that is due.

    Returns False if nobody in the group can answer in time.
    """
    group = change.read(Group, seat.holder)
    if members_of(change, seat.holder) is None:
        return _wait_for_members(change, request, seat)
    for email in list(seat.asked):
        if (
            email in seat.unreachable
            or whois(change, email).away(change.now)
            or not is_member(change, seat.holder, email)
        ):
            unask(change, request, seat, email)
    if group is None or (seat.asked and (seat.next_at is None or seat.next_at > change.now)):
        return group is not None
    change.put(request)
    first = first_on_duty(change, request, seat, group)
    if first == change.now:
        return _ask(change, request, seat, group, on_duty=True)
    if first is None and group.unchecked and group.members(change.now):
        return _wait_for_members(change, request, seat)
    later = first and min(first, change.now + LOOK_AGAIN_AFTER)
    if seat.asked:
        seat.next_at = later or change.now + LOOK_AGAIN_AFTER
        return True
    if not (first and request.can_wait_until(first, seat)):
        begins = first_on_duty(change, request, seat, group, hours_begin)
        if begins and not wait_for_hours(change, request, seat, begins):
            return _ask(change, request, seat, group, on_duty=False)
    seat.back_at, seat.next_at = later, None
    return first is not None and first < (request.deadline or float("inf"))


def unask(change: Change, request: Request, seat: Seat, email: str) -> None:
    seat.asked.remove(email)
    request.left[email] = f"It is with someone else in {seat.holder} now."
    request.update(change, "unasked", person=email, group=seat.holder)


def _wait_for_members(change: Change, request: Request, seat: Seat) -> bool:
    seat.early |= not (seat.asked or seat.back_at or seat.trail or is_ready(change, seat.holder))
    if (seat.back_at or seat.next_at or 0) <= change.now:
        seat.next_at = change.now + 60
        seat.back_at = seat.back_at and seat.next_at
        change.put(request)
    return True


def _ask(change: Change, request: Request, seat: Seat, group: Group, on_duty: bool) -> bool:
    """Ask the least busy member who is `on_duty`; or, when the deadline cannot wait, who is not away."""
    last = change.get(LastAsked, group.id) or LastAsked(id=group.id)
    change.hints.add(last.name)
    clocks = [clock for at, clock in openings(change, group) if at == change.now or not on_duty]
    members = [email for clock in clocks for email in group.by_clock[clock]]
    order = _least_busy_first(change, members, last.member)
    noted = [last]
    if request.batch:
        # One person gets all of a batch, which is then one message.
        id = f"{group.id}/{request.batch}"
        noted.append(batch := change.get(LastAsked, id) or LastAsked(id=id))
        order = chain([batch.member] if batch.member in members else [], order)
    for who in candidates(change, request, seat, group.id, order):
        if on_duty_from(change, who, group.id) == change.now if on_duty else not who.away(change.now):
            for record in noted:
                record.member = who.id
                change.put(record)
            earlier = change.now - JUST_BEGUN
            overnight = seat.asked and who.opening(earlier, change.setup.zone, group.table.hours) != earlier
            seat.waited, seat.back_at = on_duty and bool(seat.back_at or overnight), None
            seat.asked.append(who.id)
            change.assigned[who.id] = change.assigned.get(who.id, 0) + 1
            for other in request.seats:
                other.looking = [person for person in other.looking if person != who.id]
            request.left.pop(who.id, None)
            request.log(change, "assigned", person=who.id, group=group.id)
            # The second member still gets half of the time that is left.
            half = (request.deadline - change.now) / 2 if request.deadline and len(seat.asked) == 1 else None
            seat.next_at = change.now + min(filter(None, [group.table.next_after, half]))
            return True
    return False


def _least_busy_first(change: Change, members: list[str], last: str) -> Iterator[str]:
    start = members.index(last) + 1 if last in members else 0
    in_turn = members[start:] + members[:start]
    for first in range(0, len(in_turn), COMPARED):
        some = in_turn[first : first + COMPARED]
        stored = change.sizes([f"waiting:reviewer:{member}" for member in some])
        loads = [size + change.assigned.get(member, 0) for member, size in zip(some, stored, strict=True)]
        yield from (some[at] for at in sorted(range(len(some)), key=loads.__getitem__))
