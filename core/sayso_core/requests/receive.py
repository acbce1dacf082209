"""Acting on what an agent sends."""

from sayso_core.change import Change
from sayso_core.protocol.decision import By, Decision, Pending
from sayso_core.protocol.messages import (
    About,
    Cancel,
    Claim,
    Command,
    Receipt,
    Report,
    Submit,
    SubmitBatch,
    receipt_id,
    ticket_id,
)
from sayso_core.requests.batches import Batch, submit_batch
from sayso_core.requests.claims import claim, report
from sayso_core.requests.close import cancel, decision, instant
from sayso_core.requests.request import Request
from sayso_core.requests.submit import submit
from sayso_core.requests.timers import tick


class TooEarly(Exception):
    """The answer could differ once the agent's earlier messages, which another replica has, are in."""


def receive(
    change: Change, agent: str, message: Command, at: float, in_order: bool = True, place: float = 0
) -> None:
    """Act on a message from this agent's queue, put there at `at`. Later messages have a higher `place`."""
    if isinstance(message, Submit):
        asked = submit(change, agent, message.mid, message.seed, message.ask, at, message.files, place=place)
        tick(change, asked)
    elif isinstance(message, SubmitBatch):
        submit_batch(change, agent, message, at, place)
    else:
        receipt = handle(change, agent, message)
        # A report follows a claim that has been stored, so nothing that it depends on can be behind it.
        if receipt.error in ("UnknownTicket", "OutcomeUnknown") and not (
            in_order or isinstance(message, Report)
        ):
            raise TooEarly
        if receipt.error or not isinstance(message, Report):
            change.answers[agent, receipt_id(message.mid)] = receipt


def handle(change: Change, agent: str, message: About) -> Receipt:
    """An agent's message about one of its requests. Another agent's is as unknown as one that never was."""
    request = change.get(Request, message.id)
    if request is None or request.agent != agent:
        return Receipt(error="UnknownTicket", message=f"The agent {agent} has no request {message.id}.")
    if isinstance(message, Claim):
        return claim(change, request, message.mid)
    if isinstance(message, Report):
        return report(change, request, message)
    if isinstance(message, Cancel):
        withdraw(change, request, "agent")
    return Receipt(decision=decision(request)) if request.verdict else Receipt(data=pending(request))


def turn_away(change: Change, agent: str, seeds: list[str], reason: str) -> None:
    """Tell an agent that its asks were not taken in. Nothing is recorded, so the same key can ask again."""
    for id in (ticket_id(agent, seed) for seed in seeds):
        request = change.get(Request, id)
        # A sender waits for a fresh answer to what was refused before.
        if (request and request.refused) or not (request or change.get(Batch, id)):
            change.answers[agent, id] = Decision(
                id=id,
                status="refused",
                by="system",
                reason=reason,
                at=instant(change.now),
                error="Unavailable",
            )


def withdraw(change: Change, request: Request, by: By) -> bool:
    tick(change, request)
    return cancel(change, request, by, f"The {by} withdrew this request.")


def pending(request: Request) -> Pending:
    ask = request.ask
    return Pending(
        id=request.id,
        title=ask.title,
        target=ask.target,
        key=ask.key,
        gate=ask.gate,
        run=ask.run,
        reviewers=request.holders(),
        asked_at=instant(request.created),
        deadline=instant(request.deadline) if request.deadline and not request.paused else None,
    )
