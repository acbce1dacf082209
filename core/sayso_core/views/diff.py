"""A before and an after, as the stretches in which they differ.

Each side has a box of its own, so no line can pass for one of the other side, however it wraps.
"""

import re
from collections.abc import Iterator, Sequence
from functools import lru_cache
from itertools import count
from typing import Any, NamedTuple

from sayso_core.text import TAB, spelt_out
from sayso_core.views.literal import mixed_scripts, readable, spelling_intact, unlike_marks

OPEN, CLOSE, GAP, SPACE, BREAK = "⟦", "⟧", "⋯", "␣", "↵"
CONTEXT = 2
"""How many unchanged lines stand on each side of a change."""
NEAR = 120
"""How many unchanged characters do, at most."""
MOST_COMPARED = 4000
"""Past so many lines or words between the first change and the last, all of them count as changed."""

_AFTER = {
    "old": ("new",),
    "before": ("after",),
    "original": ("new", "updated", "modified", "revised"),
    "previous": ("new",),
    "current": ("new", "proposed"),
    "search": ("replace", "replacement"),
    "find": ("replace", "replacement"),
}
_SOUGHT = ("old_string", "oldString", "old_str", "oldText")
"""What the editors of coding agents call the text that they must find in a file."""
_BEFORE = re.compile(f"(?:(?<![a-zA-Z])(?:{'|'.join(_AFTER)})|{'|'.join(_AFTER).title()})(?![a-z])")
_MASK = r"\[hidden(?: [0-9]{1,6})?\]"
_MASKED = re.compile(_MASK)
_LINE = re.compile(r"[^\n]*\n|[^\n]+")
_WORD = re.compile(rf"{_MASK}|\w+|[ \t]+|\r\n|.", re.DOTALL)
_RESERVED = re.compile(f"[{OPEN}{CLOSE}{GAP}{SPACE}{BREAK}〚〛]")
_ODD_SPACE = re.compile(r"[^\S \t\n]")
_TELLING_SPACES = re.compile(r"^ +| +$| {2,}", re.MULTILINE)


class Stretch(NamedTuple):
    """A run that is the same on both sides or is not, by its place in each."""

    same: bool
    old: slice
    new: slice


class Side(NamedTuple):
    """One side of a change, marked, and the numbers of its first and last line."""

    text: str
    first: int
    last: int


def replacements(value: dict[str, Any]) -> dict[str, str]:
    """The key of each text that another one replaces, and that other's key."""
    pairs: dict[str, str] = {}
    taken: set[str] = set()
    for key in filter(_after_keys, value):
        for other in _after_keys(key):
            old, new = value[key], value.get(other)
            if type(old) is str and type(new) is str and old != new and taken.isdisjoint((key, other)):
                pairs[key] = other
                taken |= {key, other}
    return pairs


def edits_in_place(value: dict[str, Any], before: str, after: str) -> bool:
    """Whether this is an editor's search and replace, so that what both sides share is in the file already.

    Any other tool may write all of the after, and ignore a before that the agent made up.
    """
    return before in _SOUGHT and all(
        key in (before, after, "file_path", "filePath", "path")
        or isinstance(part, bool)
        or (key, part) == ("command", "str_replace")
        for key, part in value.items()
    )


@lru_cache(maxsize=1024)
def _after_keys(key: str) -> tuple[str, ...]:
    """What the after may be called, if this is the key of a before."""
    if not (found := _BEFORE.search(key)):
        return ()
    words = _AFTER[found[0].lower()]
    return tuple(
        key[: found.start()] + (w if found[0].islower() else w.title()) + key[found.end() :] for w in words
    )


def first_change(before: str, after: str) -> tuple[str, str]:
    """Both texts from the line in which they first differ, or from a little before, to that line's end."""
    from rapidfuzz.distance import Prefix

    at = Prefix.similarity(before, after)
    start = max(before.rfind("\n", 0, at) + 1, at - 15)
    old, new = (text[start : at + 30].partition("\n")[0].strip() for text in (before, after))
    return old, new


def hunks(before: str, after: str) -> Iterator[tuple[Side, Side]]:
    """Each group of changes, with a little of what surrounds it."""
    old, new = _LINE.findall(before), _LINE.findall(after)
    for group in _groups(_compare(old, new)):
        pieces = []
        for same, was, now in group:
            if same:
                pieces.append((True, "".join(old[was]), ""))
            else:
                pieces += _by_word("".join(old[was]), "".join(new[now]))
        left, right = _marked(pieces)
        first, last = group[0], group[-1]
        yield Side(left, first.old.start + 1, last.old.stop), Side(right, first.new.start + 1, last.new.stop)


