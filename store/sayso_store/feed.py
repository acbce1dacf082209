"""An agent's feed of decisions, which the commit appends to, and each consumer's place in it."""

from functools import partial
from typing import Any, ClassVar

from pydantic_core import from_json

from sayso_core.change import Change, Record
from sayso_core.model import short_hash
from sayso_core.protocol import keys
from sayso_core.protocol.messages import ReadFeed
from sayso_store.audit.log import FIRST, Id, read_id, write_id
from sayso_store.backlog import first_ids
from sayso_store.commit import feed_key
from sayso_store.store import Store


class Cursor(Record):
    """How far one consumer has come."""

    kind: ClassVar[str] = "cursor"
    position: Id = FIRST
    moved: float = 0

    def lists(self) -> dict[str, float]:
        return {"cursors": self.moved}


async def read(store: Store, agent: str, query: ReadFeed) -> list[tuple[str, Any]]:
    """Acknowledge, and read on: each entry's position and decision, or None if that is no longer stored."""

    def advance(change: Change) -> Id:
        id = short_hash(agent, query.consumer)
        cursor = change.get(Cursor, id) or Cursor(id=id)
        if query.ack:
            cursor.position, cursor.moved = max(cursor.position, read_id(query.ack)), change.now
            change.put(cursor)
        return cursor.position

    after, call = write_id(await store.change(advance)), store.redis.call
    entries = query.count and await call("XRANGE", feed_key(agent), f"({after}", "+", "COUNT", query.count)
    if not entries:
        return []
    answers = await call("MGET", *(keys.answer(agent, fields[1].decode()) for _, fields in entries))
    return [(id.decode(), _decision(answer)) for (id, _), answer in zip(entries, answers, strict=True)]


def _decision(answer: bytes | None) -> Any:
    decision = from_json(answer) if answer else None
    return decision if decision and "error" not in decision else None


async def delete(store: Store, agent: str) -> None:
    await store.redis.call("DEL", feed_key(agent))


async def trim(store: Store, before: float) -> None:
    """Drop the feeds' entries from before this time, and the cursors that have not moved since."""
    # Our reading of Redis's clock lags a little.
    idle_since = before - 0.5

    def forget(name: str, change: Change) -> None:
        cursor = change.get(Cursor, name.partition(":")[2])
        if cursor and cursor.moved <= idle_since:
            change.drop(cursor)

    feeds = [feed_key(name.partition(":")[2]) for name in await store.names("agents")]
    for key, oldest in (await first_ids(store.redis, feeds)).items():
        if oldest < (kept := int(before * 1000)):
            await store.redis.call("XTRIM", key, "MINID", kept)
    for name in await store.names("cursors", 10_000, high=idle_since):
        await store.change(partial(forget, name))
