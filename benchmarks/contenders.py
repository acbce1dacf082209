"""Each product behind the same arrangement: a stand-in, a server and the agents, a process each."""

import secrets
import signal
import sys
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

import aiohttp
from harness.processes import Failed, reserve_port

from benchmarks import company
from benchmarks.bot import Bot, serve
from benchmarks.processes import Ordered, Trial, environment

AGENTS = 50
CALL_A_HUMAN, AWAITHUMANS = "call-a-human-mcp", "awaithumans"


@dataclass
class Trips:
    """Round trips that were each checked to be a real approval. Times are in seconds."""

    seconds: float
    ask_to_card: list[float]
    click_to_agent: list[float]
    cpu: dict[str, float]
    """CPU seconds for one round trip, by role."""
    repeated_clicks: int

    @property
    def rate(self) -> float:
        return len(self.ask_to_card) / self.seconds


@dataclass
class Rig:
    trial: Trial
    standin: Ordered
    agents: Ordered

    async def trips(self, agents: int, seconds: float) -> Trips:
        """Ask in a closed loop. The time runs on until the last card has been redrawn, if that is awaited."""
        cpu = self.trial.stopwatch()
        made = await self.agents.order("loop", agents=agents, seconds=seconds)
        cards = await self.standin.order("finished", marks=list(made))
        used = cpu()
        for mark, (asked, answered) in made.items():
            if not asked < cards[mark]["posted"] < cards[mark]["clicked"] < answered:
                raise Failed(f"{mark} was approved without a click on its card.")
        end = max(max(answered, cards[mark]["closed"]) for mark, (_, answered) in made.items())
        return Trips(
            end - min(asked for asked, _ in made.values()),
            [cards[mark]["posted"] - asked for mark, (asked, _) in made.items()],
            [answered - cards[mark]["clicked"] for mark, (_, answered) in made.items()],
            {role: spent / len(made) for role, spent in used.items()},
            sum(card["clicks"] - 1 for card in cards.values()),
        )


@dataclass
class SaysoRig(Rig):
    bot: Bot

    async def fill(self, count: int, people: int, size: int = 0, wait: bool = False) -> list[str]:
        """Leave this many requests open, each with its card out. Returns their marks."""
        marks: list[str] = []
        while left := min(count - len(marks), 5000):
            some = await self.agents.order("hold", count=left, people=people, size=size, wait=wait)
            await self.standin.order("posted", marks=some)
            marks += some
            print(f"{self.trial.name}: {len(marks):,} of {count:,} open", file=sys.stderr)
        return marks


async def start_standin(trial: Trial, kind: str, **habits: object) -> tuple[Ordered, dict[str, str]]:
    standin = await trial.start("stand-in", "-m", "benchmarks.standins", kind)
    return standin, await standin.order("open", **habits)


async def sayso(
    trial: Trial,
    platform: str = "slack",
    client: str = "async",
    replicas: int = 1,
    strict: bool = False,
    pacing: bool = False,
) -> SaysoRig:
    closing = "Ran: done" if client == "gate" else "Approved by"
    kind = f"{'strict' if strict else 'lean'}-{platform}"
    standin, settings = await start_standin(trial, kind, people=AGENTS, closing=closing, reads=pacing)
    agents = await trial.start("agents", "-m", "benchmarks.agents.sayso")
    bot = await serve(trial, settings, pacing, replicas)
    await standin.order("connect", url=bot.url)
    await agents.order("open", url=await bot.agent_url(http=client == "http"), client=client)
    # They leave before the bot does, or they would wait for it to come back.
    trial.stack.push_async_callback(agents.stop)
    return SaysoRig(trial, standin, agents, bot)


async def call_a_human(trial: Trial) -> Rig:
    python = await environment(CALL_A_HUMAN) / "python"
    # It drops a click that comes before it has read Slack's answer to the post. A person would click again.
    standin, settings = await start_standin(trial, "lean-slack", click_again=0.25)
    settings |= {"CALL_HUMAN_CHANNEL": "slack", "SLACK_CHANNEL_ID": "D00000000"}
    command = ("call_a_human_mcp.__main__:main", "--transport", "sse")
    url = await _start_peer(trial, CALL_A_HUMAN, command, settings, reserve_port(trial.stack))
    agents = await trial.start("agents", "-m", "benchmarks.agents.call_a_human", program=python)
    await agents.order("open", url=url, agents=AGENTS)
    return Rig(trial, standin, agents)


async def awaithumans(trial: Trial) -> Rig:
    python = await environment(AWAITHUMANS) / "python"
    standin, settings = await start_standin(trial, "lean-slack-http")
    port, token = reserve_port(trial.stack), secrets.token_urlsafe(32)
    own = {
        "PAYLOAD_KEY": secrets.token_urlsafe(32),
        "ADMIN_API_TOKEN": token,
        "PUBLIC_URL": f"http://127.0.0.1:{port}",
        "DB_PATH": str(trial.folder / "awaithumans.db"),
    }
    settings |= {f"AWAITHUMANS_{name}": value for name, value in (settings | own).items()}
    url = await _start_peer(trial, AWAITHUMANS, ("awaithumans.cli.main:app", "serve"), settings, port)
    async with aiohttp.ClientSession(url, headers={"X-Admin-Token": token}, raise_for_status=True) as http:
        for person in range(AGENTS):
            ids = {"slack_team_id": company.TEAM, "slack_user_id": company.slack_id(person)}
            await (await http.post("/api/admin/users", json={"email": company.email(person), **ids})).read()
    await standin.order("connect", url=f"{url}/api/channels/slack/interactions")
    agents = await trial.start("agents", "-m", "benchmarks.agents.awaithumans", program=python)
    await agents.order("open", url=url, token=token)
    return Rig(trial, standin, agents)


async def _start_peer(
    trial: Trial, name: str, command: tuple[str, ...], env: dict[str, str], port: int
) -> str:
    arguments = ("-m", "benchmarks.launch_peer", *command, "--host", "127.0.0.1", "--port", port)
    # Neither has any telemetry at the pinned version. This is for a later one.
    env = env | {"DO_NOT_TRACK": "1"}
    python = await environment(name) / "python"
    server = await trial.start("bot", *arguments, program=python, env=env, end=signal.SIGTERM)
    await server.logged("Uvicorn running")
    return f"http://127.0.0.1:{port}"


CONTENDERS: dict[str, Callable[[Trial], Awaitable[Rig]]] = {
    "sayso": sayso,
    CALL_A_HUMAN: call_a_human,
    AWAITHUMANS: awaithumans,
    "teams": partial(sayso, platform="teams"),
    "blocking": partial(sayso, client="blocking"),
    "http": partial(sayso, client="http"),
    "gate": partial(sayso, client="gate"),
    "two-replicas": partial(sayso, replicas=2),
    "strict-slack": partial(sayso, strict=True),
    "strict-teams": partial(sayso, platform="teams", strict=True),
}
"""How to set up each contender. The two with strict stand-ins run only when named."""
