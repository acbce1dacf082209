"""Batches: many requests on one card, and the moment at which the agent is released."""

from sayso_core.change import Change
from sayso_core.policy.gates import Gate
from sayso_core.policy.in_force import in_force
from sayso_core.protocol.ask import Plan
from sayso_core.protocol.messages import Receipt, SubmitBatch, ticket_id
from sayso_core.requests.close import cancel
from sayso_core.requests.request import Batch, Entry, Request
from sayso_core.requests.silence import may_go_ahead
from sayso_core.requests.submit import submit
from sayso_core.requests.timers import tick


def submit_batch(change: Change, agent: str, message: SubmitBatch, at: float) -> None:
    id = ticket_id(agent, message.seed)
    if old := change.get(Batch, id):
        # A refusal binds nothing, so those items are asked again. The others only rejoin.
        if old.message == message.mid or not any(entry.status == "refused" for entry in old.entries):
            return
        change.answers[agent, id] = None
    first = message.items[0].ask
    plan = _plan(message.plan, in_force(change).file.gates.get(first.gate or ""))
    refusal = None
    if plan.trigger == "scheduled" and plan.release_at is None:
        refusal = f"The gate {first.gate} releases batches on a schedule; pass release_at=."
    batch = Batch(
        id=id,
        agent=agent,
        title=message.title,
        run=first.run,
        gate=first.gate,
        plan=plan,
        entries=[],
        created=at,
        message=message.mid,
    )
    if old:
        batch.outbox, batch.halted = old.outbox, old.halted
    change.put(batch)
    for item in message.items:
        request = submit(change, agent, message.mid, item.seed, item.ask, at, batch=id, refusal=refusal)
        request.batches = list(dict.fromkeys([*request.batches, id]))
        change.put(request)
        batch.entries.append(Entry(id=request.id))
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


def tick_batch(change: Change, batch: Batch) -> None:
    due = [entry.id for entry in batch.entries if entry.tick and entry.tick <= change.now]
    for request in change.all(Request, due):
        tick(change, request)
    change.put(batch)


def follow(change: Change) -> None:
    """Bring each batch in step with its items that this change has touched. Runs after every rule."""
    ids = [id for record in change.written.values() if isinstance(record, Request) for id in record.batches]
    ids += [record.id for record in change.written.values() if isinstance(record, Batch)]
    for batch in change.all(Batch, dict.fromkeys(ids)):
        _copy_entries(change, batch)
        declined = any(entry.status == "declined" for entry in batch.entries)
        if declined and batch.plan.on_reject == "halt" and not batch.halted:
            batch.halted = "Another item was declined, which halts the whole batch."
            change.put(batch)
            for request in change.all(Request, [entry.id for entry in batch.entries if not entry.status]):
                cancel(change, request, "system", batch.halted)
            return follow(change)
        _release(change, batch)
    return None


def _copy_entries(change: Change, batch: Batch) -> None:
    for index, entry in enumerate(batch.entries):
        request = change.written.get(f"{Request.kind}:{entry.id}")
        if not isinstance(request, Request) or batch.id not in request.batches:
            continue
        for email in request.holders():
            if email not in entry.holders:
                batch.outbox.send("card", email, index=index)
        if entry.look != request.outbox.card_version:
            batch.outbox.card_version += 1
        entry.status = request.verdict.status if request.verdict else None
        entry.holders, entry.readers = request.holders(), request.readers()
        entry.tick, entry.look = None if request.held_at else request.next_tick(), request.outbox.card_version
        entry.deadline, entry.proceeds = request.deadline, may_go_ahead(request)
        change.put(batch)


def _release(change: Change, batch: Batch) -> None:
    plan = batch.plan
    approved = sum(entry.status == "approved" for entry in batch.entries)
    finished = all(entry.status for entry in batch.entries)
    if plan.trigger == "scheduled" and plan.release_at:
        ready = change.now >= plan.release_at or batch.halted is not None
    else:
        # A count that can no longer be reached must not keep the agent waiting once all is answered.
        enough = {"any_approved": 1, "threshold": plan.count}.get(plan.trigger)
        ready = finished or (enough is not None and approved >= enough)
    if ready and not batch.released:
        batch.released = change.now
        change.answers[batch.agent, batch.id] = Receipt(message="released")
        batch.log(change, "released", trigger=plan.trigger, approved=approved)
        change.put(batch)
    if finished and batch.released and not batch.closed:
        batch.closed = change.now
        change.put(batch)
