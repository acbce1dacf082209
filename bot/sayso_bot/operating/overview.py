"""Requests as the operator sees them: in a list, or one with its timeline."""

from dataclasses import dataclass
from typing import Any

from sayso_bot import lists
from sayso_core.keys import PREFIX
from sayso_core.request import Batch, Request
from sayso_core.text import stamp
from sayso_store import waiting
from sayso_store.audit import Log
from sayso_store.commit import list_key
from sayso_store.connection import StoreError
from sayso_store.store import Store

PAGE = 500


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
            and self.reviewer in (None, *(seat.holder for seat in request.seats))
            and (self.run is None or (ask.run is not None and ask.run.id == self.run))
        )


def summary(request: Request) -> dict[str, Any]:
    ask, verdict = request.ask, request.verdict
    return {
        "id": request.id,
        "status": verdict.status if verdict else "open",
        "title": ask.title,
        "target": ask.target,
        "agent": request.agent,
        "gate": ask.gate,
        "run": ask.run and ask.run.id,
        "reviewers": [seat.holder for seat in request.seats] if verdict else request.holders(),
        "asked_at": stamp(request.created),
        "deadline": stamp(request.deadline) if request.deadline else None,
        "decided_at": verdict and stamp(verdict.at),
        "reason": verdict and verdict.reason,
        "outcome": request.claim and (request.claim.outcome or "running"),
    }


async def _requests(store: Store, names: list[str]) -> list[Request]:
    return [record for record in await lists.load(store, names) if isinstance(record, Request)]


async def still_open(store: Store, chosen: Filter, limit: int) -> tuple[list[Request], int | None]:
    """The oldest, and how many more there are."""
    names, total = await waiting.on_all(store.redis, chosen.open_lists(), limit)
    return [request for request in await _requests(store, names) if not request.verdict], total - len(names)


async def closed(store: Store, chosen: Filter, limit: int) -> tuple[list[Request], int | None]:
    """The latest, and how many more there are. None means some, which only a full scan would count."""
    found: dict[str, Request] = {}
    start = 0
    while len(found) <= limit and (
        names := await store.redis.call("ZRANGE", list_key("closed"), start, start + PAGE - 1, "REV")
    ):
        page = await _requests(store, [name.decode() for name in names])
        found |= {request.id: request for request in page if request.verdict and chosen.fits(request)}
        start += PAGE
    latest = list(found.values())[:limit]
    if len(found) <= limit:
        return latest, 0
    if chosen != Filter():
        return latest, None
    return latest, await store.count("closed") - await store.count("closed:batches") - limit


async def find(store: Store, id: str) -> Request | Batch:
    for record in await lists.load(store, [f"{Request.kind}:{id}", f"{Batch.kind}:{id}"]):
        return record
    raise StoreError(
        f"There is no request {id!r} on record. `sayso list` shows ids. If it was purged, "
        "`sayso audit --request ID` finds its events in the log."
    )


async def timeline(store: Store, log: Log, record: Request | Batch) -> tuple[list[dict[str, Any]], int]:
    """Its events and its batch's, or its items'. Also how many are in archive files that are not here."""
    if isinstance(record, Request):
        related = [f"{Batch.kind}:{id}" for id in record.batches]
    else:
        related = [f"{Request.kind}:{entry.id}" for entry in record.entries]
    ids: set[str] = set()
    for name in (record.name, *related):
        ids.update((await store.redis.call("HGET", PREFIX + name, "log") or b"").decode().split())
    events = [entry.event() for entry in await log.pick(ids)]
    own = [e for e in events if isinstance(record, Batch) or record.id in e.get("requests", [record.id])]
    return own, len(ids) - len(events)
