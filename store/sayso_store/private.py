"""The private Redis: one server for a data folder, shared by Sayso's processes and stopped by the last."""

import fcntl
import hashlib
import json
import logging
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

from sayso_store import aof
from sayso_store.connection import StoreError

LONGEST_SOCKET_PATH = 100
USERS_FILE = "sayso-users.acl"
CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def owner_only(folder: Path) -> Path:
    """Make the folder if need be, and close it to other users."""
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
    """Write a file whole or not at all, readable by its owner alone."""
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


def _half_of_memory() -> int:
    """Half of this machine's memory. The rest is for the bot, and for Redis to rewrite its file."""
    sizes = [os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")]
    for path in CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            sizes.append(int(Path(path).read_text()))
    return min(sizes) // 2


def _try_lock(file: IO[str]) -> bool:
    try:
        fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


class PrivateRedis:
    """The Redis of one data folder, with `memory` as its maxmemory. Every method blocks."""

    def __init__(self, folder: Path, memory: int | None = None) -> None:
        self._memory = memory
        self.folder = owner_only(folder.resolve())
        self.socket = self._real_socket = self.folder / "redis.sock"
        if len(os.fsencode(self.socket)) > LONGEST_SOCKET_PATH:
            # Not TMPDIR, which differs between shells: agents keep this address.
            name = hashlib.sha256(os.fsencode(self.folder)).hexdigest()[:16]
            self.socket = Path(f"/tmp/sayso-{name}/redis.sock")
        self._spare_socket = self.folder / ".redis.sock"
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
            adopted = self._user is not None
            if self._user is None:
                self._user = (self.folder / "users.lock").open("a")
                fcntl.flock(self._user, fcntl.LOCK_SH)
            # The server inherits the lock and holds it until it dies, even if we die first.
            if not _try_lock(alive):
                self._mend_socket()
                # Another process's server may be starting, or dying.
                if adopted or self._answers(unless=lambda: _try_lock(alive)):
                    return False
                if not _try_lock(alive):
                    raise StoreError(f"The private Redis does not answer. {self._log} may say why.")
            try:
                aof.repair(self.folder)
            except OSError as error:
                raise StoreError(f"Cannot check Redis's files ({error}). Has the disk room?") from None
            self._spare_socket.unlink(missing_ok=True)
            (owner_only(self.socket.parent) / self.socket.name).unlink(missing_ok=True)
            self._mend_socket()
            child = self._child = self._spawn(alive)
            if not self._answers(unless=lambda: child.poll() is not None):
                child.kill()
                child.wait()
                raise aof.Unreadable(f"The private Redis did not come up. {self._log} says why.")
            with suppress(OSError):
                os.link(self._real_socket, self._spare_socket)
            self._fit_memory()
            return True

    def start_afresh(self) -> None:
        """Start an empty server in place of one whose files are `Unreadable`, and keep those beside it."""
        aside = self.folder / f"unreadable-{time.time_ns()}"
        with self._in_turn(), suppress(FileNotFoundError):
            (self.folder / aof.FOLDER).rename(aside)
            logging.getLogger("sayso").warning("Redis could not read its files. They are now in %s.", aside)
        self.ensure()

    def _mend_socket(self) -> None:
        """Put back a socket that was deleted under the server. One in /tmp is a link to the data folder's."""
        with suppress(OSError):
            os.link(self._spare_socket, self._real_socket)
        if self.socket != self._real_socket:
            owner_only(self.socket.parent)
            with suppress(FileExistsError):
                self.socket.symlink_to(self._real_socket)

    def _fit_memory(self) -> None:
        """Give room to a store that is already over the default limit, or nothing could be claimed."""
        with self._client() as client:
            info = client.info("memory")
            if self._memory is None and info["used_memory"] > info["maxmemory"]:
                client.config_set("maxmemory", info["used_memory"] * 5 // 4)
                logging.getLogger("sayso").warning(
                    "The store takes over half of this machine's memory. Lower SAYSO_RETENTION, or set "
                    "SAYSO_REDIS_MEMORY."
                )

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
            # A relative path is not too long, however deep the folder.
            "unixsocket": self.socket if self.socket == self._real_socket else self._real_socket.name,
            "unixsocketperm": 700,
            "aclfile": self._lock_default_user(),
            "appendonly": "yes",
            "appendfsync": "always",
            "save": "",
            "maxmemory": self._memory or _half_of_memory(),
            "maxmemory-policy": "noeviction",
            # Adding to a packed sorted set parses every score in it, which is slow at the usual 128.
            "zset-max-listpack-entries": 16,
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
                cwd=self.folder,
                start_new_session=True,
                umask=0o077,
            )

    def _lock_default_user(self) -> Path:
        """Write the file of Redis users. Agents stay in it, so that none is turned away after a restart."""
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
        """Stop using the server. It stops with its last user, if any of them started it or said `stop`."""
        if self._user is None:
            return
        with self._in_turn(), self._user, (self.folder / "redis.lock").open("a") as alive:
            if stop or self._child:
                self._stop_owed.touch()
            if self._stop_owed.exists() and _try_lock(self._user):
                self._mend_socket()
                with self._client() as client, suppress(redis.RedisError):
                    client.shutdown()
                give_up = time.monotonic() + 10
                while not _try_lock(alive) and time.monotonic() < give_up:
                    time.sleep(0.005)
                if self._child:
                    with suppress(subprocess.TimeoutExpired):
                        self._child.wait(1)
        self._user = None
