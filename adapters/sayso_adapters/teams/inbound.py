"""What people do in Teams, as `Interaction`s, and the bot's replies to them."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import replace
from functools import partial
from typing import NamedTuple
from weakref import WeakValueDictionary

from aiohttp import web
from msgspec import structs

from sayso_adapters.background import Background
from sayso_adapters.teams import draw, files
from sayso_adapters.teams.api import dig, encode
from sayso_adapters.teams.messages import REMOVED, Connector, Outsider
from sayso_adapters.teams.text import Json
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.platform import (
    FILE_ARRIVED,
    ChatError,
    Host,
    Interaction,
    Reply,
    Throttled,
    read_button,
)
from sayso_core.people.person import Account
from sayso_core.views.view import Action, Note, View

# Teams waits 5 s for the answer to an invoke, and the bot may take 2 s of that.
_PATIENCE = 2.0
_LINGER = 0.5
"""Seconds that the answer to an invoke waits for a message or an upload, which then goes on alone."""


class Sender(NamedTuple):
    """Who sent an activity, and from which chat."""

    user: str
    """The Entra object id, which Teams vouches for."""
    member_id: str
    conversation: str
    via: str
    zone: str


class Inbound:
    def __init__(self, host: Host, connector: Connector) -> None:
        self._host = host
        self._connector = connector
        self._writing: WeakValueDictionary[Ref, asyncio.Lock] = WeakValueDictionary()
        self.background = Background("teams")

    async def moved(self, account: Account) -> None:
        """Tell the bot of a person's new chat. If that fails, the next post finds the chat again."""
        try:
            await self._host.learn(account)
        except Exception as error:
            self.background.log_failure(error)

    async def handle(self, sender: Sender, activity: Json) -> web.Response:
        """Act on an authenticated activity, and return the answer to it."""
        match dig(activity, "type"), dig(activity, "name"):
            case "invoke", "adaptiveCard/action":
                return await self._execute(sender, activity)
            case "invoke", "fileConsent/invoke":
                return await self._consent(sender, activity)
            case ("invoke" | "", _):
                raise web.HTTPBadRequest(text="Unknown kind of activity.")
            case "message", _:
                await self._message(sender, activity)
            case ("installationUpdate" | "conversationUpdate", _):
                await self._installation(sender, activity)
        return web.Response()

    async def _execute(self, sender: Sender, activity: Json) -> web.Response:
        has_action = dig(activity, "value", "action", "data", "action")
        data = activity["value"]["action"]["data"] if has_action else {}
        pressed = _press(sender, activity, data)
        reply = await self._interact(sender, pressed)
        if reply.notice and reply.view and pressed.action.id:
            # The bot's next update replaces the card that is returned here, and the notice with it.
            about = View("", [Note((reply.view.title,), "quiet")])
            await self.background.start(self._tell(sender, reply.notice, about), _LINGER)
        if view := reply.dialog or reply.view:
            return _answer(draw.CARD, draw.card(view, reply.notice))
        return _say(reply.notice)

    async def _message(self, sender: Sender, activity: Json) -> None:
        """Answer typed text, or a button in a client too old for Action.Execute, with a message."""
        if (data := activity.get("value")) is None:
            inputs = {"text": dig(activity, "text").strip()}
            said = Interaction("teams", sender.user, Action("say"), inputs, None, sender.zone, sender.via)
            reply = await self._interact(sender, said)
            await self._tell(sender, reply.notice, reply.dialog or reply.view)
            return
        pressed = _press(sender, activity, data)
        reply = await self._interact(sender, pressed)
        # The bot redraws the cards of requests, and a write from here could land on top of a newer one.
        view = reply.dialog or (reply.view if data.get("reply") and not pressed.action.id else None)
        # The click is stored. An error from here on would have Teams send it again.
        await asyncio.gather(
            self.background.start(self._tell(sender, reply.notice), _PATIENCE),
            self.background.start(self._show_in_place(pressed, view, reply.repeatable), _PATIENCE),
        )

    async def _show_in_place(self, pressed: Interaction, view: View | None, repeatable: bool) -> None:
        """Write a view over the message that an old client pressed, after those of its earlier presses."""
        assert pressed.message
        async with self._writing.setdefault(pressed.message, asyncio.Lock()):
            while view:
                await _insist(
                    partial(self._connector.update, pressed.message, draw.message(view, reply=True))
                )
                if not repeatable:
                    return
                # A card's dialog is asked for again once it has landed. If the request has closed
                # meanwhile, that is refused, and the bot draws the card once more.
                again = await self._host.interact(replace(pressed, inputs=None))
                changed = again.repeatable and pressed.inputs is None and again.dialog != view
                view = again.dialog if changed else None

    async def _tell(self, sender: Sender, notice: str, view: View | None = None) -> None:
        if notice or view:
            await self._send(sender, draw.message(view or View("", []), notice, reply=True))

    async def _interact(self, sender: Sender, interaction: Interaction) -> Reply:
        try:
            async with asyncio.timeout(_PATIENCE):
                if not await self._host.knows("teams", sender.user):
                    await self._learn(sender)
        except Exception as error:
            # The bot still decides what this person may do, and tells them if its store is down.
            self.background.log_failure(error)
        return await self._host.interact(interaction)

    async def _installation(self, sender: Sender, activity: Json) -> None:
        change = dig(activity, "action") if activity["type"] == "installationUpdate" else ""
        bot = f"28:{self._connector.app_id}"
        if change.startswith("remove") or _lists(activity.get("membersRemoved"), bot):
            await self._host.forget("teams", sender.user, REMOVED)
        elif change.startswith("add") or _lists(activity.get("membersAdded"), bot):
            await self._learn(sender)

    async def _learn(self, sender: Sender) -> None:
        try:
            found = await self._connector.member(
                sender.user, sender.conversation, sender.via, sender.member_id
            )
        except Outsider as reason:
            if await self._host.knows("teams", sender.user):
                await self._host.forget("teams", sender.user, str(reason))
        else:
            await self._host.learn(replace(found, zone=sender.zone))

    async def _consent(self, sender: Sender, activity: Json) -> web.Response:
        choice = dig(activity, "value", "action")
        if choice == "decline":
            return _say("The file was not saved. Press Allow when you want it.")
        if choice != "accept" or not dig(activity, "value", "uploadInfo", "uploadUrl"):
            raise web.HTTPBadRequest(text="The consent names no place for the file.")
        value = activity["value"]
        fetch = _press(sender, activity, value.get("context"))
        if fetch.action.verb != "file":
            raise web.HTTPBadRequest(text="The consent names no file.")
        reply = await self._interact(sender, fetch)
        await self.background.start(self._upload(sender, fetch, reply, value["uploadInfo"]), _LINGER)
        return _say("")

    async def _upload(self, sender: Sender, fetch: Interaction, reply: Reply, place: Json) -> None:
        if reply.file is None:
            await self._tell(sender, reply.notice or "This file is no longer available.")
            return
        try:
            await self._connector.upload(place["uploadUrl"], reply.file)
        except ChatError:
            await self._tell(sender, f"{reply.file.name} could not be saved to your OneDrive. Try again.")
            raise
        await self._send(sender, files.uploaded(reply.file, place))
        arrived = structs.replace(fetch.action, verb=FILE_ARRIVED)
        recorded = await self._host.interact(
            replace(fetch, action=arrived, inputs=None, message=None, shows_view=False)
        )
        if recorded.notice:
            await self._tell(sender, recorded.notice)
            return
        # Teams leaves the consent card as it was, buttons and all.
        assert fetch.message
        await _insist(partial(self._connector.delete, fetch.message))

    async def _send(self, sender: Sender, message: Json) -> None:
        await _insist(partial(self._connector.send, sender.conversation, sender.via, message))


