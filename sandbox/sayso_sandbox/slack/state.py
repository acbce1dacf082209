"""What Slack remembers: the app, the members, their screens, and the clicks that may still be answered."""

import hashlib
import itertools
import math
import secrets
import time
from collections import OrderedDict
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Literal
from zoneinfo import ZoneInfo

from sayso_sandbox.chat import Chat, File, Person, Screen
from sayso_sandbox.slack.screens import Parsing
from sayso_sandbox.slack.wire import TEAM, Json

SCOPES = (
    "chat:write",
    "im:write",
    "im:history",
    "users:read",
    "users:read.email",
    "files:write",
    "commands",
    "usergroups:read",
)
RESPONSE_URL_SECONDS = 30 * 60


@dataclass(eq=False, slots=True)
class Click:
    """One interaction. Its id serves as the trigger id and ends the response URL."""

    id: str
    member: "Member"
    at: float
    source: "tuple[Member, str] | None"
    """Whose message was clicked, and its ts."""
    exchanged: bool = False
    responses: int = 0
    notices: tuple[str, ...] = ()
    dialog: Screen | None = None
    home: Screen | None = None


@dataclass(eq=False)
class Member:
    """One person's account, and their DM with the bot."""

    email: str
    id: str
    channel: str
    deleted: bool = False
    messages: dict[str, Screen] = field(default_factory=dict)
    parsing: dict[str, Parsing] = field(default_factory=dict)
    timeline: list[str] = field(default_factory=list)
    """The ts of each message outside a thread, in order."""
    files: dict[str, File] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    modals: list[str] = field(default_factory=list)
    home: Screen | None = None
    waiting: set[Click] = field(default_factory=set)
    """Clicks that the bot has not acknowledged yet."""


class App(Chat):
    """The app as it is installed: its tokens, scopes and mode, which a test may change."""

    def __init__(self, people: dict[str, Person]) -> None:
        super().__init__(people)
        self.mode: Literal["socket", "http"] = "socket"
        self.scopes = set(SCOPES)
        self.paid = True
        """Whether the workspace's plan has user groups."""
        self.disabled_groups: set[str] = set()
        self.org_wide = False
        """Whether the app was installed for a whole Enterprise Grid organisation."""
        self.ack_timeout = 3.0
        self.clock: Callable[[], float] = time.monotonic
        """Ages trigger ids, response URLs and rate limits. A test may replace it."""
        self.bot_token = f"xoxb-sandbox-{secrets.token_hex(12)}"
        self.bot_token_expires = math.inf
        self.app_token = f"xapp-sandbox-{secrets.token_hex(12)}"
        self.signing_secret = secrets.token_hex(16)

    def rotate_tokens(self) -> None:
        """Turn token rotation on. The new bot token works for 12 hours."""
        self.bot_token = f"xoxe.xoxb-1-sandbox-{secrets.token_hex(12)}"
        self.bot_token_expires = self.clock() + 12 * 3600

    def take_revocation(self) -> bool:
        """Use up a ``revoked`` fault planned for any call, the one fault that reaches auth.test."""
        if planned := ("any", "revoked") in self._faults:
            self._faults.remove(("any", "revoked"))
            self.changed()
        return planned


class Workspace:
    """The members, and their recent clicks."""

    def __init__(self, chat: App) -> None:
        self.chat = chat
        self.url = ""
        self.clicks: OrderedDict[str, Click] = OrderedDict()
        self._by_email: dict[str, Member] = {}
        self._by_id: dict[str, Member] = {}
        self._indexed = 0
        self._microseconds = 0
        self._run = secrets.token_hex(4).upper()
        self._serial = itertools.count(1)

    def new_id(self, prefix: str) -> str:
        return f"{prefix}{self._run}{next(self._serial):X}"

    def new_ts(self) -> str:
        self._microseconds = max(self._microseconds + 1, time.time_ns() // 1000)
        return as_ts(self._microseconds)

    def member(self, email: str) -> Member:
        """The member with this email. Ids derive from it, so that they outlive a restart of the sandbox."""
        email = email.lower()
        if (member := self._by_email.get(email)) is None:
            digest = hashlib.sha256(email.encode()).hexdigest()[:10].upper()
            member = self._by_email[email] = Member(email, f"U{digest}", f"D{digest}")
            self._by_id[member.id] = self._by_id[member.channel] = member
        return member

    def find(self, user_or_channel: str) -> Member | None:
        if user_or_channel not in self._by_id and self._indexed != len(self.chat.people):
            self._indexed = len(self.chat.people)
            for email in self.chat.people:
                self.member(email)
        member = self._by_id.get(user_or_channel)
        return member if member and self.exists(member.email) else None

    def find_user(self, user: str) -> Member | None:
        return self.find(user) if user.startswith("U") else None

    def exists(self, email: str) -> bool:
        person = self.chat.people.get(email)
        return person is not None and "slack" in person.platforms

    def person(self, member: Member) -> Person:
        return self.chat.people.get(member.email) or Person(member.email, member.email)

    def profile(self, member: Member, *, with_email: bool = True) -> Json:
        """Slack's user object."""
        person = self.person(member)
        now = datetime.now(ZoneInfo(person.zone))
        profile = {"real_name": person.name, "display_name": person.name, "team": TEAM}
        return {
            "id": member.id,
            "team_id": TEAM,
            "name": member.email.partition("@")[0],
            "real_name": person.name,
            "deleted": member.deleted,
            "tz": person.zone,
            "tz_label": now.tzname(),
            "tz_offset": int((now.utcoffset() or timedelta()).total_seconds()),
            "is_bot": person.kind == "bot",
            "is_restricted": person.kind == "guest",
            "is_ultra_restricted": False,
            "is_app_user": False,
            "profile": {**profile, "email": person.email} if with_email else profile,
        }

    def click(self, member: Member, source: tuple[Member, str] | None = None) -> Click:
        now = self.chat.clock()
        while self.clicks and now - next(iter(self.clicks.values())).at > RESPONSE_URL_SECONDS:
            self.clicks.popitem(last=False)
        click = Click(self.new_id("1."), member, now, source)
        self.clicks[click.id] = click
        return click


def as_ts(microseconds: int) -> str:
    """A time as a message's ts, of fixed width so that it sorts as text."""
    return f"{microseconds // 1_000_000:010}.{microseconds % 1_000_000:06}"
