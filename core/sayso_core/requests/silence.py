"""Whether a request may go ahead because nobody answered. Nothing else decides that."""

from sayso_core.change import Change
from sayso_core.policy.in_force import in_force
from sayso_core.policy.ledger import used_up
from sayso_core.policy.pauses import time_paused
from sayso_core.requests.history import declined_lately
from sayso_core.requests.request import Request

LATE = 60
"""Seconds past a deadline that show that no bot was running, so that a decline could not be stored."""


def may_go_ahead(request: Request) -> bool:
    """Whether its terms let silence approve, and nobody has objected."""
    terms = request.terms
    # A shorter deadline must not be a quicker way through. An edit is an objection to the original, and a
    # replaced request's dead card gave nobody a chance to object.
    untouched = request.revision == 0 and all(vote.approved for vote in request.votes)
    return terms.on_timeout == "proceed" and not (terms.caution or terms.hurried) and untouched


def warns(request: Request, now: float, on_card: bool = True) -> bool:
    """Whether to say that it goes ahead: someone was shown it in time to object, or is about to be."""
    if not may_go_ahead(request):
        return False
    outbox = request.outbox
    coming = on_card or not {"card", "batch"}.isdisjoint(outbox.told.values())
    latest = (request.deadline or 0) - (request.terms.expires_in or 0) / 2
    return (coming and now <= latest) or any(at <= latest for at in outbox.shown.values())


def silence_approves(change: Change, request: Request) -> bool:
    """Silence is consent only if someone had time to say no, and did not. An outage approves nothing."""
    name, terms = request.ask.gate or "", request.terms
    gate = in_force(change).file.gate(name)
    if not (gate and warns(request, change.now)) or change.now - (request.deadline or 0) > LATE:
        return False
    informed = [
        at for who, at in request.outbox.shown.items() if request.seat(who) and not request.files_missing(who)
    ]
    # A paused card says that it waits, so a pause is no time to object.
    pauses = [pause for pause in in_force(change).pauses if pause.covers(request.agent, name)]
    warned_for = (change.now - at - time_paused(pauses, at, change.now) for at in informed)
    long_enough = any(seconds >= (terms.expires_in or 0) / 2 for seconds in warned_for)
    return (
        long_enough and not declined_lately(change, request) and not used_up(change, name, gate, terms.amount)
    )
