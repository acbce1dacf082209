"""What the passing of time does to a request."""

from sayso_core.change import Change
from sayso_core.closing import close
from sayso_core.request import Request
from sayso_core.seats import hand_to_deputy, start_clock
from sayso_core.text import span

LATE = 60
"""Seconds past a deadline that show that no bot was running, so that a decline could not be stored."""


def tick(change: Change, request: Request) -> None:
    """Do whatever is due. Every click and cancel calls this first, so nothing counts past a deadline."""
    due = request.next_tick()
    if due is None or due > change.now:
        return
    change.put(request)
    if request.claim:
        request.claim.outcome = "unknown"
        request.mail.look += 1
        request.log(change, "outcome", outcome="unknown")
    elif request.deadline and request.deadline <= change.now:
        _time_out(change, request)
    else:
        request.remind_at = None
        for email in request.holders():
            request.post(change).mail.send("reminder", email)


def _time_out(change: Change, request: Request) -> None:
    terms, window = request.terms, span(request.terms.expires_in or 0)
    if terms.on_timeout == "escalate" and not request.escalated:
        waiting = [seat for seat in request.seats if not seat.voted]
        moved = [hand_to_deputy(change, request, seat, "did not answer in time") for seat in waiting]
        if any(moved):
            request.escalated = True
            start_clock(request, change.now)
            return
    mail = request.post(change).mail
    shown = [copy.at for copy in mail.copies if request.seat(copy.person)]
    if terms.on_timeout == "proceed" and _could_object(change, request, shown):
        reason = f"Went ahead unreviewed after {window}, as the gate {request.ask.gate} allows."
        close(change, request, "approved", "timeout", reason)
        return
    what = "Nobody answered" if shown else "No card was shown to anyone"
    close(change, request, "expired", "timeout", f"{what} within {window}, so it is not approved.")
    if request.ask.author:
        mail.send("expired", request.ask.author)


def _could_object(change: Change, request: Request, shown: list[float]) -> bool:
    """Silence is consent only if someone had time to say no, and did not. An outage approves nothing."""
    long_enough = bool(shown) and change.now - min(shown) >= (request.terms.expires_in or 0) / 2
    running = change.now - (request.deadline or 0) <= LATE
    return long_enough and running and all(vote.approved for vote in request.votes)
