"""Who is calling, how much they may send, and how they are told of errors."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from tempfile import SpooledTemporaryFile
from typing import IO, TypeVar

from aiohttp import BasicAuth, web
from aiohttp.typedefs import Handler
from redis.exceptions import OutOfMemoryError, RedisError

from sayso_bot.agents.api.shapes import Problem, encode
from sayso_bot.tasks import Budget
from sayso_core.people.agent import Agent
from sayso_core.protocol.errors import Unavailable
from sayso_core.protocol.messages import MAX_MESSAGE
from sayso_store import agents
from sayso_store.store import Store

T = TypeVar("T")
SMALL = 256 * 1024
"""A body up to this size stays in memory, and never waits for the budget."""


@dataclass
class Refusal(Exception):
    status: int
    problem: Problem


def refuse(status: int, error: str, message: str) -> Refusal:
    return Refusal(status, Problem(error=error, message=message))


def respond(body: object, status: int = 200) -> web.Response:
    headers = {"Cache-Control": "no-store"} | ({"WWW-Authenticate": "Bearer"} if status == 401 else {})
    return web.Response(text=encode(body), status=status, content_type="application/json", headers=headers)


def credential(request: web.Request) -> tuple[str, str]:
    """The agent's name and secret as the caller gave them, unchecked. Both are empty if there are none."""
    scheme, _, token = request.headers.get("Authorization", "").partition(" ")
    name, _, secret = token.strip().partition(":")
    if scheme.lower() == "basic":
        # This is what curl makes of a SAYSO_URL.
        with suppress(ValueError):
            name, secret, _ = BasicAuth.decode(request.headers["Authorization"])
    return (name, secret) if scheme.lower() in ("bearer", "basic") else ("", "")


class Access:
    def __init__(self, store: Store) -> None:
        self._store = store
        self._budget = Budget(MAX_MESSAGE)

    async def agent(self, request: web.Request) -> str:
        """The caller's name, checked each time, so that a rotated secret stops working at once."""
        name, secret = credential(request)
        usable = secret and (name + secret).isascii()
        agent = await self._store.change(lambda change: change.get(Agent, name)) if usable else None
        if agent is None or not agents.holds(agent, secret):
            advice = "Send `Authorization: Bearer NAME:SECRET`, from the URL that `sayso agent add` printed."
            raise refuse(401, "Unauthorized", advice)
        return agent.id

    async def with_body(self, request: web.Request, use: Callable[[bytes], Awaitable[T]]) -> T:
        """Call `use` with an agent's body, keeping few large ones in memory at once.

        A large body waits its turn in a nameless file, so a slow sender holds up nobody.
        """
        with SpooledTemporaryFile(SMALL) as file:
            if (size := await _spool(request, file)) <= SMALL:
                return await use(file.read())
            await self._budget.acquire(size)
            try:
                return await use(file.read())
            finally:
                self._budget.release(size)

    def guard(self, handler: Callable[[str, web.Request], Awaitable[web.StreamResponse]]) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            try:
                return await handler(await self.agent(request), request)
            except Refusal as refusal:
                return respond(refusal.problem, refusal.status)
            except Unavailable as error:
                return respond(Problem(error="Unavailable", message=str(error)), 503)
            except RedisError as error:
                cause = "is out of memory" if isinstance(error, OutOfMemoryError) else "cannot be reached"
                return respond(
                    Problem(error="Unavailable", message=f"Sayso's Redis {cause}; try again."), 503
                )

        return guarded


async def _spool(request: web.Request, file: IO[bytes]) -> int:
    """Copy the body to the file, and return its size."""
    size = 0
    try:
        while max(size, request.content_length or 0) <= MAX_MESSAGE:
            if not (chunk := await request.content.readany()):
                file.seek(0)
                return size
            size += file.write(chunk)
    except (web.RequestPayloadError, ConnectionError):
        raise refuse(400, "BadRequest", "The body is cut short, or not encoded as its headers say.") from None
    except OSError as error:
        raise refuse(503, "Unavailable", f"The bot has no room for this body ({error.strerror}).") from None
    raise refuse(413, "TooLarge", "The body is over the limit of 16 MiB; send less at once.")
