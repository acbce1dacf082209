"""A whole deployment for one test: both stand-ins, the real bot, its private Redis and an agent."""

import asyncio
import json
import os
import sys
from contextlib import AsyncExitStack, chdir
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta
from functools import cache
from math import inf
from urllib.parse import urlsplit

from harness.processes import spawn
from structlog.testing import capture_logs
from typer.testing import CliRunner

from sayso import AsyncSayso
from sayso_bot import settings
from sayso_bot.cli import app
from sayso_bot.due_work import PAGE_LEASE
from sayso_bot.jobs.worker import working
from sayso_bot.service import running
from sayso_bot.storage import open_storage
from sayso_core.due import named
from sayso_core.requests.request import Request
from sayso_core.stored import encode
from sayso_core.transaction import apply
from sayso_sandbox import Person, Sandbox
from sayso_store import agents
from sayso_store.soundness import LOG

ANA, BEN, CY, DEE = (f"{name}@example.com" for name in ("ana", "ben", "cy", "dee"))
GUEST, ROBOT, NOBODY = "guest@example.com", "robot@example.com", "nobody@example.com"


@dataclass
class Ran:
    status: int
    out: str
    err: str

    @property
    def output(self):
        return self.out + self.err


async def eventually(check, timeout=20):
    """Poll for what nothing announces, such as a line in the audit log. `check` may be async."""
    async with asyncio.timeout(timeout):
        while True:
            found = check()
            if found := await found if asyncio.iscoroutine(found) else found:
                return found
            await asyncio.sleep(0.01)


