"""Finding the requests that hold a text, in records, attachments and the log."""

import asyncio
from collections.abc import AsyncIterator
from dataclasses import dataclass, field

from sayso_core.erasure import case_name, words_in, words_of
from sayso_core.model import Model
from sayso_core.protocol.keys import PREFIX
from sayso_core.requests.batches import Batch
from sayso_core.requests.request import Request
from sayso_core.requests.submit import Case, file_name
from sayso_core.search import Search
from sayso_core.text import stamp
from sayso_store.audit.content import content
from sayso_store.audit.log import Event, Log
from sayso_store.connection import Connection, scan
from sayso_store.store import Store

TOGETHER = 100


class Match(Model):
    """A request that holds the text."""

    id: str
    agent: str
    asked_at: str | None = None
    status: str = "purged"
    title: str | None = None


@dataclass
class Found:
    requests: dict[str, Match] = field(default_factory=dict)
    batches: set[str] = field(default_factory=set)
    """Those whose own words hold the text, or all of whose items do."""
    followers: set[str] = field(default_factory=set)
    """The names of other requests, whose cards quote a declined one of these."""
    cases: set[str] = field(default_factory=set)


async def names(redis: Connection, pattern: str, kind: str = "hash") -> AsyncIterator[list[str]]:
    """The names of the keys of one Redis type that fit a pattern, a few at a time, without the prefix."""
    async for page in scan(redis, PREFIX + pattern, "TYPE", kind):
        for start in range(0, len(page), TOGETHER):
            yield [key.decode().removeprefix(PREFIX) for key in page[start : start + TOGETHER]]


async def documents(store: Store, pattern: str) -> AsyncIterator[tuple[str, str]]:
    """The name and the JSON of each record whose name fits a pattern."""
    async for page in names(store.redis, pattern):
        for name, document in zip(page, await store.documents(page), strict=True):
            if document:
                yield name, document.decode()


async def find(store: Store, log: Log, search: Search) -> Found:
    """What holds the text. The id of a request finds that request."""
    found = Found()
    async for page in log.pages():
        for entry in page:
            if search.may_find(entry.body) and (event := entry.readable()):
                _in_event(found, event, search)
    await _in_records(found, store, search)
    async for _, document in documents(store, f"{Batch.kind}:*"):
        batch = Batch.decode(document)
        own = [batch.title, batch.plan.fields, batch.run and list(dict(batch.run).values())]
        if search.finds(own) or all(id in found.requests for id in batch.items):
            found.batches.add(batch.id)
    found.cases |= {name async for name, text in documents(store, "case:*") if _in_case(search, text)}
    return found


def _in_case(search: Search, document: str) -> bool:
    return search.may_find(document) and search.finds(Case.decode(document).run)


def _in_event(found: Found, event: Event, search: Search) -> None:
    said = content(event)
    ask = said.pop("ask", {})
    # Terms are the operator's words, apart from what they repeat of the ask.
    said.pop("terms", None)
    id = event.get("request")
    if not (search.finds([*said.values(), *words_of(ask)]) or (ask and id == search.text)):
        return
    if id is None:
        found.batches.add(event["batch"])
        return
    match = found.requests.setdefault(id, Match(id=id, agent=event["agent"]))
    if ask:
        match.asked_at, match.title = event["at"], ask["title"]
    if case := (ask.get("run") or {}).get("case"):
        found.cases.add(case_name(match.agent, case))


async def _in_records(found: Found, store: Store, search: Search) -> None:
    kin: set[tuple[str, str]] = set()
    following: dict[str, set[tuple[str, str]]] = {}
    stopped: list[tuple[Match, tuple[str, str]]] = []
    async for name, document in documents(store, f"{Request.kind}:*"):
        maybe = search.may_find(document) or name.partition(":")[2] in found.requests
        if not (maybe or any(f'"{word}"' in document for word in ("earlier", "attachments", "refused"))):
            continue
        request = Request.decode(document)
        ask, action = request.ask, ("", request.action)
        ties = {action, (request.agent, ask.key)} if ask.key else {action}
        if request.id in found.requests or (not request.erased and await _holds(store, request, search)):
            found.requests[request.id] = _match(request)
            kin |= ties if request.declined else set()
            found.cases |= {case_name(request.agent, ask.run.case)} if ask.run and ask.run.case else set()
        elif earlier := request.earlier:
            following[name] = ties
            if search.finds([earlier.title, earlier.guidance, earlier.changes]):
                found.followers.add(name)
        elif request.refused and request.action:
            stopped.append((_match(request), action))
    found.followers |= {name for name, ties in following.items() if ties & kin}
    # The refusal of an action that was declined twice quotes both declines.
    found.requests |= {match.id: match for match, action in stopped if action in kin}


async def _holds(store: Store, request: Request, search: Search) -> bool:
    if request.id == search.text or search.finds(words_in(request)):
        return True
    files = (store.file(file_name(request.id, index)) for index in range(len(request.ask.attachments)))
    return search.finds(await asyncio.gather(*files))


def _match(request: Request) -> Match:
    status = request.verdict.status if request.verdict else "open"
    asked = stamp(request.created)
    return Match(id=request.id, agent=request.agent, asked_at=asked, status=status, title=request.ask.title)
