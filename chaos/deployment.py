"""Everything that the run starts: Redis, the stand-ins, three bots behind a balancer, workers and agents."""

import asyncio
import json
import sys
import time
from collections import Counter
from contextlib import AsyncExitStack
from pathlib import Path
from typing import Any

import aiohttp
from harness.processes import HOST, Child, bare_environment, reserve_port, until

from chaos.proxy import Proxy
from chaos.redises import Redises
from chaos.rota import GATES_FILE
from chaos.script import CREDENTIALS, PEOPLE, PROCESSES
from sayso_bot import settings
from sayso_bot.storage import open_storage
from sayso_sandbox import Person, Sandbox
from sayso_store import agents

BOTS = 3


class Deployment:
    def __init__(self, stack: AsyncExitStack, folder: Path) -> None:
        self.folder = folder
        self.redis = Redises()
        self.sandbox = Sandbox(Person(email, email.split("@")[0], (on,)) for email, on in PEOPLE.items())
        self.agents: list[Child] = []
        self.journals = [folder / f"agent-{process}.jsonl" for process in range(PROCESSES)]
        self.exits: Counter[str] = Counter()
        """Processes that ended by themselves with an error."""
        self._stack = stack
        self._env = bare_environment()

    async def start(self, workers: int, planted: bool) -> None:
        stack, folder = self._stack, self.folder
        await stack.enter_async_context(self.sandbox)
        await self.redis.start(stack, folder)
        self._ports = [reserve_port(stack) for _ in range(BOTS)]
        self._balancer = await stack.enter_async_context(Proxy(self._ports))
        self._http = await stack.enter_async_context(aiohttp.ClientSession())
        own = {"SAYSO_DATA_DIR": str(folder / "data"), "SAYSO_AUDIT_KEY": "fault-run", "SAYSO_PACING": "off"}
        own["SAYSO_PUBLIC_URL"] = f"http://{HOST}:{self._balancer.port}"
        direct = settings.load(**own, REDIS_URL=self.redis.direct_url)
        storage = await stack.enter_async_context(open_storage(direct))
        self.store, storage.url = storage.store, self.redis.url
        self._urls = [
            storage.agent_url(*await agents.add(self.store, name, http=bool(at)))
            for at, name in enumerate(CREDENTIALS)
        ]
        env = self._env | self.sandbox.settings() | own | {"REDIS_URL": self.redis.url}
        env["SAYSO_CONFIG"] = str(folder / "sayso.toml")
        (folder / "sayso.toml").write_text(GATES_FILE)
        self._bots_env = env
        sayso = sys.executable, "-m", "chaos.planted" if planted else "sayso_bot"
        self.bots = [
            await Child(stack, folder, f"bot-{at}", [*sayso, "web"], env | {"PORT": str(port)}).start()
            for at, port in enumerate(self._ports)
        ]
        self.workers = [
            await Child(stack, folder, f"worker-{at}", [*sayso, "worker"], env).start()
            for at in range(workers)
        ]
        for bot in self.bots:
            await self.ready(bot)
        self.sandbox.connect(own["SAYSO_PUBLIC_URL"])
        await asyncio.gather(*(self.sandbox.teams.join(who) for who, on in PEOPLE.items() if on == "teams"))

    async def command(self, *arguments: str) -> Child:
        """Start one of the operator's commands, which reaches Redis as the bots do."""
        command = [sys.executable, "-m", "sayso_bot", *arguments]
        return await Child(self._stack, self.folder, arguments[0], command, self._bots_env).start()

    async def start_agents(self, seed: int, count: int, rate: float) -> None:
        begin = self.agents_began = time.time() + 0.5
        for process, journal in enumerate(self.journals):
            command = (
                sys.executable,
                "-m",
                "chaos.agent",
                journal,
                json.dumps([process, seed, count, begin, rate]),
            )
            env = self._env | {"SAYSO_URL": self._urls[process // 2]}
            self.agents.append(
                await Child(self._stack, self.folder, f"agent-{process}", command, env).start()
            )

    async def ready(self, bot: Child) -> None:
        async def answers() -> Any:
            try:
                async with self._http.get(
                    f"http://{HOST}:{self._ports[self.bots.index(bot)]}/readyz"
                ) as reply:
                    return reply.ok
            except aiohttp.ClientError:
                return False

        await until(answers, f"{bot.name} to be ready")

    async def supervise(self) -> None:
        """Start again whatever has died, as a hosting platform would. An agent that is done exits with 0."""
        while True:
            await asyncio.sleep(0.5)
            for child in (*self.bots, *self.workers, *self.agents):
                status = child.process.returncode
                if status is not None and (status or child not in self.agents):
                    self.exits[child.name] += status > 0
                    await child.start()
