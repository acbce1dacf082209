"""Withdrawing requests on the operator's word."""

from sayso_bot.agents.queries import cancel_all
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.protocol.decision import Status
from sayso_core.requests.receive import withdraw
from sayso_core.requests.request import Request
from sayso_store import agents, feed
from sayso_store.queries import requests


async def cancel(transactions: Transactions, id: str) -> tuple[int, Status | None]:
    """Withdraw a request or a batch. Returns how many were open, and how a single request has ended."""
    ids = requests.request_ids(await requests.find(transactions.store, id))

    def cancel_each(change: Change) -> tuple[int, Status | None]:
        found = change.all(Request, ids)
        count = sum(withdraw(change, request, "operator") for request in found)
        return count, next((one.verdict.status for one in found if one.id == id and one.verdict), None)

    return await transactions.run(cancel_each)


async def remove_agent(transactions: Transactions, name: str) -> int:
    """Revoke an agent's credential, and withdraw its open requests. Returns how many there were."""
    await agents.remove(transactions.store, name)
    cancelled = await cancel_all(transactions, f"open:{name}", "operator")
    # The cancellations began a new feed, which nothing would ever trim.
    await feed.delete(transactions.store, name)
    return cancelled
