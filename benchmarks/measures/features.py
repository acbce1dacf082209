"""Every other feature, small and large, through each door."""

import asyncio
import json
import sys
import time
from collections import defaultdict
from statistics import median

import aiohttp
from harness.processes import PATIENCE

from benchmarks import company
from benchmarks.bot import SAYSO, serve
from benchmarks.measures.scenes import GATES, SCENES, Scene, check
from benchmarks.processes import Options, Trial, trial
from benchmarks.report import Table, figure
from sayso import AsyncSayso
from sayso.testing import FakeSayso
from sayso_sandbox import Person, Sandbox
from sayso_sandbox.chat import Chat

DOORS = {"Slack": ("slack", False), "Teams": ("teams", False), "Slack, HTTP client": ("slack", True)}


async def features(options: Options) -> list[Table]:
    """Every feature beyond the round trip, small and large."""
    note = (
        "The median, in ms. Here the agent shares a process with the strict stand-in, whose checking and "
        "drawing is part of each time."
    )
    table = Table("Everything else", note, ("", "Size", *DOORS))
    rest = Table("Everything else, without a chat", header=("", "Size", "Time"))
    async with trial("features", options) as fresh:
        (fresh.folder / "sayso.toml").write_text(GATES)
        sandbox = await fresh.stack.enter_async_context(Sandbox([]))
        bot = await serve(fresh, sandbox.settings())
        sandbox.connect(bot.url)
        urls = {http: await bot.agent_url(http) for http in (False, True)}
        await _audit(fresh, rest)
        for name, (play, unit, sizes) in SCENES.items():
            for size in options.size(sizes, sizes[:1]):
                print(f"features: {name}, {unit.format(size)}", file=sys.stderr)
                cells = []
                for platform, http in DOORS.values():
                    chat, who = await _newcomer(sandbox, platform)
                    async with asyncio.timeout(PATIENCE), AsyncSayso(urls[http], who) as client:
                        scene = Scene(client, chat, who)
                        times = [await play(scene, size) for _ in range(1 + options.size(3, 1))]
                    cells.append(figure(1000 * median(times[1:])))
                table.rows.append((name, unit.format(size), *cells))
        await _rest(urls[True], (await _newcomer(sandbox, "slack"))[1], rest)
        _double(rest)
        await _grow_log(urls[False], options.size(5000, 100))
        await _audit(fresh, rest)
        check(not (broken := sandbox.slack.rejected + sandbox.teams.rejected), broken)
    return [table, rest]


async def _newcomer(sandbox: Sandbox, platform: str) -> tuple[Chat, str]:
    who, chat = company.email(len(sandbox.people)), getattr(sandbox, platform)
    sandbox.add(Person(who, "Reviewer", (platform,)))
    await chat.join(who)
    return chat, who


async def _rest(url: str, who: str, table: Table) -> None:
    times = defaultdict[str, list[float]](list)

    async def call(name: str, method: str, path: str, body: object = None) -> dict[str, str]:
        started = time.monotonic()
        async with http.request(method, f"{url}/v1/requests{path}", json=body) as reply:
            answer = dict(await reply.json())
        times[name].append(time.monotonic() - started)
        return answer

    async with aiohttp.ClientSession(raise_for_status=True) as http:
        for kib in (1, 200):
            payload = {"amount": 1, "body": company.prose(kib * 1024)}
            ask = {"title": "Refund", "author": who, "gate": "refund", "payload": payload}
            times.clear()
            for _ in range(5):
                id = (await call("submit, approved by policy", "POST", "?wait=10", ask))["id"]
                check((await call("read", "GET", f"/{id}"))["status"] == "approved", "not approved")
                claim = (await call("claim", "POST", f"/{id}/claim", {}))["claim"]
                await call("report", "POST", f"/{id}/report", {"claim": claim, "outcome": "done"})
            for name, each in times.items():
                table.rows.append((f"REST: {name}", f"{kib} KiB", figure(1000 * median(each), " ms")))


def _double(table: Table) -> None:
    for count in (10, 200):
        fake, started = FakeSayso(author=company.email(0)), time.monotonic()
        for order in range(count):
            fake.approve()
            check(fake.ask("Refund", company.refund(order)), "not approved")
        each = 1000 * (time.monotonic() - started) / count
        table.rows.append(("The test double, for each ask", f"{count:,} asks", figure(each, " ms")))


async def _grow_log(url: str, count: int) -> None:
    async with asyncio.timeout(PATIENCE), AsyncSayso(url, company.email(0)) as client:
        for _ in range(count // 100):
            await asyncio.gather(*(client.ask("Refund", {"amount": 1}, gate="refund") for _ in range(100)))


async def _audit(fresh: Trial, table: Table) -> None:
    seconds, lines = await fresh.run(*SAYSO, "audit", "--since", "24h", "--format", "jsonl")
    size = f"{len([json.loads(line) for line in lines.splitlines()]):,} events"
    table.rows.append(("`sayso audit`, with start-up", size, figure(seconds, " s")))
    seconds, _ = await fresh.run(*SAYSO, "audit", "verify")
    table.rows.append(("`sayso audit verify`, with start-up", size, figure(seconds, " s")))
