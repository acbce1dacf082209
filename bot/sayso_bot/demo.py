"""`sayso demo`: the real bot and client, with stand-ins for Slack and Teams."""

import asyncio
import os
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from decimal import Decimal

from sayso import AsyncSayso, NotApproved, Run
from sayso_bot import settings
from sayso_bot.service import running
from sayso_bot.tasks import Tasks
from sayso_core.change import Change
from sayso_core.chat import Misconfigured
from sayso_core.people import person
from sayso_sandbox import Person, Sandbox
from sayso_store import agents

ANA = "ana@example.com"
PEOPLE = [
    Person(ANA, "Ana Silva", zone="Europe/Lisbon"),
    Person("ben@example.com", "Ben Okafor", ("teams",), zone="Europe/London"),
    Person("chloe@example.com", "Chloe Tan", ("slack",), zone="Asia/Singapore"),
]
WELCOME = """
Sayso is running, with local stand-ins for Slack and Teams.

    Open {page}

To ask from a script of your own:

    export SAYSO_URL='{url}' SAYSO_AUTHOR={author}
    sayso ask "Delete the staging database" --target db-staging-2

Ctrl-C stops it and forgets everything.
"""


@asynccontextmanager
async def demonstration(port: int) -> AsyncIterator[None]:
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="sayso-demo-"))
        try:
            sandbox = await stack.enter_async_context(Sandbox(PEOPLE, port))
        except OSError as error:
            raise Misconfigured(f"Cannot use port {port} ({error.strerror}). Pass another --port.") from None
        # Whatever this shell has set up for a real bot must not leak into the demo, nor the demo into it.
        for name in [name for name in os.environ if name.lower() in settings.Settings.model_fields]:
            del os.environ[name]
        os.environ.update(sandbox.settings(), PORT="0", SAYSO_DATA_DIR=folder, SAYSO_CONFIG=os.devnull)
        bot = await stack.enter_async_context(running(settings.load()))
        sandbox.connect(bot.url)
        await asyncio.gather(*(sandbox.teams.join(who.email) for who in PEOPLE if "teams" in who.platforms))
        await bot.desk.act(_ana_wants_both)

        url = bot.storage.agent_url(*await agents.add(bot.storage.store, "support-agent", http=False))
        print(WELCOME.format(page=sandbox.url, url=url, author=ANA), flush=True)
        sayso, agent = await stack.enter_async_context(AsyncSayso(url)), Tasks()
        stack.push_async_callback(agent.stop)
        agent.start(_refunds(sayso))
        agent.start(_clean_up(sayso))
        yield


def _ana_wants_both(change: Change) -> None:
    ana = person(change, ANA)
    ana.preferences.platforms = ["slack", "teams"]
    change.put(ana)


async def _refunds(sayso: AsyncSayso) -> None:
    @sayso.gate(
        "refund",
        author=ANA,
        title=lambda order: f"Refund order {order}",
        target="Visa ending 4242",
        why="Ticket 881: the parcel arrived broken",
        reversal="A refund cannot be recalled once the bank accepts it.",
        run=Run("8f31", "support", "v3"),
        editable=["amount"],
        expires_in="4h",
    )
    async def refund(order: int, amount: Decimal, currency: str) -> str:
        return f"approved, so {amount} {currency} would be refunded"

    for order in range(1042, 1045):
        print(f"agent: asking Ana, in Slack and Teams, to refund order {order}", flush=True)
        try:
            print(f"agent: {await refund(order, Decimal('120.00'), 'EUR')}", flush=True)
        except NotApproved as refusal:
            print(f"agent: no refund. {refusal}", flush=True)


async def _clean_up(sayso: AsyncSayso) -> None:
    print("agent: asking Ben, in Teams, to drop a table", flush=True)
    decision = await sayso.ask(
        "Drop the table orders_2019",
        {"statement": "DROP TABLE orders_2019;", "rows": 1_204_551, "last_read": "14 months ago"},
        author="ben@example.com",
        target="Production database",
        why="It was archived to cold storage on Monday.",
        reversal="Restoring from the archive takes about two hours.",
    )
    print(f"agent: {decision.status}. {decision.reason}", flush=True)
