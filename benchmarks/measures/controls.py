"""The operator's commands and standing approvals, at a usual size and at ten times that."""

import asyncio
import time
from itertools import count

from harness.processes import until

from benchmarks import company
from benchmarks.bot import SAYSO, serve
from benchmarks.contenders import sayso
from benchmarks.measures.scenes import check
from benchmarks.processes import Options, trial
from benchmarks.report import Table, figure
from sayso import AsyncSayso
from sayso_bot import settings
from sayso_bot.storage import open_storage
from sayso_sandbox import Person, Sandbox
from sayso_sandbox.chat import Chat

ANA = company.email(0)
GATES = (
    '[gates.format]\ntiers = [{ decide = "ask", standing = { for = "1h", most = 1000, vary = ["path"] } }]\n'
)


async def controls(options: Options) -> list[Table]:
    """Pause, resume, report and backup with many requests open, and the uses of a standing approval."""
    sizes = options.size((1000, 10_000), (20, 40))
    header = ("", *(f"{size:,} open" for size in sizes))
    commands = Table("The operator's commands", "In seconds, with start-up.", header)
    small, large = [await _commands(size, options) for size in sizes]
    commands.rows += [(name, figure(small[name]), figure(large[name])) for name in small]
    uses = options.size((50, 500), (2, 4))
    standing = Table(
        "Uses of a standing approval", "In ms, until all are approved.", ("", *(f"{n} at once" for n in uses))
    )
    for platform, http in (("slack", False), ("teams", False), ("slack", True)):
        times = await _uses(platform, http, uses, options)
        standing.rows.append((platform.title() + ", client over HTTP" * http, *map(figure, times)))
    return [commands, standing]


async def _commands(size: int, options: Options) -> dict[str, float]:
    async with trial("controls", options) as fresh:
        await (await sayso(fresh)).fill(size, people=50)
        # None overrides what the caller's own environment may hold.
        ours = settings.load(**fresh.env, REDIS_URL=None, SAYSO_AUDIT_KEY=None)
        store, times = (await fresh.stack.enter_async_context(open_storage(ours))).store, {}
        for command, paused in ((("pause", "--reason", "A drill"), size), (("resume",), 0)):

            async def shown(paused: int = paused) -> bool:
                return await store.count("paused") == paused and not await store.count("due:outbox")

            began = time.monotonic()
            times[f"`sayso {command[0]}`"], _ = await fresh.run(*SAYSO, *command)
            await until(shown, "every card to be redrawn")
            times[f"Until every card shows the {command[0]}"] = time.monotonic() - began
        times["`sayso report`"], _ = await fresh.run(
            *SAYSO, "report", "--out", str(fresh.folder / "report.html")
        )
        times["`sayso backup`"], _ = await fresh.run(*SAYSO, "backup", str(fresh.folder / "backup.zip"))
    return times


async def _uses(platform: str, http: bool, sizes: tuple[int, int], options: Options) -> list[float]:
    async with trial("standing", options) as fresh:
        sandbox = await fresh.stack.enter_async_context(Sandbox([Person(ANA, "Reviewer", (platform,))]))
        chat: Chat = getattr(sandbox, platform)
        (gates := fresh.folder / "sayso.toml").write_text(GATES)
        bot = await serve(fresh, {**chat.settings(), "SAYSO_CONFIG": str(gates)})
        sandbox.connect(bot.url)
        if platform == "teams":
            await chat.join(ANA)
        agent = await fresh.stack.enter_async_context(AsyncSayso(await bot.agent_url(http), ANA))
        paths = (f"src/{number}.py" for number in count())

        async def ask() -> None:
            decision = await agent.ask("Format a file", {"path": next(paths)}, gate="format", run="run-1")
            check(decision.approved, decision)

        first = asyncio.create_task(ask())
        await chat.press(await chat.message(ANA, "Format a file"), "Approve, and the same for 1 h")
        await first
        times = []
        for size in sizes:
            began = time.monotonic()
            await asyncio.gather(*(ask() for _ in range(size)))
            times.append(1000 * (time.monotonic() - began))
    return times
