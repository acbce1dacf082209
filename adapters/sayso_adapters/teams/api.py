"""Calls to Microsoft, with their failures as the contract's errors."""

import asyncio
import json
import os
import ssl
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

from sayso_adapters import http
from sayso_adapters.teams.auth import SignIn
from sayso_adapters.teams.text import Json
from sayso_core.outbox.platform import Finding, Misconfigured, Outage, Report, Throttled, unreported

TIMEOUT = 9.0

_to_json = json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), check_circular=False).encode


def encode(body: Json) -> bytes:
    # A lone surrogate has no UTF-8 form; its backslash escape is also its JSON escape.
    return _to_json(body).encode(errors="backslashreplace")


def dig(value: Any, *path: str) -> str:
    """The string at this path in JSON from outside, or an empty one."""
    for key in path:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, str) else ""


class Response(NamedTuple):
    status: int
    body: Json

    @property
    def code(self) -> str:
        """The name that Microsoft gives to an error, if any."""
        if self.body.get("errorCode") == 209:
            return "MessageWritesBlocked"
        return dig(self.body, "error", "code")[:60]


class Api:
    def __init__(self, sign_in: SignIn) -> None:
        self.sign_in = sign_in
        self.report: Report = unreported
        self._tls: ssl.SSLContext | bool = True
        self._proxy: str | None = None
        self._http: http.Http | None = None

    async def read_environment(self) -> None:
        """Use the same proxy and authorities as the sign-in, which MSAL makes with `requests`."""
        self._proxy = os.environ.get("https_proxy") or os.environ.get("HTTPS_PROXY")
        if bundle := os.environ.get("REQUESTS_CA_BUNDLE"):
            self.sign_in.ca_bundle = bundle
            try:
                self._tls = await asyncio.to_thread(_read_bundle, bundle)
            except OSError:
                raise Misconfigured("REQUESTS_CA_BUNDLE does not point to readable certificates.") from None

    async def close(self) -> None:
        await self.sign_in.close()
        if self._http:
            await self._http.close()

    async def call(self, method: str, url: str, scope: str, body: Json | None = None) -> Response:
        """Make a request with the bot's token, to a host that the caller trusts. A refusal is returned."""
        sent = False
        try:
            async with asyncio.timeout(TIMEOUT):
                token = await self.sign_in.token(scope)
                headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json"}
                sent = True
                return await self._send(method, url, headers, encode(body) if body else None)
        except TimeoutError:
            raise Outage("Microsoft did not answer in time.", maybe_done=sent) from None
        except Misconfigured as error:
            # It worked at start-up, so hold the cards until the operator has renewed the credential.
            self.report(Finding("Teams sign-in", str(error)))
            raise Outage(str(error)) from None

    async def anonymous(
        self, method: str, url: str, headers: dict[str, str], data: bytes | None, timeout: float
    ) -> Response:
        async with in_time(timeout):
            return await self._send(method, url, headers, data)

    async def fetch(self, url: str) -> Json:
        return (await self.anonymous("GET", url, {}, None, timeout=4)).body

    async def _send(self, method: str, url: str, headers: dict[str, str], data: bytes | None) -> Response:
        self._http = self._http or http.Http(self._tls, self._proxy)
        try:
            response = await self._http.call(method, url, headers, data or b"")
        except http.ERRORS as error:
            raise Outage(
                f"Could not reach Microsoft ({type(error).__name__}).", http.was_sent(error)
            ) from None
        status = response.status
        if status == 429:
            wait = response.headers.get("Retry-After", "")
            raise Throttled(float(wait) if wait.replace(".", "", 1).isdecimal() else 2.0)
        if status >= 500 or status in (408, 412) or 300 <= status < 400:
            raise Outage(f"Microsoft answered {status}.", maybe_done=status in (500, 502, 504))
        try:
            body = json.loads(response.body)
        except ValueError:
            body = None
        return Response(status, body if isinstance(body, dict) else {})


@asynccontextmanager
async def in_time(seconds: float | None = None) -> AsyncIterator[None]:
    """Give the calls within so many seconds in all: by default, those of one call."""
    try:
        async with asyncio.timeout(seconds or TIMEOUT):
            yield
    except TimeoutError:
        raise Outage("Microsoft did not answer in time.", maybe_done=True) from None


def _read_bundle(path: str) -> ssl.SSLContext:
    if os.path.isdir(path):
        return ssl.create_default_context(capath=path)
    return ssl.create_default_context(cafile=path)
