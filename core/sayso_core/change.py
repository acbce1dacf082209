"""A change in the making: what a transaction has read, and what must be written at once or not at all.

A transaction is a function of a `Change`. It sees records as of some recent moment; the store commits only if
none of those has moved since, and otherwise runs it again. So a transaction has no effect but on its change.
"""

from collections.abc import Callable, Collection, Iterable
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, ClassVar, TypeVar

from msgspec import Struct

from sayso_core.model import Model
from sayso_core.stored import Stored
from sayso_core.text import stamp


class Record(Stored):
    """Anything that the bot stores."""

    kind: ClassVar[str]
    keep_for: ClassVar[int | None] = None
    """Seconds after its last write at which it is dropped."""
    id: str

    @property
    def name(self) -> str:
        return f"{self.kind}:{self.id}"

    def lists(self) -> dict[str, float]:
        """The sorted lists that this record is on, with its score in each. The store keeps them in step."""
        return {}


R = TypeVar("R", bound=Record)
Sizes = Callable[[list[str]], list[int]]


class Parsed(Struct):
    """A stored document, with the record that was written as it and that record's lists."""

    document: bytes
    record: Record
    lists: dict[str, float]


@lru_cache(maxsize=8192)
def _parse(kind: Any, raw: bytes) -> Any:
    return kind.decode(raw)


@dataclass
class Setup:
    """The settings of this process that the life cycle depends on."""

    zone: str = "UTC"
    contact: str | None = None
    """Who is told when a request reaches nobody."""
    pacing: bool = False
    """Whether cards fold into a waiting message, and a click must wait until its request was seen."""
    link_hosts: Collection[str] = ()
    """The hosts on which a run's URL is a link."""
    serving_since: float = 0
    """When this process began to read the agents' queues."""


class Change:
    """One transaction's view of the store, and everything that it writes."""

    def __init__(
        self,
        now: float,
        setup: Setup,
        load: Callable[[str], bytes | None],
        sizes: Sizes | None = None,
        spares: dict[str, Parsed] | None = None,
    ) -> None:
        """`spares` are records that nobody else holds. `get` takes one away in place of parsing its twin."""
        self.now = now
        self.setup = setup
        self.written: dict[str, Record | None] = {}
        self.listed: dict[str, dict[str, float]] = {}
        """The lists that each record was on when it was read."""
        self.placed: dict[str, dict[str, float]] = {}
        """The `places` of each written request that has been announced since it was last put."""
        self.events: list[tuple[str, dict[str, Any]]] = []
        """Audit events, each with the name of the record that it is about."""
        self.answers: dict[tuple[str, str], Model | None] = {}
        """What agents are told, by agent and id. None withdraws an answer."""
        self.amended: set[str] = set()
        """The ids of those answers that restate a decision, and so are no news for the feed."""
        self.stored: dict[str, Parsed | None] = {}
        """Each written record as it was committed. The store fills this in."""
        self.files: dict[str, bytes | None] = {}
        self.hints: set[str] = set()
        """The names of the records that may have moved without harm. The commit does not check them."""
        self.sizes: Sizes = sizes or (lambda lists: [0] * len(lists))
        """How many records are on each of these lists. It is a hint: the commit does not check it."""
        self.assigned: dict[str, int] = {}
        """How many requests this change has given to each member of a group, which `sizes` lacks."""
        self._load = load
        self._spares = {} if spares is None else spares
        self._seen: dict[str, Any] = {}
        """What has been read. A record that is not `listed` is shared with other changes."""
        self._stamp = ""

    def get(self, kind: type[R], id: str) -> R | None:
        name = f"{kind.kind}:{id}"
        if name not in self.listed:
            raw, spare = self._load(name), self._spares.pop(name, None)
            if raw is None:
                self._seen[name], self.listed[name] = None, {}
            elif spare and spare.document == raw:
                self._seen[name], self.listed[name] = spare.record, spare.lists
            else:
                self._seen[name] = kind.decode(raw)
                self.listed[name] = self._seen[name].lists()
        record: R | None = self._seen[name]
        return record

    def read(self, kind: type[R], id: str) -> R | None:
        """Like `get`, for a small record that is read all the time. It is shared, so never change it."""
        name = f"{kind.kind}:{id}"
        if name not in self._seen:
            raw = self._load(name)
            self._seen[name] = None if raw is None else _parse(kind, raw)
        record: R | None = self._seen[name]
        return record

    def all(self, kind: type[R], ids: Iterable[str]) -> list[R]:
        """Those of these records that exist."""
        return [record for id in ids if (record := self.get(kind, id))]

    def put(self, record: Record) -> None:
        name = record.name
        if name not in self.listed:
            assert record is not self._seen.get(name), "a record from `read` was changed"
            self.get(type(record), record.id)
        self.written[name] = self._seen[name] = record
        self.placed.pop(name, None)

    def drop(self, record: Record) -> None:
        self.written[record.name] = self._seen[record.name] = None

    def log(self, about: Record, event: str, **details: Any) -> None:
        self._stamp = self._stamp or stamp(self.now)
        entry = {"at": self._stamp, "event": event}
        for name, value in details.items():
            if value is not None:
                entry[name] = value
        self.events.append((about.name, entry))
