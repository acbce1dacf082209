"""Who is calling, how much they may send, and how they are told of errors."""

from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import BasicAuth, web
from aiohttp.typedefs import Handler
from redis.exceptions import OutOfMemoryError, RedisError

from sayso_bot.api.shapes import Problem, encode
from sayso_core.messages import MAX_MESSAGE
from sayso_core.people import Agent
from sayso_store import agents
from sayso_store.store import Store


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

    async def agent(self, request: web.Request) -> str:
        """Checked against the store each time, so that a rotated secret stops working at once."""
        name, secret = credential(request)
        usable = secret and (name + secret).isascii()
        agent = await self._store.change(lambda change: change.get(Agent, name)) if usable else None
        if agent is None or not agents.holds(agent, secret):
            advice = "Send `Authorization: Bearer NAME:SECRET`, from the URL that `sayso agent add` printed."
            raise refuse(401, "Unauthorized", advice)
        return agent.id

    def guard(self, handler: Callable[[str, web.Request], Awaitable[web.StreamResponse]]) -> Handler:
        async def guarded(request: web.Request) -> web.StreamResponse:
            try:
                return await handler(await self.agent(request), request)
            except Refusal as refusal:
                return respond(refusal.problem, refusal.status)
            except RedisError as error:
                cause = "is out of memory" if isinstance(error, OutOfMemoryError) else "cannot be reached"
                return respond(
                    Problem(error="Unavailable", message=f"Sayso's Redis {cause}; try again."), 503
                )

        return guarded


async def read_body(request: web.Request) -> bytes:
    """Only an agent gets to send this much: every other route keeps the server's small limit."""
    try:
        if (request.content_length or 0) <= MAX_MESSAGE:
            return await request.clone(client_max_size=MAX_MESSAGE).read()
    except web.HTTPRequestEntityTooLarge:
        pass
    except (web.RequestPayloadError, ConnectionError):
        raise refuse(400, "BadRequest", "The body is cut short, or not encoded as its headers say.") from None
    raise refuse(413, "TooLarge", "The body is over the limit of 16 MiB; send less at once.")
