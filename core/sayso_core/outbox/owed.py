"""What has been sent about a record, and what is still to send. Delivery makes the chat match this."""

from typing import Literal

from pydantic import Field

from sayso_core.change import Record
from sayso_core.model import Model
from sayso_core.outbox.platform import Ref

Kind = Literal["card", "show", "file", "reminder", "expired", "undeliverable", "digest", "reroute"]
"""A ``show`` is a card that its reader asked for, so it goes out even if they have nothing to answer.
A ``reroute`` sends nothing itself: it routes each of a person's open requests afresh.
"""


class Outgoing(Model):
    """A new message that is owed to someone."""

    number: int
    kind: Kind
    person: str
    platform: str = ""
    """Empty until delivery has found where the person is."""
    index: int = 0
    """Which attachment, or which item of a batch to start at."""
    shrink: int = 0


class Copy(Model):
    """A card in someone's chat."""

    person: str
    platform: str
    ref: Ref
    look: int
    """The look that it shows."""
    at: float
    """Since when this person has had a card here."""
    index: int = 0
    shrink: int = 0
    """How many times to halve its size, because the platform refused it."""
    moved: bool = False
    """A fresh card took its place."""


class Mail(Model):
    look: int = 0
    """Goes up whenever cards must be redrawn."""
    copies: list[Copy] = Field(default_factory=list)
    errands: list[Outgoing] = Field(default_factory=list)
    issued: int = 0
    courier: str = ""
    """The delivery that holds the lease."""
    due: float | None = None
    """When the lease runs out, or when to try again."""
    lanes: dict[str, float] = Field(default_factory=dict)
    """The rate limits that the work waits behind, and until when."""
    doubt: float | None = None
    """Since when a post may have landed without being recorded."""
    failures: int = 0

    def send(self, kind: Kind, person: str, platform: str = "", index: int = 0) -> None:
        for errand in self.errands:
            same = (errand.kind, errand.person, errand.platform) == (kind, person, platform)
            if same and (kind != "file" or errand.index == index):
                return
        self.issued += 1
        self.errands.append(
            Outgoing(number=self.issued, kind=kind, person=person, platform=platform, index=index)
        )

    def stale(self) -> list[Copy]:
        return [copy for copy in self.copies if copy.look != self.look or copy.moved]

    def copy_at(self, ref: Ref) -> Copy | None:
        return next((copy for copy in self.copies if copy.ref[:2] == ref[:2]), None)

    @property
    def owed(self) -> bool:
        return bool(self.errands or self.stale())


class WithOutbox(Record):
    """A record that people get messages about."""

    # With a factory that takes an argument, `encode` does not build a default just to compare with it.
    mail: Mail = Field(default_factory=lambda _: Mail())
    created: float = 0

    def lists(self) -> dict[str, float]:
        lists = {f"lane:{lane}": self.created for lane in self.outbox.lanes}
        if self.outbox.due is not None or (not lists and self.outbox.owed):
            lists["due:outbox"] = self.outbox.due or 0
        return lists
