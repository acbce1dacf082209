"""Standing approvals that people have given: what each covers, its uses, and its end."""

from typing import ClassVar

from sayso_core.change import Change, Record
from sayso_core.model import short_hash
from sayso_core.people.groups import Group, is_group, is_member
from sayso_core.people.person import Person, whois
from sayso_core.policy.in_force import RulesInForce, in_force
from sayso_core.policy.standing import LONGEST, likeness
from sayso_core.protocol.decision import Vote
from sayso_core.requests.close import close, instant
from sayso_core.requests.history import LastDecline, declined_lately
from sayso_core.requests.pausing import paused_since
from sayso_core.requests.request import Request
from sayso_core.requests.rollback import LATEST, Rollback, doubt_about
from sayso_core.requests.seats import forbidden, seat_of
from sayso_core.stored import Stored
from sayso_core.sweeps import begin_sweep
from sayso_core.text import DAY, stamp


class Grant(Record):
    """One person's standing approval. Its id is the `scope` of the requests that it covers."""

    kind: ClassVar[str] = "grant"
    keep_for: ClassVar[int | None] = LONGEST + DAY
    request: str
    """The request on whose card it was given. The log knows it by this id."""
    by: str
    party: str
    """The reviewer as whom they gave it: themselves, or their group."""
    agent: str
    gate: str
    action: str
    rules: str
    at: float
    until: float
    most: int
    used: int = 0
    ended: str | None = None
    """Why it ended, once that has been noticed."""


class Watched(Stored):
    """What `follow_grants` needs to know of a grant without reading it."""

    until: float
    ids: list[str]
    """The ids of the grant's giver, of their party and of its action."""


class Grants(Record):
    """The grants that have not been ended, by id. A use does not write this."""

    kind: ClassVar[str] = "grants"
    keep_for: ClassVar[int | None] = LONGEST + DAY
    id: str = "all"
    watched: dict[str, Watched] = {}


def scope(request: Request) -> str | None:
    """An id that is equal for the requests that one standing approval covers, as they were asked."""
    terms = request.terms
    alike = terms.standing and likeness(request.ask, request.as_asked(), terms.standing)
    return short_hash(request.agent, terms.rules, str(terms.tier), alike) if alike else None


def is_plain(request: Request) -> bool:
    """Whether a request's terms allow a standing approval, and nothing about it needs a person's eyes."""
    terms = request.terms
    return bool(terms.standing) and not (
        terms.caution or request.edited or request.votes or request.rechecked
    )


def begin_grant(change: Change, request: Request, email: str, party: str) -> None:
    """Let the approval that this person has just given stand, and have the run's open requests looked at."""
    id, standing, ask = scope(request), request.terms.standing, request.ask
    assert id and standing and ask.run and ask.gate and request.verdict
    request.verdict.stands = True
    if old := change.get(Grant, id):
        end_grant(change, old, _lapse(change, old) or "a new one took its place")
    grant = Grant(
        id=id,
        request=request.id,
        by=email,
        party=party,
        agent=request.agent,
        gate=ask.gate,
        action=request.action,
        rules=request.terms.rules,
        at=change.now,
        until=change.now + standing.lasts,
        most=standing.most,
    )
    change.put(grant)
    _watch(change, id, Watched(until=grant.until, ids=[email, party, grant.action]))
    details = {"until": stamp(grant.until), "most": grant.most, "vary": standing.vary}
    request.log(change, "standing_granted", standing=request.id, reviewer=email, **details)
    begin_sweep(change, run_list(request))


def run_list(request: Request) -> str:
    """The list that has every open request which could be like this one."""
    return f"run:{request.ask.run and request.ask.run.id}"


def grant_for(change: Change, request: Request) -> Grant | None:
    """The grant that covers an undecided request, if its giver could approve that request now."""
    if request.verdict or not is_plain(request) or not (id := scope(request)):
        return None
    grant = change.get(Grant, id)
    if (
        grant is None
        or _lapse(change, grant)
        or declined_lately(change, request)
        or doubt_about(change, request)
    ):
        return None
    if request.seats:
        seat = seat_of(change, request, grant.by)
        entitled = seat is not None and seat.holder == grant.party
    else:
        seat = None
        entitled = any(whois(change, party).id == grant.party for party in request.terms.reviewers)
    return grant if entitled and not forbidden(change, request, grant.by, seat) else None


