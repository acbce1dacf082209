"""What every API call passes through: the token check, delay, planned faults, rates and the error shape."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable

from aiohttp import web

from sayso_sandbox.chat import Call, Chat, Fault
from sayso_sandbox.teams.login import Audience, Login
from sayso_sandbox.teams.rates import Rates
from sayso_sandbox.teams.wire import Refusal

Handler = Callable[[web.Request], Awaitable[web.StreamResponse]]
Work = Callable[[web.Request, bytes], web.Response]


class Gateway:
    def __init__(self, chat: Chat, login: Login) -> None:
        self._chat = chat
        self._login = login
        self._rates = Rates()
        self._stopping = asyncio.Event()

    def release(self) -> None:
        """End the calls that hang."""
        self._stopping.set()

    def pace(self, call: Call, conversation: str) -> None:
        if self._chat.enforce_rates and (wait := self._rates.admit(call, conversation, time.monotonic())):
            raise self._throttled(wait)

    def guard(self, call: Call, audience: Audience | None, work: Work) -> Handler:
        """Make a route's handler. An `audience` of None means that the address itself is the credential."""

        async def handle(request: web.Request) -> web.Response:
            # Read as a stream, so that the platform's size limits apply and not aiohttp's.
            body = await request.content.read()
            fault = self._chat.next_fault(call)
            if fault == "hang":
                await self._stopping.wait()
                return _drop(request)
            try:
                self._inject(fault, audience)
                if audience and not self._login.accepts(request.headers.get("Authorization", ""), audience):
                    raise _unauthorized(audience, blameless=False)
                response = work(request, body)
            except Refusal as refusal:
                if not refusal.blameless:
                    self._chat.rejected.append(f"{call}: {refusal}")
                    self._chat.changed()
                response = web.json_response(refusal.body, status=refusal.status, headers=refusal.headers)
            # The delay comes last: a person can press a card before the bot has learnt its id.
            if self._chat.delay:
                await asyncio.sleep(self._chat.delay)
            return _drop(request) if fault == "lost_reply" else response

        return handle

    def _inject(self, fault: Fault | None, audience: Audience | None) -> None:
        match fault:
            case "rate_limit":
                raise self._throttled(1)
            case "server_error":
                raise Refusal(503, "ServiceUnavailable", "The service is unavailable.", blameless=True)
            case "too_large":
                raise Refusal(413, "MessageSizeTooBig", "Message size too large.", blameless=True)
            case "revoked":
                raise _unauthorized(audience, blameless=True)

    def _throttled(self, wait: float) -> Refusal:
        self._chat.calls["throttled"] = self._chat.calls.get("throttled", 0) + 1
        refusal = Refusal(429, "Throttled", "Too many requests.", blameless=True)
        refusal.headers["Retry-After"] = str(math.ceil(wait))
        return refusal


def _unauthorized(audience: Audience | None, *, blameless: bool) -> Refusal:
    code = "BotNotRegistered" if audience == "connector" else "InvalidAuthenticationToken"
    return Refusal(401, code, "The token is missing, expired or for another audience.", blameless=blameless)


def _drop(request: web.Request) -> web.Response:
    if request.transport is not None:
        request.transport.abort()
    return web.Response(status=504)
