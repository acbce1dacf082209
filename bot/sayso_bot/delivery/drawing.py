"""Reading from the store what each message lists, and drawing it."""

import asyncio
from collections import Counter
from collections.abc import Callable, Iterable, Mapping, Sequence

from sayso_core.change import R
from sayso_core.outbox.notices import ENDINGS, INBOX, REMINDER, WAITING, Notice
from sayso_core.outbox.owed import WithOutbox
from sayso_core.people.groups import groups_of
from sayso_core.people.person import Person
from sayso_core.protocol.ask import MAX_ITEMS
from sayso_core.requests.batches import Batch
from sayso_core.requests.queue import Section, in_turn, size_of
from sayso_core.requests.request import Request
from sayso_core.views import notices
from sayso_core.views.card import card
from sayso_core.views.inbox import inbox
from sayso_core.views.listing import LISTED, Listing, Row
from sayso_core.views.pages import Reader
from sayso_core.views.pausing import banner
from sayso_core.views.standing import given_by
from sayso_core.views.view import View
from sayso_store.queries.queue import read_queue
from sayso_store.records import load
from sayso_store.store import Store

RECENT = 5


async def draw(
    store: Store, record: WithOutbox, who: Person, reader: Reader, new: bool = False
) -> View | None:
    """What a record's message should show now. None if it has nothing to say, as a `new` one or at all."""
    if isinstance(record, Request):
        return card(record, reader)
    if not isinstance(record, Notice):
        return await digest_view(store, who, reader)
    topic = record.topic
    if topic == INBOX:
        return await inbox_view(store, who, reader)
    if topic in (REMINDER, *ENDINGS):
        listing = await _by_batch(store, f"{topic}:{record.person}", notices.FEW, since=record.created)
        if not listing.rows:
            return None
        return (
            notices.reminder(listing, reader) if topic == REMINDER else notices.ending(topic, listing, reader)
        )
    queue = await read_queue(store.redis, record.person, notices.FEW)
    sections = [s for s in queue if (s.key.told == WAITING if topic == WAITING else s.key.batch == topic)]
    if new and not sections:
        return None
    first = await _in_turn(store, sections, notices.FEW, by_batch=topic == WAITING)
    if topic == WAITING:
        return notices.waiting_message(sections, first, reader, more=len(queue) > len(sections))
    batch = (await _load(store, Batch, [topic])).get(topic)
    await _read_names(store, reader, [row.request for row in first.rows[:1]])
    return notices.batch_message(batch, first, reader) if batch else None


def naming(names: Mapping[str, str]) -> Callable[[str], str]:
    return lambda email: names.get(email, email)


async def _read_names(
    store: Store, reader: Reader, requests: Iterable[Request], also: str | None = None
) -> None:
    emails = {email for request in requests for email in request.named()}
    people = await _load(store, Person, [*emails, *filter(None, [also])])
    reader.name = naming({email: who.called() for email, who in people.items()})


def plain_reader(store: Store, who: Person) -> Reader:
    """A reader for email and the terminal, which have room for anything."""
    return Reader(who.id, who.zone(store.setup.zone), store.now(), lambda block: 0)


async def inbox_view(store: Store, who: Person, reader: Reader) -> View:
    async def queue(party: str, most: int) -> Listing:
        return await _in_turn(store, await read_queue(store.redis, party, most), most)

    async def latest(listed: str) -> Listing:
        names = await store.names(listed, RECENT, newest=True)
        return Listing(list(map(Row, await load(store, Request, names))))

    async def group_queues() -> dict[str, Listing]:
        names = [group.id for group in await store.change(lambda change: groups_of(change, who.id))]
        return dict(
            zip(names, await asyncio.gather(*(queue(name, notices.FEW) for name in names)), strict=True)
        )

    stop, pending, groups, recent, theirs, given = await asyncio.gather(
        store.change(lambda change: banner(change, who.id)),
        queue(who.id, LISTED),
        group_queues(),
        latest(f"recent:{who.id}"),
        latest(f"decided-for:{who.id}"),
        store.change(lambda change: given_by(change, who.id)),
    )
    await _read_names(
        store, reader, [row.request for row in (*recent.rows, *theirs.rows)], who.preferences.deputy
    )
    return inbox(who, pending, groups, recent, theirs, given, reader, stop)


async def digest_view(store: Store, who: Person, reader: Reader) -> View | None:
    """The digest that `send_digest` last asked for. None if there is nothing in it."""
    queue, samples = await asyncio.gather(
        read_queue(store.redis, who.id, LISTED),
        _listing(store, f"sampled:{who.id}", LISTED, f"({who.samples_since}", who.samples_until),
    )
    return (
        notices.digest(await _in_turn(store, queue, LISTED), samples, reader)
        if queue or samples.total
        else None
    )


async def _load(store: Store, kind: type[R], ids: Sequence[str]) -> dict[str, R]:
    return {record.id: record for record in await load(store, kind, (f"{kind.kind}:{id}" for id in ids))}


async def _listing(
    store: Store, listed: str, most: int, low: float | str, high: float | str = "+inf"
) -> Listing:
    names, total = await asyncio.gather(store.names(listed, most, low, high), store.count(listed, low, high))
    return Listing(list(map(Row, await load(store, Request, names))), total)


async def _by_batch(store: Store, listed: str, most: int, since: float) -> Listing:
    """The head of a list from `since` on, in which all the items of a batch make one row."""
    names, total = await asyncio.gather(
        store.names(listed, most * MAX_ITEMS, since), store.count(listed, since)
    )
    ids, rows = [name.partition(":")[2] for name in names], list[Row]()
    while ids and len(rows) < most:
        request = (await _load(store, Request, ids[:1])).get(ids[0])
        batch = (
            (await _load(store, Batch, [request.batch])).get(request.batch)
            if request and request.batch
            else None
        )
        together = {ids[0], *(batch.items if batch else ())}.intersection(ids)
        rows += [Row(request, batch, len(together))] if request else []
        ids = [id for id in ids if id not in together]
    return Listing(rows, total)


async def _in_turn(store: Store, sections: Sequence[Section], most: int, by_batch: bool = True) -> Listing:
    """The head of a queue in its order. With `by_batch`, all the items of a batch make one row."""
    sizes: Counter[str] = Counter()
    for section in sections:
        sizes[section.key.batch] += section.size
    heads: dict[str, str] = {}
    for section, id in in_turn(sections):
        heads.setdefault((by_batch and section.key.batch) or id, id)
    ids = list(heads.values())[:most]
    batched = [key for key in list(heads)[:most] if key in sizes]
    requests, batches = await asyncio.gather(_load(store, Request, ids), _load(store, Batch, batched))
    rows = [
        Row(r, batches[r.batch], sizes[r.batch]) if r.batch in batches else Row(r) for r in requests.values()
    ]
    return Listing(rows, size_of(sections))