def _compare(old: Sequence[str], new: Sequence[str]) -> list[Stretch]:
    """Line up two lists. Parts with a hidden value never count as the same, since the value may differ."""
    from rapidfuzz.distance import LCSseq, Postfix, Prefix

    # The library compares hashes, so it gets numbers that cannot collide.
    numbers, fresh = dict[str, int](), count()
    a, b = (
        [next(fresh) if _MASKED.search(part) else numbers.setdefault(part, next(fresh)) for part in side]
        for side in (old, new)
    )
    head = Prefix.similarity(a, b)
    tail = Postfix.similarity(a[head:], b[head:])
    if max(len(a), len(b)) - head - tail <= MOST_COMPARED:
        equal = [(block.a, block.b, block.size) for block in LCSseq.editops(a, b).as_matching_blocks()]
    else:
        equal = [(0, 0, head), (len(a) - tail, len(b) - tail, tail)]
    stretches, i, j = [], 0, 0
    for at, to, size in [*equal, (len(a), len(b), 0)]:
        if (at, to) != (i, j):
            stretches.append(Stretch(False, slice(i, at), slice(j, to)))
        i, j = at + size, to + size
        if size:
            stretches.append(Stretch(True, slice(at, i), slice(to, j)))
    return stretches


def _groups(stretches: list[Stretch]) -> Iterator[list[Stretch]]:
    """Changes that are close together, with their context."""
    group: list[Stretch] = []
    for at, stretch in enumerate(stretches):
        same, old, new = stretch
        size, last = old.stop - old.start, at == len(stretches) - 1
        if not same or (group and not last and size <= 2 * CONTEXT + 1):
            group.append(stretch)
            continue
        kept = min(size, CONTEXT)
        if group:
            yield [
                *group,
                Stretch(True, slice(old.start, old.start + kept), slice(new.start, new.start + kept)),
            ]
        group = (
            []
            if last
            else [Stretch(True, slice(old.stop - kept, old.stop), slice(new.stop - kept, new.stop))]
        )
    if group:
        yield group


def _by_word(before: str, after: str) -> list[tuple[bool, str, str]]:
    """Changed lines as pieces: whether each is the same, and its text on each side."""
    old, new = _WORD.findall(before), _WORD.findall(after)
    pieces: list[tuple[bool, str, str]] = []
    for same, was, now in _compare(old, new):
        left, right = "".join(old[was]), "".join(new[now])
        if (
            not same
            and len(pieces) > 1
            and len(pieces[-1][1]) < 3
            and len(pieces[-2][1] + pieces[-2][2]) < 2000
        ):
            # A space or a comma that two changes share by chance would only break them up.
            between, (_, earlier_left, earlier_right) = pieces.pop()[1], pieces.pop()
            left, right = earlier_left + between + left, earlier_right + between + right
        pieces.append((same, left, right))
    return pieces


def _marked(pieces: list[tuple[bool, str, str]]) -> tuple[str, str]:
    left, right, same_text = list[str](), list[str](), ""
    for same, was, now in pieces:
        if same:
            same_text += was
            continue
        shared = _unchanged(same_text, after_change=bool(left), before_change=True)
        left += [shared, _changed(was)]
        right += [shared, _changed(now)]
        same_text = ""
    end = _unchanged(same_text, after_change=True, before_change=False)
    return ("".join(left) + end).removesuffix("\n"), ("".join(right) + end).removesuffix("\n")


def _unchanged(text: str, after_change: bool, before_change: bool) -> str:
    parts = [text]
    if len(text) > NEAR * (1 + after_change + before_change):
        parts = [text[:NEAR] * after_change, text[-NEAR:] * before_change]
    return GAP.join(_unreserved(readable(part)) for part in parts)


def _changed(text: str) -> str:
    """Changed text in brackets, with all of its white space in sight."""
    text = unlike_marks(text)
    if not text.isascii():
        text = re.sub(r"\w+", lambda word: word[0] + mixed_scripts(word[0]), text)
    text = _unreserved(spelling_intact(text))
    text = _ODD_SPACE.sub(lambda space: spelt_out(space[0]), text)
    text = _TELLING_SPACES.sub(lambda spaces: SPACE * len(spaces[0]), text)
    text = text.replace("\t", TAB).replace("\n", f"{BREAK}\n")
    return f"{OPEN}{text[:-1]}{CLOSE}\n" if text.endswith("\n") else f"{OPEN}{text}{CLOSE}"


def _unreserved(text: str) -> str:
    return _RESERVED.sub(lambda mark: spelt_out(mark[0]), text)
