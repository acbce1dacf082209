"""Deciding that someone's digest goes out. The web replicas draw and deliver it."""

import asyncio

from sayso_bot.desk import Desk
from sayso_core import people
from sayso_core.people import Person


async def prepare(desk: Desk, name: str, now: bool = False) -> bool:
    """Whether a digest goes out to the person with this record. `now` sends an extra one."""
    store = desk.store
    [raw] = await store.documents([name])
    if raw is None:
        return False
    who = Person.model_validate_json(raw)
    counts = await asyncio.gather(
        store.count(f"inbox:{who.id}"), store.count(f"sampled:{who.id}", f"({who.samples_reported()}")
    )
    return bool(await desk.act(lambda change: people.send_digest(change, who.id, any(counts), now), name))
