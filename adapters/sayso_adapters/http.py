"""HTTP calls to a chat platform: one attempt each, with no redirects, cookies or compression.

aiohttp keeps the connections, with TLS and any proxy, and parses the answers. Its session is left out: it
would add a third or more to the cost of a call, as `make bench ARGS=libraries` measures.
"""

import asyncio
import re
import ssl
from collections.abc import Mapping
from functools import lru_cache
from urllib.request import proxy_bypass

import aiohttp
from aiohttp.http import HttpProcessingError
from msgspec import Struct
from yarl import URL

from sayso_core.steps import in_step

ERRORS = (aiohttp.ClientError, aiohttp.EofStream, HttpProcessingError, OSError, ValueError)
"""What a call raises when it gets no answer."""
_URL = re.compile(r"(https?://[\w.:\[\]-]+)((?:/[!-~]*)?)", re.ASCII)


class Response(Struct):
    status: int
    headers: Mapping[str, str]
    body: bytes


@lru_cache(maxsize=8)
def _connect_within(seconds: float) -> aiohttp.ClientTimeout:
    return aiohttp.ClientTimeout(connect=seconds, ceil_threshold=seconds + 1)


def was_sent(error: Exception) -> bool:
    """Whether a call that failed like this may have reached the platform."""
    return not isinstance(error, aiohttp.ClientConnectorError)


class Http:
    """A pool of connections. The `proxy` is for https, to any host that NO_PROXY does not name."""

    def __init__(self, tls: ssl.SSLContext | bool = True, proxy: str | None = None) -> None:
        self._pool = aiohttp.TCPConnector(ssl=tls, limit=256)
        self._proxy = proxy
        self._route = lru_cache(maxsize=64)(self._route_to)

    async def close(self) -> None:
        await self._pool.close()

    def _route_to(self, origin: str) -> aiohttp.ClientRequest:
        """A request that is never sent. It tells the pool where to connect."""
        url = URL(origin)
        proxied = self._proxy and url.scheme == "https" and not proxy_bypass(url.host or "")
        proxy = URL(self._proxy) if self._proxy and proxied else None
        return aiohttp.ClientRequest("GET", url, proxy=proxy, loop=asyncio.get_running_loop())

    async def call(
        self, method: str, url: str, headers: Mapping[str, str], body: bytes = b"", seconds: float = 300
    ) -> Response:
        """Send a request to an address that is already percent-encoded, and read its answer in time."""
        await in_step()
        if not (parts := _URL.fullmatch(url)) or not "".join(headers.values()).isprintable():
            raise ValueError("the address or a header cannot be sent")
        if self._pool.closed:
            raise aiohttp.ClientConnectionError("The connections have been closed.")
        route = self._route(parts[1])
        head = (
            f"{method} {parts[2] or '/'} HTTP/1.1\r\nHost: {route.headers['Host']}\r\nUser-Agent: Sayso\r\n"
        )
        for name, value in headers.items():
            head += f"{name}: {value}\r\n"
        head += "\r\n" if method == "GET" else f"Content-Length: {len(body)}\r\n\r\n"
        loop = route.loop
        deadline = loop.time() + seconds
        connection = await self._pool.connect(route, [], _connect_within(seconds))
        transport, answers = connection.transport, connection.protocol
        if transport is None or answers is None or transport.is_closing():
            connection.close()
            raise aiohttp.ServerDisconnectedError
        hang_up = loop.call_at(deadline + 0.01, transport.abort)
        try:
            answers.set_response_params(read_until_eof=True)
            transport.write(head.encode() + body)
            answer, content = await answers.read()
            while answer.code < 200:
                answer, content = await answers.read()
            body = content.read_nowait() if content.is_eof() else await content.read()
        except BaseException as error:
            # Its answer may still come, and must not pass for the next call's.
            connection.close()
            if isinstance(error, ERRORS) and loop.time() > deadline:
                raise TimeoutError from None
            raise
        finally:
            hang_up.cancel()
        connection.release()
        return Response(answer.code, answer.headers, body)
