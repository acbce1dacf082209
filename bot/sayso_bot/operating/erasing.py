"""`sayso erase`: finding a text, and storing the erasure that is then carried out."""

import os
from functools import partial
from pathlib import Path

from sayso_bot.jobs.erasures import AGAIN_AFTER, Remains, carry_out, drop_unread, ids_of
from sayso_bot.storage import Storage
from sayso_bot.transactions import Transactions
from sayso_core import erasure
from sayso_core.erasure import UNFINISHED, Erasure
from sayso_core.protocol import messages
from sayso_core.search import Search
from sayso_store.audit.archive import remove_drafts
from sayso_store.audit.log import FIRST, LAST, Log
from sayso_store.audit.rewrite import check_room_for_copy
from sayso_store.commit import QueueEntry
from sayso_store.erasing import leftovers
from sayso_store.erasing.find import Found, Match, documents, find
from sayso_store.records import load

AT_ONCE = 500
"""How many ids one event of an erasure names."""


class Findings(Remains):
    """What holds a text, and what an erasure did about it."""

    requests: list[Match]
    batches: list[str]
    quoted_by: int
    """How many other requests quote one of them, as the decline before their own."""
    messages: int
    """How many messages hold it that are still on a queue, or were set aside."""
    unfinished: int
    """How many requests an interrupted erasure had begun on."""
    erased: bool = False


async def erase(storage: Storage, log: Log, folder: Path, search: Search, confirmed: bool) -> Findings:
    """Find what holds the text and, if that is `confirmed`, erase it. That needs the log alone."""
    store, redis, transactions = storage.store, storage.store.redis, storage.transactions
    if confirmed:
        await check_room_for_copy(redis)
    begun = await load(store, Erasure, await store.names(UNFINISHED))
    waiting = len(await leftovers.set_aside(redis, search))
    # The queues come first, so that a message which a bot takes meanwhile is found as a request.
    async for entry in leftovers.queued(redis, search, ids_of(begun)):
        waiting += 1
        if confirmed:
            begun += await _begin(transactions, _unread(entry), begun)
            await drop_unread(transactions, entry)
    found = await find(store, log, search)
    findings = Findings(
        requests=sorted(found.requests.values(), key=lambda match: match.asked_at or ""),
        batches=sorted(found.batches),
        quoted_by=len(found.followers),
        messages=waiting,
        unfinished=sum(len(part.requests) for part in begun),
        out_of_reach=_out_of_reach(storage),
    )
    if await log.lacks(FIRST, LAST):
        findings.left.append("Events that were archived to another folder. Name it with --archive.")
    if confirmed:
        remove_drafts(folder)
        parts = begun + await _begin(transactions, found, begun)
        await transactions.run_on_each(sorted(found.cases), erasure.forget_case)
        await carry_out(transactions, storage.settings, log, parts, search, findings)
        holding = [name async for name, text in documents(store, "*") if search.may_find(text)]
        findings.left += [f"The record {name}." for name in holding[:20]]
        findings.erased = True
    return findings


def _out_of_reach(storage: Storage) -> list[str]:
    places = [
        "Backup files. A restore that has this data folder repeats the erasure.",
        "What the chat platform keeps: earlier versions of messages, exports, and files that were sent.",
        "Digests that went by email, exports of the log, and whatever agents and their webhooks received.",
    ]
    if not storage.private:
        places.append(
            "Your Redis's own files and snapshots, until it rewrites them. See docs/operators/erasure.md."
        )
    saved = leftovers.saved_stores(storage.settings.folder)
    return places + [f"{path}, which a restore put aside. Delete it if you do not need it." for path in saved]


def _unread(entry: QueueEntry) -> Found:
    """The id of a queued ask or batch, to be erased too, since a backup may have the message."""
    ids = [messages.ticket_id(entry.agent, seed) for seed in leftovers.asks_in(entry)]
    return Found(batches={ids[0]}) if ids[1:] else Found({id: Match(id=id, agent=entry.agent) for id in ids})


async def _begin(transactions: Transactions, found: Found, begun: list[Erasure]) -> list[Erasure]:
    """Log and store what is to be erased. Once some of a request is gone, the text may no longer find it."""
    known = ids_of(begun) | {name for part in begun for name in part.followers}
    lists = [sorted(set(ids) - known) for ids in (found.requests, found.batches, found.followers)]
    parts = []
    for at in range(0, max(map(len, lists)), AT_ONCE):
        requests, batches, followers = (ids[at : at + AT_ONCE] for ids in lists)
        due = transactions.store.now() + AGAIN_AFTER
        parts.append(
            Erasure(id=os.urandom(8).hex(), requests=requests, batches=batches, followers=followers, due=due)
        )
        await transactions.run(partial(erasure.begin, erasure=parts[-1]))
    return parts
