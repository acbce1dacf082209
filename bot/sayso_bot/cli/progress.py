"""Showing how far a command has read the audit log."""

from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from rich.console import Console
from rich.progress import Progress

from sayso_store.audit.log import Logged
from sayso_store.connection import Connection
from sayso_store.recovery.soundness import LOG_HEAD


@asynccontextmanager
async def reading(redis: Connection) -> AsyncIterator[Callable[[list[Logged]], None]]:
    """Yields a function to call with each page. The bar is on standard error, if that is a terminal."""
    total = int((await redis.call("GET", LOG_HEAD) or b"0:").partition(b":")[0])
    console = Console(stderr=True)
    with Progress(
        console=console, transient=True, redirect_stdout=False, disable=not console.is_terminal
    ) as bar:
        task = bar.add_task("Reading the log", total=total)
        yield lambda page: bar.update(
            task, completed=int(page[-1].number) if page[-1].number.isdecimal() else 0
        )
