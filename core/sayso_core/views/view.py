"""The platform-neutral card. Every message, dialog and inbox is a `View`.

Each string here is literal text. An adapter draws it so that none of it can become markup.
"""

from typing import Literal, Self

from msgspec import Struct

Style = Literal["plain", "primary", "danger"]

WHOLE_QUEUE = "all"
PICKED = "_picked"
"""Ends the name of a people picker that stands beside a line for typing the same."""


class Action(Struct, frozen=True):
    """What a button means. It travels through the platform, so what comes back is untrusted."""

    verb: str
    id: str = ""
    revision: int = 0
    """The version of the request that the reader was looking at."""
    arg: str = ""
    screen: str = ""
    """Set for a button on the review screen: `WHOLE_QUEUE`, or the id of the batch that it is limited to."""

    def encode(self) -> str:
        """The action as at most 1,500 ASCII characters."""
        return f"{self.verb}{self.screen and '@'}{self.screen}:{self.id}:{self.revision}:{self.arg}"

    @classmethod
    def decode(cls, text: object) -> Self | None:
        match text.split(":", 3) if isinstance(text, str) and text.isascii() else None:
            case [head, id, revision, arg] if revision.isdigit() and len(revision) < 10:
                verb, _, screen = head.partition("@")
                return cls(verb, id, int(revision), arg, screen[:24])
        return None


class Moment(Struct):
    """A time. `text` has it in the reader's zone, for platforms that cannot localise it."""

    at: float
    text: str


class Link(Struct):
    """Opens an address on a host that the operator trusts."""

    url: str
    text: str


class Heading(Struct):
    """Starts a section or a list item, with a rule above it."""

    text: str


class Field(Struct):
    """A bold label and its value: on one line, or with the value below it, monospaced."""

    label: str
    value: str
    boxed: bool = False
    payload: bool = False
    """Neighbours that have this are drawn as one panel, so that no key can pass for a line of the card's."""
    prose: bool = False
    """A boxed value is set in the ordinary font."""


class Note(Struct):
    """One paragraph."""

    parts: tuple[str | Moment | Link, ...]
    tone: Literal["plain", "quiet", "good", "bad", "warning"] = "plain"

    def as_text(self) -> str:
        return "".join(part if isinstance(part, str) else part.text for part in self.parts)


class Button(Struct):
    label: str
    action: Action
    style: Style = "plain"
    in_menu: bool = False
    """Goes into its row's overflow menu, where there is no style."""


class Buttons(Struct):
    """One row: at most six in front, and then an overflow menu."""

    buttons: list[Button]

    def split(self) -> tuple[list[Button], list[Button]]:
        """The buttons in front, and those in the menu. A menu of one would only cost a tap."""
        front: list[Button] = []
        menu: list[Button] = []
        for button in self.buttons:
            (menu if button.in_menu else front).append(button)
        return (front + menu, []) if len(menu) == 1 and len(front) < 6 else (front, menu)


class Input(Struct):
    name: str
    """Letters, digits and underscores; unique in the view."""
    label: str
    kind: Literal["line", "text", "choice", "choices", "date", "person"] = "line"
    value: str = ""
    """Here and when it comes back: options are joined by commas, a date is YYYY-MM-DD, a person their id."""
    options: dict[str, str] = {}
    """Label by value: at most 100 for a choice and 10 for choices, each up to 75 characters."""
    required: bool = False
    max_length: int = 3000
    """A platform applies it only if it says so to the person. The form's reader checks it too."""
    error: str = ""


Block = Heading | Field | Note | Buttons | Input


class View(Struct):
    title: str
    blocks: list[Block]
    summary: str = ""
    """The push preview."""
    submit: Button | None = None
    """Sends the inputs. A view has it exactly when it has inputs."""
