"""What the passing of time does to a request."""

from sayso_core.change import Change
from sayso_core.requests.assign import follow_rules, hand_to_deputy, start_clock
from sayso_core.requests.close import approve_by_rule, close
from sayso_core.requests.request import Request
from sayso_core.requests.rollback import recheck
from sayso_core.requests.silence import silence_approves
from sayso_core.text import span


def tick(change: Change, request: Request) -> None:
    """Do whatever is due. Every click and cancel calls this first, so nothing counts past a deadline."""
    follow_rules(change, request)
    recheck(change, request)
    due = request.next_tick()
    if due is None or due > change.now or (request.held_at and not request.verdict):
        return
    change.put(request)
    if request.claim:
        request.claim.outcome = "unknown"
        request.outbox.card_version += 1
        request.log(change, "outcome", outcome="unknown")
    elif request.deadline and request.deadline <= change.now:
        _time_out(change, request)
    else:
        request.remind_at = None
        for email in request.holders():
            request.post(change).outbox.send("reminder", email)


def _time_out(change: Change, request: Request) -> None:
    terms, window = request.terms, span(request.terms.expires_in or 0)
    if terms.on_timeout == "escalate" and not request.escalated:
        waiting = [seat for seat in request.seats if not seat.voted]
        moved = [hand_to_deputy(change, request, seat, "did not answer in time") for seat in waiting]
        if any(moved):
            request.escalated = True
            start_clock(request, change.now)
            return
    if silence_approves(change, request):
        reason = f"Went ahead unreviewed after {window}, as the gate {request.ask.gate} allows."
        approve_by_rule(change, request, "timeout", reason)
        return
    what = "Nobody answered" if request.shown else "No card was shown to anyone"
    close(change, request, "expired", "timeout", f"{what} within {window}, so it is not approved.")
    if request.ask.author:
        request.post(change).outbox.send("expired", request.ask.author)
