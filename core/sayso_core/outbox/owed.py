"""The stored outbox of a record: the messages that it owes, and its cards that are in people's chats."""

from typing import Any, Literal, NamedTuple

from msgspec import field

from sayso_core.change import Change, Record
from sayso_core.stored import Stored

IN_USE_FOR = 600
"""Seconds for which a form or the review screen may stand in a card's place without being redrawn."""
ANY_DAY = 1e10
"""A time that never comes."""
Told = Literal["card", "batch", "waiting", "digest"]
"""How a person hears of a request: its own card, its batch's message, the waiting message or the digest."""
FileState = Literal["arrived", "offered", "failed"]


class Ref(NamedTuple):
    """Where a message is on its platform."""

    conversation: str
    id: str
    via: str = ""


class Outgoing(Stored):
    """A new message that is owed to someone."""

    number: int
    kind: Literal["card", "file", "digest"]
    person: str
    platform: str = ""
    """Empty until delivery has found where the person is."""
    index: int = 0
    """For a file, which attachment it is."""
    not_before: float = 0
    """When the hours of its reader begin."""
    latest: float = 0
    """It waits for those hours if they begin by then."""
    urgent: bool = False
    """It may use the share of a rate limit that a backlog leaves free."""
    shrink: int = 0
    """How many times to halve its size, because the platform refused it."""


class PostedCard(Stored):
    """A message in someone's chat that is kept up to date."""

    person: str
    platform: str
    ref: Ref
    card_version: int
    """The version that the message shows. It is redrawn when the outbox has another."""
    at: float
    """When the message appeared."""
    shrink: int = 0
    moved: bool = False
    """A newer message took its place."""
    not_before: float = 0
    """The earliest time for its next redraw."""


class Outbox(Stored):
    """What the chats should hold about one record. Delivery makes them match."""

    card_version: int = 0
    """Goes up whenever the cards must be redrawn."""
    posted: list[PostedCard] = []
    outgoing: list[Outgoing] = []
    issued: int = 0
    """The number of the latest outgoing message."""
    told: dict[str, Told] = {}
    """How each person who has to answer has been told."""
    shown: dict[str, float] = {}
    """When each person first had the request before them, on a card or on the review screen."""
    files: dict[str, dict[int, FileState]] = {}
    """For each person, how far each attachment has come."""
    lease_owner: str = ""
    due: float | None = None
    """When the lease runs out, or when to try again."""
    lanes: dict[str, float] = {}
    """The rate limits that the work waits behind, and until when."""
    maybe_sent_since: float | None = None
    """Since when a post may have landed without being recorded."""
    failures: int = 0

    def send(
        self, kind: Literal["card", "file", "digest"], person: str, platform: str = "", **more: Any
    ) -> None:
        """Owe a new message, unless the same one is owed already."""
        new = Outgoing(number=self.issued + 1, kind=kind, person=person, platform=platform, **more)
        owed = ((old.kind, old.person, old.platform, old.index) for old in self.outgoing)
        if (kind, person, platform, new.index) not in owed:
            self.issued += 1
            self.outgoing.append(new)

    def yet_to_tell(self, person: str) -> bool:
        """Whether this person's first news of the request is still to come."""
        unsent = any(owed.kind == "card" and owed.person == person for owed in self.outgoing)
        return person not in self.shown and (unsent or person not in self.told)

    def readdress(self, old: str, new: str) -> None:
        """Keep a person's cards as theirs under a new address, so that they need no second one."""
        for card in (card for card in self.posted if card.person == old):
            card.person = new
            self.told[new] = self.told.pop(old, "card")
        if old in self.shown:
            self.shown[new] = self.shown.pop(old)
        if old in self.files:
            self.files[new] = self.files.pop(old)

    def stale(self) -> list[PostedCard]:
        return [card for card in self.posted if card.card_version != self.card_version or card.moved]

    def card_at(self, ref: Ref) -> PostedCard | None:
        for card in self.posted:
            if card.ref[:2] == ref[:2]:
                return card
        return None

    def adopt(self, person: str, platform: str, ref: Ref, now: float) -> PostedCard:
        """The card at this place. One that is not on record, such as the twin of a lost post, is redrawn."""
        card = self.card_at(ref)
        if card is None:
            card = PostedCard(person=person, platform=platform, ref=ref, card_version=-1, at=now)
            self.posted.append(card)
        return card

    @property
    def owed(self) -> bool:
        return bool(self.outgoing or (self.posted and self.stale()))


class WithOutbox(Record):
    """A record that people get messages about."""

    outbox: Outbox = field(default_factory=Outbox)
    created: float = 0

    def waits_for(self, person: str) -> bool:
        """Whether a new message to this person would still have a point."""
        return True

    def log(self, change: Change, event: str, **details: Any) -> None:
        change.log(self, event, **details)

    def lists(self) -> dict[str, float]:
        return self.outbox_lists()

    def outbox_lists(self) -> dict[str, float]:
        outbox = self.outbox
        lists = {f"lane:{lane}": self.created for lane in outbox.lanes} if outbox.lanes else {}
        if outbox.due is not None or (not lists and outbox.owed):
            lists["due:outbox"] = outbox.due or 0
        return lists
