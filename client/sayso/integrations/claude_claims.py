"""The claims that a hook holds between the events before and after a tool. They permit nothing."""

import time
from contextlib import suppress
from pathlib import Path

from sayso.session import log

# Where no event follows the tool, nothing else would ever remove a claim.
MOST = 1000
LONGEST = 86400


class Claims:
    """Claims kept in memory, for the SDK's callback."""

    def __init__(self) -> None:
        self._held: dict[str, list[str]] = {}

    def keep(self, name: str, ticket: str, claim: str) -> None:
        self._held[name] = [ticket, claim]
        if len(self._held) > MOST:
            del self._held[next(iter(self._held))]

    def take(self, name: str) -> list[str] | None:
        return self._held.pop(name, None)


class ClaimFiles(Claims):
    """Claims kept in a folder, for `sayso hook claude`, which is a new process for each event."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def keep(self, name: str, ticket: str, claim: str) -> None:
        try:
            self._folder.parent.mkdir(0o700, parents=True, exist_ok=True)
            self._folder.mkdir(0o700, exist_ok=True)
            (self._folder / name).write_text(f"{ticket} {claim}")
            for file in self._folder.iterdir():
                with suppress(FileNotFoundError):
                    if file.stat().st_mtime < time.time() - LONGEST:
                        file.unlink()
        except OSError as error:
            log.warning("The tool's outcome may go unreported: %s", error)

    def take(self, name: str) -> list[str] | None:
        try:
            held = (self._folder / name).read_text().split()
        except FileNotFoundError:
            return None
        (self._folder / name).unlink(missing_ok=True)
        return held
