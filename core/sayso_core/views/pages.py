"""Fitting blocks to a platform: what one message holds, and pages for the rest."""

import math
import re
from bisect import bisect
from collections.abc import Callable, Collection, Iterable, Iterator
from datetime import tzinfo

from msgspec import Struct
from msgspec.structs import replace

from sayso_core.model import EMAIL
from sayso_core.text import clip_middle, plural, when
from sayso_core.views.view import Block, Buttons, Field, Moment, Note

CONTINUED = " [continued]"
END = " [end]"
PIECE = 2500
_ADDRESS = re.compile(EMAIL.strip("^$"))
SCREEN_LINES, LINE = 48, 45
"""A phone's screen, in lines and in characters to a line. A client may keep its scroll position past that."""
AT_EACH_END = 2 * SCREEN_LINES
"""More fields than `ends` can fit on a screen."""


class Reader(Struct):
    """Whom a view is drawn for, and where."""

    email: str
    zone: tzinfo
    now: float
    weigh: Callable[[Block], float]
    shrink: int = 0
    share: float = 1
    """How much of a message the view may take."""
    dialog_share: float = 1
    """How much of a message a view may take that is only ever shown as a dialog."""
    name: Callable[[str], str] = str
    """What the person with an address is called, or else the address."""
    link_hosts: Collection[str] = ()
    quotes_payloads: bool = True
    """Whether a list may tell its requests apart by their values. One in an email may not."""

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

    def with_names(self, sentence: str) -> str:
        """One of our own sentences, with names in place of addresses."""
        return _ADDRESS.sub(lambda found: self.name(found[0]), sentence) if "@" in sentence else sentence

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

    def ends(self, blocks: Iterable[Block], room: float) -> list[Block]:
        """As many of the first and the last fields as fit, and of a long one its beginning and its end."""
        fields = [block for block in blocks if isinstance(block, Field)]
        # One blank field stands for a whole record in the middle of a long list.
        about = "at least " if len(fields) > 2 * AT_EACH_END else ""
        room -= self.weigh(Note((f"…{about}{plural(len(fields), 'more field')}…",), "quiet"))
        size, front, back = room * 0.3, list[Block](), list[Block]()
        first, last = 0, len(fields)
        while first < last:
            from_front = first <= 2 * (len(fields) - last)
            parts = self._abridged(fields[first if from_front else last - 1], size)
            if (room := room - self.weight(parts)) < 0:
                return [*front, Note((f"…{about}{plural(last - first, 'more field')}…",), "quiet"), *back]
            if from_front:
                front, first = front + parts, first + 1
            else:
                back, last = parts + back, last - 1
        return front + back

    def _abridged(self, block: Field, room: float) -> list[Block]:
        """A field if it is short, or else its beginning and its end, each within `room`."""
        if len(block.value) <= 2 * PIECE and self.weigh(block) <= 2 * room:
            return [block]
        label = clip_middle(block.label, 60) + END
        head = self._most(lambda size: replace(block, value=block.value[: _cut(block.value, 0, size)]), room)
        rest = block.value[len(head.value) :]
        tail = self._most(lambda size: replace(block, label=label, value=_last(rest, size)), room)
        head.value = head.value.removesuffix("\n")
        return [head, tail] if tail.value else [head]

    def _most(self, piece: Callable[[int], Field], room: float) -> Field:
        """The piece of the largest size that fits."""
        return piece(19 + max(1, bisect(range(20, PIECE), room, key=lambda size: self.weigh(piece(size)))))

    def _pieces(self, block: Block, room: float) -> Iterator[tuple[Block, float]]:
        if not isinstance(block, Field) or not block.value:
            yield block, self.weigh(block)
            return
        start, size = 0, PIECE
        while start < len(block.value):
            end = _cut(block.value, start, size)
            label = clip_middle(block.label, 60) + CONTINUED if start else block.label
            piece = Field(label, block.value[start:end], block.boxed, block.payload, block.prose)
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
        text = block.as_text()
    else:
        return 2 * _rows(block) if isinstance(block, Buttons) else 1.5
    if "\n" not in text:
        return 1 + len(text) // LINE
    return sum(1 + len(line) // LINE for line in text.split("\n"))


def _last(text: str, size: int) -> str:
    """The end of a text: from the start of a line if one is near, and never from inside a visible escape."""
    if len(text) <= size:
        return text
    start = len(text) - size
    if (found := text.find("\n", start - 1, len(text) - size // 2)) >= 0:
        return text[found + 1 :]
    escape = text.rfind("[U+", max(0, start - 9), start + 2)
    return "…" + text[escape if escape >= 0 else start :]


def _rows(row: Buttons) -> int:
    """How many rows these buttons take on a phone: four short ones share a row, and a long one fills it."""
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
