"""The one way in which a request ends."""

from datetime import UTC, datetime
from typing import Any

from sayso_core.change import Change
from sayso_core.decision import By, Decision, Status
from sayso_core.declines import remember
from sayso_core.payload import rows
from sayso_core.people import Agent
from sayso_core.policy import ledger
from sayso_core.request import Request, Verdict
from sayso_core.text import one_line

DAY = 86400


def instant(at: float) -> datetime:
    return datetime.fromtimestamp(at, UTC)


def close(change: Change, request: Request, status: Status, by: By, reason: str, **more: Any) -> None:
    """Settle the outcome: the state, the agent's answer, the cards and the log change together."""
    assert request.verdict is None
    verdict = request.verdict = Verdict(status=status, by=by, reason=one_line(reason), at=change.now, **more)
    request.mail.look += 1
    change.put(request)
    change.answers[request.agent, request.id] = decision(request)
    request.log(
        change,
        "decided",
        status=status,
        by=by,
        reviewer=verdict.reviewer,
        guidance=verdict.guidance,
        answer=verdict.answer,
        reason=verdict.reason,
        revision=request.revision,
        waited=round(change.now - request.created, 3),
    )
    if by == "reviewer" and not request.ask.question:
        remember(change, request, verdict)
    if by != "reviewer" and request.terms.calibrating:
        # Nobody looked at it, so it does not count: an agent cannot cancel its way past calibration.
        counts = ledger(change, request.ask.gate or "")
        counts.calibrated -= 1
        change.put(counts)
    agent = change.look(Agent, request.agent)
    if agent and agent.webhook and not verdict.error:
        request.webhook = "due"


def cancel(change: Change, request: Request, by: By, reason: str) -> bool:
    """Whether it was still open."""
    if request.verdict:
        return False
    close(change, request, "cancelled", by, reason)
    return True


def decision(request: Request) -> Decision:
    verdict, ask = request.verdict, request.ask
    assert verdict
    approved = verdict.status == "approved"
    before = dict(rows(request.edited.original)) if request.edited and approved else None
    return Decision(
        id=request.id,
        status=verdict.status,
        by=verdict.by,
        reason=verdict.reason,
        reviewer=verdict.reviewer,
        votes=request.votes,
        guidance=verdict.guidance,
        payload=ask.payload if approved else None,
        types=ask.types if approved else {},
        edited=[at for at, value in rows(ask.payload) if before.get(at) != value] if before else [],
        answer=verdict.answer,
        at=instant(verdict.at),
        valid_until=instant(verdict.at + request.terms.valid_for) if approved else None,
        title=ask.title,
        key=ask.key,
        gate=ask.gate,
        run=ask.run,
        error=verdict.error,
    )
