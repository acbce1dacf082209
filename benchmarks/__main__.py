"""Measure Sayso, and print Markdown. It needs Linux, and all of its traffic stays on 127.0.0.1."""

import argparse
import asyncio
import signal
import sys
import time
import traceback

from benchmarks import report
from benchmarks.contenders import CONTENDERS
from benchmarks.measures import MEASURES
from benchmarks.processes import Options


async def run(names: list[str], options: Options) -> int:
    task = asyncio.current_task()
    assert task
    for number in (signal.SIGTERM, signal.SIGHUP):
        asyncio.get_running_loop().add_signal_handler(number, task.cancel)
    print("# Benchmarks\n")
    if options.quick or options.profile:
        print("This run is shrunk or profiled, so its figures say nothing about the targets.\n")
    print(report.machine(), flush=True)
    status = 0
    for name in names:
        started = time.monotonic()
        try:
            tables = await MEASURES[name](options)
            print(*tables, sep="\n", flush=True)
            if any(table.failed for table in tables) and not (options.quick or options.profile):
                print(f"{name} missed a target.", file=sys.stderr)
                status = 1
        except Exception:
            traceback.print_exc()
            print(f"## {name}\n\n**Failed**, so there is no figure.\n", flush=True)
            status = 1
        print(f"{name} took {time.monotonic() - started:.0f} s.", file=sys.stderr)
    return status


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    add = parser.add_argument
    add("names", nargs="*", metavar="NAME", help="the measures to run; all by default")
    add("--list", action="store_true", help="name the measures")
    add("--quick", action="store_true", help="shrink every measure, to see that it runs")
    add("--only", action="append", choices=CONTENDERS, help="a contender of round-trips; may be repeated")
    add("--profile-bot", action="store_true", help="profile Sayso's bot, into .tools/profiles/")
    add("--profile-agents", action="store_true", help="the same for its agents' process")
    add("--py-spy", action="store_true", help="profile with py-spy, which sees every thread, not cProfile")
    given = parser.parse_args()
    if given.list:
        print(*(f"{name:12} {measure.__doc__}" for name, measure in MEASURES.items()), sep="\n")
        return 0
    if unknown := [name for name in given.names if name not in MEASURES]:
        parser.error(f"there is no measure {unknown[0]!r}. Choose from {', '.join(MEASURES)}.")
    if sys.platform != "linux":
        parser.error("the benchmarks read /proc, so they need Linux.")
    profile = tuple(role for role in ("bot", "agents") if getattr(given, f"profile_{role}"))
    if given.py_spy and not profile:
        parser.error("--py-spy needs --profile-bot or --profile-agents.")
    options = Options(given.quick, tuple(given.only or ()), profile, given.py_spy)
    try:
        return asyncio.run(run(given.names or list(MEASURES), options))
    except (KeyboardInterrupt, asyncio.CancelledError):
        return 130


sys.exit(main())
