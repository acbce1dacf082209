"""From what a record owes to the next calls on the chat platforms, and from their results back."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from sayso_core.change import Change
from sayso_core.model import short_hash
from sayso_core.outbox.owed import Copy, Outgoing, WithOutbox
from sayso_core.outbox.platform import Account, Ref
from sayso_core.people.person import EXTRA, Person, digest_arrived, whois
from sayso_core.requests.assign import absent, rename
from sayso_core.requests.batches import follow
from sayso_core.requests.request import Batch, FileState, Request

RECHECK_MISSES_AFTER = 600
SMALLEST = 4
"""How many times a refused card is halved before giving up."""

Platforms = Mapping[str, float]
"""In order of preference, each with the seconds for which what it said about a person can be trusted."""


@dataclass
class Find:
    email: str
    platform: str


@dataclass
class Send:
    errand: Outgoing
    account: Account
    who: Person
    recover: bool = False
    """Only look for it: it may have been sent already."""


@dataclass
class Update:
    copy: Copy
    who: Person


Step = Find | Send | Update


@dataclass
class Round:
    """What one delivery has found out so far."""

    missed: dict[tuple[str, str], str] = field(default_factory=dict)
    """Why a person cannot be reached on a platform."""
    asked: set[tuple[str, str]] = field(default_factory=set)
    """Who has been looked up. If that failed, what is on record will do."""
    failed: set[object] = field(default_factory=set)
    """The steps that met an outage."""
    searched: set[int] = field(default_factory=set)
    held: set[object] = field(default_factory=set)
    """The steps that must wait for a later delivery."""


def step_key(step: Step) -> object:
    if isinstance(step, Find):
        return step.email, step.platform
    return step.errand.number if isinstance(step, Send) else step.copy.ref


def accounts(now: float, who: Person, platforms: Platforms, round: Round) -> list[Account] | Find | str:
    """Where this person's messages go; or what to look up first; or why they cannot be reached."""
    wanted = [name for name in who.preferences.platforms if name in platforms]
    found, problems = list[Account](), list[str]()
    postponed: Find | None = None
    somewhere = any(reach.account and not reach.problem for reach in who.reach.values())
    for name in dict.fromkeys([*wanted, *platforms]):
        if found and name not in wanted:
            break
        reach, key = who.reach.get(name), (who.id, name)
        age = now - reach.checked if reach else 0
        if key in round.missed:
            problems.append(round.missed[key])
        elif reach and reach.account and not reach.problem and (age < platforms[name] or key in round.asked):
            found.append(reach.account)
        elif reach and reach.problem and somewhere and age < RECHECK_MISSES_AFTER:
            problems.append(reach.problem)
        elif key in round.failed and name not in wanted:
            # One platform's outage must not hold the cards of those who are on another.
            postponed = postponed or Find(who.id, name)
        else:
            return Find(who.id, name)
    return found or postponed or " and ".join(problems)


def plan(change: Change, record: WithOutbox, platforms: Platforms, round: Round) -> list[Step]:
    """The steps that can be taken now. Hands on what cannot be delivered, and drops what is moot."""
    mail, steps = record.outbox, list[Step]()
    for lost in [copy for copy in mail.stale() if copy.platform not in platforms]:
        # Nobody can redraw or click it. Should its platform come back, a click adopts it again.
        mail.copies.remove(lost)
        if not any(copy.person == lost.person for copy in mail.copies):
            mail.send("card", lost.person, index=lost.index)
    seen: set[int] = set()
    # Handing on adds errands, so the list is read afresh each time.
    while errand := next((errand for errand in mail.errands if errand.number not in seen), None):
        seen.add(errand.number)
        step = _route(change, record, errand, platforms, round)
        if step is None:
            mail.errands.remove(errand)
        elif step not in steps:
            steps.append(step)
    steps += [Update(copy, whois(change, copy.person)) for copy in mail.stale()]
    return [step for step in steps if step_key(step) not in round.held]


def _route(
    change: Change, record: WithOutbox, errand: Outgoing, platforms: Platforms, round: Round
) -> Step | None:
    who = whois(change, errand.person)
    if errand.kind == "reroute":
        return Send(errand, Account("", "", who.id, ""), who)
    subject = record if isinstance(record, Request | Batch) else None
    holds = subject is not None and errand.person in subject.holders()
    doubtful = (
        record.outbox.doubt is not None and errand.number not in round.searched and errand.kind != "file"
    )
    if errand.kind in ("card", "reminder", "file") and not holds and not doubtful:
        return None
    if subject and holds and who.id != errand.person and not doubtful:
        rename(change, subject, errand.person, who.id)
        follow(change)
        return None
    if subject and holds and who.away(change.now) and errand.kind != "show" and not doubtful:
        absent(change, subject, errand.person, "is away")
        return None

    found = accounts(change.now, who, platforms, round)
    if isinstance(found, Find):
        return found
    if isinstance(found, str):
        if subject and holds:
            absent(change, subject, errand.person, found)
        elif errand.kind == "digest":
            # For a request with no deadline, nothing else would find out that its reviewer is gone.
            record.outbox.send("reroute", errand.person)
        return None
    if errand.platform:
        # They asked for it there, or chose both platforms.
        reach = who.reach.get(errand.platform)
        usable = errand.platform in platforms and (who.id, errand.platform) not in round.missed
        account = reach.account if usable and reach and not reach.problem else None
        if account is None:
            if errand.kind == "card" and not any(
                copy.person == errand.person for copy in record.outbox.posted
            ):
                record.outbox.send("card", errand.person, index=errand.index)
            return None
        return Send(errand, account, who, doubtful)
    if errand.kind == "card" and who.preferences.cards == "digest":
        return None
    errand.platform = found[0].platform
    for other in found[1:]:
        record.outbox.send(errand.kind, errand.person, other.platform, errand.index)
    return Send(errand, found[0], who, doubtful)


