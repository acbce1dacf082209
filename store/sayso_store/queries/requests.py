"""Requests as the operator sees them: in a list, or one with its timeline."""

import asyncio
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from pydantic import Field

from sayso_core.model import Model
from sayso_core.people.groups import is_group
from sayso_core.policy.in_force import in_force
from sayso_core.policy.pauses import Pause
from sayso_core.protocol.keys import PREFIX
from sayso_core.requests.batches import Batch
from sayso_core.requests.request import Request
from sayso_core.text import stamp
from sayso_store import waiting
from sayso_store.audit.log import Event, Log, before, read_id
from sayso_store.connection import StoreError
from sayso_store.records import load
from sayso_store.store import Store

PAGE = 500
SENDINGS = 10
"""How far to look among a notice's events for one message, which can go to several chats."""


@dataclass
class Filter:
    agent: str | None = None
    gate: str | None = None
    reviewer: str | None = None
    run: str | None = None

    def open_lists(self) -> list[str]:
        named = {
            "open": self.agent,
            "waiting:gate": self.gate,
            "waiting:reviewer": self.reviewer,
            "run": self.run,
        }
        return [f"{prefix}:{value}" for prefix, value in named.items() if value is not None] or ["open"]

    def fits(self, request: Request) -> bool:
        ask = request.ask
        return (
            self.agent in (None, request.agent)
            and self.gate in (None, ask.gate or "")
            and self.reviewer
            in (None, *(party for seat in request.seats for party in (seat.holder, *seat.asked)))
            and (self.run is None or (ask.run is not None and ask.run.id == self.run))
        )


class RequestRow(Model):
    id: str
    status: str
    title: str
    target: str | None
    agent: str
    gate: str | None
    run: str | None
    reviewers: list[str]
    groups: list[str]
    asked_at: str
    deadline: str | None
    decided_at: str | None
    reason: str | None
    outcome: str | None


class RequestDetail(RequestRow):
    author: str | None
    why: str | None
    payload: Any
    batches: list[str]
    webhook: str | None


class BatchDetail(Model):
    id: str
    status: str
    title: str
    agent: str
    requests: list[str]


Detail = RequestDetail | BatchDetail


class RequestList(Model):
    requests: list[RequestRow]
    more: int | None
    """How many more there are. None means some, which only a full scan would count."""
    pauses: list[Pause] = Field(default_factory=list)


def _status(request: Request) -> str:
    if request.revoked:
        return "revoked"
    if request.verdict:
        return request.verdict.status
    return "paused" if request.paused else "open"


def _row(request: Request) -> RequestRow:
    ask, verdict = request.ask, request.revoked or request.verdict
    seated = [party for seat in request.seats for party in seat.people() or [seat.holder]]
    return RequestRow(
        id=request.id,
        status=_status(request),
        title=ask.title,
        target=ask.target,
        agent=request.agent,
        gate=ask.gate,
        run=ask.run.id if ask.run else None,
        reviewers=seated if verdict else request.holders(),
        groups=list(dict.fromkeys(seat.holder for seat in request.seats if is_group(seat.holder))),
        asked_at=stamp(request.created),
        deadline=stamp(request.deadline) if request.deadline and not request.paused else None,
        decided_at=stamp(verdict.at) if verdict else None,
        reason=verdict.reason if verdict else None,
        outcome=(request.claim.outcome or "running") if request.claim else None,
    )


def detail(record: Request | Batch) -> Detail:
    if isinstance(record, Batch):
        status = "closed" if record.closed else "open"
        return BatchDetail(
            id=record.id, title=record.title, agent=record.agent, status=status, requests=request_ids(record)
        )
    asked = record.ask.model_dump(include={"author", "why", "payload"})
    return RequestDetail(**dict(_row(record)), **asked, batches=record.batches, webhook=record.webhook)


def request_ids(record: Request | Batch) -> list[str]:
    """A batch's items, or the request itself."""
    return record.items if isinstance(record, Batch) else [record.id]


async def listing(store: Store, chosen: Filter, limit: int, closed: bool) -> RequestList:
    """The requests that fit the filter, with the pauses in force."""
    found = await (_closed if closed else _open)(store, chosen, limit)
    found.pauses = (await store.change(in_force)).paused()
    return found


async def _open(store: Store, chosen: Filter, limit: int) -> RequestList:
    """The oldest open requests that fit the filter."""
    names, total = await waiting.on_all(store.redis, chosen.open_lists(), limit)
    rows = [_row(request) for request in await load(store, Request, names) if not request.verdict]
    return RequestList(requests=rows, more=total - len(names))


async def _closed(store: Store, chosen: Filter, limit: int) -> RequestList:
    """The latest closed requests that fit the filter."""
    found: dict[str, RequestRow] = {}
    start = 0
    while len(found) <= limit and (
        names := await waiting.page(store.redis, "closed", start, PAGE, newest=True)
    ):
        page = await load(store, Request, names)
        found |= {request.id: _row(request) for request in page if request.verdict and chosen.fits(request)}
        start += PAGE
    more = 0 if len(found) <= limit else None
    if more is None and chosen == Filter():
        more = await store.count("closed") - await store.count("closed:batches") - limit
    return RequestList(requests=list(found.values())[:limit], more=more)


async def find(store: Store, id: str) -> Request | Batch:
    """The request or batch with this id."""
    for kind in (Request, Batch):
        for record in await load(store, kind, [f"{kind.kind}:{id}"]):
            assert isinstance(record, Request | Batch)
            return record
    raise StoreError(
        f"There is no request {id!r} on record. `sayso list` shows ids. If it was purged, "
        "`sayso audit --request ID` finds its events in the log."
    )


async def timeline(store: Store, log: Log, record: Request | Batch) -> tuple[list[Event], int]:
    """A record's events, and how many more are in files that are not here.

    They include those of its batch or its items, and the sending of each notice that it was folded into.
    """
    batches = record.batches if isinstance(record, Request) else [record.id]
    names = [f"batch:{id}" for id in batches] + [f"request:{id}" for id in request_ids(record)]
    ids = {
        id for logged in await asyncio.gather(*(event_ids(store, name) for name in names)) for id in logged
    }
    events = [entry.event() for entry in await log.pick(ids)]
    absent = len(ids) - len(events)
    notices = {_notice(event) for event in events if event["event"] == "folded"}
    for person, kind, began in notices:
        since = before(datetime.fromisoformat(began).timestamp() - 1)
        later = [id for id in await event_ids(store, f"notice:{person}/{kind}") if read_id(id) > since]
        events += [entry.event() for entry in await log.pick(set(later[:SENDINGS]) - ids)]
        ids.update(later[:SENDINGS])

    def concerns(event: Event) -> bool:
        if "notice" in event:
            return _notice(event) in notices
        return isinstance(record, Batch) or record.id in event.get("requests", [record.id])

    return sorted(filter(concerns, events), key=lambda event: event["number"]), absent


async def event_ids(store: Store, name: str) -> list[str]:
    """Where the log has the events of the record with this name."""
    return bytes(await store.redis.call("HGET", PREFIX + name, "log") or b"").decode().split()


def _notice(event: Event) -> tuple[str, str, str]:
    return event["person"], event["kind"], event["notice"]
