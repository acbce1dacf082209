"""The way into the life cycle, for the bot and for the test double alike."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from sayso_core.change import Change
from sayso_core.outbox.owed import WithOutbox
from sayso_core.people.person import Person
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
from sayso_core.requests.batches import follow, submit_batch, tick_batch
from sayso_core.requests.claims import claim, report
from sayso_core.requests.close import cancel, decision, instant
from sayso_core.requests.history import remember_run
from sayso_core.requests.request import Batch, Request
from sayso_core.requests.submit import Key, file_name, key_id, release, submit
from sayso_core.requests.timers import tick

T = TypeVar("T")
KINDS: dict[str, type[WithOutbox]] = {"request": Request, "batch": Batch, "person": Person}


class TooEarly(Exception):
    """The answer could differ once the agent's earlier messages, which another replica has, are in."""


@dataclass
class Held(Exception):
    """A request cannot be decided until what its agent had queued by this time has been read."""

    agent: str
    until: float


def apply(change: Change, rule: Callable[[Change], T]) -> T:
    result = rule(change)
    follow(change)
    return result


def named(change: Change, name: str) -> WithOutbox | None:
    """The record behind an entry of a list."""
    kind, _, id = name.partition(":")
    return change.get(KINDS[kind], id)


def receive(change: Change, agent: str, message: Command, at: float, in_order: bool = True) -> None:
    """Act on a message from this agent's queue, which was put there at `at`."""
    if isinstance(message, Submit):
        tick(change, submit(change, agent, message.mid, message.seed, message.ask, at, message.files))
    elif isinstance(message, SubmitBatch):
        submit_batch(change, agent, message, at)
    else:
        receipt = handle(change, agent, message)
        if receipt.error in ("UnknownTicket", "OutcomeUnknown") and not in_order:
            raise TooEarly
        if receipt.error or not isinstance(message, Report):
            change.answers[agent, receipt_id(message.mid)] = receipt


def handle(change: Change, agent: str, message: About) -> Receipt:
    """An agent's message about one of its requests. Another agent's is as unknown as one that never was."""
    request = change.get(Request, message.id)
    if request is None or request.agent != agent:
        return Receipt(error="UnknownTicket", message=f"The agent {agent} has no request {message.id}.")
    if isinstance(message, Claim):
        unclaimed, receipt = request.claim is None, claim(change, request, message.mid)
        if unclaimed and request.claim:
            remember_run(change, request)
        return receipt
    if isinstance(message, Report):
        return report(change, request, message)
    if isinstance(message, Cancel):
        withdraw(change, request, "agent")
    return Receipt(decision=decision(request)) if request.verdict else Receipt(data=pending(request))


def turn_away(change: Change, agent: str, seeds: list[str], reason: str) -> None:
    """Tell an agent that its asks were not taken in. Nothing is recorded, so the same key can ask again."""
    for id in (ticket_id(agent, seed) for seed in seeds):
        if not (change.get(Request, id) or change.get(Batch, id)):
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


def revisit(change: Change, name: str, due: str, caught_up: bool = False) -> None:
    """Look at a record that a list says is due. Writing it sets when it is next due, if ever.

    Raises `Held` for a request that waits for its agent's queue, unless the caller has seen that `caught_up`.
    """
    record = named(change, name)
    if isinstance(record, Request) and record.held_at and not record.verdict:
        if not caught_up:
            raise Held(record.agent, record.held_at)
        release(change, record)
    change.listed[name].setdefault(f"due:{due}", 0)
    change.written[name] = record
    if isinstance(record, Request):
        tick(change, record)
    elif isinstance(record, Batch):
        tick_batch(change, record)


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
        deadline=instant(request.deadline) if request.deadline else None,
    )


def purge(change: Change, name: str, before: float = float("inf")) -> bool:
    """Remove a record that ended by `before` and that nothing needs. An approved key leaves a mark."""
    record = named(change, name)
    if isinstance(record, Batch):
        # It has its items' cards and clocks, and is what keeps a halted one from being claimed.
        items = change.all(Request, [entry.id for entry in record.entries])
        needed = any(_needed(change, item, before) for item in items if record.id in item.batches)
        if needed or record.closed is None or record.closed > before or record.outbox.owed:
            return False
    elif isinstance(record, Request):
        if _needed(change, record, before) or change.all(Batch, record.batches):
            return False
        _retire_key(change, record)
        change.files |= {file_name(record.id, index): None for index in range(len(record.ask.attachments))}
    else:
        return False
    change.answers[record.agent, record.id] = None
    change.drop(record)
    return True


def _needed(change: Change, request: Request, before: float) -> bool:
    verdict = request.verdict
    if verdict is None or request.outbox.owed or request.webhook == "due" or request.next_tick():
        return True
    if request.claim:
        return request.claim.at > before
    claimable = verdict.status == "approved" and change.now <= verdict.at + request.terms.valid_for
    return claimable or verdict.at > before


def _retire_key(change: Change, request: Request) -> None:
    key = change.get(Key, key_id(request.agent, request.ask.key)) if request.ask.key else None
    # The refusal of a spent key's replay has the first request's id, and must not take the mark along.
    if key is None or key.request != request.id or key.spent:
        return
    if request.verdict and request.verdict.status == "approved":
        key.spent = True
        change.put(key)
    else:
        change.drop(key)
