"""Fitting blocks to a platform: what one message holds, and pages for the rest."""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import tzinfo

from sayso_core.text import clip, when
from sayso_core.views.view import Block, Buttons, Field, Moment, Note

CONTINUED = " (continued)"
PIECE = 2500
SCREEN_LINES, LINE = 48, 45
"""A phone's screen, in lines and in characters to a line. A client may keep its scroll position past that."""


@dataclass(slots=True)
class Reader:
    """Whom a view is drawn for, and where."""

    email: str
    zone: tzinfo
    now: float
    weigh: Callable[[Block], float]
    shrink: int = 0
    share: float = 1
    """How much of a message the view may take."""

    @property
    def room(self) -> float:
        return self.share * 0.5**self.shrink

    def on_one_screen(self) -> "Reader":
        """The same reader, for a view that must also be short enough to be seen whole on a phone."""
        return replace(self, weigh=lambda block: max(self.weigh(block), _lines(block) / SCREEN_LINES))

    def weight(self, blocks: Iterable[Block]) -> float:
        return sum(map(self.weigh, blocks))

    def moment(self, at: float) -> Moment:
        return Moment(at, when(at, self.zone))

    def whole(self, blocks: Iterable[Block], room: float) -> list[Block] | None:
        """All of the blocks if they fit. Stops at the first that does not, however many follow."""
        taken = []
        for block in blocks:
            room -= self.weigh(block)
            if room < 0:
                return None
            taken.append(block)
        return taken

    def pages(self, blocks: Iterable[Block], room: float) -> Iterator[list[Block]]:
        """Every block, in order, with long values carried over. Nothing is left out."""
        page: list[Block] = []
        used = 0.0
        for block in blocks:
            for number, (piece, weight) in enumerate(self._pieces(block, room / 2)):
                if page and used + weight > room:
                    yield page
                    page, used = [], 0
                if number and page and isinstance(before := page[-1], Field) and isinstance(piece, Field):
                    before.value += piece.value  # A value breaks off only where the page does.
                else:
                    page.append(piece)
                used += weight
        yield page

    def _pieces(self, block: Block, room: float) -> Iterator[tuple[Block, float]]:
        if not isinstance(block, Field) or not block.value:
            yield block, self.weigh(block)
            return
        start, size = 0, PIECE
        while start < len(block.value):
            end = _cut(block.value, start, size)
            label = clip(block.label, 60) + CONTINUED if start else block.label
            piece = Field(label, block.value[start:end], block.boxed, block.payload)
            weight = self.weigh(piece)
            if weight > room and size > 20:
                size = min(size, end - start) // 2 + 1
                continue
            yield piece, weight
            start, size = end, PIECE if weight < room / 3 else size


def screens(blocks: Iterable[Block]) -> float:
    """About how many screens of a phone the blocks fill."""
    return sum(map(_lines, blocks)) / SCREEN_LINES


def _lines(block: Block) -> float:
    """About how many lines a block takes on a phone."""
    if isinstance(block, Field):
        text = block.label + ("\n" if block.boxed else ": ") + block.value
    elif isinstance(block, Note):
        text = "".join(part if isinstance(part, str) else part.text for part in block.parts)
    else:
        return 2 * _rows(block) if isinstance(block, Buttons) else 1.5
    return sum(1 + len(line) // LINE for line in text.split("\n"))


def _rows(row: Buttons) -> int:
    """Four short buttons stand side by side on a phone, and a long one nearly alone."""
    front = row.split()[0]
    return max(math.ceil(len(front) / 4), sum(len(button.label) > 17 for button in front))


def _cut(text: str, start: int, size: int) -> int:
    """Where to end a piece: after a line or a word if one is near, and never inside a visible escape."""
    end = start + size
    if end >= len(text):
        return len(text)
    for mark in ("\n", " "):
        if (found := text.rfind(mark, start + size // 2, end)) >= 0:
            return found + 1
    escape = text.rfind("[U+", max(start + 1, end - 9), end + 2)
    return escape if escape > 0 else end
