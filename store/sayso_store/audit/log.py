"""Reading the audit log: the archive's files, and then the stream in Redis."""

import asyncio
import fcntl
import os
import re
from collections.abc import AsyncIterator, Callable, Iterator
from contextlib import contextmanager
from itertools import islice
from pathlib import Path
from typing import Any, NamedTuple

from msgspec import Struct
from msgspec.json import Decoder

from sayso_core.protocol.keys import PREFIX
from sayso_store.audit.chain import ERASED
from sayso_store.audit.content import SALT
from sayso_store.connection import Connection, StoreError
from sayso_store.soundness import LOG

ARCHIVED = PREFIX + "log-archived"
PAGE = 500
Event = dict[str, Any]
"""An event as it was logged. Its fields depend on its kind, and on the version that wrote it."""
Id = tuple[int, int]
"""An entry's stream id: Redis's time in milliseconds, and a counter."""
FIRST, LAST = (0, 0), (2**64 - 1, 2**64 - 1)
_FILE = re.compile(r"[\d-]+_(\d+-\d+)_(\d+-\d+)\.jsonl")
_read_event = Decoder(Event).decode


def read_id(text: str) -> Id:
    milliseconds, sequence = text.split("-")
    return int(milliseconds), int(sequence)


def write_id(id: Id) -> str:
    return "{}-{}".format(*id)


def of_kinds(*kinds: str) -> re.Pattern[str]:
    """Matches the body of an event of one of these kinds, which spares parsing the others."""
    return re.compile(rf'{{"at":"[^"]*","event":"({"|".join(kinds)})"')


def before(at: float) -> Id:
    """The highest id that is earlier than this time."""
    milliseconds = round(at * 1000)
    return (milliseconds - 1, LAST[1]) if milliseconds > 0 else FIRST


class Logged(Struct, frozen=True, forbid_unknown_fields=True, gc=False):
    """An entry as it is stored. Nothing in it can be trusted until it is verified."""

    id: str
    number: str
    previous: str
    """The running hash before it."""
    signature: str
    body: str

    @property
    def at(self) -> float:
        return read_id(self.id)[0] / 1000

    def readable(self) -> Event | None:
        """The event as it is stored, unless it is damaged."""
        try:
            return _read_event(self.body)
        except ValueError:
            return None

    def fields(self) -> Event:
        """The event as it was logged, or what an erasure has left of it."""
        if (event := self.readable()) is None:
            raise self._damaged()
        if event.pop(SALT, None) is None and ERASED in self.signature:
            event["erased"] = True
        return event

    def event(self) -> Event:
        """The event, with the entry's number and the id of the request or batch that it belongs to."""
        event = self.fields()
        if not self.number.isdecimal():
            raise self._damaged()
        return {
            "number": int(self.number),
            "correlation": event.get("request") or event.get("batch"),
            **event,
        }

    def _damaged(self) -> StoreError:
        return StoreError(f"The log's entry {self.id} is damaged. Run `sayso audit verify`.")


_read_line = Decoder(Logged).decode


class File(NamedTuple):
    """A file of the archive, with the entries whose ids are above `after`, up to `last`."""

    after: Id
    last: Id
    path: Path

    def entries(self) -> Iterator[Logged]:
        with self.path.open("rb") as lines:
            for at, line in enumerate(lines, 1):
                try:
                    entry = _read_line(line)
                    if not self.after < read_id(entry.id) <= self.last:
                        raise ValueError
                except ValueError:
                    raise StoreError(
                        f"Line {at} of {self.path} is damaged, or the file was renamed. Restore the file."
                    ) from None
                yield entry

    def pages(self, after: Id = FIRST, last: Id = LAST) -> Iterator[list[Logged]]:
        entries = self.entries()
        if after > self.after or last < self.last:
            entries = (entry for entry in entries if after < read_id(entry.id) <= last)
        while page := list(islice(entries, PAGE)):
            yield page


async def newest(redis: Connection, last: Id = LAST) -> Id:
    """The id of the log's latest entry up to `last`, or else of the latest that was archived."""
    found = await redis.call("XREVRANGE", LOG, write_id(last), "-", "COUNT", 1)
    return read_id(found[0][0].decode()) if found else await trimmed(redis)


