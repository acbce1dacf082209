"""A replay of a long log through other rules."""

import json
from functools import partial
from pathlib import Path

from benchmarks import company
from benchmarks.bot import SAYSO, rested
from benchmarks.measures.scenes import check
from benchmarks.processes import Options, trial
from benchmarks.report import Table
from sayso_bot.settings import load
from sayso_bot.storage import open_storage
from sayso_core.change import Change
from sayso_core.people.identity import learn
from sayso_core.people.person import Account
from sayso_core.protocol.ask import Ask, Run
from sayso_core.requests.request import Request

EXAMPLE = Path(__file__).parents[2] / "examples/coding_agent.toml"
ANA = company.email(0)
READS = ("ls -la src/{}", "cat src/{}.py", "git status", "grep -rn order_{} src", "git diff -- src/{}.py")
OTHERS = ("pytest tests/test_{}.py -q | tail -n 20", 'git commit -m "Round order {} once"')


async def replay(options: Options) -> list[Table]:
    """Replaying 100,000 requests through other rules."""
    count = options.size(100_000, 1_000)
    note = (
        f"{count:,} made-up calls of a coding agent, with six events each, go through the example file. "
        "The time includes start-up."
    )
    table = Table("Replay", note)
    async with trial("replay", options) as fresh:
        data = fresh.env["SAYSO_DATA_DIR"] = str(fresh.folder / "data")
        storage = await fresh.stack.enter_async_context(
            open_storage(load(sayso_data_dir=data, redis_url=None))
        )
        await storage.store.change(partial(learn, account=Account("slack", "U1", ANA, "D1")))
        for first in range(0, count, 100):
            await storage.store.change(partial(_log_calls, numbers=range(first, first + 100)))
        await rested(fresh)
        seconds, output = await fresh.run(*SAYSO, "gates", "replay", "--file", str(EXAMPLE), "--json")
        total = json.loads(output)["total"]
        # The example's daily count lets 2,000 of the reads through.
        expected = count, min(count // 10 * 8, 2000)
        check((total["requests"], total["become_automatic"]) == expected, total)
        table.under("`sayso gates replay`", seconds, 30, " s")
    return [table]


def _log_calls(change: Change, numbers: range) -> None:
    """Log calls as a person answered them. Eight in ten only read, and one in twenty was declined."""
    for n in numbers:
        command = (OTHERS[n % 10] if n % 10 < len(OTHERS) else READS[n % len(READS)]).format(n)
        payload = {"command": command, "description": "Look at how orders are rounded"}
        ask = Ask(title="Bash", payload=payload, gate="Bash", run=Run(f"run-{n // 40}"), author=ANA)
        log = partial(Request(id=f"{n:024x}", agent="coder", message="", ask=ask).log, change)
        log("asked", ask=ask.model_dump(mode="json", exclude_defaults=True))
        log("shown", person=ANA)
        status = "approved" if n % 20 else "declined"
        log("voted", reviewer=ANA, approved=status == "approved", waited=4)
        terms = {"reviewers": [ANA], "expires_in": 540}
        log("decided", status=status, by="reviewer", reviewer=ANA, waited=4, terms=terms)
        log("reminded", person=ANA)
        log("outcome", outcome="done")
