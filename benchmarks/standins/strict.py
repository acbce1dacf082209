"""The sandbox itself, for where the platform's rules and rates are the point."""

import asyncio
import time
from contextlib import AsyncExitStack
from typing import Any

from benchmarks import company
from benchmarks.standins.reviewers import READ_FOR, Card, Reviewers
from sayso_core.views.clicks import TOO_SOON
from sayso_sandbox import Person, Sandbox
from sayso_sandbox.chat import Chat, Screen


class Strict(Reviewers):
    def __init__(self, stack: AsyncExitStack, platform: str) -> None:
        super().__init__(stack)
        self._platform = platform
        self._chat: Chat
        self._seen: set[str] = set()
        self._writes: list[tuple[float, bool]] = []

    async def listen(self, people: int) -> dict[str, str]:
        everyone = [Person(company.email(n), "Reviewer", (self._platform,)) for n in range(people)]
        sandbox = await self.stack.enter_async_context(Sandbox(everyone))
        self._chat = getattr(sandbox, self._platform)
        self._chat.watchers.append(self._saw)
        return dict(self._chat.settings())

    async def connect(self, url: str) -> None:
        self._chat.bot_url = url
        for email in self._chat.people if self._platform == "teams" else ():
            await self._chat.join(email)

    async def enforce(self, delay: float) -> None:
        self._chat.enforce_rates, self._chat.delay = True, delay
        self._chat.calls.clear()
        self._writes.clear()

    async def traffic(self) -> dict[str, Any]:
        """The calls by kind; and for each write that was let through, its time and whether it was a post."""
        if self._chat.rejected:
            raise RuntimeError(f"Calls broke the platform's rules: {self._chat.rejected[:3]}")
        return {"calls": self._chat.calls, "writes": self._writes}

    def _saw(self, screen: Screen) -> None:
        self._writes.append((time.monotonic(), screen.id not in self._seen))
        if screen.id in self._seen:
            self.saw_update(screen.owner, screen.id, screen.text.encode())
        else:
            self._seen.add(screen.id)
            self.saw_post(screen.owner, screen.id, screen.text.encode(), screen)

    def approve(self, card: Card) -> None:
        self.begin(self._press(card))

    async def _press(self, card: Card) -> None:
        outcome = await self._chat.press(card.content, "Approve")
        if not outcome.acknowledged:
            raise RuntimeError("A click was not acknowledged.")
        if TOO_SOON in outcome.notice + (outcome.screen.text if outcome.screen else ""):
            # A busy bot is late to note that the card is out. Its reader presses again, as they are told to.
            await asyncio.sleep(READ_FOR)
            card.clicked, card.clicks = time.monotonic(), card.clicks + 1
            await self._press(card)
        else:
            card.acknowledged = time.monotonic()
