"""Slack as a `Platform`: set-up and everything that the bot sends."""

import io
import json

from aiohttp import web

from sayso_adapters.slack import draw
from sayso_adapters.slack.api import BAD_TOKEN, UNREACHABLE, Api, Json, Refused, in_time
from sayso_adapters.slack.listener import Listener
from sayso_adapters.slack.manifest import EVENTS_PATH
from sayso_adapters.slack.workspace import NAME, Workspace
from sayso_core.chat import (
    Account,
    Call,
    File,
    Finding,
    Gone,
    Host,
    Misconfigured,
    Outage,
    Rate,
    Ref,
    Report,
    Throttled,
    Unreachable,
    unreported,
)
from sayso_core.view import Action, Block, View

NEEDED_SCOPES = ("chat:write", "im:write", "users:read", "users:read.email")
OPTIONAL_SCOPES = {
    "im:history": "typed messages get no answer, and a card may be posted twice after a network fault",
    "files:write": "attachments cannot be delivered",
    "commands": "/sayso does not work",
}

# Slack drops metadata whose type has a dot in it.
_EVENT_TYPE = "sayso_card"
# Slack's history goes by its own clock.
_CLOCK_SKEW = 300

# Each window is a little longer than Slack's, since calls do not arrive as evenly as they leave.
_RATES: dict[Call, Rate] = {
    "find": Rate("slack:find", ((50, 60.5),)),
    "post": Rate("slack:post", ((300, 60.5),)),
    "update": Rate("slack:update", ((50, 60.5),), backlog=((2, 2.56),)),
    "recover": Rate("slack:recover", ((50, 60.5),)),
    "file": Rate("slack:file", ((100, 60.5),)),
}


