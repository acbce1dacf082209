"""What both stand-ins offer to tests, benchmarks and the page: one way to be a person in a chat."""

import asyncio
from abc import ABC, abstractmethod
from collections.abc import Callable, Container, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple, TypeVar

from aiohttp import web

T = TypeVar("T")

Call = Literal["lookup", "open", "post", "update", "history", "dialog", "upload", "respond", "groups", "any"]
"""A kind of API call, by a name that fits both platforms. ``respond`` is Slack's response URL."""

Fault = Literal["rate_limit", "server_error", "hang", "lost_reply", "too_large", "revoked"]
"""A way for a call to go wrong. Only ``lost_reply`` does the work, and then drops the connection."""


@dataclass
class Person:
    """Someone in the make-believe company."""

    email: str
    name: str
    platforms: tuple[str, ...] = ("slack", "teams")
    zone: str = "UTC"
    kind: Literal["member", "guest", "bot"] = "member"
    upn: str | None = None
    """The Microsoft sign-in name, where it differs from the email."""


@dataclass(frozen=True)
class Screen:
    """A message, dialog or home tab at one moment. It never changes, so an old one is a stale card."""

    id: str
    owner: str
    raw: dict[str, Any]
    """The very JSON that the bot sent."""
    text: str
    """What a reader sees once the platform has applied its markup, one line for each element."""
    notification: str = ""
    buttons: tuple[str, ...] = ()
    inputs: Mapping[str, str] = field(default_factory=dict)
    """Each input's label and prefilled value."""
    markup: tuple[str, ...] = ()
    """Every mention, link, emoji and unfurl that the platform would make of it."""
    menu: tuple[str, ...] = ()
    """Those of the buttons that stand in an overflow menu."""


@dataclass(frozen=True)
class Outcome:
    """What a person sees after pressing a button, sending a form or typing."""

    acknowledged: bool
    notice: str = ""
    """Words for the clicker alone: an ephemeral message, a toast or an error."""
    screen: Screen | None = None
    """The dialog or card that the platform now shows in answer, if any."""
    errors: Mapping[str, str] = field(default_factory=dict)
    """Form errors by input label."""


class File(NamedTuple):
    name: str
    data: bytes


def split_labels(ticked: str, offered: Container[str]) -> list[str]:
    """The labels in a comma-separated list, any of which may hold commas. Unknown ones are kept."""
    parts, labels = ticked.split(","), []
    while parts:
        ends = range(len(parts), 0, -1)
        end = next((end for end in ends if ",".join(parts[:end]).strip() in offered), 1)
        labels.append(",".join(parts[:end]).strip())
        del parts[:end]
    return [label for label in labels if label]


class Chat(ABC):
    """One platform's stand-in."""

    name: str

    def __init__(self, people: dict[str, Person]) -> None:
        self.people = people
        """Everyone by lower-case email, shared between the stand-ins."""
        self.groups: dict[str, list[str]] = {}
        """Members by a Slack user group's handle or an Entra group's id. Entra's may name other groups."""
        self.bot_url = ""
        self.enforce_rates = False
        self.delay = 0.0
        """Seconds that each API call takes."""
        self.calls: dict[str, int] = {}
        """How often each kind of call was made; ``throttled`` counts the 429s."""
        self.rejected: list[str] = []
        """Each call that broke a documented rule, with the rule."""
        self.watchers: list[Callable[[Screen], None]] = []
        """Called with every message that is posted or updated."""
        self.changes = 0
        """How often anything here has changed."""
        self._faults: list[tuple[Call, Fault]] = []
        self._change = asyncio.Event()

    def fail(self, call: Call, fault: Fault, times: int = 1) -> None:
        """Make the next calls of this kind go wrong."""
        self._faults += [(call, fault)] * times

    def recover(self) -> None:
        """Forget the faults that have not happened yet."""
        self._faults.clear()

    def next_fault(self, call: Call) -> Fault | None:
        """Count a call and say how it should go wrong, if at all."""
        self.calls[call] = self.calls.get(call, 0) + 1
        for index, (planned, fault) in enumerate(self._faults):
            if planned in (call, "any"):
                del self._faults[index]
                self.changed()
                return fault
        return None

    def changed(self, message: Screen | None = None) -> None:
        """Wake whoever waits in `until`."""
        if message is not None:
            for watcher in self.watchers:
                watcher(message)
        self.changes += 1
        self._change.set()
        self._change = asyncio.Event()

    async def until(self, check: Callable[[], T | None], timeout: float = 20) -> T:
        """Wait until `check` returns something true, and return that."""
        async with asyncio.timeout(timeout):
            while not (found := check()):
                await self._change.wait()
        return found

    async def message(self, email: str, *words: str, timeout: float = 20) -> Screen:
        """Wait for the newest message to this person that shows all of these words."""

        def newest() -> Screen | None:
            return next((m for m in reversed(self.messages(email)) if all(w in m.text for w in words)), None)

        try:
            return await self.until(newest, timeout)
        except TimeoutError:
            seen = [m.text for m in self.messages(email)]
            raise TimeoutError(f"No message to {email} shows {words}: {seen} {self.rejected}") from None

    def files(self, email: str) -> dict[str, bytes]:
        """The newest file of each name that reached the person."""
        return dict(self.downloads(email).values())

    @abstractmethod
    def routes(self) -> list[web.RouteDef]:
        """The platform's API, under ``/<name>/``."""

    @abstractmethod
    async def start(self, url: str) -> None:
        """Get ready to serve, given the sandbox's own address."""

    @abstractmethod
    async def stop(self) -> None:
        """Close every connection and release calls that hang."""

    @abstractmethod
    def settings(self) -> dict[str, str]:
        """The environment that points a bot at this stand-in."""

    @abstractmethod
    def messages(self, email: str) -> list[Screen]:
        """The person's DM with the bot as the platform stores it, oldest first."""

    @abstractmethod
    def downloads(self, email: str) -> dict[str, File]:
        """The files that reached the person, by the platform's id, oldest first."""

    @abstractmethod
    async def press(
        self,
        screen: Screen,
        label: str,
        values: Mapping[str, str] | None = None,
        *,
        by: str | None = None,
        nth: int = 0,
        forge: str | None = None,
    ) -> Outcome:
        """Press the `nth` button with this label, after typing `values` into the inputs with those labels.

        A form's submit button is a button like any other. `by` is someone other than the screen's owner.
        `forge` spoils one thing about the request, such as ``signature`` or ``tenant``.
        """

    @abstractmethod
    async def say(self, email: str, text: str) -> Outcome:
        """Type a message to the bot."""

    @abstractmethod
    async def inbox(self, email: str) -> Screen:
        """Open the bot's inbox the way this platform's users do."""

    @abstractmethod
    async def join(self, email: str) -> None:
        """Do what makes the person reachable here: in Teams, install the app."""

    @abstractmethod
    async def leave(self, email: str) -> None:
        """Make the person unreachable here: deactivated in Slack, the app removed in Teams."""
