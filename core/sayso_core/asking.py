"""Opening a request: keys, the operator's rules, and who gets it."""

from collections.abc import Sequence
from typing import ClassVar

from sayso_core.ask import Ask
from sayso_core.change import Change, Record
from sayso_core.closing import DAY, cancel, close
from sayso_core.declines import earlier, history
from sayso_core.messages import ticket_id
from sayso_core.model import digest
from sayso_core.people import enrol
from sayso_core.policy import Refused, Ruling, ledger, rule
from sayso_core.request import Request
from sayso_core.seats import seat_reviewers, start_clock


class Key(Record):
    """Which request an agent's key stands for."""

    kind: ClassVar[str] = "key"
    request: str
    spent: bool = False
    """That request was approved and has since been purged."""


class Case(Record):
    """The author of an agent's latest run on a case."""

    kind: ClassVar[str] = "case"
    keep_for: ClassVar[int | None] = 730 * DAY
    author: str
    run: str


def key_id(agent: str, key: str) -> str:
    return digest(agent, key)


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
) -> Request:
    """Open a request that was queued at `at`, or rejoin the one that it repeats."""
    id = ticket_id(agent, seed)
    old = change.get(Request, id)
    key = change.get(Key, key_id(agent, ask.key)) if ask.key else None
    current = change.get(Request, key.request) if key else None
    if old and (old.message == mid or not ask.replace or not old.verdict or _answered(old)):
        return old

    request = Request(id=id, agent=agent, message=mid, ask=_with_author(change, agent, ask), created=at)
    request.solo = batch is None
    if old:
        _take_place(request, old)
    if ask.key:
        change.answers[agent, id] = None
    change.put(request)
    request.log(change, "asked", batch=batch, ask=request.ask.model_dump(mode="json", exclude_defaults=True))

    if error := _key_error(ask, key, current):
        close(change, request, "refused", "system", error[1], error=error[0])
        return request
    if current and current.id != id:
        cancel(change, current, "agent", "A newer request with the same key took its place.")
    if ask.key:
        change.put(Key(id=key_id(agent, ask.key), request=id))
    try:
        if refusal:
            raise Refused(refusal)
        past = history(change, request)
        if not ask.question:
            past.stop_after_two(change.now)
        ruling = rule(change, agent, request.ask, declined=past.against(ask.payload, change.now))
    except Refused as refused:
        close(change, request, "refused", "policy", str(refused))
        return request

    request.terms = ruling.terms
    if past.recent(change.now) or request.mail.copies:
        # Silence does not overrule a no, and a replaced request's dead card gave nobody a chance to object.
        request.terms.need_a_yes()
    change.files |= {file_name(id, index): data for index, data in enumerate(files)}
    if ruling.automatic:
        _count_automatic(change, request, ruling)
        close(change, request, "approved", "policy", ruling.automatic)
    else:
        request.earlier = earlier(change, request, past, current)
        _ask_people(change, request)
    return request


def _answered(request: Request) -> bool:
    return request.verdict is not None and request.verdict.status in ("approved", "declined")


def _key_error(ask: Ask, key: Key | None, current: Request | None) -> tuple[str, str] | None:
    if key and key.spent:
        return "AlreadyRan", "This key was approved long ago and must not run again; use a new key."
    if current and current.verdict and current.verdict.status == "approved":
        return "KeyConflict", "This key stands for a different request, which was approved; use a new key."
    if current and not ask.replace:
        return "KeyConflict", "This key stands for a different request; use a new key, or pass replace=True."
    return None


def _take_place(request: Request, old: Request) -> None:
    """Ask again under the same id. The new revision keeps the old cards' buttons from counting."""
    request.revision = old.revision + 1
    request.mail = old.mail
    request.mail.errands = []
    request.mail.copies = old.mail.stale()
    for copy in request.mail.copies:
        copy.moved, copy.at = True, request.created


def _with_author(change: Change, agent: str, ask: Ask) -> Ask:
    if not (ask.run and ask.run.case):
        return ask
    id = digest(agent, ask.run.case)
    case = change.get(Case, id)
    if ask.author and (case is None or (case.author, case.run) != (ask.author, ask.run.id)):
        change.put(Case(id=id, author=ask.author, run=ask.run.id))
    return ask.model_copy(update={"author": case.author}) if case and not ask.author else ask


def _count_automatic(change: Change, request: Request, ruling: Ruling) -> None:
    gate = ruling.gate
    if gate is None or (gate.daily_total is None and gate.sample is None):
        return
    counts, hour = ledger(change, request.ask.gate or ""), int(change.now // 3600)
    counts.spent = counts.today(change.now)
    counts.spent[hour] = counts.spent.get(hour, 0) + ruling.amount
    counts.automatic += 1
    change.put(counts)
    share = gate.sample.share if gate.sample else 0
    if gate.sample and int(counts.automatic * share) > int((counts.automatic - 1) * share):
        request.sampled_for = gate.sample.owner
        request.log(change, "sampled", person=gate.sample.owner)
        enrol(change, gate.sample.owner)


def _ask_people(change: Change, request: Request) -> None:
    if request.terms.calibrating:
        counts = ledger(change, request.ask.gate or "")
        counts.calibrated += 1
        change.put(counts)
    start_clock(request, request.created)
    seat_reviewers(change, request)
