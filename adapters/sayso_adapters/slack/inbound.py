"""What people do in Slack, as `Interaction`s, and the bot's replies on the surface that they used."""

import asyncio
import time
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any

from msgspec.json import encode

from sayso_adapters.background import Background
from sayso_adapters.slack import draw
from sayso_adapters.slack.api import Json
from sayso_adapters.slack.messages import home
from sayso_adapters.slack.people import NAME, Workspace
from sayso_adapters.slack.response_urls import ResponseUrls
from sayso_adapters.slack.text import unescape
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.platform import (
    ChatError,
    Host,
    Interaction,
    Reply,
    Throttled,
    Unreachable,
    read_button,
)
from sayso_core.views.view import Action, Input, Note, View

# Slack shows an error unless it has its acknowledgement within three seconds.
ACK_WITHIN = 2.5
# A trigger lasts as long, and must outlive the look-up of a newcomer.
MEET_WITHIN = 0.8

Work = Coroutine[Any, Any, object]


class Inbound:
    def __init__(self, workspace: Workspace, host: Host, urls: ResponseUrls) -> None:
        self._urls = urls
        self._workspace = workspace
        self._api = workspace.api
        self._host = host
        self.background = Background(NAME)

    async def handle(self, body: Json) -> Json | None:
        """Act on an authenticated payload. Returns once it can be acknowledged, with the body for that."""
        deadline = time.monotonic() + ACK_WITHIN
        answer = None
        work: Work | None = None
        match body:
            case {"type": "block_actions", "user": {"id": str(user)}, "actions": [dict(button)]}:
                work = await self._click(user, button, body)
            case {"type": "view_submission", "user": {"id": str(user)}, "view": dict(form)}:
                answer = await self._submit(user, form)
            case {"type": "event_callback", "event": dict(event)}:
                work = self._event(event)
            case {"command": str(), "user_id": str(user), "trigger_id": str(trigger)}:
                work = self._command(user, trigger, unescape(body.get("text", "")).strip())
        if work:
            await self.background.start(work, deadline - time.monotonic())
        return answer

    async def _click(self, user: str, button: Json, body: Json) -> Work | None:
        """Store the click, and return what is left to show."""
        if not (action := read_button(draw.pressed(button))):
            return None
        message, surface = None, body.get("view") or {}
        container: Json = body["container"]
        match container:
            case {"type": "message", "channel_id": str(channel), "message_ts": str(ts)}:
                message = None if container.get("is_ephemeral") else Ref(channel, ts)
            case {"type": "view"} if isinstance(surface, dict) and "id" in surface:
                pass
            case _:
                return None
        sent = button.get("action_id", "").startswith(draw.SUBMIT)
        inputs = _inputs(surface or body) if sent else None
        if message and isinstance(url := body.get("response_url"), str):
            # Before the click is stored, as its redraw starts at once.
            self._urls.keep(message, url)
        tab = home(user) if surface.get("type") == "home" else None
        who = await self._meet(user)
        reply = await self._host.interact(
            Interaction(NAME, who, action, inputs, message, shows_view=bool(surface), home=tab)
        )
        if not surface:
            if reply.dialog:
                return self._answer_message(reply, body)
            # The click may not have counted. It is acknowledged only once the person has been told so.
            if reply.notice:
                await self._answer_message(reply, body)
            return None
        return self._answer_home(user, reply, body) if tab else self._answer_modal(reply, body)

    async def _answer_message(self, reply: Reply, body: Json) -> None:
        notice = reply.notice
        if reply.dialog:
            try:
                await self._open(body["trigger_id"], draw.modal(reply.dialog, notice))
                return
            except ChatError as error:
                self.background.log_failure(error)
                notice = f"{notice} The dialog could not be opened. Press the button again.".lstrip()
        # Without replace_original, the notice would take the card's place.
        private = {"response_type": "ephemeral", "replace_original": False, "mrkdwn": False}
        await self._api.deliver(body["response_url"], encode(draw.aside(notice) | private))

    async def _answer_home(self, user: str, reply: Reply, body: Json) -> None:
        if reply.dialog:
            await self._open(body["trigger_id"], draw.modal(reply.dialog, reply.notice))
            # The tab may have stood open for so long that it no longer follows what is done in the dialog.
            await self._publish_inbox(user)
        elif reply.view:
            await self._api.send("views.publish", user_id=user, view=draw.home(reply.view, reply.notice))
        elif reply.notice:
            await self._open(body["trigger_id"], _alert(reply.notice))

    async def _answer_modal(self, reply: Reply, body: Json) -> None:
        if view := reply.dialog or reply.view:
            change = {"view_id": body["view"]["id"], "view": draw.modal(view, reply.notice)}
            try:
                await self._api.send("views.update", **change)
            except Throttled as throttled:
                await asyncio.sleep(throttled.seconds)
                # With the hash, Slack refuses this if a later click has redrawn the modal meanwhile.
                await self._api.send("views.update", **change, hash=body["view"]["hash"])
        elif reply.notice:
            # Stacked on top, so that closing it brings back the modal as it was.
            await self._api.send("views.push", trigger_id=body["trigger_id"], view=_alert(reply.notice))

    async def _submit(self, user: str, form: Json) -> Json | None:
        """Store a modal's form, and return what becomes of the modal. None closes it."""
        if not (action := read_button(form.get("private_metadata"))):
            return None
        block_ids = {name: id for id, controls in form["state"]["values"].items() for name in controls}
        reply = await self._host.interact(Interaction(NAME, await self._meet(user), action, _inputs(form)))
        if reply.dialog:
            errors = {b.name: b.error for b in reply.dialog.blocks if isinstance(b, Input) and b.error}
            if errors and errors.keys() <= block_ids.keys():
                first = next(iter(errors))
                errors[first] = f"{reply.notice} {errors[first]}" if reply.notice else errors[first]
                return _errors({block_ids[name]: error for name, error in errors.items()})
            return _update(draw.modal(reply.dialog, reply.notice))
        if not reply.notice:
            return None
        if reply.view:
            return _update(draw.modal(reply.view, reply.notice))
        # An error at a field is the one answer that leaves the form open with what was typed.
        id = next(iter(block_ids.values()), None)
        return _errors({id: reply.notice}) if id else _update(_alert(reply.notice))

    async def _command(self, user: str, trigger: str, text: str) -> None:
        action, inputs = (Action("say"), {"text": text}) if text else (Action("inbox"), None)
        reply = await self._host.interact(Interaction(NAME, await self._meet(user), action, inputs))
        if view := reply.dialog or reply.view:
            await self._open(trigger, draw.modal(view, reply.notice))
        elif reply.notice:
            await self._open(trigger, _alert(reply.notice))

    async def _event(self, event: Json) -> None:
        match event:
            case {"type": "app_home_opened", "tab": "home", "user": str(user)}:
                await self._publish_inbox(user)
            case {"type": "message", "channel_type": "im", "user": str(user), "channel": str(channel)}:
                # The bot's own posts and edits come back as events too.
                if not event.get("bot_id") and event.get("subtype") in (None, "file_share"):
                    await self._say(user, channel, unescape(event.get("text", "")))
            case {"type": "user_change", "user": {"id": str(user)}}:
                recorded = self._workspace.identify(event["user"])
                if not await self._host.knows(NAME, recorded):
                    return
                if reason := self._workspace.obstacle(event["user"]):
                    await self._host.forget(NAME, recorded, reason)
                else:
                    await self._learn(user, event["user"] if "email" in event["user"]["profile"] else None)

    async def _say(self, user: str, channel: str, text: str) -> None:
        reply = await self._host.interact(
            Interaction(NAME, await self._meet(user), Action("say"), {"text": text})
        )
        if (view := reply.dialog or reply.view) or reply.notice:
            drawn = draw.message(view, reply.notice) if view else draw.aside(reply.notice)
            await self._api.send("chat.postMessage", channel=channel, **drawn, **draw.INERT)

    async def _publish_inbox(self, user: str) -> None:
        opened = Interaction(NAME, await self._meet(user), Action("inbox"), home=home(user))
        reply = await self._host.interact(opened)
        if reply.view or reply.notice:
            view = draw.home(reply.view or View("Sayso", []), reply.notice)
            await self._api.send("views.publish", user_id=user, view=view)

    async def _meet(self, user: str) -> str:
        """Return a user's id on record, after looking them up if they are unknown or thought unreachable."""
        # The bot still decides what this person may do, and tells them if its store is down.
        deadline, recorded = time.monotonic() + MEET_WITHIN, self._workspace.recorded_id(user)
        with suppress(Exception):
            if await self._host.knows(NAME, recorded):
                return recorded
            await self.background.start(self._learn(user), deadline - time.monotonic())
        return self._workspace.recorded_id(user)

    async def _learn(self, user: str, found: Json | None = None) -> None:
        try:
            found = found or (await self._api.ask("users.info", user=user))["user"]
            account = await self._workspace.account(found)
        except Unreachable:
            return
        await self._host.learn(account)

    async def _open(self, trigger: str, modal: Json) -> None:
        await self._api.send("views.open", trigger_id=trigger, view=modal)


def _inputs(surface: Json) -> dict[str, str]:
    controls = surface["state"]["values"].values()
    return {name: _value(state) for control in controls for name, state in control.items()}


def _value(state: Json) -> str:
    match state:
        case {"selected_options": list(options)}:
            return ",".join(option["value"] for option in options if option["value"] != draw.BLANK_OPTION)
        case {"selected_option": {"value": str(value)}}:
            return "" if value == draw.BLANK_OPTION else value
        case {"value": str(value)} | {"selected_date": str(value)} | {"selected_user": str(value)}:
            return value
    return ""


def _alert(notice: str) -> Json:
    return draw.modal(View("Sayso", [Note((notice,))]))


def _update(modal: Json) -> Json:
    return {"response_action": "update", "view": modal}


def _errors(by_block: dict[str, str]) -> Json:
    return {"response_action": "errors", "errors": by_block}
