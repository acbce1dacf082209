"""Answering the messages that need a list: pending requests, a run, a reviewer, the feed."""

from typing import Any

from sayso_bot import lists
from sayso_bot.desk import Desk
from sayso_bot.directory import Directory
from sayso_core import rules
from sayso_core.change import Change
from sayso_core.chat import ChatError
from sayso_core.decision import By
from sayso_core.mail import Mailed
from sayso_core.messages import AskReviewer, CancelRun, ListPending, Query, ReadFeed, Receipt, receipt_id
from sayso_core.request import Request
from sayso_store import feed, queues
from sayso_store.commit import Entry
from sayso_store.pacing import Wait

PAGE = 500


async def cancel_all(desk: Desk, listed: str, by: By, agent: str | None = None) -> int:
    """Withdraw the requests on a list, or only those of one agent, and count them."""

    def withdraw(change: Change, request: Mailed) -> bool:
        assert isinstance(request, Request)
        return agent in (None, request.agent) and rules.withdraw(change, request, by)

    return sum([sum(page) async for page in desk.act_on_list(listed, withdraw)])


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
        return await feed.read(self._store, agent, query)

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
