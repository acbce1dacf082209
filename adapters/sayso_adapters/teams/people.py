"""Finding people, and installing the app for them, through Graph. Many tenants give no consent for it."""

import asyncio
import math
import time
from urllib.parse import quote

from sayso_adapters.teams.api import Api, Response, dig
from sayso_adapters.teams.messages import GUEST, LEFT, NOT_INSTALLED, Connector, account, is_guest
from sayso_adapters.teams.text import Json
from sayso_core.outbox.platform import ChatError, Finding, Unreachable
from sayso_core.people.person import Account

_SELECT = "$select=id,displayName,mail,userPrincipalName,userType,accountEnabled"
_REMEMBER_REFUSAL = 60
_RECHECK_WITHIN = 1.0
_DEACTIVATED = "is deactivated in Teams"
_PUBLISH = "have an admin publish the app to the organisation and grant AppCatalog.Read.All"


def _equals(name: str, value: str) -> str:
    return "$filter=" + quote("{} eq '{}'".format(name, value.replace("'", "''")), safe="")


def _rows(response: Response) -> list[Json]:
    rows = response.body.get("value")
    return [row for row in rows if dig(row, "id")] if isinstance(rows, list) else []


def _only(users: list[Json]) -> Json:
    """The one active member among the users that were found."""
    if not users:
        raise Unreachable("is not in the Teams directory")
    if not (users := [u for u in users if not is_guest(dig(u, "userType"), dig(u, "userPrincipalName"))]):
        raise Unreachable(GUEST)
    if not (users := [user for user in users if user.get("accountEnabled") is not False]):
        raise Unreachable(_DEACTIVATED)
    if len(users) > 1:
        raise Unreachable("is the address of several accounts in Teams")
    return users[0]


class Graph:
    def __init__(self, api: Api, connector: Connector, url: str, resource: str) -> None:
        self._api = api
        self._connector = connector
        self.root = f"{url}/v1.0/"
        self._resource = resource
        self._catalogue_id = ""
        self._refused_at = -math.inf

    async def find(self, email: str) -> Account:
        return await self._reach(await self._user(email))

    async def find_by_id(self, id: str) -> Account:
        """Look up an Entra object id. Without Graph, Teams itself describes someone who has the app."""
        try:
            response = await self._read_users(f"/{quote(id, safe='')}?{_SELECT}")
        except Unreachable:
            return await self._connector.member(
                id, await self._connector.open(id), self._connector.service_url
            )
        return await self._reach(_only([response.body] if dig(response.body, "id") else []))

    async def _reach(self, user: Json) -> Account:
        refusal = await self._install(user["id"])
        try:
            conversation = await self._connector.open(user["id"])
        except Unreachable:
            if refusal:
                self._api.report(refusal)
            raise
        mail, upn = dig(user, "mail"), dig(user, "userPrincipalName")
        return account(
            user["id"], mail, upn, conversation, self._connector.service_url, dig(user, "displayName")
        )

    async def check(self, user: str) -> None:
        """Raises `Unreachable` if the account was disabled or deleted, which Teams never announces.

        Graph is optional and a card is waiting, so anything but a quick and clear answer lets them pass.
        """
        try:
            async with asyncio.timeout(_RECHECK_WITHIN):
                response = await self._read_users(f"/{quote(user, safe='')}?{_SELECT}")
        except (ChatError, TimeoutError):
            return
        if response.code == "Request_ResourceNotFound":
            raise Unreachable(LEFT)
        if response.body.get("accountEnabled") is False:
            raise Unreachable(_DEACTIVATED)

    async def examine(self) -> Finding:
        if (await self.call("GET", f"users?{_equals('mail', 'nobody@example.com')}")).status >= 300:
            fix = "Optional: have an admin grant the application permission User.Read.All."
        elif not await self._catalogue():
            fix = f"Optional: {_PUBLISH}."
        else:
            return Finding("Microsoft Graph", "can look people up, and finds the app in the catalogue")
        limit = "only people who have added the app or written to it get cards"
        return Finding("Microsoft Graph", limit, "warning", fix=fix)

    async def _read_users(self, query: str) -> Response:
        if time.monotonic() > self._refused_at + _REMEMBER_REFUSAL:
            response = await self.call("GET", f"users{query}")
            if response.status not in (401, 403):
                return response
            self._refused_at = time.monotonic()
        raise Unreachable(NOT_INSTALLED)

    async def _user(self, email: str) -> Json:
        response = await self._read_users(f"?{_equals('mail', email)}&{_SELECT}")
        if not (users := _rows(response)) and "@" in email:
            response = await self._read_users(f"/{quote(email, safe='@')}?{_SELECT}")
            users = [response.body] if dig(response.body, "id") else []
        return _only(users)

    async def _install(self, user: str) -> Finding | None:
        """Install the app, or return why not. A refusal is not final, as the app may be there already."""
        subject = "Teams install"
        if not (app := await self._catalogue()):
            return Finding(subject, "Graph did not find the app to install.", fix=f"To mend it, {_PUBLISH}.")
        body = {"teamsApp@odata.bind": f"{self._resource}/v1.0/appCatalogs/teamsApps/{app}"}
        response = await self.call("POST", f"users/{quote(user, safe='')}/teamwork/installedApps", body)
        if response.status < 300 or response.status == 409:
            return None
        fix = "Have an admin grant TeamsAppInstallation.ReadWriteSelfForUser.All, and allow the app."
        return Finding(subject, f"Graph refused an install ({response.status} {response.code}).", fix=fix)

    async def _catalogue(self) -> str:
        if not self._catalogue_id:
            query = _equals("externalId", self._connector.app_id)
            apps = _rows(await self.call("GET", f"appCatalogs/teamsApps?{query}"))
            self._catalogue_id = apps[0]["id"] if apps else ""
        return self._catalogue_id

    async def call(self, method: str, path: str, body: Json | None = None) -> Response:
        scope = f"{self._resource}/.default"
        response = await self._api.call(method, self.root + path, scope, body)
        if response.status in (401, 403):
            # Permissions are written into the token, so consent given later needs a new one.
            self._api.sign_in.discard(scope)
        return response
