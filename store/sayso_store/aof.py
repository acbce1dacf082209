"""Cutting a torn write off the end of the private Redis's append-only file, before Redis reads it.

Redis 7.0 cuts only to the last whole command. That leaves a transaction open, and the start after the next
write runs its half. `redis-check-aof --fix` would also cut off whatever follows damage in the middle.
"""

import logging
import os
import re
import shutil
import time
from pathlib import Path
from typing import BinaryIO

from sayso_store.connection import StoreError

FOLDER = "appendonlydir"
TORN = "torn"
COPIES_KEPT = 3


class Unreadable(StoreError):
    """The private Redis's files are damaged beyond a torn last write."""


def repair(data_folder: Path) -> None:
    """Cut off a torn write, which was never acknowledged, and keep a copy. No Redis may be running."""
    manifest = data_folder / FOLDER / "appendonly.aof.manifest"
    names = (
        re.findall(rb"^file (\S+) seq \d+ type i", manifest.read_bytes(), re.M) if manifest.exists() else []
    )
    if not names or not (path := manifest.with_name(os.fsdecode(names[-1]))).exists():
        return
    with path.open("r+b") as file:
        whole = _whole_length(file)
        if b"\r\nEXEC\r\n" in file.read():
            raise Unreadable(
                f"{path} is damaged after byte {whole:,}, and later commits follow. Nothing was changed. Run "
                "`sayso restore` with a backup, or give those commits up with `redis-check-aof --fix`."
            )
        if whole < file.tell():
            copy = _keep_copy(path, data_folder / TORN)
            file.truncate(whole)
            os.fsync(file.fileno())
            logging.getLogger("sayso").warning("Cut a torn write off Redis's file. The old one is %s.", copy)


def _whole_length(file: BinaryIO) -> int:
    """Where the last whole command or transaction ends. The file is left where it stopped making sense."""
    whole, in_transaction = 0, False
    while name := _read_command(file):
        in_transaction = name == b"MULTI" or (in_transaction and name != b"EXEC")
        if not in_transaction:
            whole = file.tell()
    return whole


def _read_command(file: BinaryIO) -> bytes | None:
    """The name of the next command, if all of the command is there."""
    name = None
    for _ in range(_read_size(file, b"*") or 0):
        if (size := _read_size(file, b"$")) is None:
            return None
        argument = file.read(size + 2)
        if argument[size:] != b"\r\n":
            return None
        name = name or argument[:size].upper()
    return name


def _read_size(file: BinaryIO, sign: bytes) -> int | None:
    line = file.readline(12)
    return int(line[1:]) if line[:1] == sign and line[1:-2].isdigit() and line[-2:] == b"\r\n" else None


def _keep_copy(path: Path, folder: Path) -> Path:
    folder.mkdir(mode=0o700, exist_ok=True)
    for old in sorted(folder.iterdir(), reverse=True)[COPIES_KEPT - 1 :]:
        old.unlink()
    copy = Path(shutil.copy(path, folder / f"{time.time_ns()}-{path.name}"))
    with copy.open("rb") as file:
        os.fsync(file.fileno())
    return copy
