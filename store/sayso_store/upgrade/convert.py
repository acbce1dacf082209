"""The transactions that turn one record of format 1 into format 2. Each does nothing the second time."""

from contextlib import suppress

from sayso_core.change import Change
from sayso_core.outbox.notices import REMINDER, Notice, notify
from sayso_core.outbox.owed import FileState, Outbox, Outgoing, PostedCard
from sayso_core.people.person import Person, whois
from sayso_core.policy.evaluation import evaluate
from sayso_core.policy.fields import Refused
from sayso_core.policy.in_force import RulesInForce, in_force
from sayso_core.policy.ledger import Ledger
from sayso_core.requests.batches import Batch
from sayso_core.requests.history import RAN_WITHIN, Declines, LastRun, name_action, remember_answer
from sayso_core.requests.request import Request
from sayso_core.stored import encode
from sayso_core.sweeps import sweep_queue
from sayso_store.upgrade.format1 import Mail, OldBatch, OldPerson, OldRequest

UNKNOWN_RULES = "format-1"
"""Stands for the version of a gates file that format 1 served, and did not store."""
_DERIVED = ("tier", "condition", "amount", "agents_limit")
"""The terms that format 1 did not keep. Left out, they would count as a change, and redraw every card."""
_OUTGOING = {"card": "card", "show": "card", "file": "file", "digest": "digest"}


def note_gates(change: Change) -> None:
    """Record that there were rules. No bot then starts without its file, and no command applies others."""
    rules = RulesInForce(version=UNKNOWN_RULES)
    if change.get(RulesInForce, rules.id) is None:
        change.put(rules)


def convert_person(change: Change, id: str) -> None:
    old = change.get(OldPerson, id)
    if old and old.mail:
        change.put(old.converted(Person, outbox=_outbox(old.mail)))
        for person in old.mail.owed_to("reroute"):
            sweep_queue(change, person)


def convert_request(change: Change, id: str) -> None:
    """Convert a request. People must have been converted by now, and batches not yet."""
    old = change.get(OldRequest, id)
    if not (old and old.mail):
        return
    request = old.converted(Request, outbox=_outbox(old.mail))
    shared = Mail()
    if batch := change.get(OldBatch, request.batch) if request.batch else None:
        request.position = next((at for at, entry in enumerate(batch.entries) if entry.id == id), 0)
        shared = shared if old.solo else batch.mail or shared
    if request.verdict is None:
        _carry_terms(change, request)
        _note_told(request, old.mail, shared)
        _note_files(request, old.mail, old.unsent_files)
    _owe_notices(change, request, old.mail if old.solo else shared)
    _recount_calibration(change, request)
    change.put(request)


def convert_batch(change: Change, id: str) -> None:
    """Convert a batch. Each of its cards becomes its reader's notice, unless it is up to date for good."""
    old = change.get(OldBatch, id)
    if not (old and old.mail):
        return
    batch = old.converted(
        Batch,
        items=[entry.id for entry in old.entries],
        undecided=[entry.id for entry in old.entries if entry.status is None],
        approved=sum(entry.status == "approved" for entry in old.entries),
    )
    change.put(batch)
    whole = _outbox(old.mail)
    for person in {card.person for card in whole.posted} | {new.person for new in whole.outgoing}:
        outbox = Outbox(card_version=whole.card_version)
        outbox.posted = [card for card in whole.posted if card.person == person]
        for new in whole.outgoing:
            if new.person == person:
                outbox.send("card", person, new.platform)
        if batch.undecided or outbox.owed:
            change.put(Notice(id=f"{person}/{id}", created=batch.created, outbox=outbox))


def recall_action(change: Change, id: str) -> None:
    """Give a converted request what depends on the gates file, and enter it in the history of its action.

    Closed requests must come in the order of their verdicts.
    """
    request = change.get(Request, id)
    if request is None or request.action:
        return
    asked = request.altered(ask=request.ask.model_copy(update={"payload": request.as_asked()}))
    name_action(change, asked)
    request.action, request.content = asked.action, asked.content
    change.put(request)
    verdict, claim, remembered_since = request.verdict, request.claim, change.now - (Declines.keep_for or 0)
    if verdict is None:
        # The sweep after a change of rules deals with a refusal, and with any other difference.
        with suppress(Refused):
            terms = evaluate(change, request.agent, request.ask, request.terms.caution, new=False).terms
            request.terms = request.terms.altered(**{name: getattr(terms, name) for name in _DERIVED})
    elif verdict.by == "reviewer" and not request.ask.question and verdict.at > remembered_since:
        remember_answer(change, request)
    if claim and claim.at > change.now - RAN_WITHIN:
        last = change.get(LastRun, request.content)
        change.put(LastRun(id=request.content, at=max(claim.at, last.at if last else 0)))