async def trimmed(redis: Connection) -> Id:
    """The id of the last entry that has left Redis."""
    return read_id((await redis.call("GET", ARCHIVED) or b"0-0").decode())


async def live(redis: Connection, after: Id, last: Id) -> AsyncIterator[list[Logged]]:
    """Pages of the entries in Redis whose ids are above `after`, up to `last`."""

    def ask(after: Id) -> asyncio.Future[Any] | None:
        page = ("XRANGE", LOG, f"({write_id(after)}", write_id(last), "COUNT", PAGE)
        return asyncio.ensure_future(redis.call(*page)) if after < last else None

    coming = ask(after)
    try:
        while coming and (page := await coming):
            coming = ask(read_id(page[-1][0].decode()))
            # The call goes out now, so that Redis gathers the next page while the caller works on this one.
            await asyncio.sleep(0)
            yield [_logged(id, fields) for id, fields in page]
    finally:
        if coming:
            coming.cancel()


def _logged(id: bytes, fields: list[bytes]) -> Logged:
    if len(fields) != 8:
        return Logged(id.decode(), "", "", "", b" ".join(fields).decode(errors="replace"))
    _, number, _, previous, _, signature, _, body = fields
    try:
        return Logged(id.decode(), number.decode(), previous.decode(), signature.decode(), body.decode())
    except UnicodeError:
        return Logged(id.decode(), *[field.decode(errors="replace") for field in fields[1::2]])


class Log:
    """The whole audit log, in the archive and in Redis."""

    def __init__(self, redis: Connection, files: list[File]) -> None:
        self.redis = redis
        self.files = files
        self.on_page: Callable[[list[Logged]], None] = lambda page: None
        """Sees each page that is read, to show progress."""

    @property
    def archived(self) -> Id:
        return self.files[-1].last if self.files else FIRST

    async def pages(self, after: Id = FIRST, last: Id | None = None) -> AsyncIterator[list[Logged]]:
        """The entries whose ids are above `after`, up to `last` or else to the one that is now the latest."""
        last = last or max(self.archived, await newest(self.redis))
        for file in self.files:
            if file.last > after and file.after < last:
                for page in file.pages(after, last):
                    self.on_page(page)
                    yield page
        # After a crash in the middle of archiving, Redis still has entries that the files have too.
        async for page in live(self.redis, max(after, self.archived), last):
            self.on_page(page)
            yield page

    async def pick(self, ids: set[str]) -> list[Logged]:
        """The entries with these ids that can be found, in order."""
        ordered = sorted(map(read_id, ids))
        files = [file for file in self.files if any(file.after < id <= file.last for id in ordered)]
        found = [entry for file in files for entry in file.entries() if entry.id in ids]
        for id in (write_id(id) for id in ordered if id > self.archived):
            found += [_logged(*entry) for entry in await self.redis.call("XRANGE", LOG, id, id)]
        return found

    async def lacks(self, after: Id, last: Id) -> bool:
        """Whether some of this range was archived to files that are not here."""
        ends = [FIRST, *(file.last for file in self.files)]
        starts = [*(file.after for file in self.files), await trimmed(self.redis)]
        return any(max(end, after) < min(start, last) for end, start in zip(ends, starts, strict=True))


@contextmanager
def open_log(redis: Connection, folder: Path, alone: bool = False, wait: bool = True) -> Iterator[Log]:
    """Lock the archive's folder and give the log. Archiving has it `alone`, so nothing moves under a reader.

    Without `wait`, a folder that is in use raises `BlockingIOError`.
    """
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        held = os.open(folder, os.O_RDONLY)
        try:
            fcntl.flock(held, (fcntl.LOCK_EX if alone else fcntl.LOCK_SH) | (0 if wait else fcntl.LOCK_NB))
            names = filter(None, (_FILE.fullmatch(name) for name in os.listdir(folder)))
            yield Log(redis, sorted(File(read_id(n[1]), read_id(n[2]), folder / n[0]) for n in names))
        finally:
            os.close(held)
    except (BrokenPipeError, BlockingIOError):
        raise
    except OSError as error:
        raise StoreError(f"{error}. Check the folder {folder}, and that the disk has room.") from None
