"""Slack as a `Platform`: the wiring of the other modules, and Slack's rate limits."""

from collections.abc import Coroutine
from typing import Any

from aiohttp import web

from sayso_adapters.slack import auth, draw, files, messages
from sayso_adapters.slack.api import Api, in_time
from sayso_adapters.slack.groups import UserGroups
from sayso_adapters.slack.listener import Listener
from sayso_adapters.slack.manifest import EVENTS_PATH
from sayso_adapters.slack.people import NAME, Workspace
from sayso_adapters.slack.response_urls import ResponseUrls
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.platform import Call, File, Finding, Host, Outage, Rate, Report, unreported
from sayso_core.outbox.sources import Paced, Source
from sayso_core.people.membership import Member
from sayso_core.people.person import Account
from sayso_core.views.view import Action, View

# Each window is a little longer than Slack's, since calls do not arrive as evenly as they leave.
_RATES: dict[Call, Rate] = {
    "find": Rate("slack:find", ((50, 60.5),)),
    "post": Rate("slack:post", ((300, 60.5),), backlog=((280, 60.5),)),
    "update": Rate("slack:update", ((50, 60.5),), backlog=((2, 2.56),)),
    "recover": Rate("slack:recover", ((50, 60.5),)),
    "file": Rate("slack:file", ((100, 60.5),)),
}
# Both come to a post a second. A backlog leaves a gap that an urgent card never waits over a second for.
_CHAT, _CHAT_BACKLOG = ((4, 4.05),), ((3, 3.05),)
# Half of Slack's 100. The rest is for people who open the tab, which cannot wait.
_HOME = Rate("slack:home", ((50, 60.5),))


class Slack:
    """The Slack adapter. It uses Socket Mode if it has an app token, and signed HTTP otherwise."""

    name = NAME
    remember_for = 600.0
    dialog_share = 2.0  # A modal takes 100 blocks to a message's 50, and 250 kB.

    def __init__(
        self,
        *,
        bot_token: str | None,
        app_token: str | None = None,
        signing_secret: str | None = None,
        api_url: str = "https://slack.com/api/",
    ) -> None:
        self._bot_token = (bot_token or "").strip()
        self._app_token = (app_token or "").strip()
        self._signing_secret = "" if self._app_token else (signing_secret or "").strip()
        self._api_url = api_url
        self._socket_url: str | None = None
        self._urls = ResponseUrls()
        self._connected: Workspace | None = None
        self._listener: Listener | None = None

    @property
    def _workspace(self) -> Workspace:
        if self._connected is None:
            raise Outage("Slack is not connected yet.")
        return self._connected

    async def connect(self, report: Report = unreported) -> None:
        auth.check_settings(self._bot_token, self._app_token, self._signing_secret)
        api = self._connected.api if self._connected else Api(self._bot_token, self._api_url)
        try:
            async with in_time():
                workspace = await auth.identify(api)
                if self._app_token:
                    self._socket_url = await auth.socket_url(api, self._app_token)
            api.report, self._connected = report, workspace
        finally:
            if self._connected is None:
                await api.close()

    def routes(self) -> list[web.RouteDef]:
        return [web.post(EVENTS_PATH, self._take_request)] if self._signing_secret else []

    async def _take_request(self, request: web.Request) -> web.Response:
        return await self._listener.take_request(request) if self._listener else web.Response(status=503)

    async def listen(self, host: Host) -> None:
        self._listener = Listener(self._workspace, host, self._urls, self._signing_secret)
        if self._app_token:
            await self._listener.open_socket(self._app_token, self._socket_url)

    async def close(self) -> None:
        listener, self._listener = self._listener, None
        if listener:
            await listener.close()
        workspace, self._connected = self._connected, None
        if workspace:
            await workspace.api.close()

    def trouble(self) -> str:
        return self._listener.trouble() if self._listener else "Not listening to Slack yet."

    async def examine(self) -> list[Finding]:
        workspace = self._workspace
        mode = "Socket Mode" if self._app_token else f"HTTP at {EVENTS_PATH}"
        connected = Finding("Slack", f"Connected to {workspace.name or workspace.team}, over {mode}.")
        return [connected, *auth.examine_scopes(workspace)]

    def rates(self, call: Call, conversation: str, message: str = "") -> tuple[Rate, ...]:
        if call == "post":
            return Rate(f"slack:post:{conversation}", _CHAT, _CHAT_BACKLOG), _RATES[call]
        if message == messages.HOME:
            return (_HOME,)
        if self._urls.has(Ref(conversation, message)):
            return ()
        return (_RATES[call],)

    weigh = staticmethod(draw.weigh)

    async def find(self, email: str) -> Account:
        async with in_time():
            found = await self._workspace.api.ask("users.lookupByEmail", email=email)
            return await self._workspace.account(found["user"], email)

    async def find_picked(self, user: str) -> Account:
        async with in_time():
            found = await self._workspace.api.ask("users.info", user=user)
            return await self._workspace.account(found["user"])

    async def recheck(self, account: Account) -> Account:
        return await self.find(account.email)

    def groups(self, paced: Paced, accounts: dict[str, Member]) -> Source:
        return UserGroups(self._workspace, paced, accounts)

    async def zone(self, account: Account, paced: Paced) -> str:
        return account.zone

    def post(self, account: Account, view: View, tag: str) -> Coroutine[Any, Any, Ref]:
        return messages.post(self._workspace, account, view, tag)

    async def recover(self, account: Account, tag: str, since: float) -> Ref | None:
        return await messages.recover(self._workspace, account, tag, since)

    def update(self, ref: Ref, view: View) -> Coroutine[Any, Any, None]:
        return messages.update(self._workspace, self._urls, ref, view)

    async def send_file(self, account: Account, card: Ref, file: File, fetch: Action) -> bool:
        await files.upload(self._workspace.api, card, file)
        return True
