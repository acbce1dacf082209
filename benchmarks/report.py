"""Figures against their targets, as Markdown."""

import math
import os
import platform
import re
import subprocess
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from importlib.metadata import version
from pathlib import Path

from harness.processes import ROOT

MISSED = "**missed**"


@dataclass
class Table:
    title: str
    note: str = ""
    header: Sequence[str] = ("Measure", "Figure", "Target", "")
    rows: list[Sequence[str]] = field(default_factory=list)
    binding: bool = False
    """Whether a missed target fails the run."""

    @property
    def failed(self) -> bool:
        return self.binding and any(row[-1] == MISSED for row in self.rows)

    def show(self, name: str, value: float, unit: str) -> None:
        self.rows.append((name, figure(value, unit), "", ""))

    def under(self, name: str, value: float, limit: float, unit: str) -> None:
        self._judge(name, figure(value, unit), f"under {limit:g}{unit}", value < limit)

    def at_most(self, name: str, value: float, limit: float, unit: str) -> None:
        self._judge(name, figure(value, unit), f"at most {limit:g}{unit}", value <= limit)

    def at_least(self, name: str, value: float, limit: float, unit: str) -> None:
        self._judge(name, figure(value, unit), f"at least {limit:g}{unit}", value >= limit)

    def _judge(self, name: str, value: str, target: str, met: bool) -> None:
        self.rows.append((name, value, target, "met" if met else MISSED))

    def __str__(self) -> str:
        lines = [f"| {' | '.join(row)} |" for row in (self.header, ["---"] * len(self.header), *self.rows)]
        return "\n\n".join(filter(None, [f"## {self.title}", self.note, "\n".join(lines)])) + "\n"


def figure(value: float, unit: str = "") -> str:
    places = 0 if isinstance(value, int) or abs(value) >= 100 else 1 if abs(value) >= 10 else 2
    return f"{value:,.{places}f}{unit}"


def p99(values: Iterable[float]) -> float:
    ordered = sorted(values)
    return ordered[math.ceil(len(ordered) * 0.99) - 1]


def machine() -> Table:
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") / 2**30
    pins = "".join(path.read_text() for path in sorted((ROOT / "benchmarks/requirements").iterdir()))
    peers = re.findall(r"^(awaithumans|call-a-human-mcp)\S*==(\S+)", pins, re.MULTILINE)
    ours = [
        (name, version(name)) for name in ("sayso", "aiohttp", "pydantic", "redis", "slack-bolt", "uvloop")
    ]
    rows: list[Sequence[str]] = [
        ("Processor", f"{model[1] if model else platform.machine()}, {len(os.sched_getaffinity(0))} cores"),
        ("Memory", f"{memory:.0f} GiB"),
        ("Load before the run", f"{os.getloadavg()[0]:.2f}"),
        ("System", f"{platform.system()} {platform.release()}, Python {platform.python_version()}"),
        ("Redis", _said("redis-server --version || valkey-server --version").partition(" sha=")[0]),
        ("Commit", _said("git describe --always --dirty")),
        ("Packages", ", ".join(" ".join(pair) for pair in ours + peers)),
    ]
    return Table("Machine", header=("", ""), rows=rows)


def _said(command: str) -> str:
    return subprocess.run(command, shell=True, cwd=ROOT, capture_output=True, text=True).stdout.strip()
