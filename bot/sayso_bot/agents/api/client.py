"""`/v1/client`: the Python client's HTTP transport. It gives an agent what its Redis user would have."""

import asyncio
from contextlib import aclosing, suppress

from aiohttp import web
from redis.exceptions import RedisError

from sayso.address import Address
from sayso.connection import session_for
from sayso.session import Session
from sayso.transport.over_http import PULSE
from sayso.transport.over_redis import RedisTransport
from sayso_bot.agents.api.access import Access, Refusal, refuse
from sayso_bot.tasks import Tasks
from sayso_core.protocol.errors import Unavailable

MAX_LINES = 2000
BACKLOG = 10_000
"""Answers held for a slow reader. Past that it is dropped, and reads what it missed when it reconnects."""


def _lines(body: bytes) -> list[bytes]:
    lines = body.split(b"\n", MAX_LINES)
    if len(lines) > MAX_LINES:
        raise refuse(413, "TooLarge", f"Send at most {MAX_LINES} lines at once.")
    return lines


class ClientRoutes:
    def __init__(self, access: Access, redis_url: str) -> None:
        self._access = access
        self._url = redis_url
        self._sessions: set[Session] = set()
        self._streams = Tasks()
        self._closed = False

    def routes(self) -> list[web.RouteDef]:
        guard = self._access.guard
        return [
            web.post("/v1/client/send", guard(self._send)),
            web.post("/v1/client/read", guard(self._read)),
            web.get("/v1/client/answers", guard(self._answers)),
        ]

    def session(self, agent: str) -> Session:
        if self._closed:
            raise refuse(503, "Unavailable", "This replica is stopping; try again.")
        session = session_for(Address(self._url, agent), lambda: Session(RedisTransport(self._url, agent)))
        self._sessions.add(session)
        return session

    async def close(self) -> None:
        """End the streams and the long polls, so that their clients move to another replica."""
        self._closed = True
        await self._streams.stop()
        for session in self._sessions:
            session.task.cancel()
        await asyncio.gather(*(session.task for session in self._sessions), return_exceptions=True)

    async def _send(self, agent: str, request: web.Request) -> web.Response:
        async def send(body: bytes) -> web.Response:
            await asyncio.gather(*map(self.session(agent).transport.send, _lines(body)))
            return web.Response()

        return await self._access.with_body(request, send)

    async def _read(self, agent: str, request: web.Request) -> web.Response:
        async def read(body: bytes) -> web.Response:
            ids = [line[:64].decode("ascii", "replace") for line in _lines(body)]
            answers = await self.session(agent).transport.read(ids)
            return web.Response(body=b"\n".join(answer or b"" for answer in answers))

        return await self._access.with_body(request, read)

    async def _answers(self, agent: str, request: web.Request) -> web.StreamResponse:
        transport = self.session(agent).transport
        pushes: asyncio.Queue[bytes | None] = asyncio.Queue(BACKLOG)
        response = web.StreamResponse(headers={"Cache-Control": "no-store", "X-Accel-Buffering": "no"})

        async def listen() -> None:
            with suppress(Unavailable, asyncio.QueueFull):
                async with aclosing(transport.listen()) as stream:
                    async for push in stream:
                        pushes.put_nowait(push)

        async def forward() -> None:
            # The first push says that the subscription stands. Only then may the client stop reading.
            await pushes.get()
            with suppress(OSError, Refusal, RedisError):
                await response.prepare(request)
                while True:
                    lines = []
                    with suppress(TimeoutError):
                        async with asyncio.timeout(PULSE):
                            lines.append(await pushes.get())
                    lines += [pushes.get_nowait() for _ in range(pushes.qsize())]
                    await self._access.agent(request)
                    await response.write(b"\n".join(filter(None, lines)) + b"\n")

        halves = [self._streams.start(listen()), self._streams.start(forward())]
        try:
            await asyncio.wait(halves, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for half in halves:
                half.cancel()
        if not response.prepared:
            raise refuse(503, "Unavailable", "Sayso's Redis cannot be reached; try again.")
        return response
