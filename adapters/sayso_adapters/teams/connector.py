"""The Bot Connector's calls, where they may go, and what its refusals mean."""

from functools import lru_cache
from urllib.parse import quote

import structlog
from yarl import URL

from sayso_adapters.teams.api import Api, Response, dig
from sayso_adapters.teams.text import Json
from sayso_core.chat import Account, ChatError, File, Gone, Outage, Ref, TooLarge, Unreachable

log = structlog.get_logger(__name__)

GUEST = "is a guest in Teams"
NOT_INSTALLED = "has not added the Sayso app in Teams"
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
}


@lru_cache(maxsize=64)
def _origin(url: str) -> str:
    try:
        return str(URL(url).origin())
    except ValueError:
        return ""


def is_guest(role: str, upn: str) -> bool:
    """Someone invited from outside keeps #EXT# in their sign-in name, even once they are made a member."""
    return role.lower() in ("guest", "anonymous", "bot") or "#ext#" in upn.lower()


def account(user: str, mail: str, upn: str, conversation: str, via: str, zone: str = "") -> Account:
    email, upn = (mail or upn).lower(), upn.lower()
    return Account("teams", user, email, conversation, via, zone, (upn,) if upn and upn != email else ())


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

    async def member(self, conversation: str, via: str, member_id: str) -> Json:
        response = await self._call("GET", via, (conversation, "members", member_id))
        if response.status >= 300:
            raise self._refusal(response)
        return response.body

    async def upload(self, url: str, file: File) -> None:
        """The address authorises the upload by itself; our token never goes there."""
        origin = _origin(url)
        if origin not in self._own and not (origin.startswith("https://") and origin.endswith(_DRIVES)):
            raise Gone("The upload address is not in OneDrive.")
        size = len(file.data)
        headers = {"Content-Range": f"bytes 0-{size - 1}/{size}"}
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
        status, code = response.status, dig(response.body, "error", "code")
        if response.body.get("errorCode") == 209:
            code = "MessageWritesBlocked"
        if code in _UNREACHABLE:
            return Unreachable(_UNREACHABLE[code])
        if status == 404 and code:
            return Unreachable("has no chat with the Sayso app in Teams")
        if status == 404:
            return Outage("Teams does not answer at this address. Check TEAMS_SERVICE_URL.")
        if status == 400:
            # Not to be sent again as it is. Blaming the person would let one card cost them all the others.
            log.warning("teams_refused_call", code=code[:60])
        if status in (400, 413):
            return TooLarge(f"Teams refused the message ({code or status}).")
        if status == 401:
            self._api.sign_in.discard(self.scope)
            return Outage("Teams rejected the bot's token. Check that an Azure Bot uses TEAMS_APP_ID.")
        if code == "InvalidBotApiHost":
            return Outage("This tenant is in another cloud. Set TEAMS_SERVICE_URL to that cloud's address.")
        return Outage(f"Teams refused the call ({code or status}).")
