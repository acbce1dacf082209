"""Choosing which member of a group to ask: one who is on duty, and has the fewest open requests."""

from collections.abc import Iterator
from typing import ClassVar

from sayso_core.change import Change, Record
from sayso_core.people.groups import Group, hours_of, is_member, members_of
from sayso_core.people.person import Person, whois
from sayso_core.requests.request import Request, Seat

LOOK_AGAIN_AFTER = 3600
"""The longest that a seat waits before it looks whether a member has come back early."""


class LastAsked(Record):
    """Whose turn it last was in a group, so that equals take turns. Its id is the group's."""

    kind: ClassVar[str] = "last-asked"
    keep_for: ClassVar[int | None] = 30 * 86400
    member: str
    batch: str = ""


def on_duty_from(change: Change, who: Person, group: str | None = None) -> float | None:
    """The first moment at which a person is back from any leave, and within their hours and a group's."""
    back = max(change.now, who.preferences.away_until or 0)
    return who.opening(back, change.setup.zone, hours_of(change, group) if group else None)


def candidates(
    change: Change, request: Request, seat: Seat, group: str, emails: list[str] | None = None
) -> Iterator[Person]:
    """The members who could be asked for a seat, now or later, and have no other part in the request."""
    taken = {*seat.unreachable, *(vote.reviewer for vote in request.votes)}
    taken |= {person for other in request.seats for person in other.people()}
    if request.terms.barred:
        taken.add(whois(change, request.terms.barred).id)
    for email in members_of(change, group) or () if emails is None else emails:
        who = whois(change, email)
        if not (who.removed or who.id in taken or who.lost()):
            yield who


def first_on_duty(change: Change, request: Request, seat: Seat, group: str) -> float | None:
    """The first moment at which a group has someone to ask."""
    first = None
    for who in candidates(change, request, seat, group):
        if (at := on_duty_from(change, who, group)) == change.now:
            return at
        first = min(filter(None, [first, at]), default=None)
    return first


def staff(change: Change, request: Request, seat: Seat) -> bool:
    """Keep a group's seat with members who can answer, and ask one more when that is due.

    Returns False if nobody in the group can answer in time.
    """
    group, members = change.read(Group, seat.holder), members_of(change, seat.holder)
    if members is None:
        return True
    for email in list(seat.asked):
        if (
            email in seat.unreachable
            or whois(change, email).away(change.now)
            or not is_member(change, seat.holder, email)
        ):
            seat.asked.remove(email)
            request.left[email] = f"It is with someone else in {seat.holder} now."
            request.update(change, "unasked", person=email, group=seat.holder)
    if group is None or (seat.asked and (seat.next_at is None or seat.next_at > change.now)):
        return group is not None
    change.put(request)
    first = first_on_duty(change, request, seat, group.id)
    if first == change.now:
        return _ask(change, request, seat, group, on_duty=True)
    later = first and min(first, change.now + LOOK_AGAIN_AFTER)
    if seat.asked:
        seat.next_at = later
        return True
    if not (first and request.can_wait_until(first, seat)) and _ask(
        change, request, seat, group, on_duty=False
    ):
        return True
    seat.back_at, seat.next_at = later, None
    return first is not None and first < (request.deadline or float("inf"))


def _ask(change: Change, request: Request, seat: Seat, group: Group, on_duty: bool) -> bool:
    """Ask the least busy member who is `on_duty`; or, when the deadline cannot wait, who is not away."""
    last = change.get(LastAsked, group.id) or LastAsked(id=group.id, member="")
    for member, who in _least_busy_first(change, request, seat, group, last):
        if on_duty_from(change, who, group.id) == change.now if on_duty else not who.away(change.now):
            change.put(LastAsked(id=group.id, member=member, batch=request.batch))
            seat.waited, seat.back_at = seat.back_at is not None and on_duty, None
            seat.asked.append(who.id)
            request.left.pop(who.id, None)
            request.log(change, "assigned", person=who.id, group=group.id)
            # The second member still gets half of the time that is left.
            half = (request.deadline - change.now) / 2 if request.deadline and len(seat.asked) == 1 else None
            seat.next_at = change.now + min(filter(None, [group.table.next_after, half]))
            return True
    return False


def _least_busy_first(
    change: Change, request: Request, seat: Seat, group: Group, last: LastAsked
) -> Iterator[tuple[str, Person]]:
    members = group.counted
    # One person gets all of a batch, which is then one message.
    order = [last.member] if request.batch and request.batch == last.batch and last.member in members else []
    yield from ((last.member, who) for who in candidates(change, request, seat, group.id, order))
    start = members.index(last.member) + 1 if last.member in members else 0
    in_turn = members[start:] + members[:start]
    loads = dict(
        zip(members, change.sizes([f"waiting:reviewer:{member}" for member in members]), strict=True)
    )
    for member in sorted(in_turn, key=loads.__getitem__):
        yield from ((member, who) for who in candidates(change, request, seat, group.id, [member]))
