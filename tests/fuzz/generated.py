"""Nearly right inputs, since those get furthest. `FUZZ=20 pytest tests/fuzz` tries 20 times as many."""

import asyncio
import os

from hypothesis import given, settings
from hypothesis import strategies as st

from world import ANA, BEN

SCALE = int(os.environ.get("FUZZ", "1"))


def examples(count):
    return settings(max_examples=count * SCALE)


async def for_all(count, strategy, check):
    """Hypothesis cannot await, so it runs in a thread and sends each example back to this loop."""
    loop = asyncio.get_running_loop()

    @examples(count)
    @given(strategy)
    def run(example):
        asyncio.run_coroutine_threadsafe(check(example), loop).result()

    await asyncio.to_thread(run)


def one(*values):
    return st.sampled_from(values)


PIECES = (
    "a",
    "1",
    "1.5",
    " ",
    "\n",
    "\0",
    "*",
    "&",
    "]",
    ".",
    '"',
    "²",
    "İ",
    "\u202e",
    "😀",
    "2030-01-31",
    "x y",
)
words = st.lists(one(*PIECES), min_size=1, max_size=3).map("".join)
texts = words | st.builds(str.__mul__, one(*PIECES), one(0, 74, 200, 299, 3001))
typed = texts | one("\ud800", "²@example.com", BEN, "0", "9" * 5000, "09:00", "9999-12-31", "a b\nc d")
numbers = one(0, 1, 2, -1, 1.5, 5e-324, 1e308, 2**63, 10**4000, float("inf"), float("nan"))
scalars = st.none() | st.booleans() | numbers | texts
names = one("a", "b", "text", "", "a[0]", "a[1]", "a.b", "k" * 299)
values = st.recursive(
    scalars,
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner, max_size=3),
    max_leaves=6,
)
emails = one(ANA, BEN, " Ben@Example.com", "İ" * 200 + "@example.com", "²@example.com", "é@example.com")
durations = numbers | one("4h", "1ms", "520w", "default", None)
choices = st.lists(words | numbers | st.booleans(), min_size=1, max_size=5)
OPTIONS = {
    "title": texts,
    "types": st.dictionaries(names, one("decimal", "date", "float", "uuid", "hidden", "x"), max_size=2),
    "editable": st.dictionaries(names, st.none() | choices, max_size=2),
    "choices": choices,
    "question": st.just(True),
    "reviewers": st.lists(emails, min_size=1, max_size=2),
    "quorum": numbers,
    "run": texts | st.fixed_dictionaries({"id": words, "url": texts, "case": words}),
    **dict.fromkeys(("author", "deputy"), emails),
    **dict.fromkeys(("target", "why", "reversal", "gate", "key"), texts),
    **dict.fromkeys(("expires_in", "remind_after", "valid_for"), durations),
}
options = st.lists(one(*OPTIONS).flatmap(lambda name: st.tuples(st.just(name), OPTIONS[name])), max_size=3)
payloads = st.dictionaries(names, words | st.lists(words, max_size=2) | values, max_size=3) | texts
asks = st.builds(
    lambda payload, more: {"title": "Refund", "author": ANA, "payload": payload} | dict(more),
    payloads,
    options,
)


def spoil(value, path, junk):
    if not path or not isinstance(value, dict | list) or not value:
        return junk
    copy = value.copy()
    key = list(value)[path[0] % len(value)] if isinstance(value, dict) else path[0] % len(value)
    copy[key] = spoil(value[key], path[1:], junk)
    return copy


paths = st.lists(st.integers(0, 11), min_size=1, max_size=5)


def spoilt(strategy):
    """The same JSON, half of the time with one part replaced by anything."""
    return strategy | st.builds(spoil, strategy, paths, values)
