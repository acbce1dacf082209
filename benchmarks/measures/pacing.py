"""Pacing on, against the strict stand-ins with their rates enforced."""

import asyncio
import math
from statistics import mean
from typing import NamedTuple

from benchmarks.contenders import sayso
from benchmarks.processes import Options, trial
from benchmarks.report import Table

DELAY = 0.1


class Backlog(NamedTuple):
    """A burst of more cards than a limit of `calls` in `seconds` lets through."""

    name: str
    platform: str
    people: int
    cards: int
    calls: int
    seconds: float
    start: float = 0


FULL = (
    Backlog("Slack, 300 posts a minute", "slack", 20, 400, 300, 60),
    # These run while the first sits out its minute.
    Backlog("Slack, a post a second to one person", "slack", 1, 36, 6, 6, start=18),
    Backlog("Teams, 50 calls a second", "teams", 50, 500, 50, 1, start=34),
)
QUICK = (
    Backlog("Slack, a post a second to one person", "slack", 1, 6, 3, 3),
    Backlog("Teams, 50 calls a second", "teams", 50, 120, 50, 1),
)


async def pacing(options: Options) -> list[Table]:
    """Pacing on, against enforced rates and 100 ms of delay."""
    note = (
        "A backlog is submitted at once by many agents, each call takes 100 ms, and every card is "
        "clicked. For a limit of N calls, the rate comes from the mean time between a call and the Nth "
        "after it."
    )
    table = Table("Pacing", note)
    async with asyncio.TaskGroup() as group:
        runs = [group.create_task(_drain(backlog, options)) for backlog in options.size(FULL, QUICK)]
    table.rows = [row for run in runs for row in run.result().rows]
    return [table]


async def _drain(backlog: Backlog, options: Options) -> Table:
    await asyncio.sleep(backlog.start)
    async with trial(f"pacing-{backlog.platform}", options) as fresh:
        rig = await sayso(fresh, backlog.platform, strict=True, pacing=True)
        urls = await rig.bot.agents(math.ceil(backlog.cards / (3 * backlog.people)))
        await rig.standin.order("enforce", delay=DELAY)
        marks = await rig.agents.order("spread", urls=urls, count=backlog.cards, people=backlog.people)
        await rig.agents.order("answered", marks=marks)
        cards = (await rig.standin.order("finished", marks=marks, redraws=False)).values()
        traffic = await rig.standin.order("traffic")
    last_post = max(at for at, post in traffic["writes"] if post)
    # In Teams, posts and updates share the limit.
    times = [
        at for at, post in traffic["writes"] if at <= last_post and (post or backlog.platform == "teams")
    ]
    window = mean(later - at for at, later in zip(times, times[backlog.calls :], strict=False))
    throttled = traffic["calls"].pop("throttled", 0)
    slowest = max(card["acknowledged"] - card["clicked"] for card in cards)
    table = Table(backlog.name)
    table.at_least(f"{backlog.name}: share of that rate", 100 * backlog.seconds / window, 90, "%")
    table.under(f"{backlog.name}: answered 429", 100 * throttled / sum(traffic["calls"].values()), 1, "%")
    table.under(f"{backlog.name}: slowest acknowledgement", 1000 * slowest, 250, " ms")
    return table
