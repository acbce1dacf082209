"""The HTTP server: the platforms' endpoints, health and metrics."""

import asyncio
from collections.abc import Iterable

from aiohttp import web
from prometheus_client import CONTENT_TYPE_LATEST, generate_latest
from redis.exceptions import RedisError

from sayso_bot.agents.intake import Intake
from sayso_bot.delivery.calls import Calls
from sayso_bot.metrics import Metrics
from sayso_core.outbox.platform import Misconfigured
from sayso_core.people.groups import all_groups
from sayso_core.policy.in_force import in_force
from sayso_core.protocol import keys
from sayso_store.commit import list_key
from sayso_store.store import Store


class Health:
    def __init__(self, store: Store, calls: Calls, intake: Intake, metrics: Metrics) -> None:
        self.serving = False
        self._store = store
        self._calls = calls
        self._intake = intake
        self._metrics = metrics

    def routes(self) -> list[web.RouteDef]:
        return [
            web.get("/healthz", self._alive),
            web.get("/readyz", self._ready),
            web.get("/metrics", self._measure),
        ]

    def _platforms(self) -> dict[str, str]:
        """Anyone may read these, so a platform's own words stay in the log."""
        return {
            name: "Calls fail; the log says why." if self._calls.trouble[name] else p.trouble() or "ok"
            for name, p in self._calls.platforms.items()
        }

    async def _alive(self, request: web.Request) -> web.Response:
        return web.json_response({"alive": True})

    async def _ready(self, request: web.Request) -> web.Response:
        """Whether the bot can take requests. In a platform's outage it can, and holds their cards."""
        try:
            await asyncio.wait_for(self._store.redis.call("PING"), 1)
            redis = "ok"
        except (RedisError, TimeoutError):
            redis = "unreachable"
        ready = self.serving and redis == "ok"
        return web.json_response(
            {"ready": ready, "redis": redis, **self._platforms()}, status=200 if ready else 503
        )

    async def _measure(self, request: web.Request) -> web.Response:
        metrics, call = self._metrics, self._store.redis.call
        for name, state in self._platforms().items():
            metrics.up.labels(name).set(state == "ok")
        try:
            pauses: float = len((await self._store.change(in_force)).paused())
            count, oldest, *queued = await asyncio.gather(
                call("ZCARD", list_key("open")),
                call("ZRANGE", list_key("open"), 0, 0, "WITHSCORES"),
                *(call("XLEN", keys.queue(agent)) for agent in self._intake.agents),
            )
            groups = await self._store.change(all_groups)
            age = self._store.now() - float(oldest[1]) if oldest else 0
        except RedisError:
            count, age, queued, groups = float("nan"), float("nan"), [float("nan")], []
            pauses = float("nan")
        metrics.sources_down.set(sum(group.problem is not None for group in groups))
        metrics.empty_groups.set(sum(not group.members(self._store.now()) for group in groups))
        metrics.open.set(count)
        metrics.pauses.set(pauses)
        metrics.oldest.set(age)
        metrics.queued.set(sum(queued))
        return web.Response(
            body=generate_latest(metrics.registry), headers={"Content-Type": CONTENT_TYPE_LATEST}
        )


async def listen(routes: Iterable[web.RouteDef], host: str, port: int) -> web.AppRunner:
    app = web.Application()
    app.add_routes(routes)
    runner = web.AppRunner(app, access_log=None, shutdown_timeout=2)
    await runner.setup()
    try:
        await web.TCPSite(runner, host, port).start()
    except OSError as error:
        await runner.cleanup()
        raise Misconfigured(
            f"Cannot listen on {host}:{port} ({error.strerror}). Change HOST or PORT."
        ) from None
    return runner
