"""Starting, watching and stopping the processes of one trial. CPU and memory come from Linux's /proc."""

import asyncio
import itertools
import json
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from benchmarks.orders import LONGEST_LINE

ROOT = Path(__file__).resolve().parent.parent
TOOLS = ROOT / ".tools"
PROFILES = TOOLS / "profiles"
PATIENCE = 120
STOP_SECONDS = 15
_profiles = itertools.count(1)


class Failed(Exception):
    """The trial did not do what it claims to time, so it has no figure."""


@dataclass(frozen=True)
class Options:
    quick: bool = False
    only: tuple[str, ...] = ()
    profile: tuple[str, ...] = ()
    """The roles to run under the profiler."""
    py_spy: bool = False

    def size(self, full: Any, quick: Any) -> Any:
        return quick if self.quick else full


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def resident_mib(pid: int) -> float:
    return int(Path(f"/proc/{pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


async def environment(name: str) -> Path:
    """The `bin` folder of an environment with requirements/NAME.txt, which is installed at first use."""
    pins, folder = ROOT / "benchmarks/requirements" / f"{name}.txt", TOOLS / name
    installed = folder / "installed.txt"
    if not installed.exists() or installed.read_text() != pins.read_text():
        print(f"Installing {name} into {folder}.", file=sys.stderr)
        pip = (folder / "bin/pip", "install", "--quiet", "--disable-pip-version-check", "-r", pins)
        for command in ((sys.executable, "-m", "venv", "--clear", folder), pip):
            if await (await asyncio.create_subprocess_exec(*command, stdout=sys.stderr)).wait():
                raise Failed(f"Could not install {pins}.")
        installed.write_text(pins.read_text())
    return folder / "bin"


@dataclass
class Child:
    role: str
    process: asyncio.subprocess.Process
    log: Path
    end: signal.Signals | None
    """What stops it. None is for one that ends with its input."""

    def failure(self, what: str) -> Failed:
        return Failed(f"The {self.role} {what}. Its log ends:\n{self.log.read_text()[-3000:]}")

    async def order(self, name: str, **arguments: Any) -> Any:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(json.dumps([name, arguments]).encode() + b"\n")
        try:
            answer = await asyncio.wait_for(self.process.stdout.readline(), PATIENCE)
        except TimeoutError:
            raise self.failure(f"did not finish {name!r} in {PATIENCE} s") from None
        if not answer:
            raise self.failure(f"failed at {name!r}")
        return json.loads(answer)

    async def logged(self, words: str) -> str:
        """Wait for a line of the log with these words."""
        for _ in range(PATIENCE * 200):
            for line in self.log.read_text().split("\n")[:-1]:
                if words in line:
                    return line
            if self.process.returncode is not None:
                break
            await asyncio.sleep(0.005)
        raise self.failure(f"never said {words}")

    async def stop(self) -> None:
        assert self.process.stdin
        self.process.stdin.close()
        with suppress(ProcessLookupError):
            if self.end:
                self.process.send_signal(self.end)
            try:
                await asyncio.wait_for(self.process.wait(), STOP_SECONDS)
            except TimeoutError:
                self.process.kill()
        await self.process.wait()


class Trial:
    """A temporary folder, and processes that stop in the reverse order of their start."""

    def __init__(self, name: str, options: Options, folder: Path, stack: AsyncExitStack) -> None:
        self.name, self.options, self.folder, self.stack = name, options, folder, stack
        # Nothing else is inherited, so that no real token, proxy or Redis can reach a child.
        self.env = {"PATH": os.environ["PATH"], "HOME": str(folder), "PYTHONPATH": str(ROOT)}
        self.pids: dict[str, list[int]] = {}
        """The processes whose CPU counts, by role."""
        self._logs = itertools.count()

    async def start(
        self,
        role: str,
        *arguments: object,
        program: str | Path = sys.executable,
        env: Mapping[str, str] | None = None,
        end: signal.Signals | None = None,
    ) -> Child:
        profiled = role in self.options.profile and program == sys.executable
        if profiled:
            PROFILES.mkdir(parents=True, exist_ok=True)
            profile = PROFILES / f"{next(_profiles):02}-{self.name}-{role}"
            profile = profile.with_suffix(".txt" if self.options.py_spy else ".prof")
            print(f"Profiling into {profile}", file=sys.stderr)
            if not self.options.py_spy:
                arguments = ("-m", "cProfile", "-o", profile, *arguments)
        log = self.folder / f"{next(self._logs)}.log"
        with log.open("w") as file:
            process = await asyncio.create_subprocess_exec(
                program,
                *map(str, arguments),
                cwd=self.folder,
                env=self.env | dict(env or {}),
                stdin=asyncio.subprocess.PIPE,
                stdout=file if end else asyncio.subprocess.PIPE,
                stderr=file,
                limit=LONGEST_LINE,
                # So that Ctrl-C stops them through us, in order.
                start_new_session=True,
            )
        child = Child(role, process, log, end)
        self.stack.push_async_callback(child.stop)
        if profiled and self.options.py_spy:
            record = ("record", "--nonblocking", "--format", "raw", "-o", profile, "--pid", process.pid)
            spy = await environment("py-spy") / "py-spy"
            await (await self.start("py-spy", *record, program=spy, end=signal.SIGINT)).logged("Sampling")
            del self.pids["py-spy"]
        self.pids.setdefault(role, []).append(process.pid)
        return child

    async def run(self, *arguments: str) -> tuple[float, str]:
        """Run Python to its end. Returns the seconds that it took, and its output."""
        clock = asyncio.get_running_loop().time
        started = clock()
        child = await self.start("command", *arguments)
        del self.pids["command"]
        output, _ = await asyncio.wait_for(child.process.communicate(), PATIENCE)
        if child.process.returncode:
            raise child.failure(f"{arguments} failed")
        return clock() - started, output.decode()

    def stopwatch(self) -> Callable[[], dict[str, float]]:
        """Returns a function that gives each role's CPU seconds since now."""

        def read() -> dict[str, float]:
            return {role: sum(map(cpu_seconds, pids)) for role, pids in self.pids.items()}

        before = read()
        return lambda: {role: used - before[role] for role, used in read().items()}


@asynccontextmanager
async def trial(name: str, options: Options) -> AsyncIterator[Trial]:
    # Not the system's temporary folder: that is often in memory, where fsync is free.
    TOOLS.mkdir(exist_ok=True)
    async with AsyncExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory(prefix="b", dir=TOOLS))
        yield Trial(name, options, Path(folder), stack)
