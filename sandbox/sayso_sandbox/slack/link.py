"""How clicks, commands and events reach the bot: over Socket Mode, or as signed HTTP requests."""

import asyncio
import hmac
import itertools
import json
import secrets
import time
from contextlib import suppress
from typing import Literal
from urllib.parse import urlencode

import aiohttp
from aiohttp import web

from sayso_sandbox.slack.state import App
from sayso_sandbox.slack.wire import APP, Json

Kind = Literal["interactive", "slash_commands", "events_api"]

MOST_CONNECTIONS = 10


class Link:
    def __init__(self, chat: App) -> None:
        self._chat = chat
        self.live: list[web.WebSocketResponse] = []
        """The connections that take new envelopes."""
        self._open: set[web.WebSocketResponse] = set()
        self._tickets: set[str] = set()
        self._acks: dict[str, asyncio.Future[Json | None]] = {}
        self._serial = itertools.count()
        self._session: aiohttp.ClientSession | None = None

    def start(self) -> None:
        self._session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0))

    async def stop(self) -> None:
        for ack in self._acks.values():
            if not ack.done():
                ack.set_result(None)
        await asyncio.gather(*(socket.close() for socket in self._open))
        if session := self._session:
            self._session = None
            await session.close()

    def invite(self, url: str) -> str:
        ticket = secrets.token_hex(16)
        self._tickets.add(ticket)
        return f"ws{url.removeprefix('http')}/slack/socket?ticket={ticket}"

    async def connect(self, request: web.Request) -> web.StreamResponse:
        ticket = request.query.get("ticket", "")
        if ticket not in self._tickets:
            return web.Response(status=401, text="Get a new URL from apps.connections.open.")
        self._tickets.remove(ticket)
        socket = web.WebSocketResponse(compress=False, timeout=1)
        await socket.prepare(request)
        if len(self.live) >= MOST_CONNECTIONS:
            self._chat.rejected.append(f"Socket Mode: an app has at most {MOST_CONNECTIONS} connections")
            await socket.send_json({"type": "disconnect", "reason": "too_many_websockets"})
            await socket.close()
            return socket
        self._open.add(socket)
        self.live.append(socket)
        try:
            hello = {"type": "hello", "num_connections": len(self.live), "connection_info": {"app_id": APP}}
            await socket.send_json(hello)
            self._chat.changed()
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT:
                    self._acknowledge(frame.data)
        except ConnectionError:
            pass
        finally:
            self._open.remove(socket)
            if socket in self.live:
                self.live.remove(socket)
            self._chat.changed()
        return socket

    async def refresh(self) -> None:
        retiring, self.live = self.live, []
        for socket in retiring:
            with suppress(ConnectionError):
                await socket.send_json({"type": "disconnect", "reason": "refresh_requested"})

    async def deliver(self, kind: Kind, payload: Json, forge: str | None = None) -> Json | None:
        """Send a payload to the bot. Returns its acknowledgement's body, or None if none came in time."""
        over_http = self._chat.mode == "http"
        if forge not in (None, "tenant", *(("signature", "unsigned", "stale") if over_http else ())):
            raise ValueError(f"{forge!r} cannot be forged in {self._chat.mode} mode")
        try:
            async with asyncio.timeout(self._chat.ack_timeout):
                return await (self._post(kind, payload, forge) if over_http else self._send(kind, payload))
        except (TimeoutError, ConnectionError, aiohttp.ClientError):
            return None

    async def _send(self, kind: Kind, payload: Json) -> Json | None:
        if not self.live:
            return None
        serial = next(self._serial)
        envelope_id = f"envelope-{serial}"
        envelope: Json = {
            "envelope_id": envelope_id,
            "type": kind,
            "payload": payload,
            "accepts_response_payload": kind == "slash_commands" or payload["type"] == "view_submission",
        }
        if kind == "events_api":
            envelope |= {"retry_attempt": 0, "retry_reason": ""}
        self._acks[envelope_id] = asyncio.get_running_loop().create_future()
        try:
            # Slack may pick any connection; taking turns makes sure that each replica gets some.
            await self.live[serial % len(self.live)].send_json(envelope)
            return await self._acks[envelope_id]
        finally:
            del self._acks[envelope_id]

    def _acknowledge(self, frame: str) -> None:
        try:
            message = json.loads(frame)
            ack = self._acks.get(message["envelope_id"])
        except (ValueError, KeyError, TypeError):
            self._chat.rejected.append(f"Socket Mode: not an acknowledgement: {frame[:80]}")
            return
        if ack and not ack.done():
            body = message.get("payload")
            ack.set_result(body if isinstance(body, dict) else {})

    async def _post(self, kind: Kind, payload: Json, forge: str | None) -> Json | None:
        if not self._chat.bot_url or self._session is None:
            return None
        if kind == "events_api":
            body, content_type = json.dumps(payload), "application/json"
        else:
            body = urlencode({"payload": json.dumps(payload)} if kind == "interactive" else payload)
            content_type = "application/x-www-form-urlencoded"
        headers = {"Content-Type": content_type}
        if forge != "unsigned":
            timestamp = str(int(time.time()) - (360 if forge == "stale" else 0))
            secret = "not the secret" if forge == "signature" else self._chat.signing_secret
            digest = hmac.digest(secret.encode(), f"v0:{timestamp}:{body}".encode(), "sha256")
            headers |= {"X-Slack-Request-Timestamp": timestamp, "X-Slack-Signature": f"v0={digest.hex()}"}
        url = f"{self._chat.bot_url}/slack/events"
        async with self._session.post(
            url, data=body.encode(), headers=headers, allow_redirects=False
        ) as reply:
            text = await reply.text()
        if reply.status != 200:
            return None
        if text and reply.content_type == "application/json":
            with suppress(ValueError):
                if isinstance(ack := json.loads(text), dict):
                    return ack
        return {"text": text} if text else {}
