"""Patterns for commands and paths, read in two ways: what a text surely is, and what it may be.

Both take time in proportion to the length of the text.
"""

import posixpath
import re
import unicodedata
from functools import lru_cache
from itertools import product

MAX_VALUE = 2000
# Some shell expands = or @ at the start of a word, and ~ unless it follows a letter or a digit.
_PLAIN = r"[\w./+:,-]|(?<=[^ ])[=@]|(?<=\w)~"
_WORDS = re.compile(rf"(?:{_PLAIN}| )*+", re.ASCII)
_PATH = re.compile(rf"(?:{_PLAIN})*+", re.ASCII)
_NAME = re.compile(r"(?:[\w.+-]|(?<=[^ ])=)*+", re.ASCII)
_LAST_NAME = re.compile(r"(?:[\w./+-]|(?<=[^ ])=)*+", re.ASCII)
_STEP_UP = re.compile(r"(?<!/\.)\.\.(?![\w.])", re.ASCII)
"""Two dots that could be a step up a path, which those in ``main..dev`` and ``./...`` cannot."""
_WILDCARD = re.compile(r"( \*\*(?= |\Z)|\A\*\* |(?<![^ /])\*\*/|\*\*?)")

Step = str | re.Pattern[str]


def surely(text: str, pattern: str) -> bool:
    """Whether the whole text fits the pattern, with nothing but plain words in place of its stars."""
    if "@" in pattern and " " not in pattern and text.isascii():
        text, pattern = text.lower(), pattern.lower()
    if "*" not in pattern:
        return text == pattern
    if pattern == "*" or not text:
        return bool(text)
    fits = len(text) <= MAX_VALUE and any(_follows(text, steps) for steps in _readings(pattern))
    return fits and not _STEP_UP.search(text)


def surely_any(text: str, patterns: list[str]) -> bool:
    """Whether the text `surely` fits one of the patterns."""
    return any(surely(text, pattern) for pattern in _by_initial(tuple(patterns), text[:1].lower()))


@lru_cache(maxsize=4096)
def _by_initial(patterns: tuple[str, ...], initial: str) -> list[str]:
    return [pattern for pattern in patterns if pattern[:1].lower() in (initial, "*", " ")]


@lru_cache(maxsize=4096)
def _readings(pattern: str) -> list[list[Step]]:
    """The pattern as steps, with and without each ``**`` that may stand for no word or no folder."""
    wildcards: dict[str, list[list[Step]]] = {
        " **": [[" ", _WORDS], []],
        "** ": [[_WORDS, " "], []],
        "**/": [[_PATH, "/"], []],
        "**": [[_WORDS if pattern == "**" else _PATH]],
        "*": [[_NAME]],
    }
    parts = list(filter(None, _WILDCARD.split(pattern)))
    choices = [wildcards.get(part, [[part]]) for part in parts]
    if parts[-1] == "*":
        choices[-1] = [[_LAST_NAME]]
    return [[step for steps in chosen for step in steps] for chosen in product(*choices)]


def _follows(text: str, steps: list[Step]) -> bool:
    """Follows every way through the text at once, so that no place is tried twice for one step."""
    places = [0]
    for step in steps:
        if isinstance(step, str):
            places = [at + len(step) for at in places if text.startswith(step, at)]
        else:
            starts, places = places, []
            for at in starts:
                if (not places or at > places[-1]) and (run := step.match(text, at)):
                    places += range(at, run.end() + 1)
        if not places:
            return False
    return places[-1] == len(text)


_QUOTING = re.compile(r"\\\r?\n|\$?[\"']|[\\\xad\u200b-\u200f\u2060\ufeff]")
_TOKEN = re.compile(r"[;&|()<>`{}$=,]|[^;&|()<>`{}$=,\s]+")
_OPTIONS = re.compile(r"-[a-z]+")
MAX_JOINED_OPTIONS = 3
"""A pattern's ``-rf`` is two options, and its ``-delete`` is one."""


class Mentions:
    """Every word that a shell or a file system could find in a text."""

    def __init__(self, text: str) -> None:
        text = _unquoted(text)
        self._empty = not text.strip()
        words = ["".join(text.split())]
        for chunk in text.split():
            words += dict.fromkeys([chunk, *_TOKEN.findall(chunk)])
        # One spelling to a line, each after a slash, so that a name is found with or without its folder.
        self._lines = "".join(f"/{spelling}\n" for word in words for spelling in _spellings(word))

    def include(self, pattern: str) -> bool:
        """Whether the pattern's first word is there, and after it all its others, in any order."""
        if self._empty or not pattern:
            return self._empty and not pattern
        if not (words := _sought(pattern)):
            return True
        first = words[0].search(self._lines)
        return first is not None and all(word.search(self._lines, first.start()) for word in words[1:])


def _unquoted(text: str) -> str:
    return _QUOTING.sub("", unicodedata.normalize("NFKC", text).casefold())


def _spellings(word: str) -> list[str]:
    if _OPTIONS.fullmatch(word):
        return [word, *(f"-{letter}" for letter in dict.fromkeys(word[1:]))]
    path = posixpath.normpath(word)
    # Enough steps up lead to the root, from anywhere.
    path = posixpath.normpath(f"/{path}") if path.startswith("..") else path
    return list(dict.fromkeys([word, word.rstrip(".:!?"), path, f"{path}/"]))


@lru_cache(maxsize=4096)
def _sought(pattern: str) -> list[re.Pattern[str]]:
    words: list[str] = []
    for word in _TOKEN.findall(_unquoted(pattern)):
        if _OPTIONS.fullmatch(word) and len(word) <= MAX_JOINED_OPTIONS + 1:
            words += (f"-{letter}" for letter in word[1:])
        elif word.strip("*"):
            words.append(posixpath.normpath(word).replace("**/", "*"))
    return [re.compile(f"^{_any_text(f'*/{word}')}$", re.MULTILINE) for word in words]


def is_named(name: str, pattern: str) -> bool:
    """Whether a gate's name fits a pattern. A star is any text, so that no spelling reaches a laxer gate."""
    return (
        re.fullmatch(_any_text(pattern), name, re.DOTALL) is not None if "*" in pattern else name == pattern
    )


@lru_cache(maxsize=4096)
def _any_text(pattern: str) -> str:
    """A regular expression in which each of the pattern's stars is any text."""
    first, *later = map(re.escape, pattern.split("*"))
    # Each star but the last takes the first place that fits, and is never tried again.
    return first + "".join([f"(?>.*?{text})" for text in later[:-1]] + [f".*{text}" for text in later[-1:]])
