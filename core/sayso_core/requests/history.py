"""What became of the same action before: a decline within a day, or a run within the hour."""

import json
import unicodedata
from decimal import Decimal
from typing import Any, ClassVar

from sayso_core.change import Change, Record
from sayso_core.model import short_hash
from sayso_core.payload import changes
from sayso_core.people.person import whois
from sayso_core.policy.fields import NUMBER, Refused
from sayso_core.policy.in_force import in_force
from sayso_core.protocol.ask import DESCRIPTIONS
from sayso_core.requests.request import Earlier, Request
from sayso_core.stored import Stored

STANDS_FOR = 86400
RAN_WITHIN = 3600


_canonical = json.JSONEncoder(sort_keys=True, check_circular=False).encode


class Decline(Stored):
    request: str
    round: str
    """The request, or its batch: items that were asked together could not heed each other's guidance."""
    at: float
    title: str
    guidance: str | None
    counts: bool = True
    """Whether it counts towards the stop after two declines. An approval ends that."""


class LastDecline(Record):
    """The latest decline of one action, whoever it was asked for."""

    kind: ClassVar[str] = "declined"
    keep_for: ClassVar[int | None] = 7 * STANDS_FOR
    request: str
    at: float


class Declines(Record):
    """The last two rounds of declines of one author's action."""

    kind: ClassVar[str] = "declines"
    keep_for: ClassVar[int | None] = 7 * STANDS_FOR
    declines: list[Decline] = []


class LastRun(Record):
    """When an action was last claimed with one payload."""

    kind: ClassVar[str] = "ran"
    keep_for: ClassVar[int | None] = RAN_WITHIN
    at: float


def name_action(change: Change, request: Request) -> None:
    """Give a new request the ids by which later ones are known to be the same.

    The same action is the same agent, gate and target, in any run. With no target the payload stands in,
    apart from the tiers' amounts and the model's description.
    """
    ask, gist = request.ask, _gist(_undescribed(request.ask.payload))
    whole = _canonical(gist)
    if ask.target:
        what = _canonical(" ".join(unicodedata.normalize("NFKC", ask.target).casefold().split()))
    elif ask.payload:
        gate, rest = in_force(change).file.gate(ask.gate), gist
        for field in {tier.field for tier in gate.tiers if tier.field} if gate else ():
            rest = _without(rest, field.split("."))
        what = f"[{whole if rest is gist else _canonical(rest)}]"
    else:
        what = _canonical({"title": ask.title})
    request.action = short_hash(request.agent, ask.gate or "", what)
    request.content = short_hash(request.action, whole, *map(str, ask.place()))


def _undescribed(payload: Any) -> Any:
    if not isinstance(payload, dict):
        return payload
    rest = {key: part for key, part in payload.items() if not (key in DESCRIPTIONS and isinstance(part, str))}
    # A description that is all there is, is the action itself.
    return rest or payload


def _gist(value: Any) -> Any:
    """A plain value with each number, and each gap between words, spelt one way."""
    kind = type(value)
    if kind is int and abs(value) < 10**40:
        return value, 1
    if kind is str and value.isidentifier():
        return value
    if kind is dict:
        return {key: _gist(part) for key, part in value.items() if part is not None}
    if kind is list:
        return [_gist(part) for part in value]
    text = " ".join(str(value).split())
    return Decimal(text).as_integer_ratio() if NUMBER.fullmatch(text.removeprefix("-")) else text


def _without(value: Any, steps: list[str]) -> Any:
    if not (steps and isinstance(value, dict) and steps[0] in value):
        return value if steps else None
    return value | {steps[0]: _without(value[steps[0]], steps[1:])}


def declined_lately(change: Change, request: Request) -> bool:
    """Whether a person has declined the same action within a day."""
    last = change.get(LastDecline, request.action)
    return last is not None and last.at > change.now - STANDS_FOR


def _authors(change: Change, request: Request) -> Declines:
    author = request.ask.author and whois(change, request.ask.author).id
    id = short_hash(request.action, author or "")
    # Without a last decline there are none, which spares most requests a second read.
    return (change.get(LastDecline, request.action) and change.get(Declines, id)) or Declines(id=id)


def stop_after_two(change: Change, request: Request) -> None:
    """Raise `Refused` if this author's action was declined twice in a day, with no approval since."""
    if not declined_lately(change, request):
        return
    lately = (d for d in _authors(change, request).declines if d.counts and d.at > change.now - STANDS_FOR)
    rounds = {decline.round: decline.guidance for decline in lately}
    if len(rounds) >= 2:
        first, second = (f"“{words}”" if words else "no reason" for words in rounds.values())
        raise Refused(
            f"This was declined twice within a day, first with {first} and then with {second}; "
            "stop asking and tell a person."
        )


def remember_answer(change: Change, request: Request) -> None:
    """Note a reviewer's approval or decline."""
    assert request.verdict
    if not (request.declined or change.get(LastDecline, request.action)):
        return
    past = _authors(change, request)
    if request.declined:
        new = Decline(
            request=request.id,
            round=request.batch or request.id,
            at=request.verdict.at,
            title=request.ask.title,
            guidance=request.verdict.guidance,
        )
        before = next((old.round for old in reversed(past.declines) if old.round != new.round), None)
        past.declines = [*(old for old in past.declines if old.round in (before, new.round)), new]
        change.put(LastDecline(id=request.action, request=request.id, at=new.at))
    for decline in () if request.declined else past.declines:
        decline.counts = False
    if past.declines:
        change.put(past)


def earlier_decline(change: Change, request: Request, replaced: Request | None) -> Earlier | None:
    """What the card says of the decline that this request follows."""
    old = replaced if replaced and replaced.declined else _revised(change, request)
    if not (old and old.verdict and old.declined):
        return None
    # One agent can work for many people, and a shared target must not show one's payload to another.
    if not (_owners(old) & _owners(request) or set(request.terms.reviewers) <= set(old.readers())):
        return (
            Earlier(reviewer=old.verdict.reviewer, private=True) if declined_lately(change, request) else None
        )
    return Earlier(
        reviewer=old.verdict.reviewer,
        guidance=old.verdict.guidance,
        changes=changes(old.ask.payload, request.ask.payload),
        title=None if old.ask.title == request.ask.title else old.ask.title,
    )


def _revised(change: Change, request: Request) -> Request | None:
    """The author's own declined request that this one follows, or else anyone's from the last day."""
    if (anyones := change.get(LastDecline, request.action)) is None:
        return None
    declines, lately = _authors(change, request).declines, declined_lately(change, request)
    last = [d for d in declines if d.round == declines[-1].round and (d.counts or lately)]
    if own := [decline for decline in last if decline.title == request.ask.title] or last:
        return change.get(Request, own[-1].request)
    return change.get(Request, anyones.request) if lately else None


def _owners(request: Request) -> set[str]:
    ask = request.ask
    return set(filter(None, [ask.author, f"run {ask.run.id}" if ask.run else None]))


def remember_run(change: Change, request: Request) -> None:
    change.put(LastRun(id=request.content, at=change.now))


def forget_run(change: Change, request: Request, claimed_at: float) -> None:
    """Take back the note of a claim whose action never started."""
    if (last := change.get(LastRun, request.content)) and last.at == claimed_at:
        change.drop(last)


def last_run(change: Change, request: Request) -> float | None:
    """When the same action, with the same payload, was claimed within the last hour."""
    last = change.get(LastRun, request.content)
    return last.at if last and last.at > change.now - RAN_WITHIN else None
