"""Text as a reviewer reads it: correct spelling intact, and whatever could mislead the eye marked."""

import re
import unicodedata
from functools import cache
from typing import TYPE_CHECKING, NamedTuple

from sayso_core.text import spelt_out, visible

if TYPE_CHECKING:
    from regex import Pattern

_OUR_MARK = re.compile(r"\[(?=U\+[0-9A-F]{4,6}\]|mixed scripts)")
# Libraries that strip colours also strip or obey cursor movements, which must stay visible.
_COLOUR = re.compile(r"\x1b\[[0-9;:]{0,40}m")
_COMMON_DOMAIN = re.compile(r"@|^www\.|\.(?:com|org|net|gov|edu|io|co|app|dev|ai)(?:\.|$)", re.IGNORECASE)
_LONGEST_ADDRESS = 320


class _Unicode(NamedTuple):
    joiner: "Pattern[str]"
    address: "Pattern[str]"
    latin: "Pattern[str]"
    other_letter: "Pattern[str]"


@cache
def _unicode() -> _Unicode:
    """Patterns over Unicode's properties. They are made on first use, which ASCII text never causes."""
    import regex

    before, after = r"[\p{jt=D}\p{jt=L}]\p{Mn}{0,4}", r"\p{Mn}{0,4}[\p{jt=D}\p{jt=R}]"
    consonant, virama = r"\p{InSC=Consonant}\p{Mn}?", r"\p{ccc=Virama}"
    joiners = [
        rf"(?<={before})\u200c(?={after})",  # Parts letters that would join, as in Persian.
        rf"(?<={before})\u200d(?!{after})",  # Gives a last letter its joining form.
        rf"(?<={consonant}{virama})[\u200c\u200d]",  # Chooses the form of an Indic conjunct.
        rf"(?<={consonant})[\u200c\u200d](?={virama})",
        r"(?<=[\p{Mongolian}&&\p{L}])[\u180b-\u180f]",
        r"(?<=\p{Han})[\U000e0100-\U000e0107]",  # Chooses the form of a character, as in Japanese names.
    ]
    # These scripts put no space between a sentence and an address in it, and look nothing like Latin.
    unspaced = "".join(
        rf"\p{{scx={name}}}"
        for name in ("Han", "Hira", "Kana", "Hang", "Bopo", "Thai", "Laoo", "Khmr", "Mymr")
    )
    return _Unicode(
        regex.compile(f"({'|'.join(joiners)})", regex.V1),
        regex.compile(r"(?<![\w+-])[\w+-]++(?:[.@][\w+-]++)++"),
        regex.compile(r"\p{Latin}"),
        regex.compile(rf"[\p{{L}}--[\p{{Latin}}\p{{Lm}}{unspaced}]]", regex.V1),
    )


def readable(text: str) -> str:
    """Like `visible`, but it keeps joiners that spelling needs, and marks addresses that mix scripts.

    Apply it once, to the original: it also marks text that imitates its marks.
    """
    if "[" in text:
        text = unlike_marks(text)
    # Our own separator is the only other character on most cards.
    if text.isascii() or text.replace("·", "").isascii():
        return text if text.isprintable() else visible(text)
    return spelling_intact(_unicode().address.sub(lambda found: _address(found[0]), text))


def spelling_intact(text: str) -> str:
    """Like `visible`, but a joiner that changes how its neighbours look stays as it is."""
    parts = [text] if text.isascii() else _unicode().joiner.split(text)
    parts[::2] = map(visible, parts[::2])
    return "".join(parts)


def readable_line(text: str) -> str:
    """Like `readable`, for places where a line break could pass for something of ours."""
    if text.isascii() and text.isprintable() and "[" not in text:
        return text
    return readable(text).replace("\r", "[U+000D]").replace("\n", "[U+000A]")


def unlike_marks(text: str) -> str:
    """Spell out the bracket of anything that reads like one of our marks."""
    return _OUR_MARK.sub(spelt_out("["), text)


def mixed_scripts(word: str) -> str:
    """The mark to put after a word that mixes scripts, and nothing for any other."""
    if word.isascii():
        return ""
    letters: dict[str, list[str]] = {}
    for letter in dict.fromkeys(_unicode().other_letter.findall(word)):
        letters.setdefault(unicodedata.name(letter, "other").split()[0].title(), []).append(letter)
    if len(letters) + bool(_unicode().latin.search(word)) < 2:
        return ""
    named = (f"{script} {''.join(found[:8])}" for script, found in list(letters.items())[:3])
    return f" [mixed scripts: {', '.join(named)}]"


def _address(text: str) -> str:
    """A domain or address with its mark. A file's name may have one script before the dot and one after."""
    if text.isascii():
        return text
    suspect = _COMMON_DOMAIN.search(text) or len(text) > _LONGEST_ADDRESS
    return text + mixed_scripts(text) if suspect or any(map(mixed_scripts, text.split("."))) else text


def without_colours(text: str) -> tuple[str, int]:
    """Text without its terminal colour codes, and how many it had."""
    return _COLOUR.subn("", text) if "\x1b" in text else (text, 0)
