"""The HTTP transport, for agents that cannot reach Redis."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterator, Sequence
from contextlib import asynccontextmanager
from typing import Any
from urllib.parse import urlsplit
from urllib.request import getproxies, proxy_bypass

import aiohttp

from sayso.address import Address
from sayso.transport.contract import Denied
from sayso_core.protocol.errors import Unavailable
from sayso_core.protocol.messages import MAX_MESSAGE

CONNECTIONS = 4
PULSE = 5.0
"""The bot writes to the stream of answers at least this often."""


def _proxy(url: str) -> str | None:
    """The proxy that the environment names for this address. aiohttp's own search would read .netrc too."""
    parts = urlsplit(url)
    local = parts.hostname in ("localhost", "127.0.0.1", "::1")
    proxy = None if local or proxy_bypass(parts.netloc.rpartition("@")[2]) else getproxies().get(parts.scheme)
    return proxy and (proxy if "://" in proxy else f"http://{proxy}")


class HttpTransport:
    """Carries messages and answers through the bot, one line for each. The bot passes them to Redis."""

    def __init__(self, address: Address) -> None:
        parts = urlsplit(address.url)
        self._base = f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}/v1/client/"
        # Not among the session's own headers, which aiohttp would also send to a proxy.
        self._headers = {"Authorization": f"Bearer {address.agent}:{address.secret}"}
        self._http = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=CONNECTIONS),
            timeout=aiohttp.ClientTimeout(sock_connect=5, sock_read=3 * PULSE),
            proxy=_proxy(address.url),
            cookie_jar=aiohttp.DummyCookieJar(),
        )
        self._open: dict[str, tuple[list[bytes], asyncio.Task[list[bytes]]]] = {}
        self._turns = {"send": asyncio.Lock(), "read": asyncio.Lock()}

    async def send(self, message: bytes) -> None:
        await self._together("send", [message])

    async def read(self, ids: Sequence[str]) -> list[bytes | None]:
        return [line or None for line in await self._together("read", [id.encode() for id in ids])]

    async def _together(self, route: str, lines: list[bytes]) -> list[bytes]:
        """Calls that come while one is under way share the next request."""
        waiting = self._open.get(route)
        if waiting is None or len(waiting[0]) > 500 or sum(map(len, waiting[0] + lines)) > MAX_MESSAGE // 2:
            batch: list[bytes] = []
            waiting = self._open[route] = batch, asyncio.create_task(self._post(route, batch))
            waiting[1].add_done_callback(lambda task: task.cancelled() or task.exception())
        start = len(waiting[0])
        waiting[0].extend(lines)
        return (await asyncio.shield(waiting[1]))[start : start + len(lines)]

    async def _post(self, route: str, lines: list[bytes]) -> list[bytes]:
        async with self._turns[route]:
            if route in self._open and self._open[route][0] is lines:
                del self._open[route]
            async with self._request("POST", route, data=aiohttp.BytesPayload(b"\n".join(lines))) as response:
                answers = (await response.read()).split(b"\n")
        # A login page or a catch-all answers 200 too, and has stored nothing.
        expected = len(lines) if route == "read" else 1
        if len(answers) != expected or any(
            line and (route == "send" or line[:1] != b"{") for line in answers
        ):
            raise Unavailable(f"What answers at {self._base} is not a Sayso bot. Is SAYSO_URL right?")
        return answers

    async def bot_is_running(self) -> bool:
        """Always true: without a bot, every call over HTTP fails and says so."""
        return True

    async def listen(self) -> AsyncGenerator[bytes | None, None]:
        async with self._request("GET", "answers") as response:
            yield None
            rest = bytearray()
            async for chunk in response.content.iter_any():
                rest += chunk
                if b"\n" in chunk:
                    *lines, rest = rest.split(b"\n")
                    for line in filter(None, lines):
                        yield bytes(line)
        raise Unavailable("The bot closed the stream of answers.")

    async def close(self) -> None:
        await self._http.close()

    @asynccontextmanager
    async def _request(self, method: str, route: str, **more: Any) -> AsyncIterator[aiohttp.ClientResponse]:
        try:
            async with self._http.request(
                method, self._base + route, headers=self._headers, allow_redirects=False, **more
            ) as response:
                if response.status == 401:
                    raise Denied(
                        "The bot refused this credential; `sayso agent rotate` prints a new SAYSO_URL."
                    )
                if response.status != 200:
                    said = await response.text(errors="replace")
                    raise Unavailable(f"The bot answered {response.status}: {said[:300]!r}")
                yield response
        except (aiohttp.ClientError, OSError) as error:
            problem = f"Cannot reach a Sayso bot at {self._base} ({type(error).__name__})."
            raise Unavailable(f"{problem} Is `sayso serve` running, and is SAYSO_URL right?") from None
