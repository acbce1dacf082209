"""The faults. They come in three lanes at once: Redis, processes and platforms."""

import asyncio
import json
import math
import random
import signal
import time
from collections import Counter
from collections.abc import Callable, Coroutine, Sequence
from functools import partial
from typing import Any

from harness.processes import stop, until

from chaos.deployment import Deployment
from chaos.script import CREDENTIALS
from sayso_bot.tasks import Tasks
from sayso_core.protocol import keys
from sayso_core.requests.rollback import LATEST, Rollback
from sayso_sandbox.chat import Chat
from sayso_sandbox.chat import Fault as ChatFault
from sayso_store.commit import GROUP
from sayso_store.soundness import LOG_HEAD

Fault = Callable[[random.Random], Coroutine[Any, Any, None]]
CHAT_FAULTS: tuple[ChatFault, ...] = ("rate_limit", "server_error", "hang", "lost_reply")
FAIL_BACK = "stale server promoted"
ALONE_SECONDS = 6


class Faults:
    def __init__(self, deployment: Deployment) -> None:
        self.done: Counter[str] = Counter()
        self.take_overs: list[float] = []
        self.drains: list[float] = []
        self.window: tuple[float, float] | None = None
        """From the first write that the stale server lacked until the bots had noticed."""
        self.watches = Tasks()
        self._on = deployment
        self._redis = deployment.redis

    def lanes(self, short: bool) -> list[dict[str, Fault]]:
        redis: dict[str, Fault] = {
            "script cache flushed": self._flush,
            "Redis connections dropped": self._drop,
        }
        redis |= {"Redis connections stalled": self._stall, "primary killed": self._kill_primary}
        processes: dict[str, Fault] = {"bot killed": self._kill_bot, "worker killed": self._kill_worker}
        processes["agent killed"] = self._kill_agent
        if not short:
            redis |= {"failover forced": self._fail_over, "both Redis servers killed": self._kill_both}
            redis[FAIL_BACK] = self._fail_back
            processes["bot sent SIGTERM"] = self._terminate_bot
        platforms: dict[str, Fault] = {"Socket Mode disconnected": self._disconnect}
        platforms["Teams key rotated"] = self._rotate
        for chat in (self._on.sandbox.slack, self._on.sandbox.teams):
            for fault in CHAT_FAULTS:
                platforms[f"{chat.name} {fault}"] = partial(self._spoil, chat, fault)
        return [redis, processes, platforms]

    async def work(self, lane: dict[str, Fault], dice: random.Random, pause: float, end: float) -> None:
        """Cause every fault of the lane in a shuffled order, and again until the `end`."""
        names: Sequence[str] = list(lane)
        while True:
            # The fail-back comes first, so that there are still writes for it to lose.
            for name in sorted(dice.sample(names, len(names)), key=lambda name: name != FAIL_BACK):
                if time.monotonic() > end and self.done[name]:
                    return
                if name == FAIL_BACK and self.done[name]:
                    continue
                await asyncio.sleep(dice.uniform(0, 2 * pause))
                with (self._on.folder / "faults.log").open("a") as log:
                    print(f"{time.time():.3f} {name}", file=log)
                await lane[name](dice)
                self.done[name] += 1

    async def _flush(self, dice: random.Random) -> None:
        await until(self._flush_primary, "the script cache to be flushed")

    async def _flush_primary(self) -> object:
        return await self._redis.direct[await self._redis.primary()].call("SCRIPT", "FLUSH")

    async def _drop(self, dice: random.Random) -> None:
        lines = [line for proxy in self._redis.proxies for line in proxy.lines]
        # Replies vanish first, so that some commands have run without their senders knowing.
        for line in lines:
            line.deaf = True
        await asyncio.sleep(0.1)
        for line in lines:
            line.cut()

    async def _stall(self, dice: random.Random) -> None:
        luck = random.Random(dice.random())
        for line in (line for proxy in self._redis.proxies for line in proxy.lines):
            if luck.random() < 0.5:
                line.deaf, line.mute = True, luck.random() < 0.5

    async def _kill_primary(self, dice: random.Random) -> None:
        await self._redis.protected()
        await self._redis.rejoin(await self._redis.kill_primary())

    async def _fail_back(self, dice: random.Random) -> None:
        """Promote a server that lacks seconds of acknowledged writes. It loses requests, so it comes once."""
        await self._redis.protected()
        began, store = time.time(), self._on.store
        self.window = began, math.inf
        stale = await self._redis.kill_primary()
        alone = self._redis.direct[1 - stale]
        before = await alone.call("GET", LOG_HEAD)
        await asyncio.sleep(ALONE_SECONDS)
        wrote = await alone.call("GET", LOG_HEAD) != before
        await self._redis.servers[1 - stale].stop()
        await self._redis.rejoin(stale)
        await self._redis.promoted(1 - stale)
        await self._redis.rejoin(1 - stale)

        async def noticed() -> bool:
            return await store.documents([f"{Rollback.kind}:{LATEST}"]) != [None]

        if wrote:
            await until(noticed, "a bot to notice that the log went back")
        self.window = began, time.time()

    async def _fail_over(self, dice: random.Random) -> None:
        await self._redis.protected()
        await self._redis.force_failover()

    async def _kill_both(self, dice: random.Random) -> None:
        await self._redis.protected()
        for server in self._redis.servers:
            await server.stop()
        for server in self._redis.servers:
            await server.start()

    async def _kill_bot(self, dice: random.Random) -> None:
        bot = dice.choice(self._on.bots)
        await self._on.ready(bot)
        await bot.stop()
        self.watches.start(self._time_take_over(time.monotonic()))

    async def _terminate_bot(self, dice: random.Random) -> None:
        bot = dice.choice(self._on.bots)
        await self._on.ready(bot)
        began = time.monotonic()
        await stop(bot.process, signal.SIGTERM)
        self.drains.append(time.monotonic() - began)

    async def _kill_worker(self, dice: random.Random) -> None:
        await dice.choice(self._on.workers).stop()

    async def _kill_agent(self, dice: random.Random) -> None:
        await dice.choice(self._on.agents).stop()

    async def _disconnect(self, dice: random.Random) -> None:
        await self._on.sandbox.slack.disconnect()

    async def _rotate(self, dice: random.Random) -> None:
        self._on.sandbox.teams.rotate_key()

    async def _spoil(self, chat: Chat, fault: ChatFault, dice: random.Random) -> None:
        for call in ("post", "update", "respond", "history") if chat.name == "slack" else ("post", "update"):
            chat.fail(call, fault, 1 if call == "history" else dice.randint(1, 4))

    async def _time_take_over(self, killed: float) -> None:
        """Time how long all that any replica had in hand at the kill takes to finish or change hands."""
        store, place = self._on.store, len(self.take_overs)
        # Until it has been measured, it counts as never.
        self.take_overs.append(math.inf)

        async def in_hand() -> list[set[object]]:
            held: set[object] = set()
            for agent in CREDENTIALS:
                entries = await store.redis.call("XPENDING", keys.queue(agent), GROUP, "-", "+", 10_000)
                held |= {(agent, entry[0]) for entry in entries}
            documents = filter(None, await store.documents(await store.names("due:outbox")))
            return [held | {json.loads(d).get("outbox", {}).get("lease_owner", "") for d in documents} - {""}]

        [left] = await until(in_hand, "Redis")
        while left and time.monotonic() < killed + 90:
            await asyncio.sleep(0.25)
            left &= (await until(in_hand, "Redis"))[0]
        self.take_overs[place] = time.monotonic() - killed
