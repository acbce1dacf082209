"""The doctor's checks for room: on the disks, in Redis, and in each agent's share."""

import os
import shutil
import tempfile
from pathlib import Path

from sayso_bot.settings import Settings
from sayso_core.outbox.platform import Finding
from sayso_core.text import DAY
from sayso_store import fitness, usage
from sayso_store.audit import archive
from sayso_store.store import Store
from sayso_store.usage import readable

FULL, LOW = 64 * 1024**2, 1024**3
"""Free bytes. A few of the largest requests fill the first."""


def disks(settings: Settings) -> list[Finding]:
    folders = {"Data disk": settings.folder, "Archive disk": settings.sayso_archive_dir}
    return [_disk(subject, folder.expanduser()) for subject, folder in folders.items() if folder]


def _disk(subject: str, folder: Path) -> Finding:
    fix = "Free space on that disk, or move the folder to another."
    try:
        nearest = next(path for path in (folder, *folder.absolute().parents) if path.exists())
        # Free space says nothing of a quota, of inodes or of a read-only disk.
        with tempfile.TemporaryFile(dir=nearest, buffering=0) as file:
            file.write(b"sayso")
            os.fsync(file.fileno())
        free = shutil.disk_usage(nearest).free
    except OSError as error:
        return Finding(subject, f"Cannot write in {folder}: {error.strerror}.", "failure", fix=fix)
    if free >= LOW:
        return Finding(subject, f"{readable(free)} free in {folder}")
    detail = f"Only {readable(free)} is free in {folder}."
    return Finding(subject, detail, "failure" if free < FULL else "warning", fix=fix)


async def in_redis(store: Store, settings: Settings) -> list[Finding]:
    findings = await fitness.room(store.redis)
    limit = usage.limit(settings.sayso_max_bytes, (await fitness.memory(store.redis)).limit)
    for agent, size in (await usage.by_agent(store.redis)).items():
        if size >= fitness.FULLEST * limit:
            detail = f"{agent} holds {readable(size)}, and its requests are refused from {readable(limit)}."
            fix = "Raise SAYSO_MAX_BYTES, lower SAYSO_RETENTION, or cancel its open requests."
            findings.append(Finding("Storage", detail, "failure" if size >= limit else "warning", fix=fix))
    if not settings.archive_lasts:
        fix = "Set SAYSO_ARCHIVE_DIR to a folder that outlives a deploy."
        findings.append(Finding("Archive", "Nothing moves the audit log out of Redis.", "warning", fix=fix))
    elif (first := await archive.oldest(store.redis)) and (
        first < store.now() - settings.sayso_retention - 2 * DAY
    ):
        fix = "Look for archiving_failed in the worker's log."
        findings.append(Finding("Archive", "The worker has not archived old events.", "warning", fix=fix))
    return findings
