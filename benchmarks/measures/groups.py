"""Asking a group. The rules run on a real store, under a clock that the measure moves."""

import os
import time
from collections import Counter
from collections.abc import Callable
from datetime import UTC, datetime
from functools import partial
from statistics import median
from typing import TypeVar
from zoneinfo import ZoneInfo

from harness.processes import Failed

from benchmarks import company
from benchmarks.processes import Options, Trial, trial
from benchmarks.report import Table
from sayso.options import draft
from sayso_bot.settings import load
from sayso_bot.storage import open_storage
from sayso_core.change import Change
from sayso_core.due import named, revisit
from sayso_core.outbox import results
from sayso_core.outbox.leases import Lease, Work, take_leases
from sayso_core.outbox.notices import just_greeted
from sayso_core.outbox.owed import Ref, WithOutbox
from sayso_core.outbox.plan import Redraw, Send
from sayso_core.people.digest import send_digest
from sayso_core.people.identity import learn
from sayso_core.people.person import Account
from sayso_core.policy.gates import Gates
from sayso_core.policy.in_force import adopt_rules
from sayso_core.requests.answer import approve
from sayso_core.requests.receive import receive
from sayso_core.requests.request import Request
from sayso_core.transaction import apply
from sayso_store.store import Store

T = TypeVar("T")
BERLIN = ZoneInfo("Europe/Berlin")
TUESDAY = datetime(2030, 1, 15, tzinfo=BERLIN).timestamp()
MINUTE, HOUR, DAY = 60, 3600, 86400
ANSWER_AFTER = 3 * MINUTE
ZONES = ("Europe/Berlin", "Europe/London", "Europe/Helsinki", "America/New_York", "Asia/Kolkata")


class Team:
    """A group that works from Monday to Friday, 09:00 to 17:30. Messages are counted, and go nowhere."""

    def __init__(self, store: Store) -> None:
        self.store, self.now = store, TUESDAY
        self.messages: list[tuple[float, str]] = []
        self._leased: list[Work] = []

    @classmethod
    async def of(cls, fresh: Trial, zones: list[str]) -> "Team":
        settings = load(sayso_data_dir=fresh.folder / "data", redis_url=None)
        team = cls((await fresh.stack.enter_async_context(open_storage(settings))).store)
        members = [company.email(number) for number in range(len(zones))]
        for email, zone in zip(members, zones, strict=True):
            await team.act(partial(learn, account=Account("chat", email, email, email, zone=zone)))
        gates = {"team": {"reviewers": ["@finance"]}, "one": {"reviewers": members[:1]}}
        groups = {"finance": {"members": members, "hours": "Mon-Fri 09:00-17:30"}}
        await team.act(partial(adopt_rules, file=Gates(gates=gates, groups=groups), texts={}))
        return team

    async def act(self, transaction: Callable[[Change], object], lease: Lease | None = None) -> None:
        def whole(change: Change) -> list[Work]:
            change.now = self.now
            apply(change, transaction)
            return take_leases(change, {"chat": float("inf")}, False, {lease.name: lease} if lease else {})

        self._leased += await self.store.change(whole)

    async def ask(self, order: int, gate: str) -> float:
        """Ask for a refund, and return the seconds that its transaction took."""
        message = draft("Refund", company.refund(order), {"gate": gate}, "author@example.com").message
        started = time.perf_counter()
        await self.act(lambda change: receive(change, "support", message, change.now))
        return time.perf_counter() - started

    async def catch_up(self) -> None:
        """Do the timers, digests and deliveries that are due."""
        for kind in ("clock", "outbox"):
            for name in await self.store.names(f"due:{kind}", high=self.now):
                if name.startswith(("request:", "notice:", "person:")):
                    await self.act(partial(revisit, name=name, due=kind))
        for name in await self.store.names("due:digest", high=self.now):
            await self.act(partial(_digest, name.partition(":")[2]))
        while self._leased:
            work = self._leased.pop(0)
            self.messages += [(self.now, step.who.id) for step in work.steps if isinstance(step, Send)]
            await self.act(partial(_delivered, work), work.lease)

    async def answer_all(self, email: str) -> int:
        names = await self.store.names(f"waiting:reviewer:{email}")
        for name in names:
            await self.act(partial(_approve, name, email))
        return len(names)