def _outbox(mail: Mail) -> Outbox:
    """The outbox for this mail. Messages keep their numbers, by which a lost post is found."""
    return Outbox(
        card_version=mail.look,
        posted=[
            PostedCard(
                person=c.person,
                platform=c.platform,
                ref=c.ref,
                card_version=c.look,
                at=c.at,
                shrink=c.shrink,
                moved=c.moved,
            )
            for c in mail.copies
        ],
        outgoing=[
            Outgoing.decode(encode(errand.altered(kind=_OUTGOING[errand.kind])))
            for errand in mail.errands
            if errand.kind in _OUTGOING
        ],
        issued=mail.issued,
        lease_owner=mail.courier,
        due=mail.due,
        maybe_sent_since=mail.doubt,
        failures=mail.failures,
    )


def _carry_terms(change: Change, request: Request) -> None:
    """Carry over the caution that format 1 kept in `because`, so that a "halt" stays one under any rules."""
    terms = request.terms
    terms.rules = in_force(change).version
    if terms.because and not terms.because.startswith("The gate "):
        terms.caution = terms.because


def _note_told(request: Request, own: Mail, shared: Mail) -> None:
    """Record who has heard of an open request, so that nobody is told of it again."""
    outbox = request.outbox
    for person in request.holders():
        outbox.told[person] = (
            "card" if own.reaches(person) else "batch" if shared.reaches(person) else "digest"
        )
    for copy in [*own.cards(), *shared.cards()]:
        if copy.person in request.readers():
            outbox.shown[copy.person] = min(copy.at, outbox.shown.get(copy.person, copy.at))


def _note_files(request: Request, mail: Mail, unsent: list[str]) -> None:
    """Record how far each file has come. Format 1 did not say for whom one failed, or who accepted one."""
    owed = {
        (errand.person, errand.platform, errand.index) for errand in mail.errands if errand.kind == "file"
    }
    for copy in mail.cards():
        sent: FileState = "arrived" if copy.platform == "slack" else "offered"
        for index in request.files_missing(copy.person):
            if (copy.person, copy.platform, index) not in owed:
                failed = request.ask.attachments[index].name in unsent
                request.outbox.files.setdefault(copy.person, {})[index] = "failed" if failed else sent
    if any(map(request.files_missing, request.holders())):
        # Its cards offer an approval that would be refused.
        request.outbox.card_version += 1


def _owe_notices(change: Change, request: Request, mail: Mail) -> None:
    """Turn the reminders and the word of an ending that were still to be sent into notices."""
    if verdict := request.verdict:
        for person in mail.owed_to(verdict.status):
            verdict.told = whois(change, person).id
            _notify(change, verdict.told, verdict.status, verdict.at)
        return
    for person in mail.owed_to("reminder"):
        if request.waits_for(person) and (seat := request.seat(person)):
            seat.reminded[person] = change.now
            _notify(change, person, REMINDER, change.now)


def _notify(change: Change, person: str, topic: str, since: float) -> None:
    notice = notify(change, person, topic, buried_before=change.now, latest=0)
    # A notice lists what has happened since it was created.
    notice.created = min(notice.created, since)
    change.put(notice)


def _recount_calibration(change: Change, request: Request) -> None:
    """Take a request out of its gate's calibration unless a person approved it. Format 1 counted all."""
    verdict = request.verdict
    counted = request.terms.calibrating and (verdict is None or verdict.by == "reviewer")
    if counted and (request.ask.question or not request.approved):
        for counts in change.all(Ledger, [request.ask.gate or ""]):
            counts.calibrated = max(0, counts.calibrated - 1)
            change.put(counts)
