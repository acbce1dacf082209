"""What it costs when many requests stay open."""

import asyncio
import json
import time
from collections import defaultdict
from functools import partial
from statistics import median

from harness.processes import Failed

from benchmarks import company
from benchmarks.bot import SAYSO, redis_info, rested
from benchmarks.contenders import SaysoRig, sayso
from benchmarks.measures.round_trips import LEGS
from benchmarks.processes import Options, trial
from benchmarks.report import Table, p99
from sayso_bot import settings
from sayso_bot.storage import open_storage
from sayso_core.change import Change
from sayso_core.people.person import person
from sayso_core.transaction import apply


async def waiting(options: Options) -> list[Table]:
    """10,000 requests that one agent process waits on."""
    # A waiter reads its stored answer every 30 seconds, and that must fall inside the time.
    count, seconds, clicks = options.size((10_000, 30, 100), (200, 0.5, 5))
    async with trial("waiting", options) as fresh:
        rig = await sayso(fresh)
        marks = await rig.fill(count, people=50, wait=True)
        await rested(rig.bot.trial)
        await asyncio.sleep(seconds / 30)
        cpu = fresh.stopwatch()
        await asyncio.sleep(seconds)
        share = {role: 100 * used / seconds for role, used in cpu().items() if role != "stand-in"}
        connections = (await redis_info(rig.trial))["connected_clients"] - 1
        chosen = marks[:: count // clicks]
        await rig.standin.order("press", marks=chosen)
        answered = await rig.agents.order("answered", marks=chosen)
        cards = await rig.standin.order("finished", marks=chosen)
    times = [1000 * (at - cards[mark]["clicked"]) for mark, at in zip(chosen, answered, strict=True)]
    table = Table(
        f"{count:,} waiting in one process", f"CPU over {seconds} idle seconds, as a share of one core."
    )
    table.under("CPU of all together", sum(share.values()), 3, "%")
    for role, used in share.items():
        table.show(f"CPU: {role}", used, "%")
    table.under("Redis connections", connections, 100, "")
    table.under("Click to agent, median", median(times), 10, " ms")
    table.under("Click to agent, p99", p99(times), 10, " ms")
    return [table]


async def open_requests(options: Options) -> list[Table]:
    """100,000 open requests: memory, latency, the inbox, `list` and `stats`."""
    count, people = options.size(100_000, 300), 10
    async with trial("open", options) as fresh:
        rig = await sayso(fresh)
        await rig.trips(people, 0.3)
        before = await rested(rig.bot.trial)
        started = time.monotonic()
        await rig.fill(count, people, size=1024)
        filling = time.monotonic() - started
        after = await rested(rig.bot.trial)
        async with trial("empty", options) as other:
            baseline = await sayso(other)
            await baseline.trips(people, 0.3)
            full, empty = await _timings(rig, baseline)
        inbox = median([await rig.standin.order("inbox", person=n) for n in range(people)])
        _, agents = await fresh.run(*SAYSO, "agent", "list", "--json")
        if sum(agent["open"] for agent in json.loads(agents)) != count:
            raise Failed(f"{count} requests should be open: {agents}")
    note = f"Each has a 1 KB payload and its card out, to one of {people} people."
    table = Table(f"{count:,} open requests", note)
    table.under("Redis for each", (after["used_memory"] - before["used_memory"]) / count / 1000, 6, " KB")
    for leg in LEGS:
        table.show(f"{leg}, median", 1000 * full[leg], " ms")
        table.under(f"{leg}, against an empty store", full[leg] / empty[leg], 1.5, "×")
    table.under(f"An inbox of {count // people:,}", 1000 * inbox, 200, " ms")
    for command in ("list", "stats"):
        beyond = 1000 * (full[command] - empty[command])
        table.under(f"`sayso {command}`, beyond its time on an empty store", beyond, 200, " ms")
    table.show("Submitted and posted", count / filling, " a second")
    return [table]


async def _timings(*rigs: SaysoRig) -> list[dict[str, float]]:
    """Each rig's medians. The rigs take turns, so that other load affects them alike."""
    seconds, repeats = rigs[0].trial.options.size((0.5, 5), (0.2, 1))
    found = [defaultdict[str, list[float]](list) for _ in rigs]
    for _ in range(repeats):
        for rig, times in zip(rigs, found, strict=True):
            trips = await rig.trips(1, seconds)
            for leg, name in LEGS.items():
                times[leg] += getattr(trips, name)
            for command in ("list", "stats"):
                times[command].append((await rig.trial.run(*SAYSO, command))[0])
    return [{name: median(each) for name, each in times.items()} for times in found]


async def digests(options: Options) -> list[Table]:
    """Digests for 5,000 people: the daily ones, through the worker, and `digest --now`."""
    people, notice = options.size((5000, 5), (50, 1))
    async with trial("digests", options) as fresh:
        rig = await sayso(fresh)
        await rig.fill(people * 2, people)
        # None overrides what the caller's own environment may hold.
        ours = settings.load(**fresh.env, REDIS_URL=None, SAYSO_AUDIT_KEY=None)
        async with open_storage(ours) as storage:
            store = storage.store
            due, due_here = store.now() + notice, time.monotonic() + notice

            def bring_forward(email: str, change: Change) -> None:
                who = person(change, email)
                who.digest_at = due
                change.put(who)

            for start in range(0, people, 200):
                rules = [partial(bring_forward, company.email(n)) for n in range(people)[start : start + 200]]
                await asyncio.gather(*(store.change(partial(apply, transaction=rule)) for rule in rules))
        daily = await rig.standin.order("others", people=people) - due_here
        started = time.monotonic()
        prepared, _ = await fresh.run(*SAYSO, "digest", "--now")
        extra = await rig.standin.order("others", people=people) - started
    table = Table(f"Digests for {people:,} people", "Each has two open requests.")
    table.under("The daily ones, from falling due until all are prepared and posted", daily, 30, " s")
    table.under("`sayso digest --now`, until all are prepared", prepared, 30, " s")
    table.show("The same, until all are posted", extra, " s")
    return [table]
