"""The people and the agents on record."""

import asyncio
from datetime import date

from sayso_core.model import Model
from sayso_core.people.person import Person
from sayso_core.text import stamp
from sayso_store import agents
from sayso_store.records import load
from sayso_store.store import Store


class PersonRow(Model):
    email: str
    platforms: list[str]
    pending: int
    away_until: date | None
    deputy: str | None
    zone: str
    hours: str | None
    next_digest: str | None
    removed: bool


class AgentRow(Model):
    name: str
    transport: str
    open: int
    created: str


async def everyone(store: Store) -> list[Person]:
    return await load(store, Person, sorted(await store.names("people")))


async def person_rows(store: Store) -> list[PersonRow]:
    async def row(who: Person) -> PersonRow:
        return PersonRow(
            email=who.id,
            platforms=who.platforms(),
            pending=await store.count(f"waiting:reviewer:{who.id}"),
            away_until=who.last_day_away(store.now(), store.setup.zone),
            deputy=who.preferences.deputy,
            zone=str(who.zone(store.setup.zone)),
            hours=who.preferences.hours,
            removed=who.removed,
            next_digest=stamp(who.digest_at) if who.digest_at else None,
        )

    return await asyncio.gather(*map(row, await everyone(store)))


async def agent_rows(store: Store) -> list[AgentRow]:
    return [
        AgentRow(
            name=agent.id,
            transport="http" if agent.http else "redis",
            open=await store.count(f"open:{agent.id}"),
            created=stamp(agent.created),
        )
        for agent in await agents.everyone(store)
    ]
