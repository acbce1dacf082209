"""The records of format 1 that format 2 cannot read. Fields that are not named here are the same in both."""

from typing import Any, ClassVar, Self

from sayso_core.change import R, Record
from sayso_core.outbox.owed import Ref
from sayso_core.stored import Stored, decode, encode


class Errand(Stored):
    """A message that was still to be sent."""

    number: int
    kind: str
    person: str
    platform: str = ""
    index: int = 0
    shrink: int = 0


class Copy(Stored, forbid_unknown_fields=False):
    """A card in someone's chat."""

    person: str
    platform: str
    ref: Ref
    look: int
    at: float
    """When this person had their first card on this platform."""
    shrink: int = 0
    moved: bool = False


class Mail(Stored):
    """What became the outbox."""

    look: int = 0
    copies: list[Copy] = []
    errands: list[Errand] = []
    issued: int = 0
    courier: str = ""
    due: float | None = None
    lanes: dict[str, float] = {}
    doubt: float | None = None
    failures: int = 0

    def owed_to(self, *kinds: str) -> list[str]:
        return [errand.person for errand in self.errands if errand.kind in kinds]

    def cards(self) -> list[Copy]:
        return [copy for copy in self.copies if not copy.moved]

    def reaches(self, person: str) -> bool:
        """Whether this person has a card, or is about to get one."""
        return person in [*(copy.person for copy in self.cards()), *self.owed_to("card", "show")]


class Mailed(Record, forbid_unknown_fields=False):
    """A record of either format. One that has been converted has no `mail`."""

    mail: Mail | None = None
    unchanged: dict[str, Any] = {}

    @classmethod
    def decode(cls, document: bytes | str) -> Self:
        fields = decode(dict[str, Any], document).items()
        unchanged = {name: value for name, value in fields if name not in cls.__struct_fields__}
        return super().decode(document).altered(unchanged=unchanged)

    def converted(self, kind: type[R], **new: Any) -> R:
        """The record in format 2, with these new fields."""
        return kind.decode(encode({"id": self.id, **self.unchanged, **new}))

    def lists(self) -> dict[str, float]:
        """The lists that both formats have, and that the record may have to leave."""
        lanes = self.mail.lanes if self.mail else ()
        return dict.fromkeys(["due:clock", *(f"lane:{lane}" for lane in lanes)], 0)


class OldPerson(Mailed):
    kind: ClassVar[str] = "person"


class OldRequest(Mailed):
    kind: ClassVar[str] = "request"

    solo: bool = True
    """It had cards of its own. Otherwise its first batch had them."""
    unsent_files: list[str] = []


class Entry(Stored, forbid_unknown_fields=False):
    """A batch's note of one item."""

    id: str
    status: str | None = None


class OldBatch(Mailed):
    kind: ClassVar[str] = "batch"

    entries: list[Entry] = []
