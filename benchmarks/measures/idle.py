"""What a deployment costs while nothing happens."""

import asyncio
import time

from harness.processes import ROOT
from redis.asyncio import Redis

from benchmarks.contenders import sayso
from benchmarks.processes import Options, trial
from benchmarks.report import Table
from sayso_store.alarms import LOOK_EVERY
from sayso_store.private import PrivateRedis

GATES = ROOT / "examples/refund/sayso.toml"
LIMIT = 10


async def idle(options: Options) -> list[Table]:
    """The Redis commands that `sayso serve` sends while nothing happens, with 10 agents and with 100."""
    seconds = options.size(LOOK_EVERY, 0.5)
    table = Table(
        "Idle",
        f"Redis's `total_commands_processed` over {seconds:g} s, which counts the calls inside scripts. "
        "A bot and a worker have a gates file and 20 open requests to 10 people, and an agent waits on one.",
        binding=True,
    )
    async with trial("idle", options) as fresh:
        # An empty table lets the benchmark's agent ask without a gate.
        (gates := fresh.folder / "sayso.toml").write_text(GATES.read_text() + "[agents.local]\n")
        fresh.env["SAYSO_CONFIG"] = str(gates)
        rig = await sayso(fresh)
        await rig.fill(19, people=10)
        await rig.fill(1, people=1, wait=True)
        async with Redis.from_url(PrivateRedis(fresh.folder / "data").url) as redis:

            async def processed() -> int:
                return int((await redis.info("stats"))["total_commands_processed"])

            for before, count in (1, 10), (10, 100):
                await rig.bot.agents(count - before, first=before)
                await asyncio.sleep(3)
                first, began = await processed(), time.monotonic()
                await asyncio.sleep(seconds)
                # The first INFO is counted once it has answered.
                rate = (await processed() - first - 1) / (time.monotonic() - began)
                table.under(f"Commands a second, with {count} agents", rate, LIMIT, "")
    return [table]
