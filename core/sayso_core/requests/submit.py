"""Opening a request: keys, the operator's rules, and who gets it."""

import hashlib
from collections.abc import Sequence
from typing import Any, ClassVar

from pydantic_core import to_json

from sayso_core.change import Change, Record
from sayso_core.model import short_hash
from sayso_core.policy.evaluation import Ruling, evaluate
from sayso_core.policy.fields import Refused
from sayso_core.policy.in_force import in_force, pause_on
from sayso_core.protocol.ask import Ask
from sayso_core.protocol.messages import ticket_id
from sayso_core.requests.assign import seat_reviewers
from sayso_core.requests.close import approve_by_rule, cancel, close
from sayso_core.requests.grants import grant_for, use_grant
from sayso_core.requests.history import (
    declined_lately,
    earlier_decline,
    last_run,
    name_action,
    stop_after_two,
)
from sayso_core.requests.request import Excerpt, Request
from sayso_core.requests.rollback import recheck
from sayso_core.text import DAY, clip, span

BACKLOG_AFTER = 1.0
"""An ask that has been queued for more seconds than this may have been withdrawn further down the queue."""
KEPT_WHOLE, EXCERPT = 2000, 300
"""A refused ask of more bytes than the first is cut to texts of as many characters as the second."""
REPLACED = "A newer request with the same key took its place."


class Key(Record):
    """Which request an agent's key stands for."""

    kind: ClassVar[str] = "key"
    request: str
    spent: bool = False
    """That request was approved and has since been purged."""
    place: float = 0
    """Where the latest ask for that request stood in its agent's queue, or 0 if it came another way."""


class Case(Record):
    """The author of an agent's latest run on a case."""

    kind: ClassVar[str] = "case"
    keep_for: ClassVar[int | None] = 730 * DAY
    author: str
    run: str


def key_id(agent: str, key: str) -> str:
    return short_hash(agent, key)


def file_name(request: str, index: int) -> str:
    return f"file:{request}:{index}"


def submit(
    change: Change,
    agent: str,
    mid: str,
    seed: str,
    ask: Ask,
    at: float,
    files: Sequence[bytes] = (),
    batch: str | None = None,
    refusal: str | None = None,
    place: float = 0,
) -> Request:
    """Open a request that was queued at `at`, or rejoin the one that it repeats."""
    id = ticket_id(agent, seed)
    old = change.get(Request, id)
    key = change.get(Key, key_id(agent, ask.key)) if ask.key else None
    if old and not _asks_anew(old, mid, ask):
        if key and key.request == id and ask.replace and old.message != mid and place > key.place:
            key.place = place
            change.put(key)
        return old
    current = change.get(Request, key.request) if key else None

    request = Request(id=id, agent=agent, message=mid, ask=_with_author(change, agent, ask), created=at)
    request.batches, request.terms.rules = [batch] if batch else [], in_force(change).version
    name_action(change, request)
    if old:
        _take_place(request, old)
    if ask.key:
        change.answers[agent, id] = None
    change.put(request)

    if error := _key_error(ask, key, current):
        _log_refused(change, request)
        close(change, request, "refused", "system", error[1], error=error[0])
        return request
    if pause := pause_on(change, agent, ask.gate):
        # The key stays as it was, and so does a request that this would have replaced.
        _log_refused(change, request)
        close(change, request, "refused", "operator", f"{pause.notice()} Ask again once that has ended.")
        return request
    if current and current.id != id:
        if key and 0 < place < key.place and not current.refused:
            # Replicas take an agent's messages side by side, so the newer ask can be stored first.
            _log_refused(change, request)
            close(change, request, "cancelled", "agent", REPLACED)
            return request
        cancel(change, current, "agent", REPLACED)
    if ask.key:
        change.put(Key(id=key_id(agent, ask.key), request=id, place=place))
    try:
        if refusal:
            raise Refused(refusal)
        ruling = ruling_for(change, request)
    except Refused as refused:
        _log_refused(change, request)
        close(change, request, "refused", "policy", str(refused))
        return request

    _log_asked(change, request)
    change.files |= {file_name(id, index): data for index, data in enumerate(files)}
    caught_up = at >= max(change.now - BACKLOG_AFTER, change.setup.serving_since)
    _follow_ruling(change, request, ruling, current, caught_up)
    return request


