"""What is written by hand, against the library call that it replaces."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from statistics import median

from aiohttp import ClientSession
from msgspec.json import decode, encode
from redis.asyncio import Redis

from benchmarks import company
from benchmarks.bot import serve
from benchmarks.contenders import AGENTS, start_standin
from benchmarks.processes import Options, trial
from benchmarks.report import Table, figure
from sayso.transport.link import Link
from sayso_adapters.slack import draw
from sayso_adapters.slack.api import Api
from sayso_core.views.view import Action, Button, Buttons, Field, View
from sayso_store.private import PrivateRedis

Call = Callable[[], Awaitable[object]]


async def libraries(options: Options) -> list[Table]:
    """`Link` against redis-py's client, and the Slack calls against aiohttp's and slack_sdk's."""
    note = f"{AGENTS} callers at once. CPU is in µs for one call. The median of interleaved runs."
    table = Table("By hand or by library", note, ("", "Calls a second", "CPU: caller", "CPU: Redis"))
    async with trial("libraries", options) as fresh:
        _, settings = await start_standin(fresh, "lean-slack")
        await serve(fresh, settings)
        url, api = PrivateRedis(fresh.folder / "data").url, Api("xoxb-bench", settings["SLACK_API_URL"])
        link, redis = Link(url), Redis.from_url(url)
        session = api.client.session = ClientSession()
        for close in (link.close, redis.aclose, api.close, session.close):
            fresh.stack.push_async_callback(close)
        record, card = company.prose(1000), {"channel": "D00000000", **draw.message(_card())}

        async def by_session() -> object:
            sent = await session.post(f"{settings['SLACK_API_URL']}chat.postMessage", data=encode(card))
            return decode(await sent.read())

        calls: dict[str, Call] = {
            "A write of 1 KB through `Link`": lambda: link.call("SET", "bench", record, durable=True),
            "The same through redis-py's client": lambda: redis.set("bench", record),
            "A card through Sayso's call": lambda: api.send("chat.postMessage", **card),
            "The same through aiohttp's session": by_session,
            "The same through slack_sdk's client": lambda: api.client.chat_postMessage(**card),
        }
        repeats, each = options.size((5, 100), (1, 2))
        runs: dict[str, list[tuple[float, ...]]] = {name: [] for name in calls}
        for _ in range(repeats):
            for name, call in calls.items():
                began, own, others = time.monotonic(), time.process_time(), fresh.stopwatch()
                await asyncio.gather(*(_repeat(call, each) for _ in range(AGENTS)))
                count, spent = AGENTS * each, (time.process_time() - own, others()["Redis"])
                runs[name].append((count / (time.monotonic() - began), *(1e6 * s / count for s in spent)))
    for name, figures in runs.items():
        table.rows.append((name, *(figure(round(median(column))) for column in zip(*figures, strict=True))))
    return [table]


def _card() -> View:
    fields = [Field(name, str(value), payload=True) for name, value in company.refund(1).items()]
    buttons = [Button(verb, Action(verb, "0" * 24)) for verb in ("approve", "decline", "reply", "pass")]
    return View("Refund", [*fields, Buttons(buttons)])


async def _repeat(call: Call, times: int) -> None:
    for _ in range(times):
        await call()
