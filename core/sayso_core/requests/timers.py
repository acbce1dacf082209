"""What the passing of time does to a request."""

from sayso_core.change import Change
from sayso_core.people.person import whois
from sayso_core.requests.assign import follow_people, hand_to_deputy, restart
from sayso_core.requests.close import approve_by_rule, close
from sayso_core.requests.duty import on_duty_from
from sayso_core.requests.new_terms import follow_rules
from sayso_core.requests.pausing import follow_pauses
from sayso_core.requests.request import Request
from sayso_core.requests.rollback import recheck
from sayso_core.requests.silence import silence_approves
from sayso_core.text import DAY, span

LEAST_DELAY = 60
"""The fewest seconds by which a reminder is put off, so that a long outage costs few commits."""


def tick(change: Change, request: Request) -> None:
    """Bring a request up to the present. Every click calls this first, so nothing counts past a deadline."""
    follow_pauses(change, request)
    if request.verdict is None:
        recheck(change, request)
        follow_rules(change, request)
    due = request.next_tick()
    if due is None or due > change.now or (request.held_at and not request.verdict):
        return
    change.put(request)
    if request.claim:
        request.claim.outcome = "unknown"
        request.update(change, "outcome", outcome="unknown")
    elif request.deadline and request.deadline <= change.now:
        _time_out(change, request)
    else:
        if request.remind_at and request.remind_at <= change.now:
            _remind(change, request)
        follow_people(change, request)


def _remind(change: Change, request: Request) -> None:
    """Remind each person once, within their hours. One whose hours begin too late is not reminded."""
    later = []
    for seat in (seat for seat in request.open_seats() if not seat.back_at):
        for person in (person for person in seat.people() if person not in seat.reminded):
            begins = on_duty_from(change, whois(change, person), seat.group)
            if begins == change.now and request.outbox.yet_to_tell(person):
                later.append(change.now + _reminder_delay(change, request))
            elif begins == change.now:
                seat.reminded[person] = change.now
                request.log(change, "reminded", person=person)
            elif begins:
                later.append(begins)
    request.remind_at = min(later, default=None)


def _reminder_delay(change: Change, request: Request) -> float:
    """How long to put off a reminder that would come with the card, as it can after an outage."""
    half_left = (request.deadline - change.now) / 2 if request.deadline else DAY
    return max(LEAST_DELAY, min(request.terms.remind_after or DAY, half_left))


def _time_out(change: Change, request: Request) -> None:
    terms, window = request.terms, span(request.terms.expires_in or 0)
    if terms.on_timeout == "escalate" and not request.escalated:
        waiting = [seat for seat in request.seats if not seat.voted]
        moved = [hand_to_deputy(change, request, seat, "did not answer in time") for seat in waiting]
        if any(moved):
            restart(change, request)
            return
    if silence_approves(change, request):
        reason = f"Went ahead unreviewed after {window}, as the gate {request.ask.gate} allows."
        approve_by_rule(change, request, "timeout", reason)
        return
    what = "Nobody answered" if request.outbox.shown else "No card was shown to anyone"
    reason = f"{what} within {window}, so it is not approved."
    close(change, request, "expired", "timeout", reason, told=request.ask.author)
