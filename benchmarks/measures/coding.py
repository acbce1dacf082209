"""How often a coding agent's run interrupts its author."""

import asyncio
from typing import Any

from benchmarks import company
from benchmarks.bot import serve
from benchmarks.measures.rules import EXAMPLE, READS
from benchmarks.measures.scenes import check
from benchmarks.processes import Options, trial
from benchmarks.report import Table
from benchmarks.standins.reviewers import READ_FOR
from sayso import AsyncSayso
from sayso.integrations.claude import Hook
from sayso_sandbox import Person, Sandbox
from sayso_sandbox.chat import Chat, Screen

ANA = company.email(0)
WRITE = "ruff format src"
WRITES = dict.fromkeys((8, 17, 25, 33), WRITE) | {36: "pytest -q", 39: 'git commit -am "Round orders once"'}
COMMANDS = [WRITES.get(n) or READS[n % len(READS)].format(n) for n in range(40)]
STAND = "Approve, and the same for 1 h"


async def coding(options: Options) -> list[Table]:
    """The cards that a coding agent's run of 40 calls makes."""
    note = (
        "34 reads, one write four times and two other commands go through Claude Code's hook, under the "
        "example gates file, with pacing on. The reviewer lets their yes to that write stand."
    )
    table = Table("A coding agent", note, binding=True)
    for platform in ("slack", "teams"):
        table.at_most(
            f"Cards for {len(COMMANDS)} calls: {platform.title()}", await _run(platform, options), 3, ""
        )
    return [table]


async def _run(platform: str, options: Options) -> int:
    async with trial(f"coding-{platform}", options) as fresh:
        sandbox = await fresh.stack.enter_async_context(Sandbox([Person(ANA, "Reviewer", (platform,))]))
        chat: Chat = getattr(sandbox, platform)
        bot = await serve(fresh, {**chat.settings(), "SAYSO_CONFIG": str(EXAMPLE)}, pacing=True)
        sandbox.connect(bot.url)
        if platform == "teams":
            await chat.join(ANA)
        [url] = await bot.agents(1)
        hook = Hook(await fresh.stack.enter_async_context(AsyncSayso(url, ANA)))
        before = len(chat.messages(ANA))
        async with asyncio.TaskGroup() as group:
            reviewer = group.create_task(_review(chat, before))
            for number, command in enumerate(COMMANDS):
                answer = (await hook(_event("PreToolUse", number, command)))["hookSpecificOutput"]
                check(answer["permissionDecision"] == "allow", answer)
                await hook(_event("PostToolUse", number, command))
            reviewer.cancel()
        check(not chat.rejected, chat.rejected)
        return len(chat.messages(ANA)) - before


async def _review(chat: Chat, seen: int) -> None:
    """Approve every card that comes."""

    def unseen() -> list[Screen]:
        return chat.messages(ANA)[seen:]

    while True:
        card = (await chat.until(unseen, 120))[0]
        await asyncio.sleep(READ_FOR)
        await chat.press(card, STAND if WRITE in card.text and STAND in card.buttons else "Approve")
        seen += 1


def _event(name: str, number: int, command: str) -> dict[str, Any]:
    return {
        "hook_event_name": name,
        "session_id": "session-1",
        "cwd": "/app",
        "tool_name": "Bash",
        "tool_use_id": f"toolu_{number}",
        "tool_input": {"command": command, "description": f"Step {number} of rounding orders"},
    }
