"""`sayso demo`: the real bot and client, with stand-ins for Slack and Teams."""

import asyncio
import os
import shlex
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from decimal import Decimal
from pathlib import Path

from sayso import AsyncSayso, NotApproved, Run
from sayso_bot import settings
from sayso_bot.jobs.worker import working
from sayso_bot.service import Bot, running
from sayso_bot.tasks import Tasks
from sayso_core.change import Change
from sayso_core.outbox.platform import Misconfigured
from sayso_core.people.groups import all_groups
from sayso_core.people.membership import check_soon
from sayso_core.people.person import person
from sayso_core.text import one_line
from sayso_sandbox import Person, Sandbox
from sayso_store import agents

ANA = "ana@example.com"
PEOPLE = [
    Person(ANA, "Ana Silva", zone="Europe/Lisbon"),
    Person("ben@example.com", "Ben Okafor", ("teams",), zone="Europe/London"),
    Person("chloe@example.com", "Chloe Tan", ("slack",), zone="Asia/Singapore"),
]
GATES_FILE = """
[groups.finance]
members = ["chloe@example.com", "ben@example.com"]
"""
WELCOME = """
Sayso is running, with local stand-ins for Slack and Teams.

    Open {page}

An example agent is asking Ana and Ben there. Approve, decline or reply, and watch it carry on below.
It also asks the group @finance: Chloe gets the card, and Ben can answer from his inbox.

To ask from a script of your own, in another terminal:

    export SAYSO_URL={url} SAYSO_AUTHOR={author}
    {python} -c 'from sayso import Sayso; print(Sayso().ask("Delete the staging database").reason)'

The people here are {people}.
Ctrl-C stops the demo and forgets everything.
"""


@asynccontextmanager
async def demonstration(port: int) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        # Closing the terminal must clean up as Ctrl-C does.
        asyncio.get_running_loop().add_signal_handler(signal.SIGHUP, signal.raise_signal, signal.SIGTERM)
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-demo-"))
        if not 0 <= port <= 65535:
            raise Misconfigured("--port is a number from 0 to 65535.")
        try:
            sandbox = await stack.enter_async_context(Sandbox(PEOPLE, port))
        except OSError as error:
            raise Misconfigured(f"Cannot use port {port} ({error.strerror}). Pass another --port.") from None
        # Whatever this shell has set up for a real bot must not leak into the demo, nor the demo into it.
        for name in list(os.environ):
            if name.lower() in settings.Settings.model_fields or name.lower().endswith("_proxy"):
                del os.environ[name]
        gates = Path(folder, "sayso.toml")
        gates.write_text(GATES_FILE)
        os.environ.update(sandbox.settings(), PORT="0", SAYSO_DATA_DIR=folder, SAYSO_CONFIG=str(gates))
        bot = await stack.enter_async_context(running(settings.load()))
        await stack.enter_async_context(working(bot.storage.settings))
        sandbox.connect(bot.url)
        sandbox.page.count_waiting = lambda email: bot.storage.store.count(f"waiting:reviewer:{email}")
        await asyncio.gather(*(sandbox.teams.join(who.email) for who in PEOPLE if "teams" in who.platforms))
        await bot.transactions.run(_ana_wants_both)
        await _finance_found(bot)

        url = bot.storage.agent_url(*await agents.add(bot.storage.store, "support-agent", http=False))
        people, python = ", ".join(who.email for who in PEOPLE), shlex.quote(sys.executable)
        welcome = WELCOME.format(
            page=sandbox.url, url=shlex.quote(url), author=ANA, python=python, people=people
        )
        print(welcome, flush=True)
        sayso, agent = await stack.enter_async_context(AsyncSayso(url)), Tasks()
        stack.push_async_callback(agent.stop)
        agent.start(_refunds(sayso))
        agent.start(_clean_up(sayso))
        agent.start(_invoice(sayso))
        yield


def _say(words: str) -> None:
    print(f"agent: {one_line(words)}", flush=True)


async def _finance_found(bot: Bot) -> None:
    """Wait until the bot has found both members, so that the first turn is Chloe's."""
    await bot.transactions.run(check_soon)
    while any(group.unchecked or group.left_out for group in await bot.storage.store.change(all_groups)):
        await asyncio.sleep(0.02)


def _ana_wants_both(change: Change) -> None:
    ana = person(change, ANA)
    ana.preferences.platforms = ["slack", "teams"]
    change.put(ana)


async def _refunds(sayso: AsyncSayso) -> None:
    @sayso.gate(
        "refund",
        author=ANA,
        title=lambda order: f"Refund order {order}",
        target=lambda order: f"Visa ending {order + 3200}",
        why="Ticket 881: the parcel arrived broken",
        reversal="A refund cannot be recalled once the bank accepts it.",
        run=Run("8f31", "support", "v3"),
        editable=["amount"],
        expires_in="4h",
    )
    async def refund(order: int, amount: Decimal, currency: str) -> str:
        return f"approved, so order {order} gets its {amount} {currency} back"

    for order, amount in {1042: "120.00", 1043: "64.50", 1044: "980.00"}.items():
        _say(f"asking Ana, in Slack and Teams, to refund order {order}")
        try:
            _say(await refund(order, Decimal(amount), "EUR"))
        except NotApproved as refusal:
            _say(f"no refund for order {order}. {refusal}")
    _say("that was the last refund. Ask something of your own, as shown above.")


async def _invoice(sayso: AsyncSayso) -> None:
    _say("asking whoever is on duty in @finance to pay an invoice")
    decision = await sayso.ask(
        "Pay invoice 2291",
        {"supplier": "Northwind Packaging", "amount": Decimal("1840.00"), "currency": "EUR"},
        author=ANA,
        reviewers=["@finance"],
        why="It matches purchase order 771, and is due on Friday.",
    )
    _say(f"{'paying' if decision.approved else 'holding'} the invoice. {decision.reason}")


async def _clean_up(sayso: AsyncSayso) -> None:
    _say("asking Ben, in Teams, to drop a table")
    decision = await sayso.ask(
        "Drop the table orders_2019",
        {"statement": "DROP TABLE orders_2019;", "rows": 1_204_551, "last_read": "14 months ago"},
        author="ben@example.com",
        target="Production database",
        why="It was archived to cold storage on Monday.",
        reversal="Restoring from the archive takes about two hours.",
    )
    _say(f"{'dropping' if decision.approved else 'keeping'} the table. {decision.reason}")