class Slack:
    """Uses Socket Mode if it has an app token, and signed HTTP otherwise."""

    name = NAME
    remember_for = 600.0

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
        self._connected: Workspace | None = None
        self._listener: Listener | None = None

    @property
    def _workspace(self) -> Workspace:
        if self._connected is None:
            raise Outage("Slack is not connected yet.")
        return self._connected

    async def connect(self, report: Report = unreported) -> None:
        if not self._bot_token:
            raise Misconfigured(
                "SLACK_BOT_TOKEN is not set: copy the Slack app's bot token (xoxb-…) into it."
            )
        if not self._app_token and not self._signing_secret:
            raise Misconfigured("Set SLACK_APP_TOKEN for Socket Mode, or SLACK_SIGNING_SECRET for HTTP.")
        if self._bot_token.startswith("xoxe"):
            raise Misconfigured(
                "SLACK_BOT_TOKEN is a rotating token, which stops working within 12 hours. Create the app "
                "again from `sayso manifest slack`, and leave token rotation off."
            )
        api = self._connected.api if self._connected else Api(self._bot_token, self._api_url)
        try:
            async with in_time():
                workspace = await self._identify(api)
                if self._app_token:
                    await self._check_app_token(api)
            api.report, self._connected = report, workspace
        finally:
            if self._connected is None:
                await api.close()

    async def _identify(self, api: Api) -> Workspace:
        try:
            me = await api.ask("auth.test")
        except Throttled:
            raise Outage("Slack is limiting the rate of calls.") from None
        except Refused as error:
            if error.code not in BAD_TOKEN:
                raise
            raise Misconfigured(
                f"Slack rejected SLACK_BOT_TOKEN ({error.code}): copy it again from OAuth & Permissions."
            ) from None
        if me.get("is_enterprise_install"):
            raise Misconfigured(
                "SLACK_BOT_TOKEN is for a whole organisation. Install the app in one workspace, and use "
                "the token of that install."
            )
        if not me.get("bot_id"):
            raise Misconfigured("SLACK_BOT_TOKEN is not a bot's token: use the one that starts with xoxb-.")
        listed = api.scopes
        scopes = None if listed is None else {scope.strip() for scope in listed.split(",")}
        if missing := [scope for scope in NEEDED_SCOPES if scopes is not None and scope not in scopes]:
            raise Misconfigured(
                f"SLACK_BOT_TOKEN lacks {', '.join(missing)}: add that to the app's scopes and reinstall it."
            )
        return Workspace(
            api, me.get("team", ""), me["team_id"], me.get("enterprise_id") or "", me["bot_id"], scopes
        )

    async def _check_app_token(self, api: Api) -> None:
        # The socket client never gives up on a bad token, and never says that it is bad.
        try:
            self._socket_url = (await api.send("apps.connections.open", self._app_token))["url"]
        except Throttled:
            self._socket_url = None
        except Refused as error:
            if error.code not in BAD_TOKEN and error.code != "missing_scope":
                raise
            raise Misconfigured(
                f"Slack rejected SLACK_APP_TOKEN ({error.code}): "
                "make an app-level token (xapp-…) with connections:write under Basic Information."
            ) from None

    def routes(self) -> list[web.RouteDef]:
        return [web.post(EVENTS_PATH, self._take_request)] if self._signing_secret else []

    async def _take_request(self, request: web.Request) -> web.Response:
        return await self._listener.take_request(request) if self._listener else web.Response(status=503)

    async def listen(self, host: Host) -> None:
        self._listener = Listener(self._workspace, host, self._signing_secret)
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
        findings = [Finding("Slack", f"Connected to {workspace.name or workspace.team}, over {mode}.")]
        if workspace.scopes is None:
            fix = "Compare the app's scopes with the manifest."
            return [*findings, Finding("Slack scopes", "Slack did not list them.", "warning", fix=fix)]
        fix = "Add it under OAuth & Permissions and reinstall the app."
        lacking = [
            Finding("Slack scopes", f"Without {scope}, {loss}.", "warning", fix=fix)
            for scope, loss in OPTIONAL_SCOPES.items()
            if scope not in workspace.scopes
        ]
        return findings + (lacking or [Finding("Slack scopes", "All granted.")])

    def rates(self, call: Call, conversation: str) -> tuple[Rate, ...]:
        if call == "post":
            return Rate(f"slack:post:{conversation}", ((3, 3.05),)), _RATES[call]
        return (_RATES[call],)

    def weigh(self, block: Block) -> float:
        return draw.weigh(block)

    async def find(self, email: str, known: Account | None = None) -> Account:
        async with in_time():
            found = await self._workspace.api.ask("users.lookupByEmail", email=email)
            return await self._workspace.account(found["user"], email)

    async def post(self, account: Account, view: View, tag: str) -> Ref:
        message = draw.message(view)
        # A second copy of the tag, since Slack drops metadata that it dislikes with only a warning.
        message["blocks"][0]["block_id"] = tag[:255]
        message["metadata"] = {"event_type": _EVENT_TYPE, "event_payload": {"tag": tag}}
        api = self._workspace.api
        try:
            posted = await api.send("chat.postMessage", channel=account.conversation, **message, **draw.INERT)
        except (Gone, Unreachable) as error:
            self._workspace.forget_dm(account.user)
            reason = str(error) if isinstance(error, Unreachable) else UNREACHABLE["channel_not_found"]
            raise Unreachable(reason) from None
        return Ref(posted["channel"], posted["ts"])

    async def recover(self, account: Account, tag: str, since: float) -> Ref | None:
        query = {
            "channel": account.conversation,
            "oldest": f"{max(0, since - _CLOCK_SKEW):.6f}",
            "include_all_metadata": "true",
            "limit": "200",
        }
        try:
            async with in_time():
                while True:
                    page = await self._workspace.api.ask("conversations.history", **query)
                    for message in page["messages"]:
                        if message.get("bot_id") == self._workspace.bot and _carries(message, tag):
                            return Ref(account.conversation, message["ts"])
                    query["cursor"] = (page.get("response_metadata") or {}).get("next_cursor", "")
                    if not query["cursor"]:
                        return None
        except Unreachable:
            return None
        except Refused as error:
            if error.code == "missing_scope":
                return None
            raise

    async def update(self, ref: Ref, view: View) -> None:
        message = draw.edit(view)
        try:
            await self._workspace.api.send("chat.update", channel=ref.conversation, ts=ref.id, **message)
        except Unreachable:
            raise Gone("The Slack DM is no longer there.") from None

    async def send_file(self, account: Account, card: Ref, file: File, fetch: Action) -> bool:
        if not file.data:
            raise Gone("Slack does not accept an empty file.")
        api = self._workspace.api
        try:
            async with in_time():
                slot = await api.ask("files.getUploadURLExternal", filename=file.name, length=len(file.data))
                await api.deliver(slot["upload_url"], data=io.BytesIO(file.data))
                await api.ask(
                    "files.completeUploadExternal",
                    files=json.dumps([{"id": slot["file_id"], "title": file.name}]),
                    channel_id=card.conversation,
                    thread_ts=card.id,
                )
        except Refused as error:
            if error.code == "missing_scope":
                raise Gone("The Slack app lacks the files:write scope.") from None
            raise
        return True


def _carries(message: Json, tag: str) -> bool:
    match message:
        case {"metadata": {"event_payload": {"tag": found}}} | {"blocks": [{"block_id": found}, *_]}:
            return bool(found == tag)
    return False
