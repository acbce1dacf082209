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

from sayso_bot.tasks import Tasks, forever

log = structlog.get_logger()
STOP_SECONDS = 4
RESTART_EVERY = 2
"""The least seconds between two starts."""


class _Child:
    def __init__(self) -> None:
        self._process: subprocess.Popen[bytes] | None = None
        self._started = -float("inf")

    async def keep_running(self) -> float:
        if self._process and self._process.poll() is not None:
            log.error("worker_ended", status=self._process.returncode)
            self.stop()
        if self._process is None and time.monotonic() > self._started + RESTART_EVERY:
            self._started = time.monotonic()
            # In its own session, so that Ctrl-C reaches it only through us and is not taken for a crash.
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", "sayso_bot", "worker", "--child"],
                stdin=subprocess.PIPE,
                start_new_session=True,
            )
            log.info("worker_started", pid=self._process.pid)
        return 0.25

    def stop(self) -> None:
        if process := self._process:
            self._process = None
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(STOP_SECONDS)
            process.kill()
            process.communicate()


@asynccontextmanager
async def supervised_worker() -> AsyncIterator[None]:
    child, tasks = _Child(), Tasks()
    tasks.start(forever("worker", child.keep_running))
    try:
        yield
    finally:
        await tasks.stop()
        await asyncio.to_thread(child.stop)


def end_with_parent() -> None:
    """Stop this child when its input closes, as it does however the parent dies."""

    def watch() -> None:
        os.read(0, 1)
        os.kill(os.getpid(), signal.SIGTERM)

    threading.Thread(target=watch, daemon=True).start()
