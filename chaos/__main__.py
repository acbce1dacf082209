"""`make chaos`: run, print the figures, and fail on any violation."""

import argparse
import asyncio
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import uvloop

from chaos.checker import check
from chaos.run import Result, run

TAKE_OVER_LIMIT, DRAIN_LIMIT = 20, 10


def report(result: Result, folder: Path) -> bool:
    """Print the figures and the violations, and return whether the run passed."""
    stories, faults, found = result.evidence.stories, result.faults, check(result.evidence)
    every = stories.values()
    take_over, drain = max(faults.take_overs, default=0), max(faults.drains, default=0)
    figures = {
        "faults": dict(sorted(faults.done.items())),
        "decisions": dict(Counter(e["status"] for story in every for e in story.verdicts())),
        "clicks": dict(Counter(press.result for story in every for press in story.presses)),
        "actions run": sum(len(story.noted("ran")) for story in every),
        "claims refused": sum(len(story.noted("refused")) for story in every),
        "outcomes unknown": sum(bool(s.logged("claimed")) and not s.reported() for s in every),
        "under way while writes were lost": sum(story.exposed for story in every),
        "kills in mid-write": f"{result.tears.kills}, of which {result.tears.torn} tore a commit",
        "requests for a group": sum(story.to_group for story in every),
        "changes of its members": result.evidence.group_changes,
        "pauses": result.evidence.pauses,
        "asks refused in them": sum(len(story.turned_away()) for story in every),
        "Teams twins": result.twins,
        "exits with an error": dict(result.exits),
        "slowest take-over": f"{take_over:.1f} s (limit {TAKE_OVER_LIMIT})",
        "slowest drain": f"{drain:.1f} s (limit {DRAIN_LIMIT})",
    }
    found["calls that a platform forbids"] = result.rejected
    for name, figure in figures.items():
        print(f"{name}: {figure}")
    for kind, violations in found.items():
        print(f"{len(violations)} {kind}", *violations[:10], sep="\n    ")
    suspects = {violation.partition(":")[0] for violations in found.values() for violation in violations}
    (folder / "violations.log").write_text("".join(f"{k} {stories[k]}\n" for k in suspects & stories.keys()))
    return not any(found.values()) and take_over <= TAKE_OVER_LIMIT and drain <= DRAIN_LIMIT


async def main() -> int:
    parser = argparse.ArgumentParser(
        prog="python -m chaos", description="Run Sayso under faults, on loopback."
    )
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--requests", type=int, default=5000)
    parser.add_argument("--rate", type=float, default=50, help="requests a second")
    parser.add_argument("--keep", action="store_true", help="keep the logs of a run that passes")
    parser.add_argument("--plant", action="store_true", help="plant bugs in the bot, so that the run fails")
    options = parser.parse_args()
    if not (100 <= options.requests <= 100_000 and options.rate >= 1):
        parser.error("use 100 to 100000 requests, at a rate of 1 or more")
    task = asyncio.current_task()
    assert task
    asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)
    folder, began = Path(tempfile.mkdtemp(prefix="sayso-chaos-")), time.monotonic()
    print(
        f"Seed {options.seed}, {options.requests} requests. Logs are in {folder}, and stay if it fails.",
        flush=True,
    )
    passed = report(await run(folder, options.seed, options.requests, options.rate, options.plant), folder)
    print(f"{'Passed' if passed else 'FAILED'} in {time.monotonic() - began:.0f} s.")
    if passed and not options.keep:
        shutil.rmtree(folder)
    return 0 if passed else 1


if __name__ == "__main__":
    sys.exit(uvloop.run(main()))
