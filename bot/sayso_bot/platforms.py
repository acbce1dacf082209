"""The adapters that the settings call for."""

from collections.abc import Iterator
from typing import Protocol

from aiohttp import web

from sayso_bot.settings import Settings, reveal
from sayso_core.chat import Misconfigured, Platform


class Adapter(Platform, Protocol):
    def routes(self) -> list[web.RouteDef]: ...


def configured(settings: Settings) -> dict[str, Adapter]:
    """In order of preference. One setting is enough to ask for a platform, so that a missing one is named."""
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
