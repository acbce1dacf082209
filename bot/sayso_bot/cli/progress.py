"""Opening the audit log for a command that reads much of it, and showing how far that has come."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from pathlib import Path

from rich.console import Console
from rich.progress import Progress

from sayso_bot.storage import Storage
from sayso_store.audit.log import Log
from sayso_store.soundness import LOG_HEAD


@asynccontextmanager
async def reading(storage: Storage, folder: Path | None, alone: bool = False) -> AsyncIterator[Log]:
    """The log, as `Storage.open_log` gives it. The bar is on standard error, if that is a terminal."""
    total = int((await storage.store.redis.call("GET", LOG_HEAD) or b"0:").partition(b":")[0])
    console = Console(stderr=True)
    bar = Progress(console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal)
    with storage.open_log(folder, alone) as log, bar:
        task = bar.add_task("Reading the log", total=total)
        log.on_page = lambda page: bar.update(
            task, completed=int(page[-1].number) if page[-1].number.isdecimal() else 0
        )
        yield log
