"""Withdrawing requests, and revoking unclaimed approvals, on the operator's word."""

from collections.abc import Callable
from dataclasses import dataclass

from sayso_bot.agents.queries import cancel_all
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.policy.in_force import in_force
from sayso_core.requests.receive import withdraw
from sayso_core.requests.request import UNCLAIMED, Request
from sayso_core.requests.revoke import revoke
from sayso_core.text import plural
from sayso_store import agents, feed
from sayso_store.queries import requests


@dataclass
class Stopped:
    cancelled: int
    revoked: int
    status: str | None = None
    """How a single request stands now."""
    claimed: bool = False

    def summary(self, what: str = "request") -> str:
        revoked = f", and revoked {plural(self.revoked, 'unclaimed approval')}" if self.revoked else ""
        return plural(self.cancelled, what) + revoked


async def cancel(transactions: Transactions, id: str) -> Stopped:
    """Stop a request, or every item of a batch."""
    ids = requests.request_ids(await requests.find(transactions.store, id))

    def cancel_each(change: Change) -> Stopped:
        found = change.all(Request, ids)
        cancelled = sum(withdraw(change, request, "operator") for request in found)
        stopped = Stopped(cancelled, sum(revoke(change, request, "operator") for request in found))
        for request in found:
            if request.id == id and (verdict := request.revoked or request.verdict):
                stopped.status, stopped.claimed = verdict.status, request.claim is not None
        return stopped

    return await transactions.run(cancel_each)


async def cancel_run(transactions: Transactions, run: str, agent: str | None) -> Stopped:
    chosen = requests.Filter(agent=agent, run=run)
    cancelled = await cancel_all(transactions, f"run:{run}", "operator", agent)
    return Stopped(cancelled, await _revoke_all(transactions, chosen.fits))


async def remove_agent(transactions: Transactions, name: str) -> Stopped:
    """Revoke an agent's credential and its unclaimed approvals, and withdraw its open requests."""
    await agents.remove(transactions.store, name)
    cancelled = await cancel_all(transactions, f"open:{name}", "operator")
    revoked = await _revoke_all(transactions, requests.Filter(agent=name).fits)
    # The cancellations began a new feed, which nothing would ever trim.
    await feed.delete(transactions.store, name)
    return Stopped(cancelled, revoked)


async def _revoke_all(transactions: Transactions, fits: Callable[[Request], bool]) -> int:
    """Revoke the unclaimed approvals that fit. Call it after withdrawing, to find those given meanwhile."""

    def revoke_one(change: Change, name: str) -> bool:
        request = change.get(Request, name.partition(":")[2])
        return request is not None and fits(request) and revoke(change, request, "operator")

    store = transactions.store
    # What would have gone stale during a pause is still good.
    since = min([store.now(), *(pause.at for pause in (await store.change(in_force)).pauses)])
    return sum(await transactions.run_on_each(await store.names(UNCLAIMED, low=since), revoke_one))
