"""Slack as a person uses it."""

from collections.abc import Mapping

from aiohttp import web

from sayso_sandbox.chat import File, Outcome, Person, Screen
from sayso_sandbox.slack import inputs, messages, payloads
from sayso_sandbox.slack.api import Api
from sayso_sandbox.slack.link import Kind, Link
from sayso_sandbox.slack.state import App, Click, Workspace
from sayso_sandbox.slack.views import Views
from sayso_sandbox.slack.wire import TEAM, Json, Refusal

OTHER_TEAM = "T0ELSEWHERE"


class SlackChat(App):
    """One workspace with the app installed."""

    name = "slack"

    def __init__(self, people: dict[str, Person]) -> None:
        super().__init__(people)
        self.workspace = Workspace(self)
        """What Slack knows of each member."""
        self._views = Views(self.workspace)
        self._link = Link(self)
        self._api = Api(self, self.workspace, self._views, self._link)

    def routes(self) -> list[web.RouteDef]:
        return [
            web.route("*", "/slack/api/{method}", self._api.call),
            web.post("/slack/respond/{click}", self._api.respond),
            web.post("/slack/upload/{file}", self._api.upload),
            web.get("/slack/socket", self._link.connect),
        ]

    async def start(self, url: str) -> None:
        self.workspace.url = url.rstrip("/")
        self._api.stopping.clear()
        self._link.start()

    async def stop(self) -> None:
        self._api.stopping.set()
        await self._link.stop()

    def settings(self) -> dict[str, str]:
        common = {"SLACK_BOT_TOKEN": self.bot_token, "SLACK_API_URL": f"{self.workspace.url}/slack/api/"}
        if self.mode == "socket":
            return {**common, "SLACK_APP_TOKEN": self.app_token}
        return {**common, "SLACK_SIGNING_SECRET": self.signing_secret}

    @property
    def connections(self) -> int:
        """How many Socket Mode connections take clicks."""
        return len(self._link.live)

    async def disconnect(self) -> None:
        """Ask every Socket Mode client to reconnect. Until one has, clicks go unanswered."""
        await self._link.refresh()

    def user_id(self, email: str) -> str:
        return self.workspace.member(email).id

    def messages(self, email: str) -> list[Screen]:
        return list(self.workspace.member(email).messages.values())

    def downloads(self, email: str) -> dict[str, File]:
        return dict(self.workspace.member(email).files)

    def notices(self, email: str) -> list[str]:
        """Every ephemeral message that the person was shown, oldest first."""
        return list(self.workspace.member(email).notices)

    def dialog(self, email: str) -> Screen | None:
        """The top of the person's open modal."""
        modals = self.workspace.member(email).modals
        return self._views.showing[modals[-1]] if modals else None

    def close_dialog(self, email: str) -> None:
        """Dismiss the whole modal, as its × does."""
        self._views.close(self.workspace.member(email))

    def home(self, email: str) -> Screen | None:
        """The Home tab as last published."""
        return self.workspace.member(email).home

    async def press(
        self,
        screen: Screen,
        label: str,
        values: Mapping[str, str] | None = None,
        *,
        by: str | None = None,
        nth: int = 0,
        forge: str | None = None,
    ) -> Outcome:
        places = [place for place, shown in enumerate(screen.buttons) if shown == label]
        if nth >= len(places):
            raise LookupError(f"No button {label!r} (number {nth}) among {screen.buttons}")
        workspace, raw, place = self.workspace, screen.raw, places[nth]
        blocks = raw["blocks"]
        state, errors = inputs.fill(blocks, values or {}, self._pick)
        source = (workspace.member(screen.owner), raw["ts"]) if raw["type"] == "message" else None
        click = workspace.click(workspace.member(by or screen.owner), source)
        team = OTHER_TEAM if forge == "tenant" else TEAM
        buttons = list(inputs.buttons(blocks))
        if place < len(buttons):
            payload = payloads.block_actions(workspace, click, team, raw, state, *buttons[place])
            return self._outcome(click, await self._deliver(click, "interactive", payload, forge))
        view = payloads.view(raw, state, team)
        if place > len(buttons) or "submit" not in raw:
            return await self._cancel(click, screen, view, team, forge)
        if errors:
            # The client stops the form itself, so the bot never hears of it.
            return Outcome(acknowledged=False, errors=errors)
        return await self._submit(click, screen, view, team, forge)

    async def send(self, payload: Json) -> bool:
        """Vouch for an interaction of any shape. Returns whether the bot acknowledged it."""
        return await self._link.deliver("interactive", payload) is not None

    async def command(self, email: str, text: str = "") -> Outcome:
        """Run ``/sayso`` in the DM."""
        click = self.workspace.click(self.workspace.member(email))
        ack = await self._deliver(click, "slash_commands", payloads.command(self.workspace, click, text))
        if ack and (ack.get("text") or ack.get("blocks")):
            try:
                messages.notify(self.workspace, click.member, ack, [click])
            except Refusal as refusal:
                self.rejected.append(f"slash command: {refusal}")
                ack = None
        return self._outcome(click, ack)

    async def say(self, email: str, text: str) -> Outcome:
        member = self.workspace.member(email)
        event = {
            "type": "message",
            "channel_type": "im",
            "channel": member.channel,
            "user": member.id,
            "team": TEAM,
            "text": text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;"),
            "ts": self.workspace.new_ts(),
        }
        click = self.workspace.click(member)
        ack = await self._deliver(click, "events_api", payloads.event(self.workspace, event))
        return self._outcome(click, ack)

    async def inbox(self, email: str) -> Screen:
        member = self.workspace.member(email)
        before = member.home
        event: Json = {"type": "app_home_opened", "user": member.id, "channel": member.channel, "tab": "home"}
        if before:
            event["view"] = before.raw
        if await self._link.deliver("events_api", payloads.event(self.workspace, event)) is None:
            raise TimeoutError("The bot did not acknowledge app_home_opened. Is it running?")
        try:
            return await self.until(lambda: None if member.home is before else member.home)
        except TimeoutError:
            raise TimeoutError(f"The bot published no Home tab for {email}: {self.rejected}") from None

    async def join(self, email: str) -> None:
        person = self.people[email.lower()]
        if "slack" not in person.platforms:
            person.platforms += ("slack",)
        await self._change_user(email, deleted=False)

    async def leave(self, email: str) -> None:
        await self._change_user(email, deleted=True)

    def _pick(self, email: str) -> str:
        """The picker offers everyone in the workspace, guests and bots too."""
        if not self.workspace.exists(email.lower()):
            raise LookupError(f"The picker does not offer {email}.")
        return self.user_id(email)

    async def _change_user(self, email: str, *, deleted: bool) -> None:
        member = self.workspace.member(email)
        member.deleted = deleted
        self.changed()
        user = self.workspace.profile(member, with_email="users:read.email" in self.scopes)
        await self._link.deliver(
            "events_api", payloads.event(self.workspace, {"type": "user_change", "user": user})
        )

    async def _submit(self, click: Click, form: Screen, view: Json, team: str, forge: str | None) -> Outcome:
        payload = payloads.interaction("view_submission", click, team) | {"view": view, "response_urls": []}
        if (ack := await self._deliver(click, "interactive", payload, forge)) is None:
            return self._outcome(click, None)
        try:
            if ack and "response_action" not in ack:
                raise Refusal("invalid_arguments", "the acknowledgement must be empty or a response_action")
            return self._outcome(click, ack, self._views.settle(click, form, ack))
        except Refusal as refusal:
            self.rejected.append(f"view_submission: {refusal}")
            return self._outcome(click, None)

    async def _cancel(self, click: Click, form: Screen, view: Json, team: str, forge: str | None) -> Outcome:
        cleared = view.get("clear_on_close", False)
        self._views.close(self.workspace.member(form.owner), None if cleared else form.id)
        if not view.get("notify_on_close"):
            return Outcome(acknowledged=True)
        payload = payloads.interaction("view_closed", click, team) | {"view": view, "is_cleared": cleared}
        del payload["trigger_id"]
        return self._outcome(click, await self._deliver(click, "interactive", payload, forge))

    async def _deliver(
        self, click: Click, kind: Kind, payload: Json, forge: str | None = None
    ) -> Json | None:
        click.member.waiting.add(click)
        try:
            return await self._link.deliver(kind, payload, forge)
        finally:
            click.member.waiting.remove(click)

    def _outcome(self, click: Click, ack: Json | None, errors: Mapping[str, str] | None = None) -> Outcome:
        # An empty acknowledgement closes a submitted form, even one that the bot has just updated.
        dialog = click.dialog and self._views.showing.get(click.dialog.id)
        # A form with errors stays in front of the Home tab, even if that was redrawn meanwhile.
        screen = dialog or (None if errors else click.home)
        return Outcome(ack is not None, "\n".join(click.notices), screen, errors or {})
