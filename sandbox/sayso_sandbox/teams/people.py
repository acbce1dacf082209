"""The corner of Microsoft Graph that finds people and groups, and installs the app."""

import re

from aiohttp import web

from sayso_sandbox.chat import Call, Chat
from sayso_sandbox.teams.api import Gateway, Handler, Work
from sayso_sandbox.teams.link import Link
from sayso_sandbox.teams.state import Account, Tenant
from sayso_sandbox.teams.wire import APP_ID, CATALOG_ID, Json, Refusal, json_object

GRAPH_PATH = "/teams/graph"

_APP = {"id": CATALOG_ID, "externalId": APP_ID, "displayName": "Sayso", "distributionMethod": "organization"}
_EQUALS = r"([\w/]+) eq '((?:[^']|'')*)'"
_FILTER = re.compile(f"{_EQUALS}(?: or {_EQUALS})*")
_WINDOWS_ZONES = {
    "America/New_York": "Eastern Standard Time",
    "Asia/Singapore": "Singapore Standard Time",
    "Europe/Berlin": "W. Europe Standard Time",
    "Europe/London": "GMT Standard Time",
}
_DEFAULT_SELECT = "id,displayName,mail,userPrincipalName"


class Graph:
    def __init__(self, chat: Chat, tenant: Tenant, gateway: Gateway, link: Link) -> None:
        self.consent = False
        self._chat = chat
        self._tenant = tenant
        self._gateway = gateway
        self._link = link

    def routes(self) -> list[web.RouteDef]:
        root = f"{GRAPH_PATH}/v1.0"
        installed = root + "/users/{user}/teamwork/installedApps"
        return [
            web.get(root + "/users", self._guard("lookup", self._search)),
            web.get(root + "/users/{user}", self._guard("lookup", self._profile)),
            web.get(
                root + "/users/{user}/mailboxSettings",
                self._guard("lookup", self._mailbox, "MailboxSettings.Read"),
            ),
            web.get(
                root + "/groups/{group}/transitiveMembers",
                self._guard("groups", self._members, "GroupMember.Read.All"),
            ),
            web.get(root + "/appCatalogs/teamsApps", self._guard("lookup", self._catalog)),
            web.get(installed, self._guard("lookup", self._installed)),
            web.post(installed, self._guard("open", self._install)),
        ]

    def _guard(self, call: Call, work: Work, permission: str = "") -> Handler:
        def with_consent(request: web.Request, body: bytes) -> web.Response:
            if not self.consent or (permission and permission not in self._tenant.permissions):
                message = "Insufficient privileges to complete the operation."
                raise Refusal(403, "Authorization_RequestDenied", message, blameless=True)
            return work(request, body)

        return self._gateway.guard(call, "graph", with_consent)

    def _search(self, request: web.Request, body: bytes) -> web.Response:
        finders = {"mail": self._tenant.by_email, "userPrincipalName": self._tenant.by_upn}
        matches = [finders[name](value) for name, value in _clauses(request, *finders)]
        accounts = {
            account.email: account for account in matches if account and account.standing != "deleted"
        }
        return web.json_response({"value": [_select(request, account) for account in accounts.values()]})

    def _profile(self, request: web.Request, body: bytes) -> web.Response:
        return web.json_response(_select(request, self._user(request)))

    def _mailbox(self, request: web.Request, body: bytes) -> web.Response:
        zone = self._user(request).person.zone
        name = _WINDOWS_ZONES.get(zone, zone)
        return web.json_response({"timeZone": name, "workingHours": {"timeZone": {"name": name}}})

    def _members(self, request: web.Request, body: bytes) -> web.Response:
        groups, id = self._chat.groups, request.match_info["group"]
        top, skip = request.query.get("$top", "100"), request.query.get("$skiptoken", "X0")[1:]
        if not (top.isdecimal() and 1 <= int(top) <= 999 and skip.isdecimal()) or "$skip" in request.query:
            raise Refusal(
                400, "Request_UnsupportedQuery", "Give $top from 1 to 999, and follow the next link."
            )
        if id not in groups:
            raise Refusal(404, "Request_ResourceNotFound", f"Resource '{id}' does not exist.", blameless=True)
        names, rows = list(groups[id]), list[Json]()
        for name in names:
            if name in groups:
                names += [inner for inner in groups[name] if inner not in names]
                rows.append(
                    {"@odata.type": "#microsoft.graph.group", "id": name, "mail": f"{name}@example.com"}
                )
            elif (account := self._tenant.by_email(name)) and account.person.kind == "bot":
                rows.append({"@odata.type": "#microsoft.graph.servicePrincipal", "id": account.object_id})
            elif account and account.standing != "deleted":
                rows.append({"@odata.type": "#microsoft.graph.user", **_select(request, account)})
        end = int(skip) + min(int(top), self._tenant.largest_page)
        link = {"@odata.nextLink": str(request.url.update_query({"$skiptoken": f"X{end}"}))}
        return web.json_response({"value": rows[int(skip) : end]} | (link if end < len(rows) else {}))

    def _catalog(self, request: web.Request, body: bytes) -> web.Response:
        found = "$filter" not in request.query or any(
            _APP[name] == value for name, value in _clauses(request, "id", "externalId")
        )
        return web.json_response({"value": [_APP] if found else []})

    def _installed(self, request: web.Request, body: bytes) -> web.Response:
        account = self._user(request)
        found = "$filter" not in request.query or any(
            _APP[name.removeprefix("teamsApp/")] == value
            for name, value in _clauses(request, "teamsApp/id", "teamsApp/externalId")
        )
        installation = {"id": f"{account.object_id}.{CATALOG_ID}", "teamsApp": _APP}
        return web.json_response({"value": [installation] if found and account.app == "installed" else []})

    def _install(self, request: web.Request, body: bytes) -> web.Response:
        account = self._user(request)
        roots = ("https://graph.microsoft.com", self._link.url + GRAPH_PATH)
        ours = [f"{root}/v1.0/appCatalogs/teamsApps/{CATALOG_ID}" for root in roots]
        if json_object(body).get("teamsApp@odata.bind") not in ours:
            raise Refusal(404, "NotFound", "No such app. The catalogue id is not the manifest's id.")
        if account.app == "installed":
            raise Refusal(409, "Conflict", "The app is already installed.", blameless=True)
        if not self._tenant.may_install:
            raise Refusal(403, "Forbidden", "Missing role permissions on the request.", blameless=True)
        account.app = "installed"
        self._link.announce_soon(account)
        return web.Response(status=201)

    def _user(self, request: web.Request) -> Account:
        name = request.match_info["user"]
        account = self._tenant.by_upn(name) or self._tenant.by_id(name)
        # The 29: id is the bot's own name for a person; Graph has never heard of it.
        if account is None or name == account.user_id or account.standing == "deleted":
            raise Refusal(
                404, "Request_ResourceNotFound", f"Resource '{name}' does not exist.", blameless=True
            )
        return account


def _clauses(request: web.Request, *supported: str) -> list[tuple[str, str]]:
    """The alternatives in a filter such as ``mail eq 'a' or mail eq 'b'``."""
    query = request.query.get("$filter", "")
    if not _FILTER.fullmatch(query):
        raise Refusal(400, "BadRequest", f"Invalid filter clause: {query}")
    clauses = [(name, value.replace("''", "'")) for name, value in re.findall(_EQUALS, query)]
    if any(name not in supported for name, _ in clauses):
        raise Refusal(
            400, "Request_UnsupportedQuery", f"The stand-in filters only by {', '.join(supported)}."
        )
    return clauses


def _select(request: web.Request, account: Account) -> Json:
    profile = {
        "id": account.object_id,
        "displayName": account.person.name,
        "mail": account.person.email,
        "userPrincipalName": account.upn,
        "userType": "Guest" if account.person.kind == "guest" else "Member",
        "accountEnabled": account.standing == "active",
    }
    wanted = request.query.get("$select", _DEFAULT_SELECT).split(",")
    return {name: value for name, value in profile.items() if name in wanted}
