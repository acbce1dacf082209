"""A long audit log."""

import os
import time

from harness.processes import Failed

from benchmarks.bot import SAYSO, rested
from benchmarks.processes import Options, trial
from benchmarks.report import Table
from sayso_bot.settings import load
from sayso_bot.storage import open_storage
from sayso_core.text import stamp
from sayso_store.audit.chain import Signer, link
from sayso_store.connection import Connection
from sayso_store.recovery.soundness import LOG, LOG_HEAD

DAY, DAYS = 86400, 30


async def audit(options: Options) -> list[Table]:
    """A day out of a million events, and verifying them all."""
    count = options.size(1_000_000, 3_000)
    note = f"{count:,} made-up events over {DAYS} days, signed as the bot signs them. Times include start-up."
    table = Table("The audit log", note)
    async with trial("audit", options) as fresh:
        # No bot runs, since it would take the replaced log for a rollback.
        data = fresh.env["SAYSO_DATA_DIR"] = str(fresh.folder / "data")
        storage = await fresh.stack.enter_async_context(
            open_storage(load(sayso_data_dir=data, redis_url=None))
        )
        first = (time.time() // DAY - DAYS - 1) * DAY
        await _fill(storage.store.redis, storage.store.signer, first, count)
        await rested(fresh)
        day = stamp(first + 10 * DAY)[:10]
        for form in ("jsonl", "csv"):
            seconds, rows = await fresh.run(*SAYSO, "audit", "--since", day, "--until", day, "--format", form)
            if abs(rows.count("\n") - count / DAYS) > 2:
                raise Failed("`sayso audit` did not print one day's events.")
            table.under(f"One day, as {form}", seconds, 1, " s")
        table.show("`sayso audit verify`", (await fresh.run(*SAYSO, "audit", "verify"))[0], " s")
    return [table]


async def _fill(redis: Connection, signer: Signer, first: float, count: int) -> None:
    """Replace the log. A commit cannot write into the past, so this chains the entries as it would."""
    await redis.call("DEL", LOG)
    signer.saw(None)
    chain = ""
    for number in range(1, count + 1):
        at = first + (number - 1) * DAYS * DAY / count
        event = {"at": stamp(at), "event": "shown", "request": f"{number // 4:024x}", "agent": "bench"}
        _, body, signature = signer.sign([("", event | {"gate": "refund", "person": "ana@example.com"})])
        id = f"{int(at * 1000)}-0"
        added = redis.call("XADD", LOG, id, "n", number, "p", chain, "s", signature, "e", body)
        chain = link(chain, id, os.fsdecode(signature))
        signer.saw(f"{number}:{chain}".encode())
        if number % 2000 == 0:
            await added
    await redis.call("SET", LOG_HEAD, f"{count}:{chain}")
