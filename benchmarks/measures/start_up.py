"""How long Sayso takes to start."""

import asyncio
from statistics import median

from benchmarks.bot import SAYSO, serve
from benchmarks.contenders import start_standin
from benchmarks.processes import Options, resident_mib, trial
from benchmarks.report import Table


async def start_up(options: Options) -> list[Table]:
    """Start-up, idle memory, `sayso --help` and `import sayso`."""
    table = Table("Start-up", "With both platforms and a new data folder. Times include starting Python.")
    starts = []
    for _ in range(options.size(3, 1)):
        async with trial("start-up", options) as fresh:
            _, slack = await start_standin(fresh, "lean-slack")
            _, teams = await start_standin(fresh, "lean-teams")
            bot = await serve(fresh, slack | teams)
            await asyncio.sleep(0.5)
            starts.append((bot.ready_seconds, *map(resident_mib, fresh.pids["bot"] + fresh.pids["Redis"])))
    ready, web, worker, redis = map(median, zip(*starts, strict=True))
    table.under("`sayso serve` is ready", ready, 1.5, " s")
    table.under("The web process, idle", web, 120, " MiB")
    table.show("The worker, idle", worker, " MiB")
    table.show("Redis, idle", redis, " MiB")
    async with trial("commands", options) as fresh:

        async def milliseconds(*arguments: str) -> float:
            return 1000 * median([(await fresh.run(*arguments))[0] for _ in range(options.size(5, 1))])

        table.under("`sayso --help`", await milliseconds(*SAYSO, "--help"), 200, " ms")
        for code in ("import sayso", "from sayso import Sayso", "pass"):
            table.show(f"`python -c '{code}'`", await milliseconds("-c", code), " ms")
    return [table]
