"""The gates file's patterns, matched in time that grows only with the length of the value."""

import re
from functools import lru_cache

from sayso_core.change import Change
from sayso_core.masks import MASK, PLAIN_RUN
from sayso_core.people.groups import is_group, is_member
from sayso_core.policy.words import surely

_STAR = r"[\w.+'=-]{0,128}"
"""A star stands for one word: it cannot swallow a second address, another host or a step up a path."""


def matches(value: str, patterns: list[str], plain_masks: bool = False) -> bool:
    """Whether the whole value fits one of an allowlist's patterns."""
    # Only a final star can take a mask: nothing else in a pattern fits both of these signs.
    texts = [MASK.sub(sign, value) for sign in "/~"] if plain_masks else [value]
    return any(
        # Here ** is only two stars, but in a command it must take no more than it does in a tier.
        all(map(_compile(pattern).fullmatch, texts)) and (" **" not in pattern or surely(value, pattern))
        for pattern in patterns
    )


@lru_cache(maxsize=4096)
def _compile(pattern: str) -> re.Pattern[str]:
    if pattern == "*":
        return re.compile(".+", re.DOTALL)
    first, *later = map(re.escape, pattern.removesuffix("*").split("*"))
    # Each star but the last takes the first place that fits and is never tried again: a later place would
    # leave the stars after it no better off.
    stars = [f"(?>{_STAR}?{text})" for text in later[:-1]] + [_STAR + text for text in later[-1:]]
    guard = r"(?!.*\.\.)" if "*" in pattern else ""
    body = guard + first + "".join(stars) + (PLAIN_RUN if pattern.endswith("*") else "")
    return re.compile(body, re.ASCII | (re.IGNORECASE if "@" in pattern else 0))


def names(change: Change, patterns: list[str], party: str) -> bool:
    """Whether patterns for people take in a group or a person: by name, or as a member of a group in them."""
    if matches(party, patterns) if not is_group(party) else party in patterns or "*" in patterns:
        return True
    return not is_group(party) and any(is_member(change, name, party) for name in patterns if is_group(name))
