"""Teams as a person uses it: install the app, read, type and press."""

from collections.abc import Mapping, Sequence
from itertools import islice
from typing import TypeVar

from aiohttp import web

from sayso_sandbox.chat import Chat, File, Outcome, Person, Screen
from sayso_sandbox.teams import inputs, screens
from sayso_sandbox.teams.api import Gateway
from sayso_sandbox.teams.files import Drive
from sayso_sandbox.teams.link import CHANNELS, OPENID_PATH, Link
from sayso_sandbox.teams.login import Login
from sayso_sandbox.teams.messages import CONNECTOR_PATH, Connector, check_message
from sayso_sandbox.teams.people import GRAPH_PATH, Graph
from sayso_sandbox.teams.state import Account, Tenant
from sayso_sandbox.teams.wire import APP_ID, APP_SECRET, TENANT_ID, Json, Refusal, dig, json_object

T = TypeVar("T")

_FAILED = Outcome(acknowledged=False, notice="Something went wrong. Please try again.")


class TeamsChat(Chat):
    name = "teams"

    def __init__(self, people: dict[str, Person]) -> None:
        super().__init__(people)
        self.old_client = False
        """Press as a client that knows neither Action.Execute nor the People Picker."""
        self.patience = 5.0
        """Seconds that a press waits for the bot."""
        self.tenant = Tenant(people)
        """How the company has set Teams up."""
        self._login = Login(self, self.tenant)
        self._gateway = Gateway(self, self._login)
        self._link = Link(self, self.tenant)
        self._connector = Connector(self, self.tenant, self._gateway)
        self._graph = Graph(self, self.tenant, self._gateway, self._link)
        self._drive = Drive(self, self._gateway)

    @property
    def graph_consent(self) -> bool:
        """Whether an admin has granted the app its Graph permissions."""
        return self._graph.consent

    @graph_consent.setter
    def graph_consent(self, granted: bool) -> None:
        self._graph.consent = granted

    def routes(self) -> list[web.RouteDef]:
        return self._connector.routes() + self._link.routes() + self._graph.routes() + self._drive.routes()

    async def start(self, url: str) -> None:
        self._link.start(url.rstrip("/"))
        # Each Microsoft cloud names Graph's scope after Graph's own address.
        self._login.scopes[f"{self._link.url}{GRAPH_PATH}/.default"] = "graph"
        await self._login.start()

    async def stop(self) -> None:
        self._gateway.release()
        await self._link.stop()
        await self._login.stop()

    def settings(self) -> dict[str, str]:
        url = self._link.url
        return {
            "TEAMS_APP_ID": APP_ID,
            "TEAMS_APP_SECRET": APP_SECRET,
            "TEAMS_TENANT_ID": TENANT_ID,
            "TEAMS_LOGIN_URL": self._login.url,
            "TEAMS_OPENID_URL": url + OPENID_PATH,
            "TEAMS_SERVICE_URL": url + CONNECTOR_PATH,
            "TEAMS_GRAPH_URL": url + GRAPH_PATH,
            "REQUESTS_CA_BUNDLE": str(self._login.ca_bundle),
        }

    def trust_certificate(self, pem: str | bytes) -> None:
        """Let the app sign in with this certificate as well as with its secret."""
        self._login.trust_certificate(pem)

    def rotate_key(self, channels: Sequence[str] = CHANNELS) -> None:
        """Sign activities from now on with a new key, which is published as endorsed for `channels`."""
        self._link.rotate_key(channels)

    def account(self, email: str) -> Account:
        """The person's ids in Teams."""
        account = self.tenant.by_email(email)
        if account is None:
            raise LookupError(f"{email} is not on Teams.")
        return account

    def messages(self, email: str) -> list[Screen]:
        account = self.tenant.by_email(email)
        return list(account.messages.values()) if account else []

    def on_screen(self, email: str) -> list[Screen]:
        """The chat as the person's own device shows it, with the cards that their clicks returned."""
        account = self.account(email)
        return [account.returned.get(id, message) for id, message in account.messages.items()]

    def downloads(self, email: str) -> dict[str, File]:
        account = self.tenant.by_email(email)
        return dict(account.files) if account else {}

    async def join(self, email: str) -> None:
        account = self.account(email)
        account.app, account.blocked = "installed", None
        await self._link.announce(account, added=True)

    async def leave(self, email: str) -> None:
        account = self.account(email)
        account.app = "removed"
        await self._link.announce(account, added=False)

    def install_by_policy(self, email: str) -> None:
        """Install the app as a setup policy often does, without a word to the bot."""
        self.account(email).app = "installed"

    def leave_company(self, email: str, *, deleted: bool = False) -> None:
        """Disable or delete the account. The bot gets no event, and its messages are still accepted."""
        self.account(email).standing = "deleted" if deleted else "disabled"

    def forget_chat(self, email: str) -> None:
        """Make the id that the bot has stored for the person's chat give 404."""
        self.tenant.forget_chat(self.account(email))
        self.changed()

    def block(self, email: str, *, code_209: bool = False) -> None:
        """Block the bot silently, until the person writes or joins. Teams has two errors for this."""
        self.account(email).blocked = "209" if code_209 else "plain"

    async def send(self, email: str, activity: Json) -> int:
        """Vouch for an activity of any shape from this person. Returns the bot's HTTP status, or 0."""
        status, _ = await self._link.send(self.account(email), activity)
        return status

    async def say(self, email: str, text: str) -> Outcome:
        self.account(email).blocked = None
        status = await self.send(email, {"type": "message", "text": text, "textFormat": "plain"})
        return Outcome(acknowledged=200 <= status < 300)

    async def inbox(self, email: str) -> Screen:
        messages = self.account(email).messages
        before = len(messages)
        await self.say(email, "inbox")
        return await self.until(lambda: next(islice(messages.values(), before, None), None))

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
        # Whoever presses does so in their own chat, since a personal chat has no second member.
        presser = self.account(by or screen.owner)
        attachment = screens.attachment_of(screen.raw)
        if attachment.get("contentType") == screens.FILE_CONSENT:
            _pick([b for b in screens.CONSENT_BUTTONS if b == label], nth, label, screen)
            return await self._consent(presser, screen, label == "Allow", forge)

        shown = screens.elements(attachment.get("content", {}))
        action, in_set = _pick(
            [b for b in screens.buttons(shown) if b[0].get("title") == label], nth, label, screen
        )
        outer = screen.outer_inputs if isinstance(screen, screens.InnerCard) else ()
        fields = [*screens.fields(shown), *outer]
        fields = inputs.fill(fields, self._with_picks(fields, values or {}))
        if action["type"] == "Action.Execute" and self.old_client:
            if not in_set or dig(action, "fallback", "type") != "Action.Submit":
                self.rejected.append(
                    f"press: {label!r} needs an Action.Submit fallback, inside an ActionSet."
                )
                return _FAILED
            action = action["fallback"]
        match action["type"]:
            case "Action.ShowCard":
                inner = screens.draw(screen.id, self.account(screen.owner), screens.wrap(action["card"]))
                return Outcome(True, screen=screens.InnerCard(**vars(inner), outer_inputs=tuple(fields)))
            case "Action.Execute" | "Action.Submit":
                return await self._submit(presser, screen, action, fields, forge)
            case "Action.OpenUrl":
                return Outcome(True)
        raise NotImplementedError(f"The stand-in cannot press an {action['type']}.")

    def _with_picks(self, fields: list[Json], values: Mapping[str, str]) -> dict[str, str]:
        """The values, with an Entra id for each email that was given for a People Picker."""
        pickers = {inputs.label_of(field) for field in fields if "choices.data" in field}
        picks = {label: email for label, email in values.items() if email and label in pickers}
        if picks and self.old_client:
            raise LookupError("An old client has no People Picker.")
        return {**values, **{label: self.account(email).object_id for label, email in picks.items()}}

    async def _submit(
        self, presser: Account, screen: Screen, action: Json, fields: list[Json], forge: str | None
    ) -> Outcome:
        # iOS ignores `associatedInputs: none`, so it is ignored here too.
        typed, errors = inputs.submit(fields)
        if errors:
            return Outcome(True, errors=errors)
        data = action.get("data", {})
        if isinstance(data, dict):
            data = data | typed
        if action["type"] == "Action.Submit":
            message = {"type": "message", "replyToId": screen.id, "value": data}
            status, _ = await self._link.send(presser, message, forge, self.patience)
            return Outcome(True) if 200 <= status < 300 else _FAILED
        pressed = {key: action[key] for key in ("type", "id", "title", "verb") if key in action}
        value = {"action": pressed | {"data": data}, "trigger": "manual"}
        invoke = {"type": "invoke", "name": "adaptiveCard/action", "replyToId": screen.id, "value": value}
        status, body = await self._link.send(presser, invoke, forge, self.patience)
        if status != 200:
            return _FAILED
        try:
            return _show_reply(presser, screen, body)
        except Refusal as refusal:
            self.rejected.append(f"invoke reply: {refusal}")
            return _FAILED

    async def _consent(self, presser: Account, screen: Screen, allowed: bool, forge: str | None) -> Outcome:
        card = screens.attachment_of(screen.raw)
        choice = "accept" if allowed else "decline"
        value = {"type": "fileUpload", "action": choice, "context": card["content"].get(f"{choice}Context")}
        if allowed:
            value["uploadInfo"] = self._drive.begin(self._link.url, presser, card["name"])
        invoke = {"type": "invoke", "name": "fileConsent/invoke", "replyToId": screen.id, "value": value}
        status, _ = await self._link.send(presser, invoke, forge, self.patience)
        return Outcome(True) if status == 200 else _FAILED


def _pick(matches: list[T], nth: int, label: str, screen: Screen) -> T:
    try:
        return matches[nth]
    except IndexError:
        raise LookupError(f"There is no button {label!r} number {nth} among {screen.buttons}.") from None


def _show_reply(presser: Account, screen: Screen, body: bytes) -> Outcome:
    reply = json_object(body)
    match reply.get("statusCode"), reply.get("type"), reply.get("value"):
        case 200, screens.ADAPTIVE_CARD, card:
            activity = screens.wrap(card)
            check_message(activity, len(body))
            presser.returned[screen.id] = screens.draw(screen.id, presser, activity)
            return Outcome(True, screen=presser.returned[screen.id])
        case 200, "application/vnd.microsoft.activity.message", str(notice):
            return Outcome(True, notice=notice)
        case 400 | 500, "application/vnd.microsoft.error", dict(error):
            return Outcome(True, notice=str(error.get("message") or _FAILED.notice))
    raise Refusal(400, "BadSyntax", "statusCode, type and value do not make a card, a message or an error.")
