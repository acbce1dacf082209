"""The page's files, its live feed, and what a visitor can do. Each action goes through a `Chat` method."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any, TypeVar
from urllib.parse import quote

from aiohttp import WSCloseCode, web

from sayso_sandbox.chat import Chat, Outcome, Person
from sayso_sandbox.page.feed import Feed
from sayso_sandbox.page.guard import HEADERS
from sayso_sandbox.slack import SlackChat
from sayso_sandbox.teams import TeamsChat

T = TypeVar("T")

STATIC = Path(__file__).parent / "static"
# Named here because the system's own table can be wrong, and a browser refuses a mislabelled module.
TYPES = {".html": "text/html", ".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml"}
FOREVER = float("inf")


class Page:
    """Serves ``/`` and everything under ``/page/``."""

    def __init__(self, people: dict[str, Person], slack: SlackChat, teams: TeamsChat) -> None:
        self.count_waiting: Callable[[str], Awaitable[int]] | None = None
        """Says how many requests wait for a person, for their badge. Only the bot knows."""
        self._people = people
        self._slack = slack
        self._chats: dict[str, Chat] = {"slack": slack, "teams": teams}
        self._feed = Feed(people, slack, teams)
        self._sockets: set[web.WebSocketResponse] = set()

    def routes(self) -> list[web.RouteDef]:
        """The page's routes. Only the POST ones change anything."""
        return [
            web.get("/", self._static),
            web.get("/page/static/{name}", self._static),
            web.get("/page/live", self._live),
            web.get("/page/file", self._file),
            web.post("/page/press", self._press),
            web.post("/page/say", self._say),
            web.post("/page/join", self._join),
            web.post("/page/home", self._home),
            web.post("/page/dismiss", self._dismiss),
        ]

    async def stop(self) -> None:
        """Tell the open pages that the sandbox is gone."""
        for socket in list(self._sockets):
            await socket.close(code=WSCloseCode.GOING_AWAY)

    async def _static(self, request: web.Request) -> web.Response:
        name = request.match_info.get("name", "index.html")
        for path in STATIC.iterdir():
            if path.name == name and path.suffix in TYPES:
                return web.Response(
                    text=path.read_text("utf-8"), content_type=TYPES[path.suffix], headers=HEADERS
                )
        raise web.HTTPNotFound

    async def _file(self, request: web.Request) -> web.Response:
        query = dict(request.query)
        file = self._chat(query).downloads(self._email(query)).get(_field(query, "id", str))
        if file is None:
            raise web.HTTPNotFound(text="No such file reached this person.")
        # Always a download: an agent's HTML must never run with the page's authority.
        download = {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(file.name, safe='')}"}
        return web.Response(
            body=file.data, content_type="application/octet-stream", headers=HEADERS | download
        )

    async def _live(self, request: web.Request) -> web.WebSocketResponse:
        email = request.query.get("person", "").lower()
        if email not in self._people:
            email = self._email({"person": next(iter(self._people), "")})
        socket = web.WebSocketResponse(timeout=0.1)
        await socket.prepare(request)
        self._sockets.add(socket)
        pushes = [asyncio.create_task(self._push(socket, chat, email)) for chat in self._chats.values()]
        try:
            async for _ in socket:
                pass
        finally:
            self._sockets.discard(socket)
            for push in pushes:
                push.cancel()
        return socket

    async def _push(self, socket: web.WebSocketResponse, chat: Chat, email: str) -> None:
        sent: dict[str, Any] = {}
        with suppress(ConnectionError):
            while True:
                seen, count = chat.changes, self.count_waiting
                waiting = {who: await count(who) for who in list(self._people)} if count else {}
                if (now := self._feed.snapshot(email, waiting)) != sent:
                    await socket.send_json(sent := now)
                await chat.until(partial(_changed, chat, seen), FOREVER)

    async def _press(self, request: web.Request) -> web.Response:
        body = await _body(request)
        shown = self._feed.find(_field(body, "key", str))
        if shown is None:
            raise web.HTTPNotFound(text="The sandbox no longer knows this card. Reload the page.")
        chat, screen = shown
        label, nth = _field(body, "label", str), _field(body, "nth", int)
        values = {name: str(value) for name, value in _field(body, "values", dict).items()}
        with _possible():
            return self._answer(chat, await chat.press(screen, label, values, nth=nth))

    async def _say(self, request: web.Request) -> web.Response:
        body = await _body(request)
        chat, email, text = self._chat(body), self._email(body), _field(body, "text", str)
        command, _, rest = text.partition(" ")
        if chat is self._slack and command == "/sayso":
            return self._answer(chat, await self._slack.command(email, rest))
        with _possible():
            return self._answer(chat, await chat.say(email, text))

    async def _join(self, request: web.Request) -> web.Response:
        body = await _body(request)
        chat = self._chat(body)
        with _possible():
            await chat.join(self._email(body))
        return self._answer(chat, Outcome(acknowledged=True))

    async def _home(self, request: web.Request) -> web.Response:
        email = self._email(await _body(request))
        try:
            await self._slack.inbox(email)
        except TimeoutError:
            return self._answer(self._slack, Outcome(acknowledged=False))
        return self._answer(self._slack, Outcome(acknowledged=True))

    async def _dismiss(self, request: web.Request) -> web.Response:
        self._slack.close_dialog(self._email(await _body(request)))
        return self._answer(self._slack, Outcome(acknowledged=True))

    def _answer(self, chat: Chat, outcome: Outcome) -> web.Response:
        answer = {
            "acknowledged": outcome.acknowledged,
            "notice": outcome.notice,
            "screen": self._feed.show(chat, outcome.screen),
            "errors": dict(outcome.errors),
        }
        return web.json_response(answer, headers=HEADERS)

    def _email(self, body: dict[str, Any]) -> str:
        email = _field(body, "person", str).lower()
        if email not in self._people:
            raise web.HTTPNotFound(text=f"Nobody in the sandbox has the email {email!r}.")
        return email

    def _chat(self, body: dict[str, Any]) -> Chat:
        chat = self._chats.get(_field(body, "platform", str))
        if chat is None:
            raise web.HTTPBadRequest(text="The platform is either slack or teams.")
        return chat


def _changed(chat: Chat, seen: int) -> bool:
    return chat.changes != seen


@contextmanager
def _possible() -> Iterator[None]:
    """Pass on a stand-in's reason when there is no such button, input, option or account."""
    try:
        yield
    except (LookupError, ValueError) as error:
        raise web.HTTPBadRequest(text=str(error)) from error


async def _body(request: web.Request) -> dict[str, Any]:
    # Another site's form cannot send this type, even from a browser that names no origin.
    if request.content_type != "application/json":
        raise web.HTTPUnsupportedMediaType(text="Send application/json.")
    with suppress(ValueError):
        if isinstance(body := await request.json(), dict):
            return body
    raise web.HTTPBadRequest(text="Send a JSON object.")


def _field(body: dict[str, Any], name: str, kind: type[T]) -> T:
    value = body.get(name)
    if not isinstance(value, kind):
        raise web.HTTPBadRequest(text=f"{name!r} must be given, as {kind.__name__}.")
    return value
