"""Planning the next calls on the chat platforms for what an outbox owes. It never changes a request."""

from msgspec import Struct

from sayso_core.change import Change
from sayso_core.outbox.owed import IN_USE_FOR, Outgoing, PostedCard, WithOutbox
from sayso_core.people.groups import next_hours
from sayso_core.people.person import Account, Person, name_of, whois
from sayso_core.people.reach import Find, Lookups, Platforms, accounts
from sayso_core.requests.request import Request


class Send(Struct):
    """Post a new message."""

    outgoing: Outgoing
    account: Account
    who: Person
    recover: bool = False
    """Only look for the message: it may have been sent already."""


class Redraw(Struct):
    """Bring a posted card up to date."""

    card: PostedCard
    who: Person


class Unreached(Struct):
    """Report to assignment that a person cannot be reached."""

    outgoing: Outgoing
    problem: str


Step = Find | Send | Redraw | Unreached


class Progress(Lookups):
    """What one delivery has found out so far."""

    searched: set[int] = set()
    """The outgoing messages that have been looked for in the chat's history."""
    put_off: set[object] = set()
    """The keys of the steps that must wait for a later delivery."""
    names: dict[str, str] = {}
    """What the people on a request's card are called. It is read with the plan, which saves a trip."""


def step_key(step: Step) -> object:
    if isinstance(step, Find):
        return step.email, step.platform
    return step.card.ref if isinstance(step, Redraw) else step.outgoing.number


def plan(change: Change, record: WithOutbox, platforms: Platforms, progress: Progress) -> list[Step]:
    """The steps that can be taken now. Drops the messages that have lost their point."""
    outbox, steps = record.outbox, list[Step]()
    stale = []
    for card in outbox.stale():
        if card.platform in platforms:
            stale.append(card)
        else:
            # Nobody can redraw or click it. Should its platform come back, a click adopts it again.
            outbox.posted.remove(card)
            _send_elsewhere(record, card.person)
    seen: set[int] = set()
    # Routing one message can add others, so the list is read afresh each time.
    while new := next((new for new in outbox.outgoing if new.number not in seen), None):
        seen.add(new.number)
        if new.latest and new.not_before <= change.now:
            begins = next_hours(change, whois(change, new.person), change.now)
            new.not_before = begins if change.now < begins <= new.latest else 0
        if new.not_before > change.now:
            continue
        step = _route(change, record, new, platforms, progress)
        if step is None:
            outbox.outgoing.remove(new)
        elif step not in steps:
            steps.append(step)
    for card in stale:
        if redraw_at(change, record, card) <= change.now:
            steps.append(Redraw(card, whois(change, card.person)))
    if steps and isinstance(record, Request):
        progress.names = {email: name_of(change, email) for email in record.named()}
    return [step for step in steps if step_key(step) not in progress.put_off] if progress.put_off else steps


def redraw_at(change: Change, record: WithOutbox, card: PostedCard) -> float:
    """When a stale card may be redrawn. One that can no longer be answered never waits."""
    # A time further ahead than that is from before the clock stepped back.
    waits = record.waits_for(card.person) and card.not_before <= change.now + IN_USE_FOR + 1
    return card.not_before if waits else 0


def _route(
    change: Change, record: WithOutbox, new: Outgoing, platforms: Platforms, progress: Progress
) -> Step | None:
    who = whois(change, new.person)
    unsure = record.outbox.maybe_sent_since is not None and new.number not in progress.searched
    unsure = unsure and new.kind != "file"
    if not (record.waits_for(new.person) or unsure):
        return None
    if who.id != new.person and not unsure:
        return Unreached(new, f"is the same person as {who.id}")
    found = accounts(change.now, who, platforms, progress)
    if isinstance(found, Find):
        return found
    if isinstance(found, str):
        return Unreached(new, found)
    if not new.platform:
        new.platform = found[0].platform
        for other in found[1:]:
            record.outbox.send(new.kind, new.person, other.platform, index=new.index, urgent=new.urgent)
        return Send(new, found[0], who, unsure)
    # They asked for it there, or chose both platforms.
    reach = who.reach.get(new.platform)
    usable = new.platform in platforms and (who.id, new.platform) not in progress.missed
    if usable and reach and reach.account and not reach.problem:
        return Send(new, reach.account, who, unsure)
    if new.kind == "card":
        _send_elsewhere(record, new.person)
    return None


def _send_elsewhere(record: WithOutbox, person: str) -> None:
    if not any(card.person == person for card in record.outbox.posted):
        record.outbox.send("card", person)
