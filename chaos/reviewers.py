"""People who press the buttons, and press again only when they are shown that it did not work."""

import asyncio
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from chaos.script import number_in, part
from sayso_bot.reviewers.clicks import NOT_STORED
from sayso_bot.tasks import Tasks
from sayso_core.requests.rollback import WARNING
from sayso_sandbox import Sandbox
from sayso_sandbox.chat import Chat, Screen

TRIES = 120
PAUSED = "Nothing can be approved until"
NOT_A_MEMBER = "does not have you as a member"
"""They press again, since they may be one again before the request has moved on."""


@dataclass
class Press:
    key: str
    label: str
    result: str
    """``counted``, ``late`` (closed or moved), or ``failed`` (unacknowledged, or told to try again)."""


def _for_now(told: str) -> bool:
    """Whether a click was refused for a reason that may pass."""
    return NOT_A_MEMBER in told or PAUSED in told


class Reviewers:
    def __init__(self, sandbox: Sandbox, seed: int) -> None:
        self.tasks = Tasks()
        self.presses: list[Press] = []
        self.cards: dict[tuple[str, str, str], tuple[str, Screen]] = {}
        """By platform, owner and id: each card's key, and how it looks now."""
        self.exposed: Callable[[int], bool] = lambda number: False
        """Whether Redis may have lost that request, which is then asked again on a new card."""
        self._seed = seed
        self._seen: set[tuple[int, str, bool]] = set()
        for chat in (sandbox.slack, sandbox.teams):
            chat.watchers.append(partial(self._notice, chat))

    def _notice(self, chat: Chat, card: Screen) -> None:
        place = chat.name, card.owner, card.id
        number = number_in(self.cards[place][0] if place in self.cards else card.text)
        # Reminders and notices name the order too, but not who asked.
        if number is None or not (place in self.cards or "Asked by" in card.text):
            return
        mine = part(self._seed, number)
        self.cards[place] = mine.key, card
        # After a loss people are as careless as can be: they answer every new card, and heed no warning.
        asking = (
            number,
            card.owner + card.id if mine.to_group or self.exposed(number) else "",
            WARNING in card.text,
        )
        if asking not in self._seen and "Approve" in card.buttons:
            self._seen.add(asking)
            for label in mine.presses:
                self.tasks.start(self.press(chat, card, mine.key, label, mine.delay))

    async def press(self, chat: Chat, card: Screen, key: str, label: str, delay: float = 0) -> None:
        await asyncio.sleep(delay)
        for _ in range(TRIES):
            outcome = await chat.press(card, label)
            told = f"{outcome.notice} {outcome.screen.text if outcome.screen else ''}"
            if outcome.acknowledged and NOT_STORED not in told and not _for_now(told):
                self.presses.append(Press(key, label, "late" if "This request " in told else "counted"))
                return
            self.presses.append(Press(key, label, "failed"))
            await asyncio.sleep(0.5)
