"""Running a shell command under a claim, for `sayso run`."""

import os
import shlex
import signal
import subprocess
from collections.abc import Mapping
from typing import Any

from sayso import Claim

CANNOT_RUN = 127
STOPS = (signal.SIGINT, signal.SIGTERM)


class CommandFailed(Exception):
    """The command ended with a status other than zero. Raised within a claim, it reports a failure."""


def describe(command: list[str], more: Any) -> dict[str, Any]:
    """The payload: the command as a shell would spell it, its folder, and what `--payload` adds."""
    shown = {"command": shlex.join(command), "folder": os.getcwd()}
    more = {"details": more} if isinstance(more, str) else more or {}
    if taken := sorted(shown.keys() & more.keys()):
        raise ValueError(f"--payload: {taken[0]} is filled in from what runs; use another name")
    return {**shown, **more}


def execute(command: list[str], environment: Mapping[str, str], claim: Claim) -> None:
    """Run the command to its end, and note how it ended. Unless it succeeds, this raises with its status."""
    try:
        process = subprocess.Popen(command, env=environment)
    except OSError as error:
        claim.note = f"It could not be started: {error.strerror}."
        raise CommandFailed(CANNOT_RUN) from None
    # The command decides what being told to stop means, and its end is still reported.
    for stop in STOPS:
        signal.signal(stop, lambda number, _: process.send_signal(number))
    if any(map(os.isatty, (0, 1, 2))):
        # A terminal sends Ctrl-C to the command too, and many programs take a second one as "abort at once".
        signal.signal(signal.SIGINT, signal.SIG_IGN)
    status = process.wait()
    claim.note = f"Exit status {status}." if status >= 0 else f"Ended by signal {-status}."
    if status < 0:
        # Like any interrupt, this leaves the outcome unknown.
        raise SystemExit(128 - status)
    if status:
        raise CommandFailed(status)
