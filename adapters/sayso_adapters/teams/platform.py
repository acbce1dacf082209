"""Teams as a `Platform`: the wiring of the other modules, and Teams' rate limits."""

import asyncio
from contextlib import suppress
from urllib.parse import quote

from aiohttp import web

from sayso_adapters.teams import draw, files
from sayso_adapters.teams.api import Api, in_time
from sayso_adapters.teams.auth import SignIn
from sayso_adapters.teams.groups import EntraGroups
from sayso_adapters.teams.listener import Listener, Verifier
from sayso_adapters.teams.messages import Connector, NoChat
from sayso_adapters.teams.people import Graph
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.platform import (
    Call,
    ChatError,
    File,
    Finding,
    Gone,
    Host,
    Misconfigured,
    Outage,
    Rate,
    Report,
    unreported,
)
from sayso_core.outbox.sources import Paced, Source
from sayso_core.people.membership import Member
from sayso_core.people.person import Account
from sayso_core.views.view import Action, View

LOGIN_URL = "https://login.microsoftonline.com"
OPENID_URL = "https://login.botframework.com/v1/.well-known/openidconfiguration"
SERVICE_URL = "https://smba.trafficmanager.net/teams/"
GRAPH_URL = "https://graph.microsoft.com"

# The documented counts, over slightly longer periods because calls do not arrive as evenly as they leave.
_TENANT = Rate("teams", ((50, 1.03),), backlog=((49, 1.03),))
_CHAT = ((7, 1.1), (8, 2.1), (60, 30.5), (1800, 3610.0))
_CHAT_BACKLOG = ((5, 1.1), (6, 2.1), (56, 30.5), (1700, 3610.0))


class Teams:
    """The Teams adapter, for one single-tenant bot."""

    name = "teams"
    remember_for = 600.0
    dialog_share = 1.0

    def __init__(
        self,
        *,
        app_id: str,
        tenant_id: str,
        secret: str | None = None,
        certificate: str | None = None,
        login_url: str | None = None,
        openid_url: str | None = None,
        service_url: str | None = None,
        graph_url: str | None = None,
    ) -> None:
        app_id, tenant_id = app_id.strip().lower(), tenant_id.strip().lower()
        login_url, graph_url = (login_url or LOGIN_URL).rstrip("/"), (graph_url or GRAPH_URL).rstrip("/")
        # GCC High and DoD have their own issuer and token audiences. GCC shares the public cloud's.
        self._government = login_url.endswith(".us")
        framework = "https://api.botframework." + ("us" if self._government else "com")
        graph_resource = graph_url if graph_url.endswith(".microsoft.us") else GRAPH_URL

        self._has_credential = bool(secret or certificate)
        self._api = Api(SignIn(app_id, f"{login_url}/{quote(tenant_id)}", secret or "", certificate or ""))
        self._verifier = Verifier(app_id, framework, openid_url or OPENID_URL, self._api.fetch)
        self._connector = Connector(
            self._api, app_id, tenant_id, service_url or SERVICE_URL, f"{framework}/.default"
        )
        self._graph = Graph(self._api, self._connector, graph_url, graph_resource)
        self._listener: Listener | None = None
        self._key_refresh: asyncio.Task[None] | None = None

    def routes(self) -> list[web.RouteDef]:
        return [web.post("/api/messages", self._receive)]

    async def _receive(self, request: web.Request) -> web.Response:
        if self._listener is None:
            raise web.HTTPServiceUnavailable()
        return await self._listener.receive(request)

    async def connect(self, report: Report = unreported) -> None:
        self._api.report = report
        if not self._connector.app_id:
            raise Misconfigured("Set TEAMS_APP_ID to the Azure Bot's Microsoft App ID.")
        # A domain would do for signing in, but activities name their tenant by id.
        if not self._connector.tenant_id or "." in self._connector.tenant_id:
            raise Misconfigured("Set TEAMS_TENANT_ID to the app's Directory (tenant) ID, which is a GUID.")
        if not self._has_credential:
            raise Misconfigured(
                "Set TEAMS_APP_SECRET to a client secret of the app, or set TEAMS_CERTIFICATE."
            )
        await self._api.read_environment()
        async with in_time():
            await self._api.sign_in.token(self._connector.scope)

    async def listen(self, host: Host) -> None:
        self._listener = Listener(host, self._verifier, self._connector, self._api.report)
        self._key_refresh = self._key_refresh or asyncio.create_task(self._verifier.keep_fresh())

    async def close(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            await listener.inbound.background.stop(0)
        if self._key_refresh:
            self._key_refresh.cancel()
            await asyncio.wait([self._key_refresh])
        await self._api.close()

    def trouble(self) -> str:
        return self._verifier.trouble

    async def examine(self) -> list[Finding]:
        signed_in = Finding("Teams sign-in", f"app {self._connector.app_id} in {self._connector.tenant_id}")
        return [signed_in, *await asyncio.gather(self._examine_keys(), self._examine_graph())]

    async def _examine_keys(self) -> Finding:
        try:
            await self._verifier.refresh()
        except Outage as error:
            fix = "Let the bot reach that address, or correct TEAMS_OPENID_URL."
            return Finding("Teams signing keys", str(error), "failure", fix=fix)
        return Finding("Teams signing keys", "fetched")

    async def _examine_graph(self) -> Finding:
        try:
            async with in_time():
                return await self._graph.examine()
        except ChatError:
            fix = "Let the bot reach Graph, or correct TEAMS_GRAPH_URL."
            return Finding("Microsoft Graph", "did not answer", "warning", fix=fix)

    def rates(self, call: Call, conversation: str, message: str = "") -> tuple[Rate, ...]:
        if call == "recover":
            return ()
        if call == "find":
            return (_TENANT,)
        return Rate(f"teams:{conversation}", _CHAT, _CHAT_BACKLOG), _TENANT

    weigh = staticmethod(draw.weigh)

    async def find(self, email: str) -> Account:
        async with in_time():
            return await self._graph.find(email)

    async def find_picked(self, user: str) -> Account:
        async with in_time():
            return await self._graph.find_by_id(user)

    async def recheck(self, account: Account) -> Account:
        async with in_time():
            await self._graph.check(account.user)
            try:
                return await self._connector.member(account.user, account.conversation, account.via)
            except NoChat:
                return await self._connector.reopen(account)

    def groups(self, paced: Paced, accounts: dict[str, Member]) -> Source:
        return EntraGroups(self._graph, paced)

    async def zone(self, account: Account, paced: Paced) -> str:
        return await EntraGroups(self._graph, paced).zone(account.user)

    async def post(self, account: Account, view: View, tag: str) -> Ref:
        message = draw.message(view, alert=True)
        async with in_time():
            with suppress(NoChat):
                return await self._connector.send(account.conversation, account.via, message)
            account = await self._connector.reopen(account)
            if self._listener:
                await self._listener.inbound.moved(account)
            return await self._connector.send(account.conversation, account.via, message)

    async def recover(self, account: Account, tag: str, since: float) -> Ref | None:
        """Finds nothing, since a Teams bot cannot read its own chats."""
        return None

    async def update(self, ref: Ref, view: View) -> None:
        await self._connector.update(ref, draw.message(view))

    async def send_file(self, account: Account, card: Ref, file: File, fetch: Action) -> bool:
        if self._government:
            raise Gone("Teams does not let apps send files in GCC High or DoD.")
        if not file.data:
            raise Gone("Teams cannot take an empty file.")
        await self._connector.send(card.conversation, card.via, files.consent(file, fetch))
        return False
