"""A backup file: a ZIP of the store's copy, the audit archive and the generated audit key."""

import asyncio
import os
import shutil
import time
import zlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from tempfile import NamedTemporaryFile
from zipfile import ZIP_DEFLATED, BadZipFile, ZipFile

from hiredis import ProtocolError
from pydantic import BaseModel
from redis.exceptions import ResponseError

from sayso_bot.jobs.erasures import finish_due
from sayso_bot.settings import Settings
from sayso_bot.storage import AUDIT_KEY, open_redis, open_storage
from sayso_core.model import FORMAT
from sayso_core.policy.in_force import RulesInForce
from sayso_core.policy.pauses import Pause
from sayso_core.protocol.keys import ALIVE, PREFIX
from sayso_core.requests.pausing import pause_again
from sayso_store import agents
from sayso_store.audit.log import ARCHIVED, FIRST, LAST, Id, Log, open_log, read_id
from sayso_store.connection import Connection, StoreError
from sayso_store.fitness import FORMAT_KEY
from sayso_store.presence import WORKER_ALIVE
from sayso_store.private import owner_only, write_private
from sayso_store.recovery import backup
from sayso_store.recovery.repair import NO_SECRET
from sayso_store.soundness import LOADING, LOG_HEAD, RESTORED

ABOUT, STORE, ARCHIVE = "about.json", "store.resp", "archive/"


class About(BaseModel):
    """What a backup says of itself."""

    format: int
    at: float
    audit_key: str | None
    """The generated key. One from SAYSO_AUDIT_KEY is its operator's to keep."""
    archive_whole: bool


class Restored(BaseModel):
    at: float
    open: int
    agents: list[str]
    locked: list[str]
    """Agents whose secret in the backup had been revoked since."""
    replaced: Path | None
    """The backup of the store that was there."""


@contextmanager
def _whole_or_absent(path: Path) -> Iterator[Path]:
    """Yields a draft that only its owner can read, and that takes the place of `path` once it is on disk."""
    with NamedTemporaryFile(dir=path.parent, prefix=".sayso-", delete=False) as draft:
        try:
            yield Path(draft.name)
            os.fsync(draft.fileno())
            os.replace(draft.name, path)
        finally:
            Path(draft.name).unlink(missing_ok=True)


async def save(redis: Connection, settings: Settings, path: Path) -> About:
    """Write a backup of the store while it is in use."""
    if path.exists() and not _is_backup(path):
        raise StoreError(f"{path} exists and is not a Sayso backup, so it is left alone. Name another file.")
    key = None if settings.sayso_audit_key else settings.folder / AUDIT_KEY
    with open_log(redis, settings.archive_folder) as log:
        try:
            with _whole_or_absent(path) as draft, ZipFile(draft, "w", ZIP_DEFLATED, compresslevel=1) as zip:
                return await _fill(zip, log, key)
        except OSError as error:
            raise StoreError(f"Cannot write {path} ({error.strerror}). Check the folder and disk.") from None


def _is_backup(path: Path) -> bool:
    """Whether a file is a backup or is empty, as from `mktemp`, and so may be written over."""
    try:
        if path.is_file() and not path.stat().st_size:
            return True
        with ZipFile(path) as zip:
            return STORE in zip.namelist()
    except (OSError, BadZipFile):
        return False


async def _fill(zip: ZipFile, log: Log, key: Path | None) -> About:
    with zip.open(STORE, "w", force_zip64=True) as out:
        at = await backup.dump(log.redis, out)
    for file in log.files:
        zip.write(file.path, ARCHIVE + file.path.name)
    about = About(
        format=await log.redis.call("GET", FORMAT_KEY) or FORMAT,
        at=at,
        audit_key=key.read_text() if key and key.exists() else None,
        archive_whole=not await log.lacks(FIRST, LAST),
    )
    zip.writestr(ABOUT, about.model_dump_json())
    return about


