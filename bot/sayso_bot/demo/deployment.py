"""The demo's throwaway deployment, and the shell settings that point scripts and commands at it."""

import asyncio
import os
import shlex
import signal
import sys
import tempfile
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path
from urllib.parse import urlsplit

from sayso import AsyncSayso
from sayso_bot import settings
from sayso_bot.demo.story import ANA, BEN, CHLOE, GATES_FILE, tell
from sayso_bot.jobs.worker import working
from sayso_bot.service import Bot, running
from sayso_bot.tasks import Tasks
from sayso_core.change import Change
from sayso_core.outbox.platform import Misconfigured
from sayso_core.people.groups import all_groups
from sayso_core.people.membership import check_soon
from sayso_core.people.person import person
from sayso_sandbox import Person, Sandbox
from sayso_store import agents

PEOPLE = [
    Person(ANA, "Ana Silva", zone="Europe/Lisbon"),
    Person(BEN, "Ben Okafor", ("teams",), zone="Europe/London"),
    Person(CHLOE, "Chloe Tan", ("slack",), zone="Asia/Singapore"),
]
WELCOME = """
Sayso is running, with local stand-ins for Slack and Teams.

    Open {page}

Example agents are asking for approvals there. To ask from a script of your own, or to try the
operator's commands, use a second terminal:

    . {shell_file}
    python -c 'from sayso import Sayso; print(Sayso().ask("Delete the staging database").reason)'
    sayso list      # or: stats, audit, groups, doctor, pause --reason Drill, resume

The people here are {people}.
Ctrl-C stops the demo and forgets everything."""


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
        known = settings.Settings.model_fields
        real = [name for name in os.environ if name.lower() in known or name.lower().endswith("_proxy")]
        for name in real:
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

        support, coder = [
            bot.storage.agent_url(*await agents.add(bot.storage.store, name, http=False))
            for name in ("support-agent", "coding-agent")
        ]
        # An empty value also keeps out that of a .env in the second terminal's folder.
        values = {name.upper(): os.environ.get(name.upper(), "") for name in known} | sandbox.settings()
        values |= {"PORT": str(urlsplit(bot.url).port), "SAYSO_URL": support, "SAYSO_AUTHOR": ANA}
        shell_file = Path(folder, "settings.sh")
        shell_file.write_text(_shell_script(real, values))
        people = ", ".join(who.email for who in PEOPLE)
        print(WELCOME.format(page=sandbox.url, shell_file=shlex.quote(str(shell_file)), people=people))
        clients, story = (
            [await stack.enter_async_context(AsyncSayso(url)) for url in (support, coder)],
            Tasks(),
        )
        stack.push_async_callback(story.stop)
        story.start(tell(*clients))
        yield


def _shell_script(unset: list[str], values: dict[str, str]) -> str:
    lines = [f"unset {shlex.quote(name)}" for name in unset]
    lines += [f"export {name}={shlex.quote(value)}" for name, value in values.items()]
    return "\n".join([*lines, f'export PATH={shlex.quote(str(Path(sys.executable).parent))}:"$PATH"\n'])


async def _finance_found(bot: Bot) -> None:
    """Wait until the bot has found both members, so that the first turn is Chloe's."""
    await bot.transactions.run(check_soon)
    while any(group.unchecked or group.left_out for group in await bot.storage.store.change(all_groups)):
        await asyncio.sleep(0.02)


def _ana_wants_both(change: Change) -> None:
    ana = person(change, ANA)
    ana.preferences.platforms = ["slack", "teams"]
    change.put(ana)
