"""The one way in which a request ends."""

from datetime import UTC, datetime
from typing import Any

from sayso_core.change import Change
from sayso_core.payload import rows
from sayso_core.people.agent import Agent
from sayso_core.people.digest import enrol
from sayso_core.people.person import whois
from sayso_core.policy.in_force import in_force, pause_on
from sayso_core.policy.ledger import count_automatic, count_calibration
from sayso_core.protocol.decision import By, Decision, Status
from sayso_core.requests.history import last_run, remember_answer
from sayso_core.requests.request import Request, Verdict
from sayso_core.text import one_line, stamp


def instant(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def close(change: Change, request: Request, status: Status, by: By, reason: str, **more: Any) -> None:
    """Settle the outcome: the state, the agent's answer, the cards and the log change together."""
    assert request.verdict is None
    if status == "approved" and pause_on(change, request.agent, request.ask.gate):
        raise RuntimeError("nothing is approved during a pause")
    request.paused, request.extra_time = None, 0
    if told := more.get("told"):
        more["told"] = whois(change, told).id
    if (reviewer := more.get("reviewer")) and request.ask.author not in (None, reviewer):
        author = whois(change, request.ask.author or "").id
        more["decided_for"] = None if author == reviewer else author
    verdict = request.verdict = Verdict(status=status, by=by, reason=one_line(reason), at=change.now, **more)
    request.ran_at = None if request.ask.question else last_run(change, request)
    tell_agent(change, request)
    request.update(
        change,
        "decided",
        status=status,
        by=by,
        reviewer=verdict.reviewer,
        standing=verdict.standing,
        guidance=verdict.guidance,
        answer=verdict.answer,
        reason=verdict.reason,
        revision=request.revision,
        waited=round(change.now - request.created, 3),
        rules=request.terms.rules or None,
        terms=request.terms.altered(rules="").as_json(),
    )
    if by == "reviewer" and not request.ask.question:
        remember_answer(change, request)
        if status == "approved" and request.terms.calibrating:
            count_calibration(change, request.ask.gate or "")


def tell_agent(change: Change, request: Request) -> None:
    """Give the agent a decision or a revocation as news: to its waiters, its feed and its webhook."""
    told = change.answers[request.agent, request.id] = decision(request)
    change.amended.discard(request.id)
    agent = change.read(Agent, request.agent)
    if agent and agent.webhook and not told.error:
        request.webhook = "due"


def amend(change: Change, request: Request) -> None:
    """Restate an approval for its agent, after a pause or an erasure. That is no news by itself."""
    if (request.agent, request.id) not in change.answers:
        change.amended.add(request.id)
    change.answers[request.agent, request.id] = decision(request)


def cancel(change: Change, request: Request, by: By, reason: str) -> bool:
    """Close a request as cancelled. Returns whether it was still open."""
    if request.verdict:
        return False
    close(change, request, "cancelled", by, reason)
    return True


def decision(request: Request) -> Decision:
    """What the agent is told of a closed request."""
    verdict, ask = request.revoked or request.verdict, request.ask
    assert verdict
    approved = verdict.status == "approved"
    if approved and request.erased:
        return _erased_approval(request, verdict)
    before = dict(rows(request.edited.original)) if request.edited and approved else None
    # The agent's host may have given up on a call that then ran.
    ran = f" The same action already ran at {stamp(request.ran_at)}." if request.ran_at else ""
    return Decision(
        id=request.id,
        status=verdict.status,
        by=verdict.by,
        reason=verdict.reason + ran,
        reviewer=verdict.reviewer,
        votes=request.votes,
        guidance=verdict.guidance,
        note=("\n\n".join(vote.note for vote in request.votes if vote.note) or None) if approved else None,
        payload=ask.payload if approved else None,
        types=ask.types if approved else {},
        edited=[at for at, value in rows(ask.payload) if before.get(at) != value] if before else [],
        answer=verdict.answer,
        at=instant(verdict.at),
        valid_until=instant(request.valid_until()) if approved and not request.paused else None,
        title=ask.title,
        key=ask.key,
        gate=ask.gate,
        run=ask.run,
        error=verdict.error,
        seals=(ask.seals or None) if approved else None,
        question=ask.question or None,
    )


def _erased_approval(request: Request, verdict: Verdict) -> Decision:
    """The decision on an erased approval: cancelled, with an error if it was claimed and may have run."""
    error, reason = None, verdict.reason
    if claim := request.claim:
        error = "AlreadyRan" if claim.outcome in ("done", "failed") else "OutcomeUnknown"
        reason = f"This was approved, and claimed at {stamp(claim.at)}. {reason}"
    at = instant(verdict.at)
    return Decision(id=request.id, status="cancelled", by="operator", reason=reason, at=at, error=error)


def approve_by_rule(change: Change, request: Request, by: By, reason: str) -> None:
    """Approve without a person. That counts towards the gate's daily limits, and may be sampled."""
    name = request.ask.gate or ""
    gate = in_force(change).file.gate(name)
    assert gate
    if owner := count_automatic(change, name, gate, request.terms.amount):
        request.sampled_for = owner
        request.log(change, "sampled", person=owner)
        enrol(change, owner)
    close(change, request, "approved", by, reason)
