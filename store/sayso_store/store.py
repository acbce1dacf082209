"""Records, changed by running a transaction and committing what it wrote."""

import asyncio
import logging
import os
import time
from collections import Counter, OrderedDict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TypeVar, cast

from redis.exceptions import ResponseError

from sayso_core.change import Change, Parsed, Setup
from sayso_core.policy.in_force import RulesInForce
from sayso_core.protocol.keys import PREFIX, queue
from sayso_core.requests.request import Request
from sayso_core.requests.rollback import Cause
from sayso_core.stored import encode
from sayso_store.audit.chain import Signer
from sayso_store.commit import COMMIT, DAMAGED, DONE, STALE, QueueEntry, Writes, list_key
from sayso_store.connection import Arg, CommitFailed, Connection, Script, StoreError
from sayso_store.locks import Locks
from sayso_store.recovery.repair import recover
from sayso_store.recovery.witness import FOLDER, Mark, Witness
from sayso_store.sizes import Sizes, Uncounted, uncounted
from sayso_store.soundness import EXAMINE, LOADING, unchanged

T = TypeVar("T")
Versions = dict[str, tuple[str, bytes | None]]
CACHE_BYTES = 8 * 1024 * 1024
SPARES, SPARE_BYTES = 256, 16 * 1024
"""How many parsed requests are kept for their next transaction, and the size of the largest."""
STORE_ID = PREFIX + "id"
"""Random, and kept by a backup. It tells an earlier state of this store from another store."""
_NAME_STORE = Script(f"return redis.call('SET', '{STORE_ID}', ARGV[1], 'NX', 'GET') or ARGV[1]")
HALF_RESTORED = "A restore is under way, or was interrupted. Wait for it, or run `sayso restore` again."

_RULES = RulesInForce().name


class Taken(Exception):
    """Another replica has already dealt with one of the queue entries."""


class _Damaged(Exception):
    """A commit was refused because the store has lost changes."""


@dataclass
class _Moved(Exception):
    """A commit was refused because records had moved."""

    written: str
    """One of them that it would have written, if any."""


def _explained(error: ResponseError) -> Exception:
    # A refusal to begin, as from a Redis that lacks its replicas, is an outage and passes.
    if "user_script" not in str(error):
        return error
    message = f"Redis failed in a commit: {error} Another program may have changed Sayso's keys."
    logging.getLogger("sayso").error("%s", message)
    return CommitFailed(message)


