"""Recording in an outbox what came of each call on a chat platform."""

from collections.abc import Callable, Iterable

from sayso_core.change import Change
from sayso_core.model import short_hash
from sayso_core.outbox.notices import EDIT_EVERY, Notice
from sayso_core.outbox.owed import FileState, Outgoing, PostedCard, Ref, WithOutbox
from sayso_core.outbox.plan import Send, Step, Unreached
from sayso_core.people.digest import EXTRA, digest_arrived
from sayso_core.people.person import Person
from sayso_core.requests.assign import unreachable
from sayso_core.requests.batches import Batch
from sayso_core.requests.request import Request
from sayso_core.requests.silence import may_go_ahead

Result = Callable[[Change, WithOutbox], object]
"""What a step leaves to be recorded. One that changes more than the outbox puts the record."""
SMALLEST = 4
"""How many times a refused card is halved before giving up."""


def keep(change: Change, read: WithOutbox, results: Iterable[Result]) -> None:
    """Record what came of a round of steps, on the record as it is by now."""
    if (record := change.get(type(read), read.id)) is None:
        return
    for result in results:
        result(change, record)
    name, outbox = record.name, record.outbox
    settled = not (name in change.written or outbox.outgoing or outbox.lanes)
    change.put(record)
    if settled and isinstance(record, Request):
        # Only its cards have changed, so there is nothing to announce.
        places = change.placed[name] = change.listed[name].copy()
        places.pop("due:outbox", None)


def tag(record: WithOutbox, outgoing: Outgoing) -> str:
    """Marks one message on its platform, without naming anyone."""
    return f"{short_hash(record.name, str(record.created))}-{outgoing.number}"


def finish(change: Change, record: WithOutbox, outgoing: Outgoing) -> None:
    """Stop owing a message."""
    record.outbox.outgoing = [other for other in record.outbox.outgoing if other.number != outgoing.number]


def posted(change: Change, record: WithOutbox, outgoing: Outgoing, ref: Ref, card_version: int) -> None:
    """Record a new message. A card takes the place of the person's earlier ones on that platform."""
    outbox, person, platform = record.outbox, outgoing.person, outgoing.platform
    finish(change, record, outgoing)
    details = {"person": person, "platform": platform, "message": ref.id}
    if isinstance(record, Person):
        record.log(change, "sent", kind="digest", **details)
        if outgoing.index != EXTRA:
            digest_arrived(change, record)
        return
    card = outbox.adopt(person, platform, ref, change.now)
    card.card_version, card.shrink = card_version, outgoing.shrink
    for other in outbox.posted:
        other.moved |= other is not card and (other.person, other.platform) == (person, platform)
    if isinstance(record, Request):
        record.log(change, "shown", revision=record.revision, **details)
        outbox.shown.setdefault(person, change.now)
        record.send_files(person, platform)
    elif isinstance(record, Notice):
        about = change.get(Batch, record.topic) or record
        about.log(change, "sent", **details | record.mention())
        card.not_before = max(card.not_before, change.now + _pause(change))
        if isinstance(about, Batch):
            _warned(change, about, person)


def _warned(change: Change, batch: Batch, person: str) -> None:
    """Count a batch's message as showing a person's items, if it says that they go ahead.

    It has the deadline of the first that is open, so it warns of none behind one that will not go ahead.
    """
    if not any(item.terms.on_timeout == "proceed" for item in change.all(Request, batch.undecided[:1])):
        return
    theirs = [item for item in change.all(Request, batch.undecided) if item.waits_for(person)]
    for item in sorted(theirs, key=lambda item: (item.deadline or 0, item.position)):
        if item.paused or not may_go_ahead(item):
            return
        item.outbox.shown.setdefault(person, change.now)
        change.put(item)


def redrawn(change: Change, record: WithOutbox, card: PostedCard, card_version: int) -> None:
    if current := record.outbox.card_at(card.ref):
        current.card_version = card_version
        if isinstance(record, Notice):
            current.not_before = max(current.not_before, change.now + _pause(change))


def _pause(change: Change) -> float:
    return EDIT_EVERY if change.setup.pacing else 0


def let_go(change: Change, record: WithOutbox, card: PostedCard) -> None:
    """Stop keeping a card up to date."""
    if current := record.outbox.card_at(card.ref):
        record.outbox.posted.remove(current)


def shrink_card(change: Change, record: WithOutbox, card: PostedCard) -> None:
    if current := record.outbox.card_at(card.ref):
        current.shrink += 1


def shrink_outgoing(change: Change, record: WithOutbox, outgoing: Outgoing) -> None:
    for current in record.outbox.outgoing:
        if current.number == outgoing.number:
            current.shrink = min(current.shrink + 1, SMALLEST)


def failed(change: Change, record: WithOutbox, step: Step, maybe_sent_at: float | None) -> None:
    """Count a failed call. `maybe_sent_at` is when it began, if it may have gone through all the same."""
    record.outbox.failures += 1
    if maybe_sent_at and isinstance(step, Send) and not step.recover:
        record.outbox.maybe_sent_since = record.outbox.maybe_sent_since or maybe_sent_at


def unreached(change: Change, record: WithOutbox, step: Unreached) -> None:
    """Stop owing a message to someone who cannot be reached, and tell assignment."""
    finish(change, record, step.outgoing)
    change.put(record)
    unreachable(change, record, step.outgoing.person, step.problem)


def file_went(
    change: Change, request: Request, person: str, platform: str, index: int, state: FileState
) -> None:
    """Record how far an attachment has come. One that has arrived stays so."""
    if index in request.files_missing(person):
        request.outbox.files.setdefault(person, {})[index] = state
        name = request.ask.attachments[index].name
        request.update(change, f"file_{state}", person=person, platform=platform, file=name)
