"""How activities arrive from Teams: an HTTP endpoint that checks Microsoft's token and the tenant."""

import asyncio
import json
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any, NamedTuple

import jwt
from aiohttp import web
from botframework.connector.auth import JwtTokenExtractor, VerifyOptions

from sayso_adapters.teams.api import dig
from sayso_adapters.teams.inbound import Inbound, Sender
from sayso_adapters.teams.messages import Connector
from sayso_adapters.teams.text import Json
from sayso_core.outbox.platform import ChatError, Finding, Host, Outage, Report

_KEY_LIFETIME = 24 * 3600
_KEY_COOLDOWN = 10


class Listener:
    """Lets through only the activities of personal chats in the bot's own tenant."""

    def __init__(self, host: Host, verifier: "Verifier", connector: Connector, report: Report) -> None:
        self.inbound = Inbound(host, connector)
        self._verifier = verifier
        self._connector = connector
        self._report = report

    async def receive(self, request: web.Request) -> web.Response:
        try:
            activity = json.loads(await request.read())
        except (ValueError, RecursionError, web.RequestPayloadError, ConnectionError):
            raise web.HTTPBadRequest(text="The body is not JSON.") from None
        try:
            sender = await self._authenticate(request.headers.get("Authorization", ""), activity)
            return await self.inbound.handle(sender, activity)
        except web.HTTPException:
            raise
        except Exception as error:
            self.inbound.background.log_failure(error)
            raise web.HTTPServiceUnavailable() from None

    async def _authenticate(self, header: str, activity: Json) -> Sender:
        via = dig(activity, "serviceUrl")
        if not via or not await self._verifier.accepts(header, via):
            if via and header:
                detail = "An activity was refused: its token was not a current one for this bot."
                fix = "If Teams sent it, check TEAMS_APP_ID, TEAMS_OPENID_URL and this machine's clock."
                self._report(Finding("Teams token", detail, fix=fix))
            raise web.HTTPUnauthorized()
        # The token proves only that Microsoft sent this: it could be from any tenant, or from Web Chat.
        kind = dig(activity, "channelId"), dig(activity, "conversation", "conversationType")
        if kind != ("msteams", "personal"):
            raise web.HTTPForbidden(text="Only personal Teams chats are served.")
        if (tenant := dig(activity, "channelData", "tenant", "id").lower()) != self._connector.tenant_id:
            detail = f"An activity from the tenant {tenant[:36]!a} was refused."
            self._report(Finding("Teams tenant", detail, fix="If that is yours, set TEAMS_TENANT_ID to it."))
            raise web.HTTPForbidden(text="Only the bot's own tenant is served.")
        if not self._connector.trusts(via):
            detail = f"An activity from the service {via[:200]!a} was refused."
            self._report(
                Finding("Teams service", detail, fix="If it is genuine, set TEAMS_SERVICE_URL to it.")
            )
            raise web.HTTPForbidden(text="Unknown service URL.")
        user, member_id = dig(activity, "from", "aadObjectId"), dig(activity, "from", "id")
        conversation = dig(activity, "conversation", "id")
        if not (user and member_id and conversation) or not (user + member_id + conversation).isascii():
            raise web.HTTPBadRequest(text="The activity has no sender or no conversation.")
        # The client supplies the zone, and one that cannot be stored would take the click down with it.
        zone = dig(activity, "localTimezone")
        return Sender(user, member_id, conversation, via, zone if zone.isascii() and len(zone) < 65 else "")


class _Key(NamedTuple):
    public_key: Any
    endorsements: list[str]


class _Extractor(JwtTokenExtractor):  # type: ignore[misc]
    """botbuilder's token checks, with our key cache. Its own is global, blocks, and misses a rotation."""

    def __init__(self, issuer: str, keys: "Verifier") -> None:
        self.validation_parameters = VerifyOptions([issuer], None, 300, ignore_expiration=False)
        self.validation_parameters.algorithms = ["RS256"]
        self.open_id_metadata = keys


class Verifier:
    """Checks that an activity was sent by Teams, to this bot."""

    def __init__(self, app_id: str, issuer: str, url: str, fetch: Callable[[str], Awaitable[Any]]) -> None:
        self.trouble = ""
        self._app_id = app_id
        self._url = url
        self._fetch = fetch
        self._extractor = _Extractor(issuer, self)
        self._keys: dict[str, _Key] = {}
        self._lock = asyncio.Lock()
        self._missed_at = -math.inf
        self._verified: dict[tuple[str, str], float] = {}

    async def accepts(self, header: str, service_url: str) -> bool:
        """Whether the token in this header is valid. Raises `Outage` if Microsoft's keys cannot be had."""
        # Teams sends one token with many activities, and its signature is the dearest part of a click.
        if self._verified.get((header, service_url), 0) > time.time():
            return True
        try:
            claims = (await self._extractor.get_identity_from_auth_header(header, "msteams")).claims
            if claims["aud"].lower() != self._app_id or claims["serviceurl"] != service_url:
                return False
            expiry = float(claims["exp"])
        except Outage:
            raise
        except Exception:  # botbuilder refuses with a bare Exception, or by returning None.
            return False
        if len(self._verified) >= 1000:
            self._verified.clear()
        self._verified[header, service_url] = expiry
        return True

    async def get(self, key_id: str) -> _Key:
        """Give botbuilder a signing key. An unknown id has the keys fetched again, with a cooldown."""
        if key_id not in self._keys:
            async with self._lock:
                if key_id not in self._keys and time.monotonic() > self._missed_at + _KEY_COOLDOWN:
                    try:
                        await self.refresh()
                    finally:
                        if key_id not in self._keys:
                            self._missed_at = time.monotonic()
        if not self._keys:
            raise Outage(self.trouble)
        return self._keys[key_id]

    async def refresh(self) -> None:
        try:
            listing = await self._fetch((await self._fetch(self._url))["jwks_uri"])
            self._keys = await asyncio.to_thread(_read_keys, listing["keys"])
        except (ChatError, LookupError, TypeError, ValueError, jwt.PyJWTError):
            reason = f"Could not get the keys that Teams signs with from {self._url}."
            self.trouble = "" if self._keys else reason
            raise Outage(reason) from None
        self.trouble = ""
        self._verified.clear()

    async def keep_fresh(self) -> None:
        """Fetch the keys ahead of the first click, then daily, so that a withdrawn key stops working."""
        while True:
            pause = _KEY_COOLDOWN
            with suppress(Outage):
                async with self._lock:
                    await self.refresh()
                pause = _KEY_LIFETIME
            await asyncio.sleep(pause)


def _read_keys(keys: list[dict[str, Any]]) -> dict[str, _Key]:
    return {
        key["kid"]: _Key(jwt.PyJWK(key, "RS256").key, key.get("endorsements", []))
        for key in keys
        if key["kty"] == "RSA"
    }