def finish(record: WithOutbox, number: int) -> Outgoing | None:
    """Take an errand off the list. None if it is no longer there."""
    errand = next((errand for errand in record.outbox.outgoing if errand.number == number), None)
    if errand:
        record.outbox.outgoing.remove(errand)
    return errand


def posted(change: Change, record: WithOutbox, errand: Outgoing, ref: Ref, look: int) -> None:
    """Record a new message. A card takes the place of the person's earlier ones on that platform."""
    mail = record.outbox
    finish(record, errand.number)
    details = {"person": errand.person, "platform": errand.platform, "message": ref.id}
    if errand.kind not in ("card", "show"):
        note(change, record, "sent", kind=errand.kind, **details)
        if isinstance(record, Person) and errand.index != EXTRA:
            digest_arrived(change, record)
        return
    earlier = [c for c in mail.copies if (c.person, c.platform) == (errand.person, errand.platform)]
    copy = adopt(change, record, errand.person, errand.platform, ref)
    copy.look, copy.index, copy.shrink = look, errand.index, errand.shrink
    for other in earlier:
        if other is not copy:
            other.moved, copy.at = True, min(copy.at, other.at)
    note(change, record, "shown", **details)
    items = (
        [entry.id for entry in record.entries if errand.person in entry.holders]
        if isinstance(record, Batch)
        else []
    )
    for request in [record] if isinstance(record, Request) else change.all(Request, items):
        if errand.person not in request.shown:
            request.shown[errand.person] = change.now
            change.put(request)
    if isinstance(record, Request) and not any(other is not copy for other in earlier):
        send_files(record, errand.person, errand.platform)


def send_files(request: Request, person: str, platform: str) -> None:
    """Owe this person each attachment that they cannot open yet."""
    for index in request.files_missing(person):
        request.files.get(person, {}).pop(index, None)
        request.outbox.send("file", person, platform, index)


def adopt(change: Change, record: WithOutbox, email: str, platform: str, ref: Ref) -> Copy:
    """The card at this place. One that is not on record, such as the twin of a lost post, is redrawn."""
    copy = record.outbox.copy_at(ref)
    if copy is None:
        copy = Copy(person=email, platform=platform, ref=ref, look=-1, at=change.now)
        record.outbox.posted.append(copy)
        change.put(record)
    return copy


def note(change: Change, record: WithOutbox, event: str, **details: object) -> None:
    if isinstance(record, Request):
        record.log(change, event, revision=record.revision, **details)
    elif isinstance(record, Batch):
        items = [entry.id for entry in record.entries if details["person"] in entry.readers]
        record.log(change, event, requests=items, **details)
    else:
        change.log(record, event, **details)


def redrawn(change: Change, record: WithOutbox, copy: Copy, look: int) -> None:
    """If its reader has turned the page meanwhile, it is still out of date."""
    now = record.outbox.copy_at(copy.ref)
    if now and now.index == copy.index:
        now.look = look


def let_go(change: Change, record: WithOutbox, copy: Copy) -> None:
    """Stop keeping a card up to date."""
    if now := record.outbox.copy_at(copy.ref):
        record.outbox.posted.remove(now)


def shrink_card(change: Change, record: WithOutbox, copy: Copy) -> None:
    if now := record.outbox.copy_at(copy.ref):
        now.shrink += 1


def shrink_errand(change: Change, record: WithOutbox, number: int) -> None:
    for errand in record.outbox.outgoing:
        if errand.number == number:
            errand.shrink = min(errand.shrink + 1, SMALLEST)


def failed(change: Change, record: WithOutbox, step: Step, doubt: float | None) -> None:
    """`doubt` is when the call began, if it may have gone through all the same."""
    record.outbox.failures += 1
    if doubt and isinstance(step, Send) and not step.recover:
        record.outbox.doubt = record.outbox.doubt or doubt


def file_went(
    change: Change, request: Request, person: str, platform: str, index: int, state: FileState
) -> None:
    """Record how far an attachment has come. One that has arrived stays so."""
    if index in request.files_missing(person):
        request.files.setdefault(person, {})[index] = state
        request.outbox.card_version += 1
        change.put(request)
        name = request.ask.attachments[index].name
        note(change, request, f"file_{state}", person=person, platform=platform, file=name)


def tag(record: WithOutbox) -> str:
    """Marks this record's messages on a platform, without naming anyone."""
    return short_hash(record.name, str(record.created))
