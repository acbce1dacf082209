"""The processes of one trial, and what they cost. CPU and memory come from Linux's /proc."""

import asyncio
import itertools
import json
import os
import signal
import sys
import tempfile
from collections.abc import AsyncIterator, Callable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from harness.processes import PATIENCE, ROOT, Child, Failed, bare_environment

from benchmarks.orders import LONGEST_LINE

TOOLS = ROOT / ".tools"
PROFILES = TOOLS / "profiles"
_profiles = itertools.count(1)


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


class Ordered(Child):
    """A child that takes orders as lines of JSON, and answers each with one."""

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


class Trial:
    """A temporary folder, and processes that stop in the reverse order of their start."""

    def __init__(self, name: str, options: Options, folder: Path, stack: AsyncExitStack) -> None:
        self.name, self.options, self.folder, self.stack = name, options, folder, stack
        self.env = bare_environment() | {"HOME": str(folder)}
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
    ) -> Ordered:
        profiled = role in self.options.profile and program == sys.executable
        if profiled:
            PROFILES.mkdir(parents=True, exist_ok=True)
            profile = PROFILES / f"{next(_profiles):02}-{self.name}-{role}"
            profile = profile.with_suffix(".txt" if self.options.py_spy else ".prof")
            print(f"Profiling into {profile}", file=sys.stderr)
            if not self.options.py_spy:
                arguments = ("-m", "cProfile", "-o", profile, *arguments)
        name, env = f"{next(self._logs)}-{role}", self.env | dict(env or {})
        child = await Ordered(
            self.stack, self.folder, name, [program, *arguments], env, end, LONGEST_LINE
        ).start()
        process = child.process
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
