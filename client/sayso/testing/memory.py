"""A bot without Redis or a chat platform: the core rules over a dict."""

import asyncio
import threading
import time
from collections import deque
from collections.abc import AsyncGenerator, Callable, Iterator, Sequence
from contextlib import suppress
from functools import partial
from typing import Any, TypeVar, cast

from pydantic_core import from_json, to_json

from sayso_core.change import Change, Setup
from sayso_core.due import named, revisit
from sayso_core.people.groups import is_group
from sayso_core.protocol import messages
from sayso_core.protocol.decision import Decision, Reviewer
from sayso_core.requests.batches import Batch
from sayso_core.requests.coverage import group_as_reviewer
from sayso_core.requests.receive import pending, receive, withdraw
from sayso_core.requests.request import Request
from sayso_core.stored import encode
from sayso_core.transaction import apply

T = TypeVar("T")
AGENT = "test"
Move = Callable[[Change, Request], None]


class MemoryBot:
    """Runs the real transactions on a dict, and is the `Transport` through which its client reaches it."""

    def __init__(self) -> None:
        self.moves: deque[Move] = deque()
        """Scripted answers that wait for a request."""
        self.ids: dict[str, None] = {}
        self._records: dict[str, bytes] = {}
        self._lists: dict[str, dict[str, float]] = {"open": {}, "due:clock": {}}
        self._answers: dict[str, bytes] = {}
        self._feed: list[str] = []
        self._cursors: dict[str, int] = {}
        self._listeners: set[tuple[asyncio.AbstractEventLoop, asyncio.Queue[bytes]]] = set()
        self._lock = threading.RLock()

    def change(self, transaction: Callable[[Change], T]) -> T:
        with self._lock:
            change = Change(time.time(), Setup(), self._records.get)
            result = apply(change, transaction)
            for name, record in change.written.items():
                if record:
                    self._records[name] = encode(record)
                if isinstance(record, Request):
                    self.ids[record.id] = None
                scores = record.lists() if isinstance(record, Request | Batch) else {}
                for listed, members in self._lists.items():
                    if listed in scores:
                        members[name] = scores[listed]
                    else:
                        members.pop(name, None)
            for (_, id), answer in change.answers.items():
                self._answers.pop(id, None)
                if answer is not None:
                    self._publish(id, to_json(answer))
                if isinstance(answer, Decision) and not (answer.error or id in change.amended):
                    self._feed.append(id)
            return result

    def _publish(self, id: str, answer: bytes) -> None:
        self._answers[id] = answer
        for loop, queue in self._listeners:
            with suppress(RuntimeError):
                loop.call_soon_threadsafe(queue.put_nowait, id.encode() + b" " + answer)

    def requests(self) -> list[Request]:
        return self.change(lambda change: change.all(Request, self.ids))

    def advance(self) -> None:
        """Fire the timers that are due, then give each waiting move to the oldest open request."""
        with self._lock:
            for name in [name for name, at in self._lists["due:clock"].items() if at <= time.time()]:
                self.change(partial(revisit, name=name, due="clock", caught_up=True))
            while self.moves and self._lists["open"]:
                self.change(lambda change: self.moves.popleft()(change, next(self._open(change))))

    def _open(self, change: Change) -> Iterator[Request]:
        return (cast(Request, named(change, name)) for name in self._lists["open"])

    async def send(self, message: bytes) -> None:
        parsed = messages.parse(message)

        def act(change: Change) -> None:
            if isinstance(parsed, messages.Command):
                receive(change, AGENT, parsed, change.now)
            else:
                receipt = messages.Receipt(data=self._query(change, parsed))
                change.answers[AGENT, messages.receipt_id(parsed.mid)] = receipt

        self.change(act)
        self.advance()

    def _query(self, change: Change, query: messages.Query) -> Any:
        waiting = self._open(change)
        if isinstance(query, messages.CancelRun):
            return sum(
                withdraw(change, r, "agent") for r in waiting if r.ask.run and r.ask.run.id == query.run
            )
        if isinstance(query, messages.ListPending):
            return {"requests": [pending(request) for request in waiting], "next": None}
        if isinstance(query, messages.AskReviewer):
            if is_group(query.email):
                return group_as_reviewer(change, query.email)
            return Reviewer(email=query.email, reachable=True, away=False, covered=True, reason="Scripted.")
        if query.ack:
            self._cursors[query.consumer] = int(query.ack.partition("-")[0])
        start = self._cursors.get(query.consumer, 0)
        found = enumerate(self._feed[start : start + query.count], start + 1)
        return [(f"{at}-0", from_json(self._answers.get(id, b"null"))) for at, id in found]

    async def read(self, ids: Sequence[str]) -> list[bytes | None]:
        self.advance()
        return [self._answers.get(id) for id in ids]

    async def bot_is_running(self) -> bool:
        self.advance()
        return True

    async def listen(self) -> AsyncGenerator[bytes | None, None]:
        listener = asyncio.get_running_loop(), asyncio.Queue[bytes]()
        with self._lock:
            self._listeners.add(listener)
        try:
            yield None
            while True:
                yield await listener[1].get()
        finally:
            with self._lock:
                self._listeners.discard(listener)

    async def close(self) -> None:
        pass
