"""Taking back an approval that has not been claimed.

The request keeps its one decision and its key, like an approval that has gone stale. Its agent is told
that it is cancelled, and no claim is granted.
"""

from sayso_core.change import Change
from sayso_core.people.errors import ClickRefused
from sayso_core.protocol.decision import By
from sayso_core.requests.batches import Batch, halt
from sayso_core.requests.close import amend, cancel, tell_agent
from sayso_core.requests.request import Request, Verdict
from sayso_core.sweeps import begin_sweep


def revoke(change: Change, request: Request, by: By, reviewer: str | None = None) -> bool:
    """Revoke an unclaimed approval. Returns whether there was one."""
    if not request.claimable:
        return False
    reason = f"The approval was revoked by {reviewer or f'the {by}'} before it was claimed."
    request.revoked = Verdict(status="cancelled", by=by, reason=reason, at=change.now, reviewer=reviewer)
    # One that had gone stale, as most have by the time of an erasure, is no news.
    tell = tell_agent if request.paused or change.now <= request.valid_until() else amend
    request.paused = None
    tell(change, request)
    request.update(change, "revoked", by=by, reviewer=reviewer)
    if request.verdict and request.verdict.stands:
        begin_sweep(change, f"uses:{request.id}")
    for batch in change.all(Batch, request.batches):
        if not batch.released and request.id not in batch.undecided:
            batch.approved -= 1
            change.put(batch)
        if reviewer:
            halt(change, batch)
    return True


def follow_revocation(change: Change, use: Request) -> None:
    """Revoke a use of a standing approval, if the approval with which that was given has been revoked."""
    first = change.get(Request, use.verdict.standing) if use.verdict and use.verdict.standing else None
    if first and first.revoked:
        revoke(change, use, first.revoked.by, first.revoked.reviewer)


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
