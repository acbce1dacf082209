"""A person's queue: their open requests, earliest deadline first, with agents taking turns."""

from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

NO_DEADLINE = 1e10
"""Added to the time of asking, so that a request with no deadline comes after all that have one."""


class QueueKey(NamedTuple):
    """What the requests on one of a queue's lists have in common. A queue is stored as many such lists."""

    agent: str
    told: str
    """How the person heard of them, or nothing if they have not yet."""
    batch: str
    gate: str

    def list_name(self, person: str) -> str:
        return "/".join((f"queue:{person}", *self))

    @classmethod
    def of_list(cls, name: str) -> tuple[str, "QueueKey"]:
        """The person and the key that a list's name stands for."""
        person, *parts = name.removeprefix("queue:").split("/", 4)
        return person, cls(*parts)


class Section(NamedTuple):
    """One of a queue's lists, as far as it was read."""

    key: QueueKey
    size: int
    first: list[tuple[float, str]]
    """The score and the id of each request at its head, in order."""


def in_turn(sections: Iterable[Section], served: Sequence[str] = ()) -> Iterator[tuple[Section, str]]:
    """The requests that were read, in the queue's order. `served` has the agents who have had a turn."""
    by_agent: dict[str, list[tuple[float, str, Section]]] = {}
    for section in sections:
        by_agent.setdefault(section.key.agent, []).extend((*head, section) for head in section.first)
    lines = [deque(sorted(heads)) for heads in by_agent.values() if heads]
    last_turn = {agent: turn for turn, agent in enumerate(served)}
    turns = deque(sorted(lines, key=lambda line: (last_turn.get(line[0][2].key.agent, -1), line[0][0])))
    while turns:
        line = turns.popleft()
        _, id, section = line.popleft()
        yield section, id
        if line:
            turns.append(line)


def size_of(sections: Iterable[Section]) -> int:
    return sum(section.size for section in sections)
