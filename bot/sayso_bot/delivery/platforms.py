"""The adapters that the settings call for, and connecting them."""

import asyncio
from collections.abc import Iterator
from contextlib import suppress
from typing import Protocol

from aiohttp import web
from pydantic import SecretStr
from redis.exceptions import RedisError

from sayso_bot.delivery.calls import Calls
from sayso_bot.delivery.incidents import Incidents
from sayso_bot.settings import Settings, reveal
from sayso_bot.storage import Storage
from sayso_bot.tasks import Tasks
from sayso_core.model import short_hash
from sayso_core.outbox.platform import ChatError, Host, Misconfigured, Outage, Platform
from sayso_core.outbox.sources import Paced, Source
from sayso_core.people.membership import Member
from sayso_core.people.person import Account
from sayso_core.protocol.keys import PREFIX

RECONNECT_SECONDS = 2.0


class Adapter(Platform, Protocol):
    def routes(self) -> list[web.RouteDef]: ...

    def groups(self, paced: Paced, accounts: dict[str, Member]) -> Source:
        """One poll of the platform's groups. `accounts` keeps who is behind an id from poll to poll."""

    async def zone(self, account: Account, paced: Paced) -> str:
        """A person's time zone, or an empty string. Raises `Misconfigured` if the app may not read it."""


def configured(settings: Settings) -> dict[str, Adapter]:
    """The adapters, in order of preference. Any one of a platform's settings turns it on."""
    adapters = {adapter.name: adapter for adapter in _adapters(settings)}
    if not adapters:
        raise Misconfigured(
            "No chat platform is set up. Set SLACK_BOT_TOKEN and SLACK_APP_TOKEN, or TEAMS_APP_ID, "
            "TEAMS_APP_SECRET and TEAMS_TENANT_ID. `sayso demo` needs neither."
        )
    return adapters


def _adapters(s: Settings) -> Iterator[Adapter]:
    # Each SDK takes a while to import, so only the ones in use are.
    if s.slack_bot_token or s.slack_app_token or s.slack_signing_secret:
        from sayso_adapters.slack import Slack

        yield Slack(
            bot_token=reveal(s.slack_bot_token),
            app_token=reveal(s.slack_app_token),
            signing_secret=reveal(s.slack_signing_secret),
            api_url=s.slack_api_url,
        )
    if s.teams_app_id or s.teams_app_secret or s.teams_certificate or s.teams_tenant_id:
        from sayso_adapters.teams import Teams

        try:
            certificate = s.teams_certificate.read_text() if s.teams_certificate else None
        except (OSError, ValueError) as error:
            fix = "Set it to the path of a PEM file with the key and the certificate."
            raise Misconfigured(f"TEAMS_CERTIFICATE cannot be read ({type(error).__name__}). {fix}") from None
        yield Teams(
            app_id=s.teams_app_id,
            tenant_id=s.teams_tenant_id,
            secret=reveal(s.teams_app_secret),
            certificate=certificate,
            login_url=s.teams_login_url,
            openid_url=s.teams_openid_url,
            service_url=s.teams_service_url,
            graph_url=s.teams_graph_url,
        )


async def connect(platform: Platform, host: Host, calls: Calls, loops: Tasks, storage: Storage) -> None:
    """Connect a platform, retrying in the background. Only settings that never worked stop the start."""
    redis, accepted = storage.store.redis, f"{PREFIX}accepted:{platform.name}"
    own = [(name, value) for name, value in storage.settings if name.startswith(platform.name)]
    mark = short_hash(*(f"{name}={reveal(v) if isinstance(v, SecretStr) else v}" for name, v in own))
    incidents = Incidents(storage.store, loops)

    async def attempt() -> None:
        await platform.connect(incidents.note)
        await platform.listen(host)
        calls.report(platform.name, "")
        with suppress(RedisError):
            await redis.call("SET", accepted, mark)

    async def keep_trying() -> None:
        while True:
            await asyncio.sleep(RECONNECT_SECONDS)
            try:
                return await attempt()
            except ChatError as error:
                calls.report(platform.name, str(error))

    try:
        await attempt()
    except (Outage, Misconfigured) as error:
        if isinstance(error, Misconfigured) and await redis.call("GET", accepted) != mark.encode():
            raise
        calls.report(platform.name, str(error))
        loops.start(keep_trying())