class Store:
    """The records in one Redis, with a cache of those that this process has used."""

    def __init__(self, redis: Connection, signer: Signer, setup: Setup) -> None:
        self.redis = redis
        self.signer = signer
        self.setup = setup
        self._cache: OrderedDict[str, tuple[str, bytes]] = OrderedDict()
        self._cached_bytes = 0
        self._spares: dict[str, Parsed] = {}
        self._offset = time.time() - time.monotonic()
        self._contended = Locks()
        self._arriving: Counter[str] = Counter()
        self._recovering, self._checks = asyncio.Lock(), 0
        self.witness = Witness()
        self._witnessed_on = 0
        """Which of the link's connections the witness's mark came over."""

    async def start(self, data_folder: Path | None = None) -> None:
        """Read Redis's time and the log's head. Given a data folder, take up what its witness last saw."""
        self.witness.close()
        self.witness = Witness(data_folder / FOLDER / await self._id() if data_folder else None)
        if await self.damage() == LOADING:
            raise StoreError(HALF_RESTORED)

    async def _id(self) -> str:
        id = await self.redis.call("GET", STORE_ID) or await _NAME_STORE.run(self.redis, os.urandom(8).hex())
        return bytes(id).hex()[:32]

    async def damage(self, durable: bool = False) -> str:
        """The `Cause` of a loss that has not been dealt with, or `LOADING`, or nothing."""
        checked = self.witness.mark
        found, head, id, time = await EXAMINE.run(self.redis, *checked, durable=durable)
        self.set_clock(time)
        self.signer.saw(head)
        if not found:
            self._saw(checked, head, id)
        return str(found.decode())

    async def check_log(self) -> None:
        """Make the store safe if it has lost changes. Commits check too, so this is for an idle process."""
        if await unchanged(self.redis, self.witness.mark.head):
            return
        checks = self._checks
        async with self._recovering:
            if checks != self._checks:
                # Every commit in flight meets the same damage, and one of them has dealt with it.
                return
            # A head that no replica has confirmed could be lost in a failover that loses nothing else.
            found = await self.damage(durable=True)
            if found == LOADING:
                raise StoreError(HALF_RESTORED)
            if found:
                self._cache.clear()
                self._cached_bytes = 0
                await recover(
                    self.redis, partial(self.change, checked=False), self.witness, cast(Cause, found)
                )
                _, head, id, _ = await EXAMINE.run(self.redis, *Mark())
                self.witness.saw(Mark(head.decode(), id.decode()))
            self._checks += 1

    def _saw(self, checked: Mark, head: bytes, id: bytes) -> None:
        # After a reconnect this may be another history, so it replaces only a mark that was found in it.
        if checked == self.witness.mark or self._witnessed_on == self.redis.connects:
            self._witnessed_on = self.redis.connects
            self.witness.saw(Mark(head.decode(), id.decode()))

    def now(self) -> float:
        """Redis's time, as of its last reply plus what has passed since."""
        return time.monotonic() + self._offset

    def set_clock(self, reply: Sequence[bytes]) -> None:
        self._offset = int(reply[0]) + int(reply[1]) / 1e6 - time.monotonic()

    async def change(
        self, transaction: Callable[[Change], T], entries: Sequence[QueueEntry] = (), checked: bool = True
    ) -> T:
        """Run the transaction until it has seen current records, and commit what it wrote.

        It starts from what this process last saw, taking any other record to be absent. That is usually
        right, which makes a change one trip to Redis. `entries` leave their queues in the same commit.
        """
        fresh: Versions = {}
        sizes: Sizes | None = None
        fought = ""
        while True:
            try:
                if not fought:
                    return await self._attempt(transaction, entries, fresh, checked, sizes)
                # Those that write one record take turns, or each round would let only one through.
                async with self._contended[fought]:
                    return await self._attempt(transaction, entries, fresh, checked, sizes)
            except _Moved as moved:
                fought = moved.written
            except Uncounted as needed:
                sizes = sizes or Sizes(self._arriving)
                await sizes.count(self.redis, needed.args)
            except _Damaged:
                await self.check_log()
                fresh, fought = {}, ""
            finally:
                if sizes:
                    sizes.forget()

    def peek(self) -> Change:
        """A change over the cached records, for reading only. They may be out of date."""
        return Change(self.now(), self.setup, lambda name: self._cache.get(name, ("", None))[1])

    async def fetch(self, names: Sequence[str]) -> None:
        """Bring records into the cache, which spares their transactions a first try that is bound to fail."""
        replies = await asyncio.gather(*(self.redis.call("HMGET", PREFIX + name, "v", "d") for name in names))
        for name, (version, document) in zip(names, replies, strict=True):
            self._remember(name, (version or b"").decode(), document)

    def spare(self, parsed: Parsed, needed_now: bool = False) -> None:
        """Give up a request as it was committed, so that one transaction need not parse it."""
        if (needed_now or len(parsed.document) <= SPARE_BYTES) and isinstance(parsed.record, Request):
            self._spares[parsed.record.name] = parsed
            if len(self._spares) > SPARES:
                del self._spares[next(iter(self._spares))]

    async def _attempt(
        self,
        transaction: Callable[[Change], T],
        entries: Sequence[QueueEntry],
        fresh: Versions,
        checked: bool,
        sizes: Sizes | None,
    ) -> T:
        """Run the transaction once and commit. Raises `_Moved` if what it read was out of date.

        `fresh` keeps what earlier attempts fetched, so that it can read more than the cache holds.
        Only recovery and an upgrade commit without having the store `checked` for damage.
        """
        guards: dict[str, str] = {}

        def read(name: str) -> bytes | None:
            guards[name], document = self._cache.get(name) or fresh.get(name) or ("", None)
            return document

        change = Change(self.now(), self.setup, read, sizes.of if sizes else uncounted, self._spares)
        version, failure = os.urandom(8).hex(), None
        try:
            result = transaction(change)
            if not (guards or entries or change.events or change.answers or change.written):
                return result
            if sizes:
                sizes.expect(change)
            # An agent must not act on an answer that a failover could still lose.
            writes = Writes(change, version, defer_wakes=self.redis.replicated)
            events = self.signer.sign(change.events)
            arguments: list[Arg] = [encode(writes.commands), len(change.events), *events, *writes.values]
            durable = bool(writes.commands or change.events)
            self.witness.note(change, read)
        except Uncounted:
            raise
        except Exception as error:
            # It may have tripped over records that were out of date, so that is checked before it counts.
            failure, arguments, entries, durable = error, ["[]", 0], (), False
        for name in change.hints:
            del guards[name]
        taken = encode([(queue(entry.agent), entry.id.decode()) for entry in entries])
        mark = self.witness.mark if checked else Mark("", "")
        try:
            reply = await COMMIT.run(
                self.redis, version, taken, *mark, encode(guards), *arguments, durable=durable
            )
        except ResponseError as error:
            raise _explained(error) from None
        self.set_clock(reply[1])
        if reply[0] == DAMAGED:
            raise _Damaged
        if reply[0] == STALE:
            written = ""
            for key, seen, document in reply[2:]:
                name = key.decode()
                written = name if name in change.written else written
                fresh[name] = seen.decode(), document
                self._remember(name, *fresh[name])
            raise _Moved(written)
        if reply[0] != DONE:
            raise Taken
        if failure:
            raise failure
        change.stored = writes.records
        for name, parsed in writes.records.items():
            self._remember(name, version, parsed.document if parsed else None)
        if len(reply) > 2:
            self.signer.saw(reply[2])
            if checked:
                self._saw(mark, *reply[2:])
        if writes.wakes:
            # If this fails, they find the answers when they next read.
            await asyncio.gather(
                *(self.redis.call("PUBLISH", *wake) for wake in writes.wakes), return_exceptions=True
            )
        return result

    def _remember(self, name: str, version: str, document: bytes | None) -> None:
        if old := self._cache.pop(name, None):
            self._cached_bytes -= len(old[1]) + 300
        if document is not None:
            if name == _RULES:
                self.witness.saw_rules(document)
            self._cache[name] = version, document
            self._cached_bytes += len(document) + 300
        while self._cached_bytes > CACHE_BYTES:
            self._cached_bytes -= len(self._cache.popitem(last=False)[1][1]) + 300

    async def names(
        self,
        listed: str,
        count: int = -1,
        low: float | str = "-inf",
        high: float | str = "+inf",
        newest: bool = False,
    ) -> list[str]:
        """The names of the records on a list, by score."""
        ends = (high, low, "BYSCORE", "REV") if newest else (low, high, "BYSCORE")
        return [
            name.decode()
            for name in await self.redis.call("ZRANGE", list_key(listed), *ends, "LIMIT", 0, count)
        ]

    async def count(self, listed: str, low: float | str = "-inf", high: float | str = "+inf") -> int:
        return int(await self.redis.call("ZCOUNT", list_key(listed), low, high))

    async def documents(self, names: Sequence[str]) -> list[bytes | None]:
        """Many records' JSON, for reading only. They stay out of the cache."""
        return list(await asyncio.gather(*(self.redis.call("HGET", PREFIX + name, "d") for name in names)))

    async def file(self, name: str) -> bytes | None:
        """An attachment's bytes, unless it has been purged."""
        data: bytes | None = await self.redis.call("GET", PREFIX + name)
        return data
