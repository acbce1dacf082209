"""Chats and messages through the Bot Connector: its calls, its hosts, and what its refusals mean."""

from dataclasses import replace
from functools import lru_cache
from urllib.parse import quote

from yarl import URL

from sayso_adapters.teams.api import Api, Response, dig
from sayso_adapters.teams.text import Json
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.platform import ChatError, File, Finding, Gone, Outage, TooLarge, Unreachable
from sayso_core.people.person import Account

GUEST = "is a guest in Teams"
LEFT = "is no longer in the Teams directory"
# An install by setup policy is often not announced, so the person may have the app all the same.
NOT_INSTALLED = "has not added the Sayso app in Teams, or has never sent it a message"
REMOVED = "has removed the Sayso app in Teams"

# Whole names, since anyone can register one under trafficmanager.net.
_SERVICES = {
    "https://smba.trafficmanager.net",
    "https://smba.infra.gcc.teams.microsoft.com",
    "https://smba.infra.gov.teams.microsoft.us",
    "https://smba.infra.dod.teams.microsoft.us",
}
_DRIVES = (".sharepoint.com", ".sharepoint.us", ".sharepoint-mil.us")

_UNREACHABLE = {
    "ConversationBlockedByUser": "has blocked the Sayso app in Teams",
    "MessageWritesBlocked": "has blocked or removed the Sayso app in Teams",
    "BotDisabledByAdmin": "is not allowed to use the Sayso app in Teams",
    "BotNotInConversationRoster": REMOVED,
    "ForbiddenOperationException": NOT_INSTALLED,
    "MemberNotFoundInConversation": LEFT,
}
_FIXES = {
    "InvalidBotApiHost": "This tenant is in another cloud. Set TEAMS_SERVICE_URL to that cloud's address.",
    401: "Check that a single-tenant Azure Bot uses TEAMS_APP_ID, and that it has the Teams channel.",
    404: "Check TEAMS_SERVICE_URL.",
}


class Outsider(Unreachable):
    """A guest, or a member of another tenant."""


class NoChat(Unreachable):
    """Teams does not know the conversation. It may let a new one be opened."""


@lru_cache(maxsize=64)
def _origin(url: str) -> str:
    try:
        return str(URL(url).origin())
    except ValueError:
        return ""


def is_guest(role: str, upn: str) -> bool:
    """Whether someone is from outside. A guest who is made a member keeps #EXT# in their sign-in name."""
    return role.lower() in ("guest", "anonymous", "bot") or "#ext#" in upn.lower()


def account(user: str, mail: str, upn: str, conversation: str, via: str, name: str) -> Account:
    email, upn = (mail or upn).lower(), upn.lower()
    aliases = (upn,) if upn and upn != email else ()
    return Account("teams", user, email, conversation, via, aliases=aliases, name=name)


