"""Deciding that someone's digest goes out. The web replicas draw and deliver it."""

import asyncio
from copy import deepcopy

from sayso_bot.delivery import drawing
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox.notices import just_greeted
from sayso_core.people.digest import send_digest
from sayso_core.people.person import Person
from sayso_core.views.notices import as_text
from sayso_store.records import load
from sayso_store.store import Store

TOGETHER = 200


async def prepare(transactions: Transactions, name: str, now: bool = False) -> bool:
    """Order this person's digest if it is due, or `now` an extra one. Returns whether one goes out."""
    store = transactions.store
    if not (found := await load(store, Person, [name])):
        return False
    [who] = found
    waiting, samples = await asyncio.gather(
        store.count(f"waiting:reviewer:{who.id}"),
        store.count(f"sampled:{who.id}", f"({who.samples_reported()}"),
    )

    def send(change: Change) -> Person | None:
        news = samples or (waiting and (now or not just_greeted(change, who.id)))
        return send_digest(change, who.id, bool(news), now)

    return bool(await transactions.run(send, name))


async def send_extra(transactions: Transactions, chosen: list[Person]) -> int:
    """Send these people a digest now, and count those who get one."""
    sent = 0
    for start in range(0, len(chosen), TOGETHER):
        page = chosen[start : start + TOGETHER]
        sent += sum(await asyncio.gather(*(prepare(transactions, who.name, now=True) for who in page)))
    return sent


async def preview(store: Store, who: Person) -> str | None:
    """The text of the digest that this person would get now, if any."""
    who = deepcopy(who)
    who.take_samples(store.now())
    view = await drawing.digest_view(store, who, drawing.plain_reader(store, who))
    return f"To: {who.id}\n{as_text(view)}" if view else None
