"""What every Web API call passes through: arguments, tokens, scopes, rates and planned faults."""

import asyncio
import json
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import NamedTuple
from urllib.parse import parse_qsl

from aiohttp import BodyPartReader, web

from sayso_sandbox.chat import Call, Fault
from sayso_sandbox.slack import messages, people
from sayso_sandbox.slack.files import Uploads
from sayso_sandbox.slack.link import Link
from sayso_sandbox.slack.rates import Rates
from sayso_sandbox.slack.state import App, Workspace
from sayso_sandbox.slack.views import Views
from sayso_sandbox.slack.wire import BOT, BOT_USER, TEAM, Json, Refusal

TIER_2, TIER_3, TIER_4 = 20, 50, 100
JSON_ARGUMENTS = ("blocks", "metadata", "view", "files")
TEXT_ARGUMENTS = frozenset(
    ("channel", "channel_id", "cursor", "email", "external_id", "filename", "initial_comment", "text")
) | {"thread_ts", "trigger_id", "ts", "user", "user_id", "view_id"}
TOO_LARGE = {"dialog": "view_too_large", "upload": "file_upload_size_restricted"}


class Method(NamedTuple):
    run: Callable[[Json], Json]
    required: str = ""
    kind: Call | None = None
    """The kind of call, for planned faults. None for those that set up a connection, which get none."""
    scope: str = ""
    per_minute: int = 0


