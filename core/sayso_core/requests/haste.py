"""Whether a person approved faster than anyone could have read the request."""

from collections.abc import Iterable
from typing import NamedTuple

from sayso_core.protocol.ask import Ask

GLANCE, READING_SPEED = 2, 100
"""Nobody takes in a card in fewer seconds, or reads more characters a second (about 1,000 words a minute)."""


class Answered(NamedTuple):
    """One vote of one person."""

    at: float
    reading: float
    """The least time that its request takes to read."""
    unhurried: bool
    """It is an approval, and its card had been there for long enough."""


def reading_time(ask: Ask) -> float:
    return max(GLANCE, (len(ask.title) + len(ask.target or "") + len(str(ask.payload or ""))) / READING_SPEED)


def rushed(answers: Iterable[Answered]) -> int:
    """How many approvals of cards that had waited came too soon after the same person's previous answer.

    The votes of one click, such as a page of a batch, share the time since the answer before it.
    """
    count, previous, left = 0, float("-inf"), 0.0
    for at, reading, unhurried in sorted(answers):
        left = (left if at == previous else at - previous) - reading
        count, previous = count + (unhurried and left < 0), at
    return count
