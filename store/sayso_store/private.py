"""The private Redis: one server for a data folder, shared by Sayso's processes and stopped by the last."""

import fcntl
import hashlib
import json
import os
import secrets
import shutil
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO
from urllib.parse import quote

import redis

from sayso_store.connection import StoreError

LONGEST_SOCKET_PATH = 100
USERS_FILE = "sayso-users.acl"


def owner_only(folder: Path) -> Path:
    try:
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise PermissionError("it belongs to another user")
        folder.chmod(0o700)
    except OSError as error:
        raise StoreError(
            f"Cannot use the folder {folder} ({error}). Set SAYSO_DATA_DIR to one of your own."
        ) from None
    return folder


def write_private(path: Path, text: str, replace: bool = True) -> None:
    """Whole or not at all, and readable by the owner alone."""
    draft = path.with_name(f".{path.name}.{os.getpid()}")
    with open(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "w") as file:
        file.write(text)
        file.flush()
        os.fsync(file.fileno())
    if replace:
        draft.replace(path)
    else:
        with suppress(FileExistsError):
            os.link(draft, path)
        draft.unlink()


def secret_in(path: Path) -> str:
    """The secret in this file, which is made at first use."""
    if not path.exists():
        write_private(path, secrets.token_hex(32), replace=False)
    return path.read_text().strip()


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class PrivateRedis:
    """Every method blocks."""

    def __init__(self, folder: Path) -> None:
        self.folder = owner_only(folder.resolve())
        self.socket = self.folder / "redis.sock"
        if len(os.fsencode(self.socket)) > LONGEST_SOCKET_PATH:
            # Not TMPDIR, which differs between shells: agents keep this address.
            name = hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:16]
            self.socket = owner_only(Path(f"/tmp/sayso-{name}")) / "redis.sock"
        self._password = secret_in(self.folder / "redis.password")
        self.url = f"unix://default:{self._password}@{quote(str(self.socket))}"
        self._log = self.folder / "redis.log"
        self._stop_owed = self.folder / "stop.owed"
        self._user: IO[str] | None = None
        self._child: subprocess.Popen[bytes] | None = None

    @contextmanager
    def _in_turn(self) -> Iterator[None]:
        with (self.folder / "turn.lock").open("a") as turn:
            fcntl.flock(turn, fcntl.LOCK_EX)
            yield

    def ensure(self) -> bool:
        """Start the server, or adopt the one that is running. Returns whether it had to start it."""
        with self._in_turn(), (self.folder / "redis.lock").open("a") as alive:
            if self._user is None:
                self._user = (self.folder / "users.lock").open("a")
                fcntl.flock(self._user, fcntl.LOCK_SH)
            # The server inherits the lock and holds it until it dies, even if we die first.
            if not _try_lock(alive):
                # Another process's server may be starting, or dying.
                if self._child or self._answers(unless=lambda: _try_lock(alive)):
                    return False
                if not _try_lock(alive):
                    raise StoreError(f"The private Redis does not answer. {self._log} may say why.")
            child = self._child = self._spawn(alive)
            if not self._answers(unless=lambda: child.poll() is not None):
                child.kill()
                child.wait()
                raise StoreError(f"The private Redis did not come up. {self._log} says why.")
            return True

    def _spawn(self, lock: IO[str]) -> subprocess.Popen[bytes]:
        # An environment's own Redis counts even if that environment was not activated.
        path = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
        program = shutil.which("redis-server", path=path) or shutil.which("valkey-server", path=path)
        if program is None:
            raise StoreError(
                "redis-server is not on PATH. Install it (apt install redis-server, brew install redis), "
                "or set REDIS_URL."
            )
        settings = {
            "dir": self.folder,
            "port": 0,
            "unixsocket": self.socket,
            "unixsocketperm": 700,
            "aclfile": self._lock_default_user(),
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            "maxmemory-policy": "noeviction",
        }
        lines = [f"{name} {json.dumps(str(value), ensure_ascii=False)}\n" for name, value in settings.items()]
        write_private(self.folder / "redis.conf", "".join(lines))
        self._stop_owed.unlink(missing_ok=True)
        if self._child:
            self._child.wait()
        with self._log.open("w") as log:
            # In its own session, so that Ctrl-C lets the bot finish its work before Redis stops.
            return subprocess.Popen(
                [program, str(self.folder / "redis.conf")],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                pass_fds=[lock.fileno()],
                start_new_session=True,
                umask=0o077,
            )

    def _lock_default_user(self) -> Path:
        """Agents stay in this file, so that none is turned away in the moments after a restart."""
        path = self.folder / USERS_FILE
        saved = path.read_text().splitlines() if path.exists() else []
        agents = [line for line in saved if not line.startswith("user default ")]
        write_private(path, "\n".join([f"user default on >{self._password} ~* &* +@all", *agents, ""]))
        return path

    def _client(self) -> redis.Redis:
        return redis.Redis.from_url(self.url, socket_timeout=30)

    def _answers(self, unless: Callable[[], bool]) -> bool:
        give_up = time.monotonic() + 30
        with self._client() as client:
            while time.monotonic() < give_up and not unless():
                try:
                    return bool(client.ping())
                except redis.BusyLoadingError:
                    give_up = time.monotonic() + 30
                except redis.RedisError:
                    pass
                time.sleep(0.005)
        return False

    def leave(self, stop: bool = True) -> None:
        """Stop the server if asked to, or if we started it. While others use it, the last one does."""
        if self._user is None:
            return
        with self._in_turn(), self._user, (self.folder / "redis.lock").open("a") as alive:
            if stop or self._child:
                self._stop_owed.touch()
            if self._stop_owed.exists() and _try_lock(self._user):
                with self._client() as client, suppress(redis.RedisError):
                    client.shutdown()
                give_up = time.monotonic() + 10
                while not _try_lock(alive) and time.monotonic() < give_up:
                    time.sleep(0.005)
                if self._child:
                    with suppress(subprocess.TimeoutExpired):
                        self._child.wait(1)
        self._user = None
