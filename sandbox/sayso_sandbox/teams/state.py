"""The make-believe Microsoft tenant: the app's registration, and each person's ids and chat."""

import hashlib
import time
import uuid
from dataclasses import dataclass, field
from typing import Literal

from sayso_sandbox.chat import File, Person, Screen


@dataclass
class Account:
    """One person as Teams knows them, with their one chat with the bot."""

    email: str
    person: Person
    object_id: str
    user_id: str
    conversation_id: str
    app: Literal["absent", "installed", "removed"] = "absent"
    blocked: Literal["plain", "209"] | None = None
    """The shape of the error that the bot gets, if the person has blocked it."""
    standing: Literal["active", "disabled", "deleted"] = "active"
    """What became of the account in the directory."""
    messages: dict[str, Screen] = field(default_factory=dict)
    returned: dict[str, Screen] = field(default_factory=dict)
    """Cards that came in answer to a click. Each covers its message until the bot next updates that."""
    files: dict[str, File] = field(default_factory=dict)

    @property
    def upn(self) -> str:
        return self.person.upn or self.person.email


class Tenant:
    """Finds accounts. Each is made on first use, because people can be added at any time."""

    def __init__(self, people: dict[str, Person]) -> None:
        self.government = False
        """Whether this is GCC High, which has its own issuer and scope, and no files."""
        self.service_principal = True
        """Whether the app has one in this tenant. It gets no token without."""
        self.may_install = True
        """Whether Graph's consent and the tenant's policy let the app install itself."""
        self.permissions = {"GroupMember.Read.All", "MailboxSettings.Read"}
        """The optional permissions that Graph's consent includes."""
        self.largest_page = 999
        """Graph may give fewer rows than were asked for."""
        self.not_installed_code = "BadArgument"
        """What live tenants answer. The documents say ``ForbiddenOperationException``."""
        self._people = people
        self._by_email: dict[str, Account] = {}
        self._by_id: dict[str, Account] = {}
        self._by_conversation: dict[str, Account] = {}
        self._upns: dict[str, str] = {}
        self._indexed = 0
        self._last_id = 0

    def new_activity_id(self) -> str:
        """As in Teams, an activity's id is its time in milliseconds."""
        self._last_id = max(self._last_id + 1, time.time_ns() // 1_000_000)
        return str(self._last_id)

    @property
    def framework(self) -> str:
        """The Bot Framework's name in this cloud, as an issuer and as a scope."""
        return "https://api.botframework." + ("us" if self.government else "com")

    def forget_chat(self, account: Account) -> None:
        """Drop the person's chat. Opening one gives another id."""
        del self._by_conversation[account.conversation_id]
        account.conversation_id = f"a:1{uuid.uuid4().hex}"
        account.messages.clear()
        self._by_conversation[account.conversation_id] = account

    def by_email(self, email: str) -> Account | None:
        email = email.lower()
        person = self._people.get(email)
        if person is None or "teams" not in person.platforms:
            return None
        account = self._by_email.get(email) or self._create(email, person)
        account.person = person
        return account

    def by_id(self, user_or_object_id: str) -> Account | None:
        account = self._by_id.get(user_or_object_id)
        return account and self.by_email(account.email)

    def by_conversation(self, conversation_id: str) -> Account | None:
        account = self._by_conversation.get(conversation_id)
        return account and self.by_email(account.email)

    def by_upn(self, upn: str) -> Account | None:
        if self._indexed != len(self._people):
            self._upns = {person.upn.lower(): email for email, person in self._people.items() if person.upn}
            self._indexed = len(self._people)
        account = self.by_email(self._upns.get(upn.lower(), upn))
        return account if account and account.upn.lower() == upn.lower() else None

    def _create(self, email: str, person: Person) -> Account:
        # Derived from the email, so that what a bot has stored stays true when the sandbox restarts.
        digest = hashlib.sha512(email.encode()).hexdigest()
        object_id = str(uuid.UUID(digest[:32], version=4))
        account = Account(email, person, object_id, f"29:1{digest[32:80]}", f"a:1{digest[80:]}")
        self._by_email[email] = self._by_id[object_id] = self._by_id[account.user_id] = account
        self._by_conversation[account.conversation_id] = account
        return account
