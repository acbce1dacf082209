"""The one way in which a request ends."""

import json
from datetime import UTC, datetime
from typing import Any, ClassVar

from pydantic import Field

from sayso_core.ask import Ask
from sayso_core.change import Change, Record
from sayso_core.decision import By, Decision, Status
from sayso_core.model import Model, digest
from sayso_core.payload import rows
from sayso_core.people import Agent
from sayso_core.policy import ledger
from sayso_core.request import Request, Verdict
from sayso_core.text import one_line

DAY = 86400


class Decline(Model):
    request: str
    at: float
    guidance: str | None
    content: str = ""
    """The payload's `fingerprint`."""


class History(Record):
    """The recent declines of one action."""

    kind: ClassVar[str] = "history"
    keep_for: ClassVar[int | None] = 7 * DAY
    declines: list[Decline] = Field(default_factory=list)
    settled: bool = False
    """An approval has come since the last decline."""

    def recent(self, now: float) -> list[Decline]:
        return [decline for decline in self.declines if decline.at > now - DAY]


def fingerprint(payload: Any) -> str:
    return digest(json.dumps(payload, sort_keys=True))


def history(change: Change, agent: str, ask: Ask, payload: Any) -> History:
    what = ask.target or json.dumps([payload] if payload else ask.title, sort_keys=True)
    id = digest(agent, ask.run.id if ask.run else "", ask.gate or "", what)
    return change.get(History, id) or History(id=id)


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
        _remember(change, request, verdict)
    if by != "reviewer" and request.terms.calibrating:
        # Nobody looked at it, so it does not count: an agent cannot cancel its way past calibration.
        counts = ledger(change, request.ask.gate or "")
        counts.calibrated -= 1
        change.put(counts)
    agent = change.look(Agent, request.agent)
    if agent and agent.webhook and not verdict.error:
        request.webhook = "due"


def _remember(change: Change, request: Request, verdict: Verdict) -> None:
    asked = request.edited.original if request.edited else request.ask.payload
    past = history(change, request.agent, request.ask, asked)
    if verdict.status == "declined":
        past.declines = [
            *past.declines[-1:],
            Decline(request=request.id, at=change.now, guidance=verdict.guidance, content=fingerprint(asked)),
        ]
    if past.declines:
        past.settled = verdict.status == "approved"
        change.put(past)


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