def release(change: Change, request: Request) -> None:
    """Decide a request that was held, now that no withdrawal of it can be waiting in the queue."""
    recheck(change, request)
    request.held_at = None
    change.put(request)
    try:
        _follow_ruling(change, request, ruling_for(change, request), None, caught_up=True)
    except Refused as refused:
        close(change, request, "refused", "policy", str(refused))


def _asks_anew(old: Request, mid: str, ask: Ask) -> bool:
    """Whether a repeated ask opens anew: after a refusal, or with `replace` if nobody answered."""
    if old.message == mid or old.verdict is None:
        return False
    return old.refused or (ask.replace and not (old.approved or old.declined))


def ruling_for(change: Change, request: Request) -> Ruling:
    """What the rules, earlier declines and a rollback make of a new request. Raises `Refused`."""
    if not request.ask.question:
        stop_after_two(change, request)
    caution = "A person declined the same action within a day." if declined_lately(change, request) else None
    if request.rechecked:
        caution = "It was open when Sayso lost changes, so no rule may approve it."
    return evaluate(change, request.agent, request.ask, caution)


def _follow_ruling(
    change: Change, request: Request, ruling: Ruling, replaced: Request | None, caught_up: bool
) -> None:
    request.terms = ruling.terms
    request.start_clock(request.created)
    grant = grant_for(change, request)
    if not (ruling.automatic or grant):
        request.earlier = earlier_decline(change, request, replaced)
        request.ran_at = None if request.ask.question else last_run(change, request)
        seat_reviewers(change, request)
    elif request.deadline and request.deadline <= change.now:
        late = (
            f"Sayso did not get to this within {span(request.terms.expires_in or 0)}, so it is not approved."
        )
        close(change, request, "expired", "timeout", late)
    elif not caught_up:
        request.held_at = change.now
    elif ruling.automatic:
        approve_by_rule(change, request, "policy", ruling.automatic)
    elif grant:
        use_grant(change, request, grant)


def _log_asked(change: Change, request: Request) -> None:
    ask = request.ask.model_dump(mode="json", exclude_defaults=True, exclude={"seals", "locked"})
    request.log(
        change,
        "asked",
        batch=request.batch or None,
        ask=ask,
        excerpt=request.excerpt and request.excerpt.as_json(),
    )


def _log_refused(change: Change, request: Request) -> None:
    """Keep only a hash and an excerpt of a large ask, or a looping agent could fill Redis with refusals."""
    ask = request.ask
    if len(to_json(ask)) > KEPT_WHOLE:
        payload = to_json(ask.payload)
        request.excerpt = Excerpt(size=len(payload), sha256=hashlib.sha256(payload).hexdigest())
        texts = {
            "payload": payload[: 4 * EXCERPT].decode(errors="ignore"),
            "why": ask.why,
            "reversal": ask.reversal,
        }
        kept: dict[str, Any] = {name: text and clip(text, EXCERPT) for name, text in texts.items()}
        request.ask = Ask(
            **kept, **ask.model_dump(include={"title", "target", "gate", "run", "author", "key"})
        )
    _log_asked(change, request)


def _key_error(ask: Ask, key: Key | None, current: Request | None) -> tuple[str, str] | None:
    if key and key.spent:
        return "AlreadyRan", "This key was approved long ago and must not run again; use a new key."
    if current and current.approved:
        return "KeyConflict", "This key stands for a different request, which was approved; use a new key."
    if current and not (ask.replace or current.refused):
        return "KeyConflict", "This key stands for a different request; use a new key, or pass replace=True."
    return None


def _take_place(request: Request, old: Request) -> None:
    """Ask again under the same id. The new revision keeps the old cards' buttons from counting."""
    request.revision = old.revision + bool(old.readers())
    request.outbox = old.outbox.altered(outgoing=[], told={}, shown={}, posted=old.outbox.stale())
    for card in request.outbox.posted:
        card.moved = True


def _with_author(change: Change, agent: str, ask: Ask) -> Ask:
    if not (ask.run and ask.run.case):
        return ask
    id = short_hash(agent, ask.run.case)
    case = change.get(Case, id)
    if ask.author and (case is None or (case.author, case.run) != (ask.author, ask.run.id)):
        change.put(Case(id=id, author=ask.author, run=ask.run.id))
    return ask.model_copy(update={"author": case.author}) if case and not ask.author else ask
