"""Erasing what agents and people wrote in a request. Who decided it, how and when, stays."""

from collections.abc import Callable, Container, Sequence
from functools import partial
from typing import Any, ClassVar

from sayso_core.change import Change, Record
from sayso_core.model import short_hash
from sayso_core.outbox.notices import INBOX, Notice, refresh
from sayso_core.people.groups import is_group, members_of
from sayso_core.people.person import whois
from sayso_core.policy.terms import Terms
from sayso_core.protocol.ask import Ask
from sayso_core.protocol.decision import By
from sayso_core.requests.batches import Batch
from sayso_core.requests.close import amend, cancel, decision
from sayso_core.requests.grants import Grant, end_grant, scope
from sayso_core.requests.history import STANDS_FOR, Declines, LastDecline
from sayso_core.requests.request import Earlier, Request
from sayso_core.requests.revoke import revoke
from sayso_core.requests.submit import Case, file_name
from sayso_core.retention import retire_key
from sayso_core.search import Search

ERASED = "[erased]"
REASON = "The operator has erased this request."
UNFINISHED = "erasures"
"""The list of the erasures that have begun and not ended."""


class Erasure(Record):
    """Some of the requests and batches of an erasure that is under way. It never holds the text."""

    kind: ClassVar[str] = "erasure"
    requests: list[str] = []
    batches: list[str] = []
    followers: list[str] = []
    """The names of other requests, whose cards quote one of these."""
    due: float = 0
    """When the worker finishes it, unless the command has."""

    def lists(self) -> dict[str, float]:
        return {UNFINISHED: self.due}

    def steps(self) -> dict[str, Callable[[Change], None]]:
        """The name of each record that it erases from, with the transaction for that."""
        steps = dict.fromkeys(self.followers, forget_earlier)
        steps |= {f"{Batch.kind}:{id}": erase_batch for id in self.batches}
        steps |= {f"{Request.kind}:{id}": erase_request for id in self.requests}
        return {name: partial(step, name=name) for name, step in steps.items()}


class _BriefDecline(LastDecline):
    """A decline that is kept only while it stops rules from approving. Its id is a hash of the action."""

    keep_for: ClassVar[int | None] = STANDS_FOR


def words_of(ask: dict[str, Any]) -> list[Any]:
    """What the agent wrote in an ask, as it is logged."""
    plain = ("title", "payload", "target", "why", "reversal", "key", "editable", "choices")
    files = (file["name"] for file in ask.get("attachments", ()))
    return [*map(ask.get, plain), *(ask.get("run") or {}).values(), *files]


def words_in(request: Request) -> list[Any]:
    """What the agent and the reviewers wrote in a request, apart from its files."""
    said: list[Any] = [(vote.guidance, vote.note) for vote in request.votes]
    said += [request.verdict.reason, request.verdict.answer] if request.verdict else []
    note = request.claim and request.claim.note
    return [*words_of(request.ask.model_dump(mode="json")), request.as_asked(), note, *said]


def begin(change: Change, erasure: Erasure, by: By = "operator") -> None:
    change.put(erasure)
    change.log(erasure, "erased", by=by, requests=erasure.requests, batches=erasure.batches or None)


def begin_again(change: Change, lost: Erasure) -> None:
    """Have the worker repeat an erasure that a rollback may have undone."""
    again = lost.altered(due=0)
    change.put(again) if change.get(Erasure, lost.id) else begin(change, again, "system")


def put_off(change: Change, name: str, seconds: float) -> None:
    if erasure := change.get(Erasure, name.partition(":")[2]):
        erasure.due = change.now + seconds
        change.put(erasure)