class World:
    """ANA, BEN, CY and DEE are on `platforms`. `chat` is the first of those, and the bot serves both."""

    def __init__(self, folder, platforms):
        self.folder = folder
        members = [Person(email, email.split("@")[0].title(), platforms) for email in (ANA, BEN, CY, DEE)]
        others = [
            Person(GUEST, "Guest", platforms, kind="guest"),
            Person(ROBOT, "Robot", platforms, kind="bot"),
        ]
        self.sandbox = Sandbox(members + others)
        self.chat = getattr(self.sandbox, platforms[0])
        self.next_week = str(datetime.now(UTC).date() + timedelta(7))
        self.bot = None
        self.stack = AsyncExitStack()
        self._bot, self._load = AsyncExitStack(), cache(settings.load)
        self.installs = True
        """Whether everyone in Teams adds the app when a bot is next there to hear of it."""

    async def open(self, monkeypatch):
        """Everything but the bot. Redis stays up when the bot stops, as an outside one would."""
        await self.stack.enter_async_context(self.sandbox)
        self.overrides = {"SAYSO_DATA_DIR": str(self.folder / "data"), "PORT": "0", "SAYSO_PACING": "off"}
        self.overrides["SAYSO_CONFIG"] = str(self.folder / "sayso.toml")
        (self.folder / "sayso.toml").write_text("")
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", self.env["REQUESTS_CA_BUNDLE"])
        self.storage = await self.stack.enter_async_context(open_storage(self.settings(), lasting=True))
        self.store = self.storage.store
        self.url = await self.agent("support")
        self.sayso = AsyncSayso(self.url, ANA)
        self.stack.push_async_callback(self.stop)
        self.stack.push_async_callback(lambda: self.sayso.close())

    @property
    def env(self):
        return self.sandbox.settings() | self.overrides

    def settings(self, **more):
        """Reading them is a tenth of what a deployment costs, so the same ones are read once."""
        return self._load(**self.env | more)

    async def agent(self, name, http=False):
        """A new agent's SAYSO_URL."""
        return self._with_port(self.storage.agent_url(*await agents.add(self.store, name, http)))

    def _with_port(self, url):
        return url.replace("127.0.0.1:0", urlsplit(self.bot.url).netloc) if url.startswith("http") else url

    async def client(self, name, http=False):
        """A new agent's URL and client. The bot is started afresh, so that it does not poll a newcomer."""
        await self.stop()
        added = await agents.add(self.store, name, http)
        await self.start()
        if http:
            self.overrides["PORT"] = str(urlsplit(self.bot.url).port)
        url = self._with_port(self.storage.agent_url(*added))
        return url, await self.stack.enter_async_context(AsyncSayso(url, ANA))

    def worker(self, **more):
        """Runs the worker in this process, for the length of an `async with`."""
        return working(self.settings(**more))

    async def start(self, **more):
        """Run the bot in this process, with these settings on top."""
        self.overrides |= more
        self.bot = await self._bot.enter_async_context(running(self.settings()))
        await self.connect(self.bot.url)

    async def connect(self, url):
        self.sandbox.connect(url)
        if self.installs:
            self.installs = False
            in_teams = [who.email for who in self.sandbox.people.values() if "teams" in who.platforms]
            await asyncio.gather(*(self.sandbox.teams.join(email) for email in in_teams if email != ROBOT))

    async def stop(self):
        await self._bot.aclose()

    async def restart(self, **more):
        await self.stop()
        await self.start(**more)

    async def gates(self, toml):
        """Restart the bot with this gates file."""
        (self.folder / "sayso.toml").write_text(toml)
        await self.restart()

    async def spawn(self, *args, env=None, stdin=asyncio.subprocess.DEVNULL):
        """Start `python ARGS…` in this world. It is killed at the end of the test."""
        environment = os.environ | self.env | {"SAYSO_URL": self.url, "SAYSO_AUTHOR": ANA} | (env or {})
        return await spawn(self.stack, sys.executable, *args, env=environment, cwd=self.folder, stdin=stdin)

    async def command(self, *args, **more):
        """Run the `sayso` command in this process, with these settings on top."""
        # The bot runs here too, and its log would land in the command's output.
        with capture_logs(), chdir(self.folder):
            ran = await asyncio.to_thread(
                CliRunner().invoke, app, list(map(str, args)), env=self.env | more, catch_exceptions=False
            )
        return Ran(ran.exit_code, ran.stdout, ran.stderr)

    async def cli(self, *args, env=None, input=b""):
        """Run the `sayso` command as a process of its own, which costs ten times as much as `command`."""
        process = await self.spawn("-m", "sayso_bot", *args, env=env, stdin=asyncio.subprocess.PIPE)
        out, err = await process.communicate(input)
        return Ran(process.returncode, out.decode(), err.decode())

    async def serve(self, command="web", env=None):
        """Run the bot as a process of its own, and return that once it is ready. It has a `url`."""
        process = await self.spawn("-m", "sayso_bot", command, env=env)
        process.log = []
        while b'"ready"' not in (line := await process.stderr.readline()):
            process.log.append(line)
            assert line, process.log
        process.url = json.loads(line)["url"]

        async def keep_reading():
            process.log += [line async for line in process.stderr]

        self.stack.callback(asyncio.create_task(keep_reading()).cancel)
        await self.connect(process.url)
        return process

    async def ask(self, title="Refund order 1042", payload=None, to=ANA, **options):
        """Submit, and return the ticket with the card that `to` gets for it."""
        before = len(self.chat.messages(to))
        ticket = await self.sayso.submit(
            title, {"amount": "120.00"} if payload is None else payload, **options
        )
        return ticket, await self.next_message(to, before)

    async def next_message(self, to, before):
        return await self.chat.until(lambda: next(iter(self.chat.messages(to)[before:]), None))

    async def redrawn(self, card, *words):
        """The same message, once it shows these words."""

        def current():
            now = next(message for message in self.chat.messages(card.owner) if message.id == card.id)
            return now if all(word in now.text for word in words) else None

        try:
            return await self.chat.until(current)
        except TimeoutError:
            raise AssertionError(
                f"{words} not in {[m.text for m in self.chat.messages(card.owner)]}"
            ) from None

    async def fill(self, card, button, values, submit):
        """Press a button that opens a form, and send that."""
        form = (await self.chat.press(card, button)).screen
        return await self.chat.press(form, submit, values)

    async def review(self, *words, to=ANA):
        """The review screen, opened from the newest message that shows these words."""
        return (await self.chat.press(await self.chat.message(to, *words), "Review")).screen

    async def request(self, ticket):
        return await self.store.change(lambda change: change.get(Request, ticket.id))

    async def age(self, ticket, seconds, timers=True):
        """Move a request's times back. Without `timers` its clock entry stays put, as if it were late."""

        def shift(change):
            request = change.get(Request, ticket.id)
            request.created -= seconds
            request.deadline = request.deadline and request.deadline - seconds
            request.remind_at = request.remind_at and request.remind_at - seconds
            request.outbox.shown = {person: at - seconds for person, at in request.outbox.shown.items()}
            if timers:
                change.put(request)
            return request

        if not timers:
            await self.settled()
        aged = await self.store.change(lambda change: apply(change, shift))
        if not timers:
            await self.store.redis.call("HSET", f"sayso:{aged.name}", "v", "aged", "d", encode(aged))

    async def settled(self):
        """Wait until the bot has dealt with every message and owes no mail."""

        async def clock_is_busy():
            # Work that the bot has in hand is put off on its list, so its record must say if it is due.
            names = await self.store.names("due:clock", high=self.store.now() + PAGE_LEASE + 0.1)
            records = names and await self.store.change(lambda change: [due(change, name) for name in names])
            return any(records)

        def due(change, name):
            if name.startswith("sweep:"):
                return True
            record = named(change, name)
            return record is None or record.lists().get("due:clock", inf) <= change.now

        async def idle():
            queued = [
                await self.store.redis.call("XLEN", f"sayso:queue:{a.id}")
                for a in await agents.everyone(self.store)
            ]
            if await clock_is_busy():
                return False
            lanes = await self.store.redis.call("KEYS", "sayso:list:lane:*")
            # A redraw that waits for a form to be closed is not owed yet.
            owed = await self.store.count("due:outbox", high=self.store.now() + 60)
            return not (any(queued) or lanes or owed)

        await eventually(idle)

    async def events(self, ticket=None, kind=None):
        """The audit log, or one request's part of it."""
        events = [
            json.loads(fields[-1]) for _, fields in await self.store.redis.call("XRANGE", LOG, "-", "+")
        ]
        return [
            e for e in events if (not ticket or e.get("request") == ticket.id) and kind in (None, e["event"])
        ]


def told(outcome):
    """All that a click showed to the person, wherever the platform puts it."""
    return " ".join([outcome.notice, outcome.screen.text if outcome.screen else "", *outcome.errors.values()])
