"""The worker as a child of `sayso serve`, so that its work never delays a click."""

import asyncio
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import structlog

from sayso_bot.tasks import forever

log = structlog.get_logger()
STOP_SECONDS = 4
RESTART_EVERY = 2
"""The least seconds between two starts."""


async def _run_child() -> float:
    """Run the worker until it ends or this is cancelled. Returns the seconds before the next may start."""
    next_start = time.monotonic() + RESTART_EVERY
    # In its own session, so that Ctrl-C reaches it only through us and is not taken for a crash.
    command = sys.executable, "-P", "-m", "sayso_bot", "worker", "--child"
    with subprocess.Popen(command, stdin=subprocess.PIPE, start_new_session=True) as child:
        log.info("worker_started", pid=child.pid)
        try:
            while child.poll() is None:
                await asyncio.sleep(0.25)
            log.error("worker_ended", status=child.returncode)
        finally:
            child.terminate()
            with suppress(subprocess.TimeoutExpired):
                await asyncio.to_thread(child.wait, STOP_SECONDS)
            child.kill()
    return next_start - time.monotonic()


@asynccontextmanager
async def supervised_worker() -> AsyncIterator[None]:
    """Keep a worker running for the length of the block."""
    supervising = asyncio.create_task(forever("worker", _run_child))
    try:
        yield
    finally:
        supervising.cancel()
        await asyncio.wait([supervising])


def end_with_parent() -> None:
    """Stop this child when its input closes, as it does however the parent dies."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
