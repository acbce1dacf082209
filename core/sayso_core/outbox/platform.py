"""The contract between the bot and a chat platform."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple, Protocol

from sayso_core.outbox.owed import Ref
from sayso_core.people.person import Account
from sayso_core.views.view import Action, Block, View


class File(NamedTuple):
    name: str
    data: bytes


FILE_ARRIVED = "file_arrived"
"""The verb with which an adapter reports that a file, once accepted, has reached its reviewer."""


def read_button(text: object) -> Action | None:
    """The action in data that a client sent. Only an adapter may say that a file has arrived."""
    action = Action.decode(text)
    return action if action and action.verb != FILE_ARRIVED else None


@dataclass(slots=True)
class Interaction:
    """Something that an authenticated person did.

    Besides our buttons' verbs: ``inbox`` (they opened it), ``say`` (they typed ``inputs["text"]``) and
    `FILE_ARRIVED`.
    """

    platform: str
    user: str
    action: Action
    inputs: Mapping[str, str] | None = None
    """The values of a form that was sent; a blank input is an empty string."""
    message: Ref | None = None
    """The message that held the button. None in a separate dialog or a home tab."""
    zone: str = ""
    via: str = ""
    shows_view: bool = True
    """False where the adapter would ignore `Reply.view`, which spares drawing it."""
    home: Ref | None = None
    """Where the inbox stays in sight, if it does. `update` then redraws it there as it changes."""

    @property
    def in_place(self) -> bool:
        """Whether the reply takes the place of the message that held the button."""
        return self.shows_view and self.message is not None

    @property
    def word(self) -> str:
        """What they typed, as a word of command. It is empty for a click."""
        typed = (self.inputs or {}).get("text", "") if self.action.verb == "say" else ""
        return typed.strip(" \n.!?").lower()


@dataclass(slots=True)
class Reply:
    """What to show to that person, and to nobody else."""

    notice: str = ""
    """A sentence that they must see, also when there is a view. For a card, it is a message of its own."""
    view: View | None = None
    """What the surface that they used should show now.

    The bot updates stored messages itself, so an adapter shows this only where it is free to: in an open
    dialog, a home tab, the answer to an invoke, or a new message in answer to a typed one.
    """
    dialog: View | None = None
    """A form or a page to open. A form whose inputs carry errors is the one just sent, to be corrected."""
    file: File | None = None
    """The answer to a ``file`` action."""
    repeatable: bool = False
    """The click only opened a card's dialog, so repeating it without inputs can decide nothing."""


class Rate(NamedTuple):
    """A platform's limit, as pairs of so many calls in so many seconds."""

    name: str
    limits: tuple[tuple[int, float], ...]
    backlog: tuple[tuple[int, float], ...] = ()
    """Tighter limits for most calls, which leave room for a click's redraw and an agent's first card."""


Call = Literal["find", "post", "update", "recover", "file"]


class ChatError(Exception):
    """A call to a platform failed. The message has no secret or payload in it."""


class Misconfigured(ChatError):
    """A setting is missing or was rejected. The message names it and the fix."""


class Unreachable(ChatError):
    """This person cannot get a card here. The message completes "<email> …": "is a guest in Slack"."""


class TooLarge(ChatError):
    """The platform refused the view; a smaller one may pass."""


class Gone(ChatError):
    """The message can no longer be edited, or the file is not accepted. Trying again will not help."""


class Detour(ChatError):
    """A way to `update` outside the rates has failed. The next try, due at once, counts against them."""


@dataclass
class Throttled(ChatError):
    """The platform asks for a pause of so many seconds."""

    seconds: float


@dataclass
class Outage(ChatError):
    """A failure that may pass, perhaps once the operator has acted. The call is worth trying again."""

    reason: str
    maybe_done: bool = False

    def __str__(self) -> str:
        return self.reason


@dataclass(slots=True)
class Finding:
    """One line of a set-up check."""

    subject: str
    detail: str
    level: Literal["ok", "warning", "failure"] = "ok"
    fix: str = field(default="", kw_only=True)


Report = Callable[[Finding], None]
"""Tells the operator of a refusal that an adapter met. Its subject is fixed text, never data."""


def unreported(incident: Finding) -> None:
    """The `Report` of a process that is not the bot."""


class Host(Protocol):
    """What the bot offers to an adapter."""

    async def interact(self, interaction: Interaction) -> Reply:
        """Act on an interaction and store the result, within two seconds. Never raises. Acknowledge after."""

    async def knows(self, platform: str, user: str) -> bool:
        """Whether this account is on record as reachable. It answers or raises within 0.8 seconds."""

    async def learn(self, account: Account) -> None:
        """Record that a person can be reached."""

    async def forget(self, platform: str, user: str, reason: str) -> None:
        """Record that an account cannot be reached any more. `reason` is worded as for `Unreachable`."""


class Platform(Protocol):
    """What an adapter offers to the bot. Calls try once, end within 10 s and raise only `ChatError`."""

    name: str
    remember_for: float
    """Seconds for which the result of `find` can be trusted."""
    dialog_share: float
    """How many messages' worth a dialog holds."""

    async def connect(self, report: Report = unreported) -> None:
        """Check the credentials and get ready to send. Raises `Misconfigured` or `Outage`."""

    async def listen(self, host: Host) -> None:
        """Start to take clicks. A process that only sends never calls this."""

    async def close(self) -> None: ...

    def trouble(self) -> str:
        """Why clicks cannot arrive at the moment, or an empty string."""

    async def examine(self) -> list[Finding]:
        """Check scopes and permissions, after `connect`."""

    def rates(self, call: Call, conversation: str, message: str = "") -> tuple[Rate, ...]:
        """The limits that such a call counts against, the narrowest first. An update names its `message`."""

    def weigh(self, block: Block) -> float:
        """The share of one message that this block takes once escaped, by size or by count.

        A view whose blocks sum to 1 or less is within every limit, whatever its title and summary.
        """

    async def find(self, email: str) -> Account:
        """Look a person up. Raises `Unreachable` for anyone unknown, deactivated, a guest or a bot."""

    async def find_picked(self, user: str) -> Account:
        """Look a person up by the id that a people picker gave. Raises as `find` does."""

    async def recheck(self, account: Account) -> Account:
        """Bring an account up to date, once `remember_for` has passed. Raises as `find` does."""

    async def post(self, account: Account, view: View, tag: str) -> Ref:
        """Send a new message. `tag` is unique to it, for `recover`."""

    async def recover(self, account: Account, tag: str, since: float) -> Ref | None:
        """Find a message whose `post` may have landed. None if it did not, or if the platform cannot tell."""

    async def update(self, ref: Ref, view: View) -> None: ...

    async def send_file(self, account: Account, card: Ref, file: File, fetch: Action) -> bool:
        """Put a file beside a card, and return whether the person can open it now.

        If they must accept it first, `fetch` gets the bytes then, and comes again with the verb
        `FILE_ARRIVED` once they have the file. A notice in reply to that means that it was not recorded.
        Raises `Gone`, with a sentence for the reviewer, if the file cannot be sent at all.
        """