async def restore(settings: Settings, path: Path) -> Restored:
    """Replace the store with a backup, having checked the file and saved what is there."""
    about, sample = _read(settings, path)
    async with open_redis(settings, start_afresh=True) as (redis, _, _):
        await _check_stopped(redis)
        try:
            await backup.try_out(redis, sample)
        except ResponseError as error:
            raise StoreError(
                f"This Redis does not take the backup ({error}). It must be a primary, and no older than the "
                "Redis that was backed up. Nothing was changed."
            ) from None
        replaced, pauses = await _save_replaced(redis, settings), await _pauses(redis)
        with open_log(redis, settings.archive_folder, alone=True) as log, ZipFile(path) as zip:
            await backup.load(redis, zip.open(STORE))
            elsewhere = None if about.archive_whole else await redis.call("GET", ARCHIVED)
            _replace_archive(
                zip, log, settings.archive_folder, read_id(elsewhere.decode()) if elsewhere else FIRST
            )
            if about.audit_key:
                write_private(owner_only(settings.folder) / AUDIT_KEY, about.audit_key)
        await backup.finish(redis, about.at)
        async with open_storage(settings) as storage:
            await storage.store.check_log()
            for pause in pauses:
                await storage.store.change(partial(pause_again, lost=pause))
            await finish_due(storage.transactions, settings, wait=True)
            await agents.restore(storage.store, known := await agents.everyone(storage.store))
            return Restored(
                at=about.at,
                open=await storage.store.count("open"),
                agents=[agent.id for agent in known if agent.secret_hash != NO_SECRET],
                locked=[agent.id for agent in known if agent.secret_hash == NO_SECRET],
                replaced=replaced,
            )


def _read(settings: Settings, path: Path) -> tuple[About, bytes]:
    """Check every byte of a backup. Returns what it says of itself, and one of its values."""
    try:
        with ZipFile(path) as zip, zip.open(STORE) as source:
            if zip.testzip():
                raise BadZipFile
            about, sample = About.model_validate_json(zip.read(ABOUT)), backup.check(source)
    except OSError as error:
        raise StoreError(f"Cannot read {path} ({error.strerror}). Nothing was changed.") from None
    except (BadZipFile, EOFError, KeyError, ProtocolError, ValueError, zlib.error):
        raise StoreError(f"{path} is damaged, or not from `sayso backup`. Nothing was changed.") from None
    if about.format > FORMAT:
        raise StoreError(f"A later version of Sayso wrote {path}. Upgrade Sayso; nothing was changed.")
    if not (about.audit_key or settings.sayso_audit_key):
        raise StoreError("Set SAYSO_AUDIT_KEY as it was when the backup was made. Nothing was changed.")
    return about, sample


async def _check_stopped(redis: Connection) -> None:
    """Wait for the heartbeats of the bot and the worker to run out. Raises if one is renewed."""
    while any(beats := [max(0, await redis.call("PEXPIRETIME", name)) for name in (ALIVE, WORKER_ALIVE)]):
        await asyncio.sleep(0.1)
        for name, before in zip((ALIVE, WORKER_ALIVE), beats, strict=True):
            if await redis.call("PEXPIRETIME", name) > before:
                raise StoreError("A bot or a worker is using this store. Stop them all, and run this again.")


async def _pauses(redis: Connection) -> list[Pause]:
    """The pauses in force in the store that is about to be replaced, if it can be read."""
    with suppress(ValueError, ResponseError):
        document = await redis.call("HGET", PREFIX + RulesInForce().name, "d")
        return RulesInForce.decode(document or b"{}").paused()
    return []


async def _save_replaced(redis: Connection, settings: Settings) -> Path | None:
    head, state = await redis.call("MGET", LOG_HEAD, RESTORED)
    if state == LOADING.encode() or not (head or any(settings.archive_folder.glob("*.jsonl"))):
        return None
    path = owner_only(settings.folder) / f"replaced-{time.time_ns()}.zip"
    await save(redis, settings, path)
    return path


def _replace_archive(zip: ZipFile, log: Log, folder: Path, keep_until: Id) -> None:
    """Put the backup's archive in place. Files up to `keep_until` stay, as they may be the only copy."""
    for file in log.files:
        if file.last > keep_until:
            file.path.unlink()
    for name in zip.namelist():
        if name.startswith(ARCHIVE):
            with _whole_or_absent(folder / Path(name).name) as draft, draft.open("wb") as out:
                shutil.copyfileobj(zip.open(name), out)
