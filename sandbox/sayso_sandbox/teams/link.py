"""The way from Teams to the bot: signed activities, and the published keys that check them."""

import asyncio
import time
from collections.abc import Sequence
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import aiohttp
import jwt
from aiohttp import web
from jwt.algorithms import RSAAlgorithm

from sayso_sandbox.chat import Chat
from sayso_sandbox.teams.keys import signing_key
from sayso_sandbox.teams.messages import CONNECTOR_PATH
from sayso_sandbox.teams.state import Account, Tenant
from sayso_sandbox.teams.wire import APP_ID, BOT_ID, TENANT_ID, Json

OPENID_PATH = "/teams/openid/configuration"
FORGERIES = ("signature", "unsigned", "stale", "audience", "issuer", "tenant", "channel", "service_url")
CHANNELS = ("msteams", "webchat")
"""A key endorses more channels than Teams, so a valid token alone does not prove the channel."""

_KEYS_PATH = "/teams/openid/keys"
_ELSEWHERE = "/teams/elsewhere/"
_STRANGER = "0dd00000-0000-4000-8000-000000000009"
_LIFETIME = 3600
_PATIENCE = 15.0


class Link:
    def __init__(self, chat: Chat, tenant: Tenant) -> None:
        self.url = ""
        self._chat = chat
        self._tenant = tenant
        self._endorsements: list[Sequence[str]] = [CHANNELS]
        """The channels of each published key. The last key signs."""
        self._token = ""
        self._renew_at = 0.0
        self._session: aiohttp.ClientSession | None = None
        self._announcements: set[asyncio.Task[None]] = set()

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get(OPENID_PATH, self._describe),
            web.get(_KEYS_PATH, self._keys),
            web.route("*", _ELSEWHERE + "{rest:.*}", self._misled),
        ]

    def start(self, url: str) -> None:
        self.url = url
        # No limit on connections: a click that queued here would look like a slow bot.
        self._session = aiohttp.ClientSession(
            connector=aiohttp.TCPConnector(limit=0), cookie_jar=aiohttp.DummyCookieJar()
        )

    async def stop(self) -> None:
        for task in self._announcements:
            task.cancel()
        await asyncio.gather(*self._announcements, return_exceptions=True)
        if self._session is not None:
            session, self._session = self._session, None
            await session.close()

    def rotate_key(self, channels: Sequence[str]) -> None:
        self._endorsements.append(channels)
        self._renew_at = 0.0

    async def announce(self, account: Account, *, added: bool) -> None:
        """Tell the bot that the app was installed or removed."""
        await self.send(account, {"type": "installationUpdate", "action": "add" if added else "remove"})
        members = [{"id": BOT_ID}, {"id": account.user_id, "aadObjectId": account.object_id}]
        change = {"membersAdded": members} if added else {"membersRemoved": members[:1]}
        await self.send(account, {"type": "conversationUpdate", **change})

    def announce_soon(self, account: Account) -> None:
        task = asyncio.create_task(self.announce(account, added=True))
        self._announcements.add(task)
        task.add_done_callback(self._announcements.discard)

    async def send(
        self, sender: Account, content: Json, forge: str | None = None, patience: float = _PATIENCE
    ) -> tuple[int, bytes]:
        """Deliver an activity once, and return the reply's status and body: status 0 if there was none."""
        if forge is not None and forge not in FORGERIES:
            raise ValueError(f"Teams cannot forge {forge!r}. Choose from {FORGERIES}.")
        if self._session is None or not self._chat.bot_url:
            return 0, b""
        headers = {} if forge == "unsigned" else {"Authorization": f"Bearer {self._bearer(forge)}"}
        activity = self._envelope(sender, forge) | content
        address = f"{self._chat.bot_url}/api/messages"
        try:
            async with (
                asyncio.timeout(patience),
                self._session.post(address, json=activity, headers=headers, allow_redirects=False) as reply,
            ):
                return reply.status, await reply.read()
        except (aiohttp.ClientError, TimeoutError):
            return 0, b""

    def _envelope(self, sender: Account, forge: str | None) -> Json:
        tenant = _STRANGER if forge == "tenant" else TENANT_ID
        now, zone = datetime.now(UTC), sender.person.zone
        return {
            "id": self._tenant.new_activity_id(),
            "timestamp": now.isoformat().replace("+00:00", "Z"),
            "localTimestamp": now.astimezone(ZoneInfo(zone)).isoformat(),
            "localTimezone": zone,
            "locale": "en-US",
            "channelId": "webchat" if forge == "channel" else "msteams",
            "serviceUrl": self.url + (_ELSEWHERE if forge == "service_url" else CONNECTOR_PATH),
            "from": {"id": sender.user_id, "name": sender.person.name, "aadObjectId": sender.object_id},
            "recipient": {"id": BOT_ID, "name": "Sayso"},
            "conversation": {
                "id": sender.conversation_id,
                "conversationType": "personal",
                "tenantId": tenant,
            },
            "channelData": {"tenant": {"id": tenant}},
        }

    def _bearer(self, forge: str | None) -> str:
        if forge is not None:
            return self._sign(forge)
        if time.time() >= self._renew_at:
            self._token, self._renew_at = self._sign(None), time.time() + _LIFETIME / 2
        return self._token

    def _sign(self, forge: str | None) -> str:
        issued = int(time.time()) - (2 * _LIFETIME if forge == "stale" else 0)
        claims = {
            "iss": "https://issuer.invalid" if forge == "issuer" else self._tenant.framework,
            "aud": _STRANGER if forge == "audience" else APP_ID,
            "serviceurl": self.url + CONNECTOR_PATH,
            "nbf": issued,
            "exp": issued + _LIFETIME,
        }
        generation = len(self._endorsements) - 1
        key = signing_key(-1 if forge == "signature" else generation)
        return jwt.encode(claims, key, "RS256", headers={"kid": f"sandbox-{generation}"})

    async def _describe(self, request: web.Request) -> web.Response:
        return web.json_response(
            {
                "issuer": self._tenant.framework,
                "jwks_uri": self.url + _KEYS_PATH,
                "id_token_signing_alg_values_supported": ["RS256"],
            }
        )

    async def _keys(self, request: web.Request) -> web.Response:
        keys = [
            RSAAlgorithm.to_jwk(signing_key(generation).public_key(), as_dict=True)
            | {"kid": f"sandbox-{generation}", "use": "sig", "endorsements": channels}
            for generation, channels in enumerate(self._endorsements)
        ]
        return web.json_response({"keys": keys})

    async def _misled(self, request: web.Request) -> web.Response:
        self._chat.rejected.append("The bot called a service URL that no token vouched for.")
        return web.Response(status=404)
