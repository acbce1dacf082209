"""The one workspace that the bot serves, and who in it can be a reviewer."""

from dataclasses import dataclass, field

from sayso_adapters.slack.api import Api, Json
from sayso_core.outbox.platform import Unreachable
from sayso_core.people.person import Account

NAME = "slack"


@dataclass
class Workspace:
    api: Api
    name: str
    team: str
    enterprise: str
    bot: str
    scopes: set[str] | None
    """The bot token's scopes, or None if Slack did not list them."""
    _dms: dict[str, str] = field(default_factory=dict)
    _global_ids: dict[str, str] = field(default_factory=dict)

    def identify(self, user: Json) -> str:
        """The id under which a user goes on record: on Enterprise Grid, their global one."""
        if global_id := (user.get("enterprise_user") or {}).get("id"):
            self._global_ids[user["id"]] = global_id
        return self.recorded_id(user["id"])

    def recorded_id(self, id: str) -> str:
        return self._global_ids.get(id, id)

    def forget_dm(self, id: str) -> None:
        self._dms.pop(id, None)

    def sent(self, body: Json) -> bool:
        """Whether a payload comes from this workspace. Bolt does not check."""
        return self._includes(_id(body, "team"), _id(body, "enterprise"))

    def obstacle(self, user: Json) -> str:
        """Why this user cannot be a reviewer, or an empty string."""
        if user.get("deleted"):
            return "is deactivated in Slack"
        if user.get("is_bot") or user["id"] == "USLACKBOT":
            return "is a bot in Slack"
        if user.get("is_restricted") or user.get("is_ultra_restricted"):
            return "is a guest in Slack"
        enterprise = (user.get("enterprise_user") or {}).get("enterprise_id")
        if user.get("is_stranger") or not self._includes(user.get("team_id") or self.team, enterprise):
            return "belongs to another Slack workspace"
        if user.get("is_invited_user"):
            return "has not accepted their invitation to Slack"
        return ""

    async def account(self, user: Json, email: str = "") -> Account:
        """Turn a user object into an account. `email` is the address that it was found by, if any."""
        if reason := self.obstacle(user):
            raise Unreachable(reason)
        # The profile's address is the one that later events carry, so any other is only an alias.
        id, asked = self.identify(user), email.lower()
        email = ((user.get("profile") or {}).get("email") or asked).lower()
        if not email:
            raise Unreachable("has no email address in Slack")
        # A DM's id is kept until it fails, since every new status line comes here as a changed user.
        if id not in self._dms:
            self._dms[id] = (await self.api.ask("conversations.open", users=user["id"]))["channel"]["id"]
        aliases = (asked,) if asked not in ("", email) else ()
        name = (user.get("profile") or {}).get("real_name") or user.get("real_name") or ""
        return Account(NAME, id, email, self._dms[id], zone=user.get("tz") or "", aliases=aliases, name=name)

    def _includes(self, team: object, enterprise: object) -> bool:
        # On Enterprise Grid, one person's clicks can carry any workspace of the organisation.
        return team == self.team or (bool(self.enterprise) and enterprise == self.enterprise)


def _id(body: Json, key: str) -> object:
    """A payload's team or enterprise id. Clicks nest it in an object; events and commands do not."""
    nested = body.get(key)
    return nested.get("id") if isinstance(nested, dict) else body.get(f"{key}_id")
