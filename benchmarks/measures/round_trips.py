"""Throughput and latency, of Sayso through each door and of its peers."""

import sys
from dataclasses import dataclass, field
from statistics import median

from benchmarks.contenders import AGENTS, AWAITHUMANS, CALL_A_HUMAN, CONTENDERS, Trips
from benchmarks.processes import Options, trial
from benchmarks.report import Table, figure, p99

ROLES = ("stand-in", "agents", "bot", "Redis")
LEGS = {"Ask to card": "ask_to_card", "Click to agent": "click_to_agent"}


@dataclass
class Results:
    crowd: list[Trips] = field(default_factory=list)
    alone: list[Trips] = field(default_factory=list)

    @property
    def rate(self) -> float:
        return median(trips.rate for trips in self.crowd)

    def milliseconds(self, leg: str) -> list[float]:
        return [1000 * seconds for trips in self.alone for seconds in getattr(trips, LEGS[leg])]


async def round_trips(options: Options) -> list[Table]:
    """Throughput and latency: the peers, Teams, the blocking client, HTTP, @gate and two replicas."""
    names = options.only or [name for name in CONTENDERS if not name.startswith("strict")]
    results = {name: Results() for name in names}
    repeats, seconds = options.size((3, 3), (1, 0.3))
    for _ in range(repeats):
        for name, result in results.items():
            print(f"round-trips: {name}", file=sys.stderr)
            # A fresh start each time, so that nothing else is running, and no store has grown.
            async with trial(name, options) as fresh:
                rig = await CONTENDERS[name](fresh)
                await rig.trips(AGENTS, seconds / 4)
                # One of its trips takes seconds, so in a short run the ramps would count against it.
                result.crowd.append(await rig.trips(AGENTS, seconds * (2 if name == AWAITHUMANS else 1)))
                result.alone.append(
                    await rig.trips(1, seconds if name in list(CONTENDERS)[:3] else seconds / 3)
                )
    tables = [_throughput(results, repeats), _latency(results), _targets(results)]
    return [table for table in tables if table.rows]


def _throughput(results: dict[str, Results], repeats: int) -> Table:
    note = (
        f"{AGENTS} agents in one process, in a closed loop. The stand-in clicks 20 ms after each card, which "
        f"caps the rate at 2,500. The median of {repeats} interleaved runs, each after a warm-up. "
        "Only Sayso is timed until its last card is redrawn. CPU is in ms for one round trip."
    )
    header = ("", "Round trips a second", "Range", *(f"CPU: {role}" for role in ROLES), "Repeated clicks")
    table = Table("Round trips", note, header)
    for name, result in results.items():
        runs, rates = result.crowd, [trips.rate for trips in result.crowd]
        cpu = [
            figure(1000 * median(t.cpu[role] for t in runs)) if role in runs[0].cpu else "" for role in ROLES
        ]
        repeated = figure(sum(trips.repeated_clicks for trips in runs))
        table.rows.append((name, figure(result.rate), f"{min(rates):,.0f}–{max(rates):,.0f}", *cpu, repeated))
    return table


def _latency(results: dict[str, Results]) -> Table:
    note = (
        "One agent, in ms, over all runs. For awaithumans, the click is the one that sends its form, "
        "and comes just after its once-a-second poll: at a random moment, the wait would be about half. "
        "For the gate, the time runs until the function has returned, so it has the claim and the report."
    )
    header = ("", *(f"{leg}, {which}" for leg in LEGS for which in ("median", "p99")), "Round trips")
    table = Table("Latency", note, header)
    for name, result in results.items():
        legs = [result.milliseconds(leg) for leg in LEGS]
        cells = [figure(pick(times)) for times in legs for pick in (median, p99)]
        table.rows.append((name, *cells, figure(len(legs[0]))))
    return table


def _targets(results: dict[str, Results]) -> Table:
    table = Table("Round trips against the targets")
    if (ours := results.get("sayso")) is None:
        return table
    for peer, times in ((CALL_A_HUMAN, 2.5), (AWAITHUMANS, 25)):
        if peer in results:
            table.at_least(f"Throughput against {peer}", ours.rate / results[peer].rate, times, "×")
    for leg in LEGS:
        if CALL_A_HUMAN in results:
            ratio = median(ours.milliseconds(leg)) / median(results[CALL_A_HUMAN].milliseconds(leg))
            table.under(f"{leg}, median, against {CALL_A_HUMAN}", ratio, 1.5, "×")
        table.under(f"{leg}, p99", p99(ours.milliseconds(leg)), 10, " ms")
    for door in ("teams", "blocking", "http", "gate"):
        if door in results:
            table.at_least(f"Throughput of {door} against Slack", results[door].rate / ours.rate, 0.5, "×")
    if "two-replicas" in results:
        table.show(
            "Two replicas against one, on the same cores", results["two-replicas"].rate / ours.rate, "×"
        )
    return table
