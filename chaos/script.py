"""What happens to each request. Agents and reviewers work it out alike, from the seed."""

import random
import re
from typing import NamedTuple

PEOPLE = {f"{platform}{n}@example.com": platform for platform in ("slack", "teams") for n in range(20)}
CREDENTIALS = ("billing", "support")
"""The first uses Redis and the second HTTP. Each is held by two processes."""
PROCESSES = 4
GROUP = "@rota"


class Part(NamedTuple):
    """What the agents and the reviewer do about one request."""

    key: str
    author: str
    processes: list[int]
    """Who asks and claims. Where there are two, they race."""
    ending: str
    """``click``, ``cancel`` or ``expire``. A reviewer clicks in every case, sometimes too late."""
    presses: list[str]
    """The buttons that the reviewer presses, all at once."""
    delay: float
    to_group: bool
    """It is for the group, whose members change, and each one who gets a card presses."""


def part(seed: int, number: int) -> Part:
    dice = random.Random(f"{seed}:{number}")
    process = dice.randrange(PROCESSES)
    presses = [
        ["Approve"],
        ["Decline"],
        ["Approve", "Approve"],
        ["Approve", "Decline"],
        ["Decline", "Approve"],
    ]
    return Part(
        key=f"order-{number:06}",
        author=dice.choice(list(PEOPLE)),
        processes=[process, process ^ 1] if dice.random() < 0.25 else [process],
        ending=dice.choices(["click", "cancel", "expire"], [90, 5, 5])[0],
        presses=dice.choices(presses, [50, 15, 15, 10, 10])[0],
        delay=dice.uniform(0, 2),
        to_group=dice.random() < 0.1,
    )


def number_in(text: str) -> int | None:
    found = re.search(r"order-(\d{6})", text)
    return int(found[1]) if found else None
