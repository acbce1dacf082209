"""Removing requests and batches that ended long ago."""

from sayso_core.change import Change
from sayso_core.outbox.notices import Notice
from sayso_core.policy.in_force import pause_on
from sayso_core.requests.batches import Batch
from sayso_core.requests.request import Request
from sayso_core.requests.submit import Key, file_name, key_id


def purge(change: Change, name: str, before: float = float("inf")) -> bool:
    """Remove a record that ended by `before` and that nothing needs. An approved key leaves a mark."""
    kind, _, id = name.partition(":")
    record = change.get(Batch, id) if kind == Batch.kind else change.get(Request, id)
    if isinstance(record, Batch):
        # A batch is what keeps its halted items from being claimed.
        items = change.all(Request, record.items)
        needed = any(_needed(change, item, before) for item in items if record.id in item.batches)
        people = {person for item in items for person in item.readers()}
        notices = change.all(Notice, (f"{person}/{id}" for person in sorted(people)))
        if needed or record.closed is None or record.closed > before or any(n.outbox.owed for n in notices):
            return False
        for notice in notices:
            change.drop(notice)
    elif isinstance(record, Request):
        if _needed(change, record, before) or change.all(Batch, record.batches):
            return False
        retire_key(change, record)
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
    paused = request.paused or pause_on(change, request.agent, request.ask.gate)
    claimable = request.approved and not request.revoked and (paused or change.now <= request.valid_until())
    return bool(claimable) or verdict.at > before


def retire_key(change: Change, request: Request) -> None:
    """Spend the key of an approved request, and free any other."""
    key = change.get(Key, key_id(request.agent, request.ask.key)) if request.ask.key else None
    # The refusal of a spent key's replay has the first request's id, and must not take the mark along.
    if key is None or key.request != request.id or key.spent:
        return
    if request.approved:
        key.spent = True
        change.put(key)
    else:
        change.drop(key)
