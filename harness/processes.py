"""Starting child processes that end with an exit stack, and waiting for them."""

import asyncio
import os
import shutil
import signal
import socket
from asyncio.subprocess import DEVNULL, PIPE, Process
from collections.abc import Awaitable, Callable, Mapping, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

from redis.exceptions import RedisError

ROOT = Path(__file__).resolve().parent.parent
HOST = "127.0.0.1"
PATIENCE, STOP_SECONDS = 120, 15
REDIS = shutil.which("redis-server") or shutil.which("valkey-server") or "redis-server"


class Failed(Exception):
    """A process did not do what it was started for."""


def bare_environment() -> dict[str, str]:
    """Enough to run this checkout's code, with none of a developer's own settings, tokens or proxies."""
    paths = filter(None, [str(ROOT), os.environ.get("PYTHONPATH")])
    return {"PATH": os.environ["PATH"], "PYTHONPATH": os.pathsep.join(paths)}


async def spawn(
    stack: AsyncExitStack, *command: object, end: signal.Signals | None = signal.SIGKILL, **options: Any
) -> Process:
    """Start a process that is stopped when the stack closes. Unless `options` differ, its output is piped."""
    options = {"stdin": DEVNULL, "stdout": PIPE, "stderr": PIPE} | options
    # Ctrl-C must reach one that stops in order only through its stack.
    process = await asyncio.create_subprocess_exec(
        *map(str, command), start_new_session=end != signal.SIGKILL, **options
    )
    stack.push_async_callback(stop, process, end)
    return process


async def stop(process: Process, end: signal.Signals | None = signal.SIGKILL) -> None:
    """Close a process's input, send it `end` if that is a signal, and kill it if it lingers."""
    if process.stdin:
        process.stdin.close()
    with suppress(ProcessLookupError):
        if end and process.returncode is None:
            process.send_signal(end)
        try:
            await asyncio.wait_for(process.communicate(), STOP_SECONDS)
        except TimeoutError:
            process.kill()
            await process.wait()


@dataclass(eq=False)
class Child:
    """A process that runs in `folder`, writes to NAME.log there, and can be started again."""

    stack: AsyncExitStack
    folder: Path
    name: str
    command: Sequence[object]
    env: Mapping[str, str] | None = None
    end: signal.Signals | None = signal.SIGKILL
    """What stops it. With None it is spoken to over its input and output, and ends with its input."""
    longest_line: int = 2**16
    process: Process = field(init=False)

    @property
    def log(self) -> Path:
        return self.folder / f"{self.name}.log"

    async def start(self) -> Self:
        with self.log.open("ab") as log:
            streams = {"stdout": log} if self.end else {"stdin": PIPE, "limit": self.longest_line}
            self.process = await spawn(
                self.stack, *self.command, end=self.end, cwd=self.folder, env=self.env, stderr=log, **streams
            )
        return self

    async def stop(self) -> None:
        await stop(self.process, self.end)

    def failure(self, what: str) -> Failed:
        return Failed(f"The process {self.name} {what}. Its log ends:\n{self.log.read_text()[-3000:]}")

    async def logged(self, words: str, since: int = 0) -> str:
        """Wait for a line with these words, in the log from byte `since` on."""
        for _ in range(PATIENCE * 200):
            ended = self.process.returncode is not None
            for line in self.log.read_bytes()[since:].decode(errors="replace").split("\n")[:-1]:
                if words in line:
                    return line
            if ended:
                break
            await asyncio.sleep(0.005)
        raise self.failure(f"never said {words}")


class RedisServer(Child):
    """`start` returns once it takes connections."""

    async def start(self) -> Self:
        since = self.log.stat().st_size if self.log.exists() else 0
        await super().start()
        await self.logged("+monitor" if "--sentinel" in self.command else "eady to accept connections", since)
        return self


async def redis_server(
    stack: AsyncExitStack, home: Path, port: int, lines: Sequence[str] = (), *options: object
) -> RedisServer:
    """Start a Redis on loopback, with its files in `home` and these lines in its redis.conf."""
    home.mkdir(exist_ok=True)
    (home / "redis.conf").write_text("\n".join([f"bind {HOST}", f"port {port}", 'save ""', *lines, ""]))
    return await RedisServer(stack, home, "redis", [REDIS, home / "redis.conf", *options]).start()


def reserve_port(stack: AsyncExitStack) -> int:
    """A free port. It stays bound, so that nothing else is given it while its server is dead."""
    holder = stack.enter_context(socket.socket())
    holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
    holder.bind((HOST, 0))
    return int(holder.getsockname()[1])


async def until(check: Callable[[], Awaitable[Any]], what: str, timeout: float = 90) -> Any:
    """Poll until `check` gives something true, through any failure to connect."""
    give_up = asyncio.get_running_loop().time() + timeout
    while asyncio.get_running_loop().time() < give_up:
        with suppress(RedisError, OSError):
            if found := await check():
                return found
        await asyncio.sleep(0.1)
    raise TimeoutError(f"Waited {timeout} s for {what}.")