async def _insist(call: Callable[[], Awaitable[object]]) -> None:
    """Make a call that nothing else will repeat, waiting out Teams' rate limit a few times."""
    for _ in range(3):
        try:
            await call()
            return
        except Throttled as throttled:
            await asyncio.sleep(throttled.seconds)
    await call()


def _press(sender: Sender, activity: Json, data: Json) -> Interaction:
    action, card = read_button(dig(data, "action")), dig(activity, "replyToId")
    if action is None or not card or not card.isascii():
        raise web.HTTPBadRequest(text="This is not one of the bot's buttons.")
    inputs = None
    if ids := dig(data, "inputs"):
        inputs = {id.partition("_")[2]: "" if data.get(id) is None else data[id] for id in ids.split(",")}
        if not all(isinstance(value, str) for value in inputs.values()):
            raise web.HTTPBadRequest(text="An input is not text.")
    message = Ref(sender.conversation, card, sender.via)
    return Interaction("teams", sender.user, action, inputs, message, sender.zone, sender.via)


def _lists(members: object, id: str) -> bool:
    return isinstance(members, list) and any(dig(member, "id").lower() == id for member in members)


def _say(notice: str) -> web.Response:
    # Teams takes an empty answer for a failure, and sends the click again.
    return _answer("application/vnd.microsoft.activity.message", notice or "Received.")


def _answer(kind: str, value: Json | str) -> web.Response:
    body = encode({"statusCode": 200, "type": kind, "value": value})
    return web.Response(body=body, content_type="application/json", charset="utf-8")
