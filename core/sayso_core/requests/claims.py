"""Claiming an approval, which can be done once, and reporting how its action ended."""

from sayso_core.change import Change
from sayso_core.policy.in_force import pause_on
from sayso_core.protocol.messages import PAUSED, Receipt, Report
from sayso_core.requests.batches import Batch
from sayso_core.requests.close import cancel, decision
from sayso_core.requests.history import forget_run, remember_run
from sayso_core.requests.pausing import follow_pauses
from sayso_core.requests.request import Claimed, Request
from sayso_core.requests.revoke import follow_revocation
from sayso_core.requests.rollback import doubt_about
from sayso_core.requests.submit import Key
from sayso_core.text import span, stamp

MOST_GIVEN_BACK = 20


def claim(change: Change, request: Request, claim_id: str) -> Receipt:
    """Grant the one claim. A refusal has an error, or a decision that is not an approval."""
    verdict, earlier = request.verdict, request.claim
    if verdict is None:
        return Receipt(error="StillPending", message="The request has not been answered yet.")
    if claim_id in request.given_back:
        return Receipt(error="Unavailable", message="This claim has been given back; make a new one.")
    follow_revocation(change, request)
    if verdict.status != "approved" or request.revoked:
        return Receipt(decision=decision(request))
    follow_pauses(change, request)
    refusal = _in_doubt(change, request)
    if earlier and earlier.id == claim_id and not (earlier.reported or refusal):
        return Receipt()
    if refusal := refusal or (_spent(change, request, earlier) if earlier else _lapsed(change, request)):
        change.put(request)
        request.log(change, "claim_refused", reason=refusal.message)
        return refusal
    if pause := pause_on(change, request.agent, request.ask.gate):
        message = f"{pause.notice()} The approval is kept, so claim it again once that has ended."
        return Receipt(error="StillPending", message=message, data=PAUSED)
    request.claim = Claimed(id=claim_id, at=change.now)
    change.put(request)
    request.log(change, "claimed", revision=request.revision)
    remember_run(change, request)
    return Receipt()


def _in_doubt(change: Change, request: Request) -> Receipt | None:
    """Refuse an approval that may have been spent in changes that the store has lost."""
    rollback = doubt_about(change, request)
    if rollback is None or (request.claim and request.claim.outcome in ("done", "failed")):
        return None
    _spend_unseen(change, request, rollback.at)
    advice = "so it may already have run: check what happened before you ask again with a new key"
    return Receipt(error="OutcomeUnknown", message=f"{rollback.describe()}, after this was asked, {advice}.")


def _spend_unseen(change: Change, request: Request, at: float) -> None:
    if request.claim is None and not request.revoked:
        request.claim = Claimed(id="", at=at, outcome="unknown")
        request.update(change, "outcome", outcome="unknown")


def forbid_rerun(change: Change, id: str, key_id: str, claimed_at: float) -> None:
    """Make sure that a request whose claim the store may have lost does not run again, nor its key."""
    request = change.get(Request, id)
    if request and request.approved:
        return _spend_unseen(change, request, claimed_at)
    if request:
        reason = f"This was approved and claimed at {stamp(claimed_at)}, in changes that have been lost."
        cancel(change, request, "system", reason)
    if key_id:
        change.put(Key(id=key_id, request=id, spent=True))
    return None


def _spent(change: Change, request: Request, earlier: Claimed) -> Receipt:
    at = stamp(earlier.at)
    if earlier.outcome in ("done", "failed"):
        message = f"This already ran at {at}, with the outcome {earlier.outcome}."
        return Receipt(error="AlreadyRan", message=message)
    if not earlier.outcome:
        request.update(change)
    advice = "it is still running or its process died, so check what happened before you ask again"
    return Receipt(error="OutcomeUnknown", message=f"This was claimed at {at} and has no outcome: {advice}.")


def _lapsed(change: Change, request: Request) -> Receipt | None:
    if request.erased:
        return Receipt(message=(told := decision(request)).reason, decision=told)
    halted = next((batch.halted for batch in change.all(Batch, request.batches) if batch.halted), None)
    if halted:
        status, by, reason = "cancelled", "system", halted
    elif change.now > request.valid_until() and not request.paused:
        status, by = "expired", "timeout"
        window = span(request.terms.valid_for)
        reason = f"The approval was valid for {window} and is stale; ask with a new key."
    else:
        return None
    update = {"status": status, "by": by, "reason": reason, "payload": None}
    return Receipt(message=reason, decision=decision(request).model_copy(update=update))


def report(change: Change, request: Request, message: Report) -> Receipt:
    """Record how a claimed action ended. A claim whose action never started is given back."""
    granted = request.claim
    if not (message.started or message.claim in request.given_back or (granted and granted.reported)):
        request.given_back = [*request.given_back[1 - MOST_GIVEN_BACK :], message.claim]
        change.put(request)
    if granted is None or granted.id != message.claim:
        return Receipt(error="UnknownTicket", message="No such claim was granted.")
    if granted.reported:
        return Receipt()
    if message.started:
        note = None if request.erased else message.note
        granted.outcome, granted.note, granted.reported = message.outcome, note, True
        request.update(change, "outcome", outcome=message.outcome, note=note)
    else:
        request.claim = None
        forget_run(change, request, granted.at)
        request.update(change, "claim_released")
        follow_pauses(change, request)
    return Receipt()