def erase_request(change: Change, name: str) -> None:
    """Erase a request, having cancelled it or revoked its approval. If it was approved, its key is spent."""
    request = change.get(Request, name.partition(":")[2])
    if request is None or request.erased:
        return
    cancelled = cancel(change, request, "operator", REASON)
    revoke(change, request, "operator")
    retire_key(change, request)
    change.files |= {file_name(request.id, index): None for index in range(len(request.ask.attachments))}
    inboxes = _listed_for(change, request)
    if (id := scope(request)) and (grant := change.get(Grant, id)):
        inboxes.add(grant.by)
        end_grant(change, grant, "a request that it covers was erased")
        change.drop(grant)
    if request.ask.run and request.ask.run.case:
        forget_case(change, case_name(request.agent, request.ask.run.case))
    _blank(request)
    request.update(change)
    if cancelled:
        change.answers[request.agent, request.id] = decision(request)
    else:
        amend(change, request)
    # An inbox shows what it listed until it is next drawn, however long ago that was.
    for inbox in change.all(Notice, (f"{person}/{INBOX}" for person in sorted(inboxes))):
        inbox.outbox.card_version += 1
        change.put(inbox)


def _listed_for(change: Change, request: Request) -> set[str]:
    """Whose inbox may have listed a request: its readers', its author's, and those of its groups' members."""
    held = (party for seat in request.seats for party in (seat.holder, *seat.trail))
    groups = set(filter(is_group, [*request.terms.reviewers, *held]))
    members = (email for group in groups for email in members_of(change, group) or ())
    return {whois(change, email).id for email in (*request.named(), *members)} | set(request.readers())


def _blank(request: Request) -> None:
    ask, terms, verdict = request.ask, request.terms, request.verdict
    assert verdict
    request.erased = True
    request.ask = Ask(title=ERASED, gate=ask.gate, question=ask.question, key=ask.key and ERASED)
    request.terms = Terms(
        rules=terms.rules,
        tier=terms.tier,
        reviewers=terms.reviewers,
        quorum=terms.quorum,
        valid_for=terms.valid_for,
    )
    request.earlier = request.edited = request.excerpt = None
    request.action = request.content = ""
    verdict.reason, verdict.guidance = REASON, None
    verdict.answer = None if verdict.answer is None else ERASED
    if request.revoked:
        request.revoked.reason = REASON
    for vote in request.votes:
        vote.guidance = vote.note = None
    if request.claim:
        # An agent that has claimed it needs no word of its approval.
        request.claim.note, request.webhook = None, None if request.webhook == "due" else request.webhook
    request.outbox.files = {}
    request.outbox.outgoing = [new for new in request.outbox.outgoing if new.kind != "file"]


def erase_batch(change: Change, name: str) -> None:
    """Erase a batch's own words. Its items are erased one by one, if at all."""
    if batch := change.get(Batch, name.partition(":")[2]):
        batch.title, batch.run, batch.plan.fields = ERASED, None, []
        change.put(batch)
        for person in {person for item in change.all(Request, batch.items) for person in item.readers()}:
            refresh(change, person, batch.id)


def forget_earlier(change: Change, name: str) -> None:
    """Have a request show only that an erased one was declined before it."""
    if (request := change.get(Request, name.partition(":")[2])) and request.earlier:
        request.earlier = Earlier(reviewer=request.earlier.reviewer, guidance=ERASED, changes=[ERASED])
        request.update(change)


def forget_declines(change: Change, name: str, requests: Container[str], search: Search) -> None:
    """Take erased requests out of a record of past declines."""
    kind, _, id = name.partition(":")
    if kind == LastDecline.kind:
        if (last := change.get(LastDecline, id)) and last.request in requests:
            stands = last.at > change.now - STANDS_FOR
            change.put(_BriefDecline(**last.as_json())) if stands else change.drop(last)
    elif past := change.get(Declines, id):
        kept = [
            d for d in past.declines if not (d.request in requests or search.finds([d.title, d.guidance]))
        ]
        if kept != past.declines:
            past.declines = kept
            change.put(past) if kept else change.drop(past)


def case_name(agent: str, case: str) -> str:
    return f"{Case.kind}:{short_hash(agent, case)}"


def forget_case(change: Change, name: str) -> None:
    if case := change.get(Case, name.partition(":")[2]):
        change.drop(case)


def finish(change: Change, names: Sequence[str]) -> None:
    for erasure in change.all(Erasure, (name.partition(":")[2] for name in names)):
        change.drop(erasure)
