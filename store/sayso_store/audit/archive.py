"""Moving old entries of the audit log to files. Nothing else trims the log."""

import os
from collections.abc import Mapping
from datetime import UTC, datetime
from pathlib import Path

from sayso_core.stored import encode
from sayso_core.text import DAY
from sayso_store.audit.log import (
    ARCHIVED,
    FIRST,
    File,
    Id,
    Log,
    Logged,
    before,
    live,
    newest,
    open_log,
    read_id,
    write_id,
)
from sayso_store.audit.verify import verify
from sayso_store.connection import Connection, Script, StoreError
from sayso_store.soundness import LOG

DRAFT = ".draft"

# ARGV: the last id to remove, and the one after it.
_TRIM = Script(f"""
redis.call('SET', '{ARCHIVED}', ARGV[1])
return redis.call('XTRIM', '{LOG}', 'MINID', ARGV[2])
""")


async def archive(
    redis: Connection, keys: Mapping[bytes, bytes] | None, folder: Path, until: float, wait: bool = True
) -> int:
    """Move the entries from before `until`, and count them. Running it again finishes an interrupted run.

    Given `keys`, it moves nothing unless the whole log verifies. Without, damage is archived as it is.
    """
    with open_log(redis, folder, alone=True, wait=wait) as log:
        if await log.lacks(log.archived, before(until)):
            raise StoreError(
                f"Earlier entries were archived to files that are not in {folder}. Use their folder."
            )
        try:
            drafts = await _write(log, folder, before(until))
            if keys and (problems := (await verify(Log(redis, log.files + drafts), keys)).problems):
                raise StoreError(
                    f"Nothing was archived, because the log does not verify. {problems[0]} "
                    "Once you know why, --damaged archives it as it is."
                )
            for draft in drafts:
                log.files.append(draft._replace(path=draft.path.rename(draft.path.with_suffix(".jsonl"))))
                sync_folder(folder)
        finally:
            remove_drafts(folder)
        # An interrupted run may have renamed a file without syncing, and the folder itself may be new.
        sync_folder(folder)
        sync_folder(folder.resolve().parent)
        return sum([await _trim(redis, file) for file in log.files])


async def oldest(redis: Connection) -> float | None:
    """The time of the oldest entry that is still in Redis."""
    found = await redis.call("XRANGE", LOG, "-", "+", "COUNT", 1)
    return read_id(found[0][0].decode())[0] / 1000 if found else None


async def _write(log: Log, folder: Path, last: Id) -> list[File]:
    """Write the entries up to `last` to drafts, one for each UTC day, so that a query opens few files."""
    drafts: list[File] = []
    after = log.archived
    # The newest entry now, or a busy bot could keep this going for ever.
    last = min(last, await newest(log.redis, last))
    while after < last:
        [(first, _)] = await log.redis.call("XRANGE", LOG, f"({write_id(after)}", "+", "COUNT", 1)
        day = read_id(first.decode())[0] // 1000 // DAY * DAY
        name = f"{datetime.fromtimestamp(day, UTC):%Y-%m-%d}_{write_id(after)}"
        path, end = folder / f"{name}{DRAFT}", after
        with open(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as file:
            async for page in live(log.redis, after, min(last, before(day + DAY))):
                file.writelines(map(line, page))
                end = read_id(page[-1].id)
            file.flush()
            os.fsync(file.fileno())
        drafts.append(File(after, end, path.rename(folder / f"{name}_{write_id(end)}{DRAFT}")))
        after = end
    return drafts


def line(entry: Logged) -> bytes:
    return encode(entry) + b"\n"


def remove_drafts(folder: Path) -> None:
    for left in folder.glob(f"????-??-??_*{DRAFT}"):
        left.unlink()


def sync_folder(folder: Path) -> None:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


async def _trim(redis: Connection, file: File) -> int:
    """Remove from Redis what this file holds, once each entry has been read back from it."""
    kept, count = file.entries(), 0
    async for page in live(redis, FIRST, file.last):
        for entry in page:
            # Both are in order, so the search goes on from where it last stopped.
            if entry not in kept:
                raise StoreError(f"{file.path} lacks the entry {entry.id}, which therefore stays in Redis.")
        count += len(page)
    if count:
        await _TRIM.run(redis, write_id(file.last), write_id((file.last[0], file.last[1] + 1)), durable=True)
    return count
