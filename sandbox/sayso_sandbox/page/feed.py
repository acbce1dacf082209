"""What the page shows of one person, as JSON."""

import hashlib
from collections import OrderedDict
from typing import Any

from sayso_sandbox.chat import Chat, Person, Screen
from sayso_sandbox.slack import SlackChat
from sayso_sandbox.teams import TeamsChat

MAX_MESSAGES = 250
"""How far back a DM is drawn."""
MAX_REMEMBERED = 5000


class Feed:
    """Describes screens to the browser, and finds them again when a button is pressed."""

    def __init__(self, people: dict[str, Person], slack: SlackChat, teams: TeamsChat) -> None:
        self._people = people
        self._slack = slack
        self._teams = teams
        self._shown: OrderedDict[str, tuple[Chat, Screen]] = OrderedDict()

    def snapshot(self, email: str, waiting: dict[str, int]) -> dict[str, Any]:
        """Everything that is on this person's two screens now. `waiting` has the count for each badge."""
        slack = self._slack
        return {
            "email": email,
            "directory": [
                {"email": key, "name": person.name, "ids": self._ids(key)}
                for key, person in self._people.items()
            ],
            "people": [
                self._person(key, waiting.get(key, 0))
                for key, person in self._people.items()
                if person.kind != "bot"
            ],
            "slack": self._dm(slack, email)
            | {
                "dialog": self.show(slack, slack.dialog(email)),
                "home": self.show(slack, slack.home(email)),
                "notices": list(slack.notices(email)),
            },
            "teams": self._dm(self._teams, email),
        }

    def show(self, chat: Chat, screen: Screen | None) -> dict[str, Any] | None:
        """Describe a screen under a key for this very version, so a press answers what was seen."""
        if screen is None:
            return None
        key = hashlib.sha256(ascii((chat.name, screen)).encode()).hexdigest()[:32]
        self._shown[key] = (chat, screen)
        self._shown.move_to_end(key)
        if len(self._shown) > MAX_REMEMBERED:
            self._shown.popitem(last=False)
        return {"key": key, "id": screen.id, "raw": screen.raw}

    def find(self, key: str) -> tuple[Chat, Screen] | None:
        """The screen that was shown under this key."""
        return self._shown.get(key)

    def _ids(self, email: str) -> dict[str, str]:
        """A person's id on each platform whose people picker offers them."""
        account = self._teams.tenant.by_email(email)
        ids = {"slack": self._slack.user_id(email)} if "slack" in self._people[email].platforms else {}
        return ids | ({"teams": account.object_id} if account else {})

    def _dm(self, chat: Chat, email: str) -> dict[str, Any]:
        return {
            "messages": [self.show(chat, message) for message in chat.messages(email)[-MAX_MESSAGES:]],
            "fileSizes": {id: len(file.data) for id, file in chat.downloads(email).items()},
        }

    def _person(self, email: str, waiting: int) -> dict[str, Any]:
        person = self._people[email]
        return {
            "email": email,
            "name": person.name,
            "zone": person.zone,
            "platforms": person.platforms,
            "waiting": waiting,
        }
