"""A long audit log."""

import os
import time
from typing import Any

from harness.processes import Failed

from benchmarks.bot import SAYSO, rested
from benchmarks.processes import Options, Trial, trial
from benchmarks.report import Table
from sayso_bot.settings import load
from sayso_bot.storage import open_storage
from sayso_core.text import stamp
from sayso_store.audit.chain import Signer, link
from sayso_store.connection import Connection
from sayso_store.soundness import LOG, LOG_HEAD

DAY, DAYS, EVENTS = 86400, 30, 6


async def audit(options: Options) -> list[Table]:
    """A day out of a million events, and all of them as decisions, verified and searched for an erasure."""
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
        await _decisions(fresh, table, count, "in Redis")
        page = str(fresh.folder / "report.html")
        table.show(
            "`sayso report`", (await fresh.run(*SAYSO, "report", "--since", "32d", "--out", page))[0], " s"
        )
        table.show("`sayso erase --yes`", (await fresh.run(*SAYSO, "erase", _customer(2), "--yes"))[0], " s")
        await fresh.run(*SAYSO, "audit", "archive", "--before", "1s")
        await _decisions(fresh, table, count, "archived")
    return [table]


async def _decisions(fresh: Trial, table: Table, count: int, where: str) -> None:
    requests = -(-count // EVENTS)
    runs = [
        (f"as {form}", ["--format", form], requests + (form != "jsonl")) for form in ("table", "jsonl", "csv")
    ]
    for name, options, lines in [*runs, ("for one customer", ["--json", "--matching", _customer(1)], 1)]:
        seconds, rows = await fresh.run(*SAYSO, "audit", "--decisions", *options)
        if rows.count("\n") != lines:
            raise Failed("`sayso audit --decisions` did not print one row for each request.")
        table.under(f"Decisions {name}, {where}", seconds, 15, " s")


def _customer(request: int) -> str:
    return f"customer{request}@example.com"


def _event(index: int, at: float) -> dict[str, Any]:
    """The events of refunds that are asked, approved and run, one after the other."""
    request, step = divmod(index, EVENTS)
    who, run = "ana@example.com", f"run-{request}"
    ask = {"title": f"Refund order {request}", "payload": {"amount": "120.00", "to": _customer(request)}}
    terms = {"reviewers": [who], "expires_in": 259200.0, "because": f"The gate refund sends this to {who}."}
    verdict = {"status": "approved", "by": "reviewer", "reviewer": who, "reason": f"Approved by {who}."}
    kinds: list[tuple[str, dict[str, Any]]] = [
        ("asked", {"ask": ask | {"gate": "refund", "author": who, "run": {"id": run}}}),
        ("shown", {"revision": 0, "person": who, "platform": "slack", "message": f"{at:.6f}"}),
        ("voted", {"reviewer": who, "approved": True, "waited": 31.5}),
        ("decided", verdict | {"revision": 0, "waited": 31.5, "rules": "5d41402abc4b", "terms": terms}),
        ("claimed", {"revision": 0}),
        ("outcome", {"outcome": "done"}),
    ]
    kind, details = kinds[step]
    about = {"request": f"{request:024x}", "agent": "bench", "run": run, "gate": "refund"}
    return {"at": stamp(at), "event": kind} | about | details


async def _fill(redis: Connection, signer: Signer, first: float, count: int) -> None:
    """Replace the log. A commit cannot write into the past, so this chains the entries as it would."""
    await redis.call("DEL", LOG)
    signer.saw(None)
    chain = ""
    for number in range(1, count + 1):
        at = first + (number - 1) * DAYS * DAY / count
        _, body, signature = signer.sign([("", _event(number - 1, at))])
        id = f"{int(at * 1000)}-0"
        added = redis.call("XADD", LOG, id, "n", number, "p", chain, "s", signature, "e", body)
        chain = link(chain, id, os.fsdecode(signature))
        signer.saw(f"{number}:{chain}".encode())
        if number % 2000 == 0:
            await added
    await redis.call("SET", LOG_HEAD, f"{count}:{chain}")
