"""How payloads arrive: over Socket Mode, or at an HTTP endpoint where Bolt checks their signature."""

import asyncio
from contextlib import suppress
from typing import Any

from aiohttp import web
from msgspec import DecodeError, Raw, Struct
from msgspec.json import Decoder, encode
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.async_app import AsyncApp, AsyncBoltRequest
from slack_bolt.authorization import AuthorizeResult
from slack_bolt.authorization.async_authorize import AsyncAuthorize
from slack_bolt.middleware.async_middleware import AsyncMiddleware
from slack_bolt.response import BoltResponse
from slack_sdk.socket_mode.aiohttp import SocketModeClient

from sayso_adapters.slack.api import SILENT, TIMEOUT, Json
from sayso_adapters.slack.inbound import Inbound
from sayso_adapters.slack.people import Workspace
from sayso_adapters.slack.response_urls import ResponseUrls
from sayso_core.outbox.platform import Finding, Host

DRAIN_WITHIN = 3.0


class Listener(AsyncMiddleware):
    """Takes Slack's payloads. It is a middleware, as Bolt polls a listener for its ack only every 10 ms."""

    def __init__(self, workspace: Workspace, host: Host, urls: ResponseUrls, signing_secret: str) -> None:
        self._workspace = workspace
        self._inbound = Inbound(workspace, host, urls)
        self._socket: _Socket | None = None
        self._opening: asyncio.Task[None] | None = None
        http = bool(signing_secret)
        self._app = AsyncApp(
            name=SILENT.name,
            logger=SILENT,
            client=workspace.api.client,
            authorize=_Installed(workspace),
            signing_secret=signing_secret,
            request_verification_enabled=http,
            ssl_check_enabled=http,
            url_verification_enabled=http,
            ignoring_self_events_enabled=False,
            attaching_function_token_enabled=False,
        )
        self._app.use(self)

    async def async_process(self, *, req: AsyncBoltRequest, resp: BoltResponse, next: Any) -> BoltResponse:
        status, answer = await self._take(req.body)
        return BoltResponse(status=status, body=answer or "")

    async def _take(self, payload: Json) -> tuple[int, Json | None]:
        """Act on a payload that is known to be Slack's. Returns the status and the body of its answer."""
        if not self._workspace.sent(payload):
            detail = "A click or an event from another workspace was refused."
            fix = "Install the app only in the workspace of SLACK_BOT_TOKEN."
            self._workspace.api.report(Finding("Slack workspace", detail, fix=fix))
            return 403, None
        try:
            return 200, await self._inbound.handle(payload)
        except Exception as error:
            self._inbound.background.log_failure(error)
            return 400, None

    async def take_request(self, request: web.Request) -> web.Response:
        stamp = request.headers.get("X-Slack-Request-Timestamp", "0")
        signature = request.headers.get("X-Slack-Signature", "")
        # Bolt trusts the shape of these, and of the body, which it reads before it checks the signature.
        if not ((stamp + signature).isascii() and stamp.isdigit() and len(stamp) < 20):
            return web.Response(status=401)
        try:
            parsed = await to_bolt_request(request)
        except Exception:
            return web.Response(status=400)
        response = await self._app.async_dispatch(parsed)
        if response.status == 401:
            detail = "A request with a bad or old signature was refused."
            fix = "If Slack sent it, check SLACK_SIGNING_SECRET and this machine's clock."
            self._workspace.api.report(Finding("Slack signature", detail, fix=fix))
        return await to_aiohttp_response(response)

    async def open_socket(self, app_token: str, url: str | None) -> None:
        """Open Socket Mode. If that takes too long, return and let the attempts go on."""
        client = self._workspace.api.client
        self._socket = _Socket(app_token, logger=SILENT, web_client=client)
        self._socket.proxy = client.proxy
        self._socket.wss_uri = url
        self._socket.message_listeners.append(self._take_envelope)
        self._opening = asyncio.create_task(self._socket.connect())
        await asyncio.wait([self._opening], timeout=TIMEOUT)

    async def _take_envelope(self, socket: Any, envelope: Json, raw: str | None) -> None:
        if "envelope_id" not in envelope:
            return
        if task := asyncio.current_task():
            self._inbound.background.keep(task)
        status, answer = await self._take(envelope["payload"])
        if status == 200:
            ack = {"envelope_id": envelope["envelope_id"]}
            if answer:
                ack["payload"] = answer
            await socket.send_socket_mode_response(ack)

    def trouble(self) -> str:
        if self._socket is None:
            return ""
        session = self._socket.current_session
        if session is None or session.closed or self._socket.stale:
            return "The socket to Slack is down. If it stays down, check the network and SLACK_APP_TOKEN."
        return ""

    async def close(self) -> None:
        """Close the socket, once the clicks in hand have been answered."""
        await self._inbound.background.stop(DRAIN_WITHIN)
        if self._opening:
            self._opening.cancel()
        if self._socket:
            await self._socket.close()  # type: ignore[no-untyped-call]


class _Installed(AsyncAuthorize):
    """Gives Bolt our token. Its default calls auth.test in the first click, and heeds SLACK_CLIENT_ID."""

    def __init__(self, workspace: Workspace) -> None:
        token = workspace.api.client.token
        self._result = AuthorizeResult(enterprise_id=None, team_id=workspace.team, bot_token=token)

    async def __call__(self, **_: Any) -> AuthorizeResult:
        return self._result


class _Envelope(Struct):
    envelope_id: str
    payload: dict[str, Raw]


_read_envelope = Decoder(_Envelope).decode


class _Socket(SocketModeClient):
    async def enqueue_message(self, message: str) -> None:
        # A click brings its whole card back, which is of no use and the slowest part to parse.
        with suppress(DecodeError):
            envelope = _read_envelope(message)
            envelope.payload.pop("message", None)
            message = encode(envelope).decode()
        await super().enqueue_message(message)

    async def connect(self) -> None:
        # The SDK would retry the same address for ever, although an address soon expires.
        while not self.closed:
            try:
                async with asyncio.timeout(TIMEOUT):
                    await super().connect()  # type: ignore[no-untyped-call]
                return
            except TimeoutError:
                self.wss_uri = None
