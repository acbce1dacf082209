"""Reading a person's lists for the inbox and the digest."""

import asyncio

from sayso_core.people.person import Person
from sayso_core.requests.request import Batch, Request
from sayso_core.views import inbox
from sayso_core.views.inbox import LISTED, Listing
from sayso_core.views.pages import Reader
from sayso_core.views.view import View
from sayso_store.store import Store

RECENT = 5


async def load(store: Store, names: list[str]) -> list[Request | Batch]:
    pairs = zip(names, await store.documents(names), strict=True)
    return [
        (Batch if name.startswith(Batch.kind) else Request).model_validate_json(raw)
        for name, raw in pairs
        if raw
    ]


def plain_reader(store: Store, who: Person) -> Reader:
    """For email and the terminal, which have room for anything."""
    return Reader(who.id, who.zone(store.setup.zone), store.now(), lambda block: 0)


async def _listing(
    store: Store, listed: str, low: float | str = "-inf", high: float | str = "+inf"
) -> Listing:
    names, total = await asyncio.gather(
        store.names(listed, LISTED, low, high), store.count(listed, low, high)
    )
    return Listing(await load(store, names), total)


async def inbox_view(store: Store, who: Person, reader: Reader, skip: int = 0) -> View:
    names, total, recent = await asyncio.gather(
        store.names(f"inbox:{who.id}", skip + LISTED),
        store.count(f"inbox:{who.id}"),
        store.names(f"recent:{who.id}", RECENT, newest=True),
    )
    # The list may have shrunk since the button was drawn.
    skip = skip if skip < len(names) else 0
    pending = Listing(await load(store, names[skip : skip + LISTED]), total, skip)
    return inbox.inbox(who, pending, Listing(await load(store, recent)), reader)


async def digest_view(store: Store, who: Person, reader: Reader) -> View | None:
    """The digest that `send_digest` last asked for. None if there is nothing in it."""
    pending, samples = await asyncio.gather(
        _listing(store, f"inbox:{who.id}"),
        _listing(store, f"sampled:{who.id}", f"({who.samples_since}", who.samples_until),
    )
    return inbox.digest(pending, samples, reader) if pending.total or samples.total else None
