"""The corner of Microsoft Graph that finds a person and installs the app for them."""

import re

from aiohttp import web

from sayso_sandbox.chat import Call
from sayso_sandbox.teams.api import Gateway, Handler, Work
from sayso_sandbox.teams.link import Link
from sayso_sandbox.teams.state import Account, Tenant
from sayso_sandbox.teams.wire import APP_ID, CATALOG_ID, Json, Refusal, json_object

GRAPH_PATH = "/teams/graph"

_APP = {"id": CATALOG_ID, "externalId": APP_ID, "displayName": "Sayso", "distributionMethod": "organization"}
_EQUALS = r"([\w/]+) eq '((?:[^']|'')*)'"
_FILTER = re.compile(f"{_EQUALS}(?: or {_EQUALS})*")
_DEFAULT_SELECT = "id,displayName,mail,userPrincipalName"


class Graph:
    def __init__(self, tenant: Tenant, gateway: Gateway, link: Link) -> None:
        self.consent = False
        self._tenant = tenant
        self._gateway = gateway
        self._link = link

    def routes(self) -> list[web.RouteDef]:
        root = f"{GRAPH_PATH}/v1.0"
        installed = root + "/users/{user}/teamwork/installedApps"
        return [
            web.get(root + "/users", self._guard("lookup", self._search)),
            web.get(root + "/users/{user}", self._guard("lookup", self._profile)),
            web.get(root + "/appCatalogs/teamsApps", self._guard("lookup", self._catalog)),
            web.get(installed, self._guard("lookup", self._installed)),
            web.post(installed, self._guard("open", self._install)),
        ]

    def _guard(self, call: Call, work: Work) -> Handler:
        def with_consent(request: web.Request, body: bytes) -> web.Response:
            if not self.consent:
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
