"""Answering the messages that need a list: pending requests, a run, a reviewer, the feed."""

from typing import Any

from sayso_bot.delivery.directory import Directory
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox.platform import ChatError
from sayso_core.protocol.decision import By
from sayso_core.protocol.messages import (
    AskReviewer,
    CancelRun,
    ListPending,
    Query,
    Receipt,
    receipt_id,
)
from sayso_core.requests.receive import pending, withdraw
from sayso_core.requests.request import Request
from sayso_store import feed
from sayso_store.commit import QueueEntry
from sayso_store.pacing import Wait
from sayso_store.records import load

PAGE = 500


async def cancel_all(transactions: Transactions, listed: str, by: By, agent: str | None = None) -> int:
    """Withdraw the requests on a list, or only those of one agent, and count them."""

    def withdraw_one(change: Change, name: str) -> bool:
        request = change.get(Request, name.partition(":")[2])
        return request is not None and agent in (None, request.agent) and withdraw(change, request, by)

    return sum(
        await transactions.run_on_each(await transactions.store.names(listed), withdraw_one, "withdrawals")
    )


class Queries:
    def __init__(self, transactions: Transactions, directory: Directory) -> None:
        self._transactions = transactions
        self._store = transactions.store
        self._directory = directory

    async def answer(self, entry: QueueEntry, query: Query) -> None:
        try:
            receipt = Receipt(data=await self._data(entry.agent, query))
        except (ChatError, Wait):
            receipt = Receipt(
                error="Unavailable", message="The chat platform cannot be asked just now; try again."
            )

        def tell(change: Change) -> None:
            change.answers[entry.agent, receipt_id(query.mid)] = receipt

        await self._transactions.run(tell, entry=entry)

    async def _data(self, agent: str, query: Query) -> Any:
        if isinstance(query, CancelRun):
            return await cancel_all(self._transactions, f"run:{query.run}", "agent", agent)
        if isinstance(query, AskReviewer):
            return await self._directory.reviewer(query.email)
        if isinstance(query, ListPending):
            return await self.pending(agent, query.after)
        return await feed.read(self._store, agent, query)

    async def pending(self, agent: str, after: float | None) -> Any:
        # A page starts again at the last one's final score, because the items of a batch share theirs.
        names = await self._store.names(f"open:{agent}", PAGE, "-inf" if after is None else after)
        requests = await load(self._store, Request, names)
        last = requests[-1].created if len(names) == PAGE and requests else None
        if last is not None and last == after:
            last += 1e-6
        return {
            "requests": [pending(request) for request in requests if not request.verdict],
            "next": last,
        }
