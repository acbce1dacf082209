"""Taking back an approval that has not been claimed.

The request keeps its one decision and its key, like an approval that has gone stale. From then on its agent
reads it as cancelled, and no claim is granted.
"""

from sayso_core.change import Change
from sayso_core.people.errors import ClickRefused
from sayso_core.protocol.decision import By
from sayso_core.requests.batches import Batch, halt
from sayso_core.requests.close import amend, cancel
from sayso_core.requests.request import Request, Verdict


def revoke(change: Change, request: Request, by: By, reviewer: str | None = None) -> bool:
    """Returns whether there was an unclaimed approval to revoke."""
    if not request.claimable:
        return False
    reason = f"The approval was revoked by {reviewer or f'the {by}'} before it was claimed."
    request.revoked = Verdict(status="cancelled", by=by, reason=reason, at=change.now, reviewer=reviewer)
    request.paused = None
    amend(change, request)
    request.update(change, "revoked", by=by, reviewer=reviewer)
    for batch in change.all(Batch, request.batches):
        if not batch.released and request.id not in batch.undecided:
            batch.approved -= 1
            change.put(batch)
        if reviewer:
            halt(change, batch)
    return True


def revoke_again(change: Change, request: Request, lost: Verdict) -> None:
    """Repeat a revocation that the store has lost, perhaps together with the approval."""
    if request.created <= lost.at and not cancel(change, request, lost.by, lost.reason):
        revoke(change, request, lost.by, lost.reviewer)


def may_revoke(request: Request, email: str) -> bool:
    return request.claimable and any(vote.approved and vote.reviewer == email for vote in request.votes)


def take_back(change: Change, request: Request, email: str) -> None:
    """Revoke an approval on the word of someone who gave it. Raises `ClickRefused`."""
    if request.claim:
        raise ClickRefused("The agent has already claimed this approval, so it is too late to revoke it.")
    if request.revoked:
        raise ClickRefused(request.revoked.reason)
    if not may_revoke(request, email):
        raise ClickRefused("There is no approval of yours to revoke.")
    revoke(change, request, "reviewer", email)
