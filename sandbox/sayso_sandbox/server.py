"""One loopback server that holds the stand-ins and the page."""

from collections.abc import Iterable
from contextlib import AsyncExitStack
from typing import Self

from aiohttp import web

from sayso_sandbox.chat import Chat, Person
from sayso_sandbox.page import Page, local_only
from sayso_sandbox.pagerduty import PagerDuty
from sayso_sandbox.slack import SlackChat
from sayso_sandbox.teams import TeamsChat

HOST = "127.0.0.1"
MAX_BODY = 12 * 1024 * 1024
"""Room for a 10 MiB upload and its wrapping."""
SHUTDOWN_SECONDS = 0.1
"""How long calls get to finish at the end. Short, since a test may have told one to hang."""


class Sandbox:
    """A make-believe company with a Slack and a Teams, served for the length of an ``async with``."""

    def __init__(self, people: Iterable[Person], port: int = 0) -> None:
        self.people = {person.email.lower(): person for person in people}
        """Everyone by lower-case email."""
        self.slack = SlackChat(self.people)
        self.teams = TeamsChat(self.people)
        self.pagerduty = PagerDuty()
        self.url = ""
        """The page's address, once started."""
        self.page = Page(self.people, self.slack, self.teams)
        self._chats: tuple[Chat, ...] = (self.slack, self.teams)
        self._port = port
        self._cleanup = AsyncExitStack()

    async def __aenter__(self) -> Self:
        app = web.Application(client_max_size=MAX_BODY, middlewares=[local_only])
        app.add_routes(self.page.routes())
        app.add_routes(self.pagerduty.routes())
        for chat in self._chats:
            app.add_routes(chat.routes())
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=SHUTDOWN_SECONDS)
        async with AsyncExitStack() as cleanup:
            await runner.setup()
            cleanup.push_async_callback(runner.cleanup)
            await web.TCPSite(runner, HOST, self._port).start()
            self.url = self.pagerduty.url = f"http://{HOST}:{runner.addresses[0][1]}"
            for chat in self._chats:
                await chat.start(self.url)
                cleanup.push_async_callback(chat.stop)
            cleanup.push_async_callback(self.page.stop)
            self._cleanup = cleanup.pop_all()
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self._cleanup.aclose()

    def add(self, person: Person) -> None:
        """Let someone join the company."""
        self.people[person.email.lower()] = person
        for chat in self._chats:
            chat.changed()

    def settings(self) -> dict[str, str]:
        """The environment that points a bot at the stand-ins."""
        return self.slack.settings() | self.teams.settings() | self.pagerduty.settings()

    def connect(self, bot_url: str) -> None:
        """Say where the bot listens, so that clicks and messages reach it."""
        for chat in self._chats:
            chat.bot_url = bot_url.rstrip("/")