class Api:
    def __init__(self, chat: App, workspace: Workspace, views: Views, link: Link) -> None:
        self._chat = chat
        self._workspace = workspace
        self._rates = Rates()
        self.stopping = asyncio.Event()
        uploads = Uploads(workspace)
        identity = {"team": "Sandbox", "team_id": TEAM, "user": "sayso", "user_id": BOT_USER, "bot_id": BOT}

        def identify(args: Json) -> Json:
            organisation = {"team_id": "E0SANDBOX", "enterprise_id": "E0SANDBOX"} if chat.org_wide else {}
            return {"url": workspace.url, "is_enterprise_install": chat.org_wide, **identity, **organisation}

        def info(args: Json) -> Json:
            return people.info(workspace, args, with_email="users:read.email" in chat.scopes)

        def on(run: Callable[[Workspace, Json], Json]) -> Callable[[Json], Json]:
            return partial(run, workspace)

        self._receive = Method(uploads.receive, kind="upload")
        self._respond = Method(on(messages.respond), kind="respond")
        self._methods = {
            "auth.test": Method(identify),
            "apps.connections.open": Method(lambda _: {"url": link.invite(workspace.url)}, per_minute=TIER_3),
            "users.lookupByEmail": Method(
                on(people.lookup_by_email), "email", "lookup", "users:read.email", TIER_3
            ),
            "users.info": Method(info, "user", "lookup", "users:read", TIER_4),
            "usergroups.list": Method(on(people.user_groups), "", "groups", "usergroups:read", TIER_2),
            "conversations.open": Method(on(people.open_conversation), "users", "open", "im:write", TIER_3),
            "conversations.history": Method(on(messages.history), "channel", "history", "im:history", TIER_3),
            "chat.postMessage": Method(on(messages.post), "channel", "post", "chat:write", 300),
            "chat.update": Method(on(messages.update), "channel ts", "update", "chat:write", TIER_3),
            "chat.postEphemeral": Method(
                on(messages.post_ephemeral), "channel user", "any", "chat:write", TIER_4
            ),
            "views.open": Method(views.open, "trigger_id view", "dialog", "", TIER_4),
            "views.push": Method(views.push, "trigger_id view", "dialog", "", TIER_4),
            "views.update": Method(views.update, "view", "dialog", "", TIER_4),
            "views.publish": Method(views.publish, "user_id view", "dialog", "", TIER_4),
            "files.getUploadURLExternal": Method(
                uploads.begin, "filename length", "upload", "files:write", TIER_4
            ),
            "files.completeUploadExternal": Method(
                uploads.complete, "files", "upload", "files:write", TIER_4
            ),
        }

    async def call(self, request: web.Request) -> web.Response:
        name = request.match_info["method"]
        try:
            if (method := self._methods.get(name)) is None:
                raise Refusal("unknown_method", "the stand-in has no such method")
            args = await _arguments(request)
            self._authorize(name, method, request.headers.get("Authorization", ""), args)
            if missing := [key for key in method.required.split() if args.get(key) in (None, "")]:
                raise Refusal("invalid_arguments", f"missing required field: {missing[0]}")
            response = await self._serve(request, name, method, args)
        except Refusal as refusal:
            response = self._refuse(name, refusal)
        response.headers["x-oauth-scopes"] = ",".join(sorted(self._chat.scopes))
        return response

    async def respond(self, request: web.Request) -> web.Response:
        try:
            args = {**await _arguments(request), "click": request.match_info["click"]}
        except Refusal as refusal:
            return self._refuse("response_url", refusal, 400)
        return await self._serve(request, "response_url", self._respond, args, refused=404)

    async def upload(self, request: web.Request) -> web.Response:
        # Streamed, because the app's own limit on a body is below Slack's.
        if request.content_type == "multipart/form-data":
            part = await (await request.multipart()).next()
            content = b""
            while isinstance(part, BodyPartReader) and not part.at_eof():
                content += await part.read_chunk(1 << 20)
        else:
            content = await request.content.read()
        args = {"file": request.match_info["file"], "content": content}
        return await self._serve(request, "upload_url", self._receive, args, refused=400)

    def _authorize(self, name: str, method: Method, header: str, args: Json) -> None:
        chat = self._chat
        token = header[7:] if header.startswith("Bearer ") else args.get("token")
        if not token:
            raise Refusal("not_authed")
        if token not in (chat.bot_token, chat.app_token):
            raise Refusal("invalid_auth")
        if token == chat.bot_token and chat.clock() > chat.bot_token_expires:
            raise Refusal("token_expired")
        if (token == chat.app_token) != (name == "apps.connections.open"):
            raise Refusal("not_allowed_token_type")
        if method.scope and method.scope not in chat.scopes:
            provided = ",".join(sorted(chat.scopes))
            raise Refusal("missing_scope", f"needs {method.scope}", needed=method.scope, provided=provided)

    async def _serve(
        self, request: web.Request, name: str, method: Method, args: Json, refused: int = 200
    ) -> web.Response:
        chat = self._chat
        fault: Fault | None = None
        if method.kind:
            fault = chat.next_fault(method.kind)
        elif name == "auth.test" and chat.take_revocation():
            fault = "revoked"
        if wait := (1 if fault == "rate_limit" else 0 if fault else self._retry_after(name, method, args)):
            chat.calls["throttled"] = chat.calls.get("throttled", 0) + 1
        if chat.delay:
            with suppress(TimeoutError):
                await asyncio.wait_for(self.stopping.wait(), chat.delay)
        if wait:
            body = {"ok": False, "error": "ratelimited"}
            return web.json_response(body, status=429, headers={"Retry-After": str(wait)})
        if fault == "hang":
            await self.stopping.wait()
        if fault in ("hang", "server_error"):
            return web.Response(status=503, text="<h1>Service Unavailable</h1>", content_type="text/html")
        try:
            if fault == "revoked":
                raise Refusal("token_revoked")
            if fault == "too_large":
                raise Refusal(TOO_LARGE.get(method.kind or "", "msg_blocks_too_long"))
            response = web.json_response({"ok": True, **method.run(args)})
        except Refusal as refusal:
            response = self._refuse(name, refusal, refused)
        if fault == "lost_reply" and request.transport:
            request.transport.abort()
        return response

    def _retry_after(self, name: str, method: Method, args: Json) -> int:
        if not (self._chat.enforce_rates and method.per_minute):
            return 0
        member = self._workspace.find(args["channel"]) if method.kind == "post" else None
        channel = member.channel if member else None
        return self._rates.retry_after(name, method.per_minute, channel, self._chat.clock())

    def _refuse(self, name: str, refusal: Refusal, status: int = 200) -> web.Response:
        if refusal.rule:
            self._chat.rejected.append(f"{name}: {refusal}")
            self._chat.changed()
        return web.json_response(refusal.body, status=status)


async def _arguments(request: web.Request) -> Json:
    args: Json = dict(request.query) if request.query_string else {}
    body = await request.content.read()
    if body and request.content_type == "application/json":
        try:
            sent = json.loads(body)
        except ValueError:
            raise Refusal("invalid_json", "the body is not JSON") from None
        if not isinstance(sent, dict):
            raise Refusal("json_not_object", "the body is not a JSON object")
        args |= sent
    elif body:
        args.update(parse_qsl(body.decode(errors="replace"), keep_blank_values=True))
    for key in JSON_ARGUMENTS:
        if isinstance(args.get(key), str):
            # Left as text if it does not parse, for the method to refuse in its own words.
            with suppress(ValueError):
                args[key] = json.loads(args[key])
    for key in TEXT_ARGUMENTS & args.keys():
        if not isinstance(args[key], str | None):
            raise Refusal("invalid_arguments", f"{key} must be a string")
    return args
