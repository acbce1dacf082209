"""Entra's groups as a source of members, and the time zones in their mailboxes."""

from functools import partial
from urllib.parse import quote

from tzlocal.windows_tz import win_tz

from sayso_adapters.teams.api import dig
from sayso_adapters.teams.messages import GUEST, is_guest
from sayso_adapters.teams.people import Graph
from sayso_adapters.teams.text import Json
from sayso_core.outbox.platform import Gone, Misconfigured, Outage, Rate
from sayso_core.outbox.sources import Paced
from sayso_core.people.groups import MAX_MEMBERS
from sayso_core.people.membership import Member

_RATE = Rate("teams:graph", ((20, 1.03),))
_QUERY = "$select=id,mail,userPrincipalName,userType,accountEnabled&$top=999"
_MOST_PAGES = 50


def _lacks(permission: str) -> Misconfigured:
    return Misconfigured(f"Graph refuses: have an admin grant the application permission {permission}.")


class EntraGroups:
    def __init__(self, graph: Graph, paced: Paced) -> None:
        self._graph = graph
        self._paced = paced

    async def members(self, id: str) -> list[Member]:
        # A cast to users would read an index that lags, and so keep a leaver for longer.
        path, found = f"groups/{quote(id, safe='')}/transitiveMembers?{_QUERY}", list[Member]()
        for _ in range(_MOST_PAGES):
            page = await self._paced(_RATE, partial(self._graph.call, "GET", path))
            if page.status in (401, 403):
                raise _lacks("GroupMember.Read.All")
            if page.status in (400, 404) and not found:
                raise Gone(f"Entra has no group {id}. Give the group's object id.")
            if page.status != 200 or not isinstance(rows := page.body.get("value"), list):
                raise Outage(f"Graph answered {page.status} for a group's members.")
            found += [_member(row) for row in rows if dig(row, "@odata.type") == "#microsoft.graph.user"]
            link = dig(page.body, "@odata.nextLink")
            if not link or len(found) > MAX_MEMBERS:
                return found
            # The bot's token goes along, so the link must stay within Graph.
            if not link.startswith(self._graph.root):
                break
            path = link.removeprefix(self._graph.root)
        raise Outage("Graph's pages of a group's members could not be followed to their end.")

    async def zone(self, user: str) -> str:
        """The time zone of a user's mailbox, or an empty string. Teams itself tells it only with a click."""
        path = f"users/{quote(user, safe='')}/mailboxSettings"
        settings = await self._paced(_RATE, partial(self._graph.call, "GET", path))
        if settings.status in (401, 403):
            raise _lacks("MailboxSettings.Read")
        name = dig(settings.body, "timeZone") or dig(settings.body, "workingHours", "timeZone", "name")
        return win_tz.get(name, name)


def _member(user: Json) -> Member:
    upn = dig(user, "userPrincipalName")
    if not upn:
        # Graph gives only the id of an object that the app may not read.
        raise _lacks("User.Read.All")
    email = (dig(user, "mail") or upn).lower()
    if is_guest(dig(user, "userType"), upn):
        return Member(email, GUEST)
    return Member(email, "is deactivated in Entra" if user.get("accountEnabled") is False else "")