def _digest(email: str, change: Change) -> None:
    [waiting] = change.sizes([f"waiting:reviewer:{email}"])
    send_digest(change, email, bool(waiting) and not just_greeted(change, email))


def _delivered(work: Work, change: Change) -> None:
    record = named(change, work.lease.name)
    assert isinstance(record, WithOutbox)
    change.put(record)
    for step in work.steps:
        if isinstance(step, Send):
            ref = Ref(step.account.conversation, os.urandom(6).hex())
            results.posted(change, record, step.outgoing, ref, work.record.outbox.card_version)
        elif isinstance(step, Redraw) and step.card.moved:
            results.let_go(change, record, step.card)
        elif isinstance(step, Redraw):
            results.redrawn(change, record, step.card, work.record.outbox.card_version)
        else:
            raise Failed(f"A member could not be reached: {step}")


def _approve(name: str, email: str, change: Change) -> None:
    request = named(change, name)
    assert isinstance(request, Request)
    approve(change, request, email, request.revision)


async def groups(options: Options) -> list[Table]:
    """A day's refunds for a team of six, and choosing among 500."""
    note = (
        "The rules run on a real store under a simulated clock. The refunds come evenly from one midnight to "
        "the next, and members answer three minutes after a message. Choosing a member is what an ask costs "
        "beyond one that names a person, as a median."
    )
    table = Table("Groups", note)
    async with trial("groups", options) as fresh:
        await _a_day(await Team.of(fresh, ["Europe/Berlin"] * 6), table)
    for name, zones in {"one zone": ZONES[:1], "five zones": ZONES}.items():
        async with trial("groups", options) as fresh:
            team = await Team.of(fresh, [zones[n % len(zones)] for n in range(options.size(500, 20))])
            for when, at in {"by day": 11 * HOUR, "by night": DAY + HOUR}.items():
                cost = await _cost(team, TUESDAY + at, options.size(200, 5))
                table.under(f"Choosing among 500 in {name}, {when}", 1000 * cost, 2, " ms")
    return [table]


async def _a_day(team: Team, table: Table) -> None:
    asked, shares = 0, Counter[str]()
    # The evening's refunds are answered on the next morning.
    for minute in range((DAY + 10 * HOUR) // MINUTE):
        team.now = TUESDAY + minute * MINUTE
        if asked < 100 and team.now >= TUESDAY + asked * DAY / 100:
            await team.ask(asked, "team")
            asked += 1
        await team.catch_up()
        for email in {email for at, email in team.messages if at == team.now - ANSWER_AFTER}:
            shares[email] += await team.answer_all(email)
    if shares.total() != 100 or len(shares) != 6:
        raise Failed(f"Six members did not answer 100 refunds: {shares}")
    local = [datetime.fromtimestamp(at, UTC).astimezone(BERLIN) for at, _ in team.messages]
    table.at_most("Messages for 100 refunds", len(local), 50, "")
    table.at_most(
        "Of those, outside hours", sum(not "09:00" <= f"{at:%H:%M}" < "17:30" for at in local), 0, ""
    )
    table.at_most("The largest share, over the smallest", max(shares.values()) / min(shares.values()), 2, "")


async def _cost(team: Team, at: float, count: int) -> float:
    extra = []
    for order in range(count):
        # Each in a minute of its own, so that no ask gains by what the last one worked out.
        team.now = at + order * MINUTE
        extra.append(await team.ask(order, "team") - await team.ask(order, "one"))
    return median(extra)
