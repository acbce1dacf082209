"""Sayso as an operator runs it: `sayso serve` on its private Redis."""

import asyncio
import json
import os
import signal
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from harness.processes import Failed
from redis.asyncio import Redis

from benchmarks.processes import Ordered, Trial
from sayso.address import LOCAL_URL
from sayso_bot import settings
from sayso_bot.storage import open_storage
from sayso_store.agents import add
from sayso_store.private import PrivateRedis

SAYSO = ("-m", "sayso_bot")


@dataclass
class Bot:
    trial: Trial
    url: str
    pid: int
    ready_seconds: float

    async def agent_url(self, http: bool = False) -> str:
        if not http:
            return (self.trial.folder / "data" / LOCAL_URL).read_text()
        self.trial.env["SAYSO_PUBLIC_URL"] = self.url
        _, printed = await self.trial.run(*SAYSO, "agent", "add", "remote", "--http")
        return printed.strip().removeprefix("SAYSO_URL=")

    async def agents(self, count: int, first: int = 0) -> list[str]:
        """Add so many agents, and return their URLs."""
        # None overrides what the caller's own environment may hold.
        ours = settings.load(**self.trial.env, REDIS_URL=None, SAYSO_AUDIT_KEY=None)
        async with open_storage(ours) as storage:
            names = [f"agent{first + n}" for n in range(count)]
            return [storage.agent_url(*await add(storage.store, name, False)) for name in names]


async def serve(trial: Trial, platform: Mapping[str, str], pacing: bool = False, replicas: int = 1) -> Bot:
    trial.env |= {**platform, "SAYSO_DATA_DIR": str(trial.folder / "data"), "HOST": "127.0.0.1", "PORT": "0"}
    trial.env["SAYSO_PACING"] = "on" if pacing else "off"
    trial.stack.callback(_end_redis, trial)
    started = time.monotonic()
    server = await trial.start("bot", *SAYSO, "serve", end=signal.SIGTERM)
    url = (await _event(server, "ready"))["url"]
    bot = Bot(trial, url, server.process.pid, time.monotonic() - started)
    trial.pids["Redis"] = [(await redis_info(trial))["process_id"]]
    trial.pids["bot"].append((await _event(server, "worker_started"))["pid"])
    await _event(server, "worker_ready")
    for _ in range(replicas - 1):
        await _event(await trial.start("bot", *SAYSO, "web", end=signal.SIGTERM), "ready")
    return bot


async def redis_info(trial: Trial) -> dict[str, Any]:
    async with Redis.from_url(PrivateRedis(trial.folder / "data").url) as redis:
        return dict(await redis.info())


async def rested(trial: Trial) -> dict[str, Any]:
    """Redis's INFO, once it is not rewriting its file."""
    for _ in range(600):
        await asyncio.sleep(0.2)
        if not (info := await redis_info(trial))["aof_rewrite_in_progress"]:
            return info
    raise Failed("Redis never finished rewriting its file.")


async def _event(server: Ordered, name: str) -> Any:
    return json.loads(await server.logged(f'"{name}"'))


def _end_redis(trial: Trial) -> None:
    """Kill the private Redis, which outlives a bot that crashed or had to be killed."""
    for pid in trial.pids.get("Redis", ()):
        with suppress(OSError):
            if os.path.samefile(f"/proc/{pid}/cwd", trial.folder / "data"):
                os.kill(pid, signal.SIGKILL)
