"""Answering the messages that need a list: pending requests, a run, a reviewer, the feed."""

import asyncio
from functools import partial
from typing import Any, ClassVar

from pydantic_core import from_json

from sayso_bot import lists
from sayso_bot.desk import Desk
from sayso_bot.directory import Directory
from sayso_core import keys, rules
from sayso_core.change import Change, Record
from sayso_core.chat import ChatError
from sayso_core.decision import By
from sayso_core.messages import AskReviewer, CancelRun, ListPending, Query, ReadFeed, Receipt, receipt_id
from sayso_core.model import digest
from sayso_core.request import Request
from sayso_store import queues
from sayso_store.commit import Entry, feed_key
from sayso_store.pacing import Wait

PAGE = 500


class Cursor(Record):
    """How far one consumer has come in an agent's feed."""

    kind: ClassVar[str] = "cursor"
    position: tuple[int, int] = (0, 0)


async def cancel_all(desk: Desk, listed: str, by: By, agent: str | None = None) -> int:
    """Withdraw the requests on a list, or only those of one agent, and count them."""

    def withdraw(name: str, change: Change) -> bool:
        request = rules.named(change, name)
        return (
            isinstance(request, Request)
            and agent in (None, request.agent)
            and rules.withdraw(change, request, by)
        )

    names, count = await desk.store.names(listed), 0
    for start in range(0, len(names), 50):
        count += sum(
            await asyncio.gather(*(desk.act(partial(withdraw, n), n) for n in names[start : start + 50]))
        )
    return count


class Queries:
    def __init__(self, desk: Desk, directory: Directory) -> None:
        self._desk = desk
        self._store = desk.store
        self._directory = directory

    async def answer(self, entry: Entry, query: Query) -> None:
        # Lists cover what was queued before, and a reader that starts again sees its last acknowledgement.
        if not (isinstance(query, AskReviewer) or (isinstance(query, ReadFeed) and query.ack)):
            await queues.wait_for_earlier(self._store.redis, entry)
        try:
            receipt = Receipt(data=await self._data(entry.agent, query))
        except (ChatError, Wait):
            receipt = Receipt(
                error="Unavailable", message="The chat platform cannot be asked just now; try again."
            )

        def tell(change: Change) -> None:
            change.answers[entry.agent, receipt_id(query.mid)] = receipt

        await self._desk.act(tell, entry=entry)

    async def _data(self, agent: str, query: Query) -> Any:
        if isinstance(query, CancelRun):
            return await cancel_all(self._desk, f"run:{query.run}", "agent", agent)
        if isinstance(query, AskReviewer):
            return await self._directory.reviewer(query.email)
        if isinstance(query, ListPending):
            return await self.pending(agent, query.after)
        return await self._feed(agent, query)

    async def pending(self, agent: str, after: float | None) -> Any:
        # A page starts again at the last one's final score, because the items of a batch share theirs.
        names = await self._store.names(f"open:{agent}", PAGE, "-inf" if after is None else after)
        requests = [found for found in await lists.load(self._store, names) if isinstance(found, Request)]
        last = requests[-1].created if len(names) == PAGE and requests else None
        if last is not None and last == after:
            last += 1e-6
        return {
            "requests": [rules.pending(request) for request in requests if not request.verdict],
            "next": last,
        }

    async def _feed(self, agent: str, query: ReadFeed) -> Any:
        def advance(change: Change) -> Cursor:
            id = digest(agent, query.consumer)
            cursor = change.get(Cursor, id) or Cursor(id=id)
            if query.ack:
                milliseconds, sequence = map(int, query.ack.split("-"))
                cursor.position = max(cursor.position, (milliseconds, sequence))
                change.put(cursor)
            return cursor

        position = (await self._store.change(advance)).position
        call = self._store.redis.call
        entries = query.count and await call(
            "XRANGE", feed_key(agent), "({}-{}".format(*position), "+", "COUNT", query.count
        )
        if not entries:
            return []
        answers = await call("MGET", *(keys.answer(agent, fields[1].decode()) for _, fields in entries))
        decisions = [from_json(answer) if answer else None for answer in answers]
        # One that was purged, or asked again since, is passed over.
        return [
            (id.decode(), d if d and "error" not in d else None)
            for (id, _), d in zip(entries, decisions, strict=True)
        ]
