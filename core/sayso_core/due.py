"""The transactions for work that has come due: a timer, an outbox, or one request of a sweep."""

from dataclasses import dataclass

from sayso_core.change import Change, Record
from sayso_core.outbox.announce import retell
from sayso_core.outbox.notices import Notice
from sayso_core.people.person import Person
from sayso_core.requests.assign import follow_people, unreachable
from sayso_core.requests.batches import Batch
from sayso_core.requests.grants import approve_if_covered, run_list
from sayso_core.requests.pausing import follow_pauses
from sayso_core.requests.request import Request
from sayso_core.requests.revoke import follow_revocation
from sayso_core.requests.submit import release
from sayso_core.requests.timers import tick
from sayso_core.sweeps import Sweep

_KINDS: dict[str, type[Record]] = {kind.kind: kind for kind in (Request, Batch, Person, Notice)}


@dataclass
class Held(Exception):
    """A request cannot be decided until what its agent had queued by this time has been read."""

    agent: str
    until: float


def named(change: Change, name: str) -> Record | None:
    """The record that a list has under this name."""
    kind, _, id = name.partition(":")
    return change.get(_KINDS[kind], id)


def revisit(change: Change, name: str, due: str, caught_up: bool = False) -> None:
    """Look at a record that a list says is due. Writing it sets when it is next due, if ever.

    Raises `Held` for a request that waits for its agent's queue, unless the caller has seen that `caught_up`.
    """
    record = named(change, name)
    change.listed[name].setdefault(f"due:{due}", 0)
    change.written[name] = record
    if isinstance(record, Request):
        follow_pauses(change, record)
        if record.held_at and not (record.verdict or record.paused):
            if not caught_up:
                raise Held(record.agent, record.held_at)
            release(change, record)
        tick(change, record)


def sweep_request(change: Change, name: str, sweep: Sweep) -> None:
    """Bring one request of a sweep up to date with the rules, and with the person or run that it is about."""
    request = named(change, name)
    if not isinstance(request, Request):
        return
    follow_revocation(change, request)
    tick(change, request)
    if sweep.id == run_list(request):
        approve_if_covered(change, request)
        return
    if sweep.person and sweep.problem:
        unreachable(change, request, sweep.person, sweep.problem)
        return
    follow_people(change, request)
    if sweep.person:
        retell(change, request, sweep.person)
