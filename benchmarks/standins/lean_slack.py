"""A Slack that checks nothing, so that it is not what a figure measures. Everyone named pN@… exists."""

import hmac
import itertools
import secrets
import time
from typing import Any
from urllib.parse import parse_qsl, urlencode

import aiohttp
from aiohttp import web
from pydantic_core import from_json, to_json

from benchmarks import company
from benchmarks.standins.reviewers import Card, Reviewers

Json = dict[str, Any]
IDENTITY = {"team": "Bench", "team_id": company.TEAM, "user": "bot", "user_id": "UBOT", "bot_id": "BBOT"}


class LeanSlack(Reviewers):
    """Clicks go over Socket Mode, to each connection in turn."""

    async def listen(self, people: int) -> dict[str, str]:
        self._serial = itertools.count(1)
        self._sockets: list[web.WebSocketResponse] = []
        self._unacknowledged: dict[str, Card] = {}
        self.views: dict[str, tuple[float, Json]] = {}
        """What was opened or published, and when, by trigger or user."""
        self._url = await self.serve(
            [
                web.route("*", "/api/{name}", self._call),
                web.post("/respond/{channel}/{ts}", self._respond),
                web.get("/ws", self._link),
            ]
        )
        return {
            "SLACK_API_URL": f"{self._url}/api/",
            "SLACK_BOT_TOKEN": "xoxb-bench",
            "SLACK_APP_TOKEN": "xapp-bench",
        }

    async def _call(self, request: web.Request) -> web.Response:
        body = await request.read()
        args = (
            from_json(body) if body.startswith(b"{") else {**request.query, **dict(parse_qsl(body.decode()))}
        )
        answer = self._answer(request.match_info["name"], args, body)
        return web.Response(body=to_json({"ok": True, **answer}), content_type="application/json")

    async def _respond(self, request: web.Request) -> web.Response:
        self.saw_update(request.match_info["channel"], request.match_info["ts"], await request.read())
        return web.Response(text="ok")

    def _answer(self, method: str, args: Json, body: bytes) -> Json:
        match method:
            case "chat.postMessage":
                channel, ts = f"D{args['channel'][1:]}", f"{int(time.time())}.{next(self._serial):06}"
                self.saw_post(channel, ts, body, body)
                return {"channel": channel, "ts": ts}
            case "chat.update":
                self.saw_update(args["channel"], args["ts"], body)
                return {"channel": args["channel"], "ts": args["ts"]}
            case "users.lookupByEmail":
                return _user(int(args["email"].partition("@")[0][1:]))
            case "users.info":
                return _user(int(args["user"][1:]))
            case "conversations.open":
                return {"channel": {"id": f"D{args['users'][1:]}"}}
            case "views.open" | "views.publish":
                self.views[args.get("trigger_id") or args["user_id"]] = time.monotonic(), args["view"]
                return {"view": {"id": "V1"}}
            case "auth.test":
                return IDENTITY
            case "apps.connections.open":
                return {"url": f"ws{self._url.removeprefix('http')}/ws"}
        return {"ok": False, "error": "unknown_method"}

    async def _link(self, request: web.Request) -> web.StreamResponse:
        socket = web.WebSocketResponse(compress=False)
        await socket.prepare(request)
        await socket.send_json({"type": "hello"})
        self._sockets.append(socket)
        try:
            async for frame in socket:
                if frame.type is aiohttp.WSMsgType.TEXT and (
                    card := self._unacknowledged.pop(from_json(frame.data)["envelope_id"], None)
                ):
                    card.acknowledged = time.monotonic()
        finally:
            self._sockets.remove(socket)
        return socket

    def approve(self, card: Card) -> None:
        id = f"{card.id}/{card.clicks}"
        self._unacknowledged[id] = card
        self.begin(self._send(id, "interactive", self.click_on(card)))

    async def _send(self, id: str, kind: str, payload: Json) -> None:
        self._sockets.append(socket := self._sockets.pop(0))
        envelope = {"envelope_id": id, "type": kind, "payload": payload, "accepts_response_payload": False}
        await socket.send_frame(to_json(envelope), aiohttp.WSMsgType.TEXT)

    def click_on(self, card: Card) -> Json:
        """A press of the first button. Like Slack's, it carries the whole message."""
        message = from_json(card.content) | {"type": "message", "ts": card.id}
        block = next(block for block in message["blocks"] if block["type"] == "actions")
        return {
            "type": "block_actions",
            "user": {"id": f"U{card.where[1:]}", "name": "reviewer", "team_id": company.TEAM},
            "team": {"id": company.TEAM},
            "api_app_id": "ABENCH",
            "trigger_id": card.id,
            "container": {"type": "message", "message_ts": card.id, "channel_id": card.where},
            "channel": {"id": card.where},
            "message": message,
            "state": {"values": {}},
            "response_url": f"{self._url}/respond/{card.where}/{card.id}",
            "actions": [
                {**block["elements"][0], "block_id": block.get("block_id", "b"), "action_ts": card.id}
            ],
        }

    async def inbox(self, person: int) -> float:
        """The seconds from opening the Home tab until it shows requests."""
        user, started = company.slack_id(person), time.monotonic()
        event = {"type": "app_home_opened", "tab": "home", "user": user, "channel": f"D{user[1:]}"}
        await self._send(
            "home", "events_api", {"type": "event_callback", "team_id": company.TEAM, "event": event}
        )
        await self.until(self.views.__contains__, [user])
        at, view = self.views.pop(user)
        if not company.MARK.search(to_json(view)):
            raise RuntimeError("The inbox lists no request.")
        return at - started


class LeanSlackOverHttp(LeanSlack):
    """For awaithumans, whose button opens a form. The click that counts is the one that sends the form."""

    async def listen(self, people: int) -> dict[str, str]:
        self._secret = secrets.token_hex(16)
        session = aiohttp.ClientSession(connector=aiohttp.TCPConnector(limit=0, keepalive_timeout=2))
        self._http = await self.stack.enter_async_context(session)
        return await super().listen(people) | {"SLACK_SIGNING_SECRET": self._secret}

    def approve(self, card: Card) -> None:
        self.begin(self._fill_in(card))

    async def _fill_in(self, card: Card) -> None:
        click = self.click_on(card)
        await self._post(click)
        _, form = self.views.pop(card.id)
        field = next(block for block in form["blocks"] if block["type"] == "input")
        yes = {"type": "radio_buttons", "selected_option": field["element"]["options"][0]}
        form["state"] = {"values": {field["block_id"]: {field["element"]["action_id"]: yes}}}
        card.clicked = time.monotonic()
        await self._post(
            {"type": "view_submission", "user": click["user"], "team": click["team"], "view": form}
        )
        card.acknowledged = time.monotonic()

    async def _post(self, payload: Json) -> None:
        body, now = urlencode({"payload": to_json(payload)}), str(int(time.time()))
        digest = hmac.digest(self._secret.encode(), f"v0:{now}:{body}".encode(), "sha256")
        headers = {
            "Content-Type": "application/x-www-form-urlencoded",
            "X-Slack-Request-Timestamp": now,
            "X-Slack-Signature": f"v0={digest.hex()}",
        }
        async with self._http.post(self.bot_url, data=body, headers=headers, raise_for_status=True) as reply:
            await reply.read()


def _user(person: int) -> Json:
    profile = {"email": company.email(person)}
    return {
        "user": {"id": company.slack_id(person), "team_id": company.TEAM, "tz": "UTC", "profile": profile}
    }
