"""Slack's user groups, as a source of members."""

import asyncio
from functools import partial

from sayso_adapters.slack.api import Json, Refused
from sayso_adapters.slack.people import Workspace
from sayso_core.outbox.platform import ChatError, Gone, Misconfigured, Rate, Unreachable
from sayso_core.outbox.sources import Paced
from sayso_core.people.membership import Member

_LIST = Rate("slack:usergroups", ((20, 60.5),))
# The rest of Slack's 100 is for newcomers who click, which cannot wait.
_PROFILE = Rate("slack:profiles", ((75, 60.5),))
_AT_ONCE, _EACH_POLL = 5, 25
GROUPS_SCOPE = "usergroups:read"
_FIXES = {
    "missing_scope": f"The Slack app lacks the scope {GROUPS_SCOPE}. Add it, and reinstall the app.",
    "plan_upgrade_required": "Slack has user groups only on a paid plan. Name the members in another way.",
}


class UserGroups:
    """One poll of Slack's user groups. They list ids, so `accounts` keeps who is behind each."""

    def __init__(self, workspace: Workspace, paced: Paced, accounts: dict[str, Member]) -> None:
        self._workspace = workspace
        self._paced = paced
        self._accounts = accounts
        self._lock = asyncio.Lock()
        self._listing: list[Json] | ChatError | None = None

    async def members(self, id: str) -> list[Member]:
        handle = id.removeprefix("@").lower()
        groups = [group for group in await self._groups() if handle == group.get("handle", "").lower()]
        if not groups:
            raise Gone(f"Slack has no user group @{handle}. Correct the handle, or enable the group.")
        users: list[str] = groups[0].get("users") or []
        unknown = [user for user in users if user not in self._accounts][:_EACH_POLL]
        try:
            for start in range(0, len(unknown), _AT_ONCE):
                await asyncio.gather(*map(self._identify, unknown[start : start + _AT_ONCE]))
        except ChatError:
            # Newcomers can wait for the next poll, but someone who has left must lose their say now.
            if not any(user in self._accounts for user in users):
                raise
        return [self._accounts[user] for user in users if user in self._accounts]

    async def _groups(self) -> list[Json]:
        async with self._lock:
            if self._listing is None:
                try:
                    self._listing = await self._paced(_LIST, self._list)
                except ChatError as error:
                    fix = _FIXES.get(error.code) if isinstance(error, Refused) else None
                    self._listing = Misconfigured(fix) if fix else error
        if isinstance(self._listing, ChatError):
            raise self._listing
        return self._listing or []

    async def _list(self) -> list[Json]:
        api = self._workspace.api
        if api.scopes is not None and GROUPS_SCOPE not in api.scopes:
            # Each answer lists the scopes, so this notices one that has been added since.
            await api.ask("auth.test")
            if api.scopes is not None and GROUPS_SCOPE not in api.scopes:
                raise Refused("usergroups.list", "missing_scope")
        return list((await api.ask("usergroups.list", include_users="true"))["usergroups"])

    async def _identify(self, id: str) -> None:
        try:
            found = await self._paced(_PROFILE, partial(self._workspace.api.ask, "users.info", user=id))
        except Unreachable as error:
            self._accounts[id] = Member(id, str(error))
            return
        email = ((found["user"].get("profile") or {}).get("email") or "").lower()
        obstacle = self._workspace.obstacle(found["user"]) or (
            "" if email else "has no email address in Slack"
        )
        self._accounts[id] = Member(email or id, obstacle)