def use_grant(change: Change, request: Request, grant: Grant) -> None:
    """Approve a request in the name of the grant's giver. It is no click, so no vote is logged."""
    grant.used += 1
    change.put(grant)
    acting_for = grant.party if is_group(grant.party) else None
    request.votes.append(Vote(reviewer=grant.by, approved=True, at=instant(grant.at), acting_for=acting_for))
    reason = f"Approved by {grant.by} under their standing approval ({grant.used:,} of {grant.most:,})."
    close(change, request, "approved", "reviewer", reason, reviewer=grant.by, standing=grant.request)
    if cause := _lapse(change, grant):
        end_grant(change, grant, cause)


def approve_if_covered(change: Change, request: Request) -> None:
    """Approve a request that is already with people, and up to date, if a grant covers it."""
    if not request.held_at and (grant := grant_for(change, request)):
        use_grant(change, request, grant)


def grants_of(change: Change, email: str) -> list[Grant]:
    """The grants of this person's that are in force, the latest first."""
    grants = _watching(change, {email})
    return sorted((grant for grant in grants if not _lapse(change, grant)), key=lambda grant: -grant.at)


def end_own(change: Change, email: str, request: str) -> bool:
    """End the grant that this person gave on that request, or else all of theirs. False if none stood."""
    theirs = [grant for grant in grants_of(change, email) if request in ("", grant.request)]
    for grant in theirs:
        end_grant(change, grant, "its giver ended it")
    return bool(theirs)


def end_grant(change: Change, grant: Grant, cause: str) -> None:
    if grant.ended:
        return
    grant.ended = cause
    change.put(grant)
    _watch(change, grant.id, None)
    about = {"request": grant.request, "agent": grant.agent, "gate": grant.gate}
    change.log(
        grant,
        "standing_ended",
        standing=grant.request,
        reviewer=grant.by,
        **about,
        used=grant.used,
        cause=cause,
    )


def follow_grants(change: Change) -> None:
    """End the grants that this change has undermined, so that undoing it does not bring them back."""
    concerned, everything = set[str](), False
    for record in list(change.written.values()):
        if isinstance(record, Request):
            if record.terms.standing and (at := _objected_at(record)):
                concerned.add(record.action)
                grant = change.get(Grant, scope(record) or "")
                if grant and grant.at <= at:
                    end_grant(change, grant, "a request that it covers was declined or revoked")
        elif isinstance(record, Person | Group):
            concerned.add(record.id)
        elif isinstance(record, RulesInForce):
            everything = True
    for grant in _watching(change, None if everything else concerned) if everything or concerned else ():
        if cause := _lapse(change, grant):
            end_grant(change, grant, cause)


def _objected_at(request: Request) -> float | None:
    """When a person last declined a request, even if a deputy has the last word, or revoked its approval."""
    if request.revoked:
        return request.revoked.at
    # A vote's time is rounded to a microsecond.
    return max((vote.at.timestamp() + 1e-6 for vote in request.votes if not vote.approved), default=None)


def _lapse(change: Change, grant: Grant) -> str | None:
    """Why a grant approves nothing more. Every use asks this, so no ending depends on being noticed."""
    who, rollback = whois(change, grant.by), change.read(Rollback, LATEST)
    declined = change.read(LastDecline, grant.action)
    causes = {
        "its time was up": change.now >= grant.until,
        "it was used up": grant.used >= grant.most,
        "the rules changed": grant.rules != in_force(change).version,
        "an operator paused it": paused_since(change, grant.agent, grant.gate, grant.at),
        "the store lost changes": rollback and rollback.at >= grant.at,
        "the action was declined": declined and declined.at >= grant.at,
        "its giver went away": who.away(change.now),
        "its giver left": who.gone() or who.id != grant.by,
        f"its giver left {grant.party}": is_group(grant.party)
        and not is_member(change, grant.party, grant.by),
    }
    return grant.ended or next((cause for cause, applies in causes.items() if applies), None)


def _watching(change: Change, ids: set[str] | None) -> list[Grant]:
    """The grants that depend on any of these ids, or given None, all."""
    watched = (change.read(Grants, "all") or Grants()).watched
    current = {id: watch for id, watch in watched.items() if watch.until > change.now}
    return change.all(
        Grant, [id for id, watch in current.items() if ids is None or ids.intersection(watch.ids)]
    )


def _watch(change: Change, id: str, watch: Watched | None) -> None:
    index = change.get(Grants, "all") or Grants()
    index.watched = {key: old for key, old in index.watched.items() if key != id and old.until > change.now}
    index.watched |= {id: watch} if watch else {}
    change.put(index)
