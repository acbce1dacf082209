"""What every stand-in does: note when each card comes, click it, and note when it is closed."""

import asyncio
import gc
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine, Iterable
from contextlib import AsyncExitStack
from dataclasses import dataclass
from typing import Any

from aiohttp import web

from benchmarks import company

CLICK_AFTER = 0.02
READ_FOR = 1.2
"""Seconds before an approval with pacing on, which refuses one that comes within a second."""
PATIENCE = 100


@dataclass(slots=True)
class Card:
    where: str
    id: str
    content: Any
    posted: float
    clicked: float = 0
    clicks: int = 0
    acknowledged: float = 0
    redrawn: bool = False
    closed: float = 0


class Reviewers(ABC):
    def __init__(self, stack: AsyncExitStack) -> None:
        self.stack = stack
        self.cards: dict[str, Card] = {}
        self.bot_url = ""
        self._by_id: dict[tuple[str, str], Card] = {}
        self._others: dict[str, float] = {}
        self._tasks: set[asyncio.Task[None]] = set()
        self._errors: list[BaseException] = []

    @abstractmethod
    async def listen(self, people: int) -> dict[str, str]:
        """Start, and return the settings that point a bot here."""

    @abstractmethod
    def approve(self, card: Card) -> None:
        """Start pressing the card's Approve, without waiting."""

    async def open(
        self, people: int = 0, closing: str = "", click_again: float = 0, reads: bool = False
    ) -> dict[str, str]:
        """A card is closed once it is redrawn with the words `closing`. Without them, none is awaited."""
        self._closing, self._click_again = closing.encode(), click_again
        self._click_after = READ_FOR if reads else CLICK_AFTER
        settings = await self.listen(people)
        gc.freeze()
        return settings

    async def connect(self, url: str) -> None:
        self.bot_url = url

    async def serve(self, routes: Iterable[web.RouteDef]) -> str:
        app = web.Application()
        app.add_routes(routes)
        runner = web.AppRunner(app, access_log=None, shutdown_timeout=0.1)
        await runner.setup()
        self.stack.push_async_callback(runner.cleanup)
        await web.TCPSite(runner, "127.0.0.1", 0, backlog=1024).start()
        return f"http://127.0.0.1:{runner.addresses[0][1]}"

    def saw_post(self, where: str, id: str, text: bytes, content: Any) -> None:
        found = company.MARK.search(text)
        if found is None or (mark := found[0].decode()) in self.cards:
            self._others[where] = time.monotonic()
            return
        card = self.cards[mark] = self._by_id[where, id] = Card(where, id, content, time.monotonic())
        if mark.startswith("trip"):
            asyncio.get_running_loop().call_later(self._click_after, self._click, card)

    def saw_update(self, where: str, id: str, text: bytes) -> None:
        if card := self._by_id.get((where, id)):
            card.redrawn = True
            if self._closing and self._closing in text:
                card.closed, card.content = time.monotonic(), None

    def _click(self, card: Card) -> None:
        if card.clicks and (card.redrawn or card.clicks > 20):
            return
        card.clicks += 1
        card.clicked = card.clicked or time.monotonic()
        self.approve(card)
        if self._click_again:
            asyncio.get_running_loop().call_later(self._click_again, self._click, card)

    def begin(self, work: Coroutine[Any, Any, None]) -> None:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._ended)

    def _ended(self, task: asyncio.Task[None]) -> None:
        self._tasks.remove(task)
        if not task.cancelled() and (error := task.exception()):
            self._errors.append(error)
            task.get_loop().call_exception_handler({"message": "A click failed.", "exception": error})

    async def until(self, done: Callable[..., object], each: Iterable[Any] = (None,)) -> None:
        async with asyncio.timeout(PATIENCE):
            for item in each:
                while not (self._errors or done(item)):
                    await asyncio.sleep(0.01)
        if self._errors:
            raise self._errors[0]

    async def posted(self, marks: list[str]) -> list[float]:
        await self.until(self.cards.__contains__, marks)
        # Or the collector's walks over held cards would pass for the bot's latency.
        gc.freeze()
        return [self.cards[mark].posted for mark in marks]

    async def press(self, marks: list[str]) -> None:
        """Approve held cards, one after another."""
        for mark in marks:
            self._click(self.cards[mark])
            await asyncio.sleep(CLICK_AFTER)

    async def finished(self, marks: list[str], redraws: bool = True) -> dict[str, dict[str, float]]:
        cards = [self.cards[mark] for mark in marks]
        await self.until(lambda card: card.acknowledged, cards)
        if self._closing and redraws:
            await self.until(lambda card: card.closed, cards)
        facts = ("posted", "clicked", "clicks", "acknowledged", "closed")
        return {mark: {fact: getattr(self.cards[mark], fact) for fact in facts} for mark in marks}

    async def others(self, people: int) -> float:
        """Wait until so many have had a message that is no new card. Returns when the last came."""
        await self.until(lambda _: len(self._others) >= people)
        last = max(self._others.values())
        self._others.clear()
        return last
