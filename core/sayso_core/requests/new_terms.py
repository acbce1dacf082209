"""Putting an open request under new terms, after an edit or a change of the operator's rules."""

from sayso_core.change import Change
from sayso_core.policy.evaluation import Ruling, evaluate
from sayso_core.policy.fields import Refused
from sayso_core.policy.in_force import in_force
from sayso_core.requests.assign import follow_people, seat_reviewers
from sayso_core.requests.close import close
from sayso_core.requests.request import Request


def follow_rules(change: Change, request: Request) -> None:
    """Bring an open request under the rules in force, if they have changed since its terms were set."""
    version = in_force(change).version
    if request.held_at or request.terms.rules == version:
        return
    request.terms.rules = version
    before = request.terms.altered()
    change.put(request)
    try:
        ruling = evaluate(change, request.agent, request.ask, before.caution, new=False)
        if ruling.terms.who() != before.who() and not all(vote.approved for vote in request.votes):
            raise Refused("It had been declined, and those who had the last word are no longer asked.")
    except Refused as refused:
        close(change, request, "refused", "policy", f"The operator's rules have changed. {refused}")
        return
    take_ruling(change, request, ruling, "after a change of the rules")
    if request.terms != before:
        request.update(change, "terms_changed", rules=version, reviewers=request.holders())


def take_ruling(change: Change, request: Request, ruling: Ruling, cause: str) -> None:
    """Give an open request a ruling's terms. Its clock runs on, and its terms of time can only tighten."""
    old, new = request.terms, ruling.terms
    if ruling.automatic:
        # What a tier would now approve stays with the people who have it, who must answer it.
        old.rules, old.caution = new.rules, "It was put to a person."
        return
    new.expires_in, new.hurried = old.expires_in, old.hurried
    new.valid_for, new.caution = min(old.valid_for, new.valid_for), new.caution or old.caution
    if new.on_timeout == "proceed":
        new.on_timeout = old.on_timeout
    request.terms = new
    if old.who() != new.who():
        seat_reviewers(change, request, cause)
        if sum(vote.approved for vote in request.votes) >= new.quorum:
            # They said yes counting on a second look, which no rule asks for any more.
            request.void_votes()
            follow_people(change, request)
