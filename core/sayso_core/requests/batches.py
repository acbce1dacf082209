"""Batches: requests that were asked together, and the moment at which their agent is released."""

from typing import Any, ClassVar

from sayso_core.change import Change, Record
from sayso_core.policy.gates import Gate
from sayso_core.policy.in_force import in_force
from sayso_core.protocol.ask import Plan, Run
from sayso_core.protocol.messages import Receipt, SubmitBatch, ticket_id
from sayso_core.requests.close import cancel
from sayso_core.requests.request import Request
from sayso_core.requests.submit import submit
from sayso_core.requests.timers import tick

HALTED = "Another item was declined, which halts the whole batch."


class Batch(Record):
    """Groups requests, and has a trigger. Each item keeps its own clock and its own reviewers."""

    kind: ClassVar[str] = "batch"

    agent: str
    message: str = ""
    """The id of the message that last asked for it."""
    title: str
    run: Run | None = None
    gate: str | None = None
    plan: Plan
    created: float
    items: list[str]
    undecided: list[str]
    """The items that the trigger still waits for."""
    approved: int = 0
    released: float | None = None
    closed: float | None = None
    """When it was released and its last item closed."""
    halted: str | None = None
    """Why nothing more can be claimed."""

    def lists(self) -> dict[str, float]:
        if self.closed:
            return {"closed": self.closed, "closed:batches": self.closed}
        scheduled = self.plan.trigger == "scheduled" and not self.released
        return {"due:clock": self.plan.release_at} if scheduled and self.plan.release_at else {}

    def log(self, change: Change, event: str, **details: Any) -> None:
        run = self.run and self.run.id
        change.log(self, event, batch=self.id, agent=self.agent, run=run, gate=self.gate, **details)


def submit_batch(change: Change, agent: str, message: SubmitBatch, at: float, place: float) -> None:
    """Open a batch that was queued at `at`, or rejoin the one that it repeats."""
    id = ticket_id(agent, message.seed)
    ids = [ticket_id(agent, item.seed) for item in message.items]
    if old := change.get(Batch, id):
        # A refusal binds nothing, so those items are asked again. The others only rejoin.
        # "Approve this page" names items by position, so no other item may take one's place.
        items = [] if old.message == message.mid or old.items != ids else change.all(Request, old.items)
        if not any(item.refused for item in items):
            return
        change.answers[agent, id] = None
    first = message.items[0].ask
    plan = _plan(message.plan, in_force(change).file.gate(first.gate))
    refusal = None
    if plan.trigger == "scheduled" and plan.release_at is None:
        refusal = f"The gate {first.gate} releases batches on a schedule; pass release_at=."
    about: dict[str, Any] = {"title": message.title, "run": first.run, "gate": first.gate, "plan": plan}
    change.put(
        Batch(id=id, agent=agent, message=message.mid, created=at, items=ids, undecided=[*ids], **about)
    )
    for position, item in enumerate(message.items):
        request = submit(
            change, agent, message.mid, item.seed, item.ask, at, batch=id, refusal=refusal, place=place
        )
        request.batches = list(dict.fromkeys([*request.batches, id]))
        request.position = position if request.batch == id else request.position
        change.put(request)
        tick(change, request)


def _plan(asked: Plan, gate: Gate | None) -> Plan:
    if gate is None:
        return asked
    plan = asked.model_copy(update=gate.batch.model_dump(exclude_none=True))
    if asked.on_reject == "halt":
        plan.on_reject = "halt"
    elif plan.on_reject == "escalate" and gate.batch.on_reject != "escalate":
        # Only the operator can let a deputy overrule a decline.
        plan.on_reject = "skip"
    return plan


def settle_batches(change: Change) -> None:
    """Halt, count and release the batches whose items this change has decided."""
    decided = _newly_decided(change)
    for request, batch in decided:
        if request.declined or (request.revoked and request.revoked.reviewer):
            halt(change, batch)
    # A cancellation halts nothing, so one more look finds all that the halts have closed.
    for request, batch in decided and _newly_decided(change):
        batch.undecided = [id for id in batch.undecided if id != request.id]
        batch.approved += request.approved and not request.revoked
        change.put(batch)
    for record in list(change.written.values()):
        if isinstance(record, Batch):
            _release(change, record)


def halt(change: Change, batch: Batch) -> None:
    """Stop a batch in which a person has said no to an item, if its plan is to halt."""
    if batch.plan.on_reject == "halt" and not batch.halted:
        batch.halted = HALTED
        change.put(batch)
        for item in change.all(Request, batch.undecided):
            cancel(change, item, "system", HALTED)


def _newly_decided(change: Change) -> list[tuple[Request, Batch]]:
    return [
        (record, batch)
        for record in list(change.written.values())
        if isinstance(record, Request) and record.batches and record.verdict
        for batch in change.all(Batch, record.batches)
        if record.id in batch.undecided
    ]


def _release(change: Change, batch: Batch) -> None:
    plan = batch.plan
    if plan.trigger == "scheduled" and plan.release_at:
        ready = change.now >= plan.release_at or batch.halted is not None
    else:
        # A count that can no longer be reached must not keep the agent waiting once all is answered.
        enough = {"any_approved": 1, "threshold": plan.count}.get(plan.trigger)
        ready = not batch.undecided or (enough is not None and batch.approved >= enough)
    if ready and not batch.released:
        batch.released = change.now
        change.answers[batch.agent, batch.id] = Receipt(message="released", data=batch.message)
        batch.log(change, "released", trigger=plan.trigger, approved=batch.approved)
    if batch.released and not (batch.undecided or batch.closed):
        batch.closed = change.now