class Connector:
    def __init__(self, api: Api, app_id: str, tenant_id: str, service_url: str, scope: str) -> None:
        self.app_id = app_id
        self.tenant_id = tenant_id
        self.service_url = service_url
        self.scope = scope
        self._api = api
        self._own = {_origin(service_url)} - {""}
        self._services = _SERVICES | self._own
        self._misses: dict[Ref, int] = {}

    def trusts(self, service_url: str) -> bool:
        return _origin(service_url) in self._services

    async def open(self, user: str) -> str:
        body = {
            "bot": {"id": f"28:{self.app_id}"},
            "members": [{"id": user}],
            "channelData": {"tenant": {"id": self.tenant_id}},
        }
        response = await self._call("POST", "", (), body)
        if response.status == 400:
            raise Unreachable("cannot be messaged in Teams")
        return self._id(response)

    async def send(self, conversation: str, via: str, activity: Json) -> Ref:
        response = await self._call("POST", via, (conversation, "activities"), activity)
        return Ref(conversation, self._id(response), via)

    async def update(self, ref: Ref, activity: Json) -> None:
        response = await self._call("PUT", ref.via, (ref.conversation, "activities", ref.id), activity)
        misses = self._misses.pop(ref, 0) + 1
        if response.status < 300:
            return
        # Now and then Teams fails to find a message that exists, so only a third miss in a row is believed.
        if response.status == 404 and misses < 3:
            if len(self._misses) >= 10_000:
                self._misses.clear()
            self._misses[ref] = misses
            raise Outage("Teams did not find the message.")
        error = self._refusal(response)
        raise (
            Gone("Teams no longer lets this message be edited.") if isinstance(error, Unreachable) else error
        )

    async def delete(self, ref: Ref) -> None:
        response = await self._call("DELETE", ref.via, (ref.conversation, "activities", ref.id))
        if response.status >= 300 and response.status != 404:
            raise self._refusal(response)

    async def member(self, user: str, conversation: str, via: str, member_id: str = "") -> Account:
        """The account of the person in a chat, as Teams describes it now. `user` is their object id."""
        response = await self._call("GET", via, (conversation, "members", member_id or user))
        if response.status >= 300:
            raise self._refusal(response)
        member = response.body
        if (dig(member, "aadObjectId") or dig(member, "objectId")) != user:
            raise Outage("Teams described someone other than the person who was asked for.")
        mail, upn = dig(member, "email"), dig(member, "userPrincipalName")
        outsider = dig(member, "tenantId").lower() not in ("", self.tenant_id)
        if outsider or is_guest(dig(member, "userRole"), upn):
            raise Outsider(GUEST)
        if not (mail or upn):
            raise Unreachable("has no email address in Teams")
        return account(user, mail, upn, conversation, via, dig(member, "name"))

    async def reopen(self, stale: Account) -> Account:
        """Return the account with a new chat, in place of one that Teams has forgotten."""
        return replace(stale, conversation=await self.open(stale.user), via=self.service_url)

    async def upload(self, url: str, file: File) -> None:
        """Put a file in OneDrive. The address authorises the upload, so the bot's token is not sent."""
        origin = _origin(url)
        if origin not in self._own and not (origin.startswith("https://") and origin.endswith(_DRIVES)):
            raise Gone("The upload address is not in OneDrive.")
        size = len(file.data)
        headers = {"Content-Type": "application/octet-stream", "Content-Range": f"bytes 0-{size - 1}/{size}"}
        response = await self._api.anonymous("PUT", url, headers, file.data, timeout=60)
        if response.status >= 300:
            raise Gone(f"OneDrive answered {response.status}.")

    async def _call(self, method: str, via: str, path: tuple[str, ...], body: Json | None = None) -> Response:
        # A stored address is checked again, since the token goes with it. The default one serves all regions.
        root = via if self.trusts(via) else self.service_url
        url = "/".join([root.rstrip("/"), "v3/conversations", *(quote(part, safe=":") for part in path)])
        return await self._api.call(method, url, self.scope, body)

    def _id(self, response: Response) -> str:
        if response.status >= 300:
            raise self._refusal(response)
        if not (id := dig(response.body, "id")):
            raise Outage("Teams answered without an id.", maybe_done=True)
        return id

    def _refusal(self, response: Response) -> ChatError:
        status, code = response.status, response.code
        if code in _UNREACHABLE:
            return Unreachable(_UNREACHABLE[code])
        # Live tenants give this in place of the documented ForbiddenOperationException.
        if (status, code) == (403, "BadArgument"):
            return Unreachable(NOT_INSTALLED)
        if status == 404 and code:
            return NoChat("has no chat with the Sayso app in Teams")
        said = f"Teams answered {status} {code}".strip() + "."
        if status in (400, 413):
            # Not to be sent again as it is. Blaming the person would let one card cost them all the others.
            self._api.report(Finding("Teams cards", said, fix="Please report this line as a fault in Sayso."))
            return TooLarge(said)
        if status == 401:
            self._api.sign_in.discard(self.scope)
        fix = _FIXES.get(code) or _FIXES.get(status, "Ask a Teams admin whether the app is allowed.")
        self._api.report(Finding("Teams calls", said, fix=fix))
        return Outage(f"{said} {fix}")
