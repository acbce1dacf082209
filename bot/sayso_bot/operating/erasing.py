"""Erasing a text from the store, the log and the chats. Each step bears repeating."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from pydantic import Field

from sayso_bot.storage import Storage
from sayso_bot.transactions import Transactions
from sayso_core import erasure
from sayso_core.change import Change
from sayso_core.erasure import UNFINISHED, Erasure
from sayso_core.model import Model
from sayso_core.outbox.blanking import Sent, Trail, blank
from sayso_core.protocol import messages
from sayso_core.requests.receive import receive, turn_away
from sayso_core.search import Search
from sayso_core.text import plural
from sayso_store.audit.archive import remove_drafts
from sayso_store.audit.log import FIRST, LAST, Log, Logged, newest, open_log
from sayso_store.audit.rewrite import Rewrite
from sayso_store.commit import QueueEntry
from sayso_store.erasing import leftovers
from sayso_store.erasing.find import Found, Match, documents, find
from sayso_store.queries import load

OnPage = Callable[[list[Logged]], None]
AT_ONCE, MESSAGES_AT_ONCE = 500, 50
"""How many ids one event of an erasure names, and how many messages one transaction blanks."""
TURNED_AWAY = "The operator erased this before Sayso had read it."


class Outcome(Model):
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
    events: int = 0
    left: list[str] = Field(default_factory=list)
    """Where Sayso's own data still holds the text, or could not be searched."""
    out_of_reach: list[str] = Field(default_factory=list)


async def erase(
    storage: Storage,
    transactions: Transactions,
    search: Search,
    folder: Path,
    confirmed: bool,
    on_page: OnPage,
) -> Outcome:
    """Find what holds the text and, if that is `confirmed`, erase it. `folder` is the archive's."""
    store, redis = storage.store, storage.store.redis
    with open_log(redis, folder, alone=confirmed) as log:
        waiting = len(await leftovers.set_aside(redis, search))
        # The queues come first, so that a message which a bot takes meanwhile is found as a request.
        async for entry in leftovers.queued(redis, search):
            waiting += 1
            if confirmed:
                await transactions.run(partial(_answer_unread, entry))
                await leftovers.unqueue(redis, entry)
        found = await find(store, log, search, on_page)
        begun = await load(store, Erasure, await store.names(UNFINISHED))
        outcome = Outcome(
            requests=sorted(found.requests.values(), key=lambda match: match.asked_at or ""),
            batches=sorted(found.batches),
            quoted_by=len(found.followers),
            messages=waiting,
            unfinished=sum(len(part.requests) for part in begun),
            out_of_reach=_out_of_reach(storage),
        )
        if await log.lacks(FIRST, LAST):
            outcome.left.append("Events that were archived to another folder. Name it with --archive.")
        if confirmed:
            remove_drafts(folder)
            parts = begun + await _begin(transactions, found, begun)
            ids = await _erase_records(transactions, search, found, parts)
            await _blank_messages(transactions, log, ids, outcome, on_page)
            await leftovers.clear(redis, search, ids)
            whole = await _erase_events(storage, log, search, ids, outcome, on_page)
            if storage.private:
                await leftovers.rewrite_files(redis)
                for copy in leftovers.torn_copies(storage.private.folder):
                    copy.unlink()
            if whole:
                await transactions.run(partial(erasure.finish, names=[part.name for part in parts]))
            holding = [name async for name, text in documents(store, "*") if search.may_find(text)]
            outcome.left += [f"The record {name}." for name in holding[:20]]
            outcome.erased = True
    return outcome


def _out_of_reach(storage: Storage) -> list[str]:
    places = [
        "Backups. After restoring one, erase again.",
        "What the chat platform keeps: earlier versions of messages, exports, and files that were sent.",
        "Digests that went by email, exports of the log, and whatever agents and their webhooks received.",
    ]
    if not storage.private:
        places.append(
            "Your Redis's own files and snapshots, until it rewrites them. See docs/operators/erasure.md."
        )
    saved = leftovers.saved_stores(storage.settings.folder)
    return places + [f"{path}, which a restore put aside. Delete it if you do not need it." for path in saved]


def _answer_unread(entry: QueueEntry, change: Change) -> None:
    """Turn away the asks in a message that is about to be deleted. A report counts, without its note."""
    with suppress(ValueError):
        match messages.parse(entry.body):
            case messages.Report() as report:
                receive(change, entry.agent, report.model_copy(update={"note": None}), change.now)
            case messages.Submit(seed=seed):
                turn_away(change, entry.agent, [seed], TURNED_AWAY)
            case messages.SubmitBatch(seed=seed, items=items):
                turn_away(change, entry.agent, [seed, *(item.seed for item in items)], TURNED_AWAY)


async def _begin(transactions: Transactions, found: Found, begun: list[Erasure]) -> list[Erasure]:
    """Log and store what is to be erased. Once some of a request is gone, the text may no longer find it."""
    known = {id for part in begun for id in (*part.requests, *part.batches)}
    requests, batches = sorted(found.requests.keys() - known), sorted(found.batches - known)
    parts = [
        Erasure(
            id=os.urandom(8).hex(), requests=requests[at : at + AT_ONCE], batches=batches[at : at + AT_ONCE]
        )
        for at in range(0, max(len(requests), len(batches)), AT_ONCE)
    ]
    for part in parts:
        await transactions.run(partial(erasure.begin, erasure=part))
    return parts


async def _erase_records(
    transactions: Transactions, search: Search, found: Found, parts: list[Erasure]
) -> set[str]:
    """Returns the ids of the requests and batches."""
    requests = {id for part in parts for id in part.requests}
    batches = {id for part in parts for id in part.batches}
    # These are found by way of the requests' content, so they go before it.
    await transactions.run_on_each(sorted(found.followers), erasure.forget_earlier)
    await transactions.run_on_each(sorted(found.cases), erasure.forget_case)
    await transactions.run_on_each([f"batch:{id}" for id in batches], erasure.erase_batch)
    await transactions.run_on_each([f"request:{id}" for id in requests], erasure.erase_request)
    declines = [name async for name, _ in documents(transactions.store, "decline[ds]:*")]
    await transactions.run_on_each(
        declines, partial(erasure.forget_declines, requests=requests, search=search)
    )
    return requests | batches


async def _blank_messages(
    transactions: Transactions, log: Log, ids: set[str], outcome: Outcome, on_page: OnPage
) -> None:
    if not ids:
        return
    trail = Trail(ids)
    async for page in log.pages(last=max(log.archived, await newest(log.redis))):
        on_page(page)
        for event in filter(None, (entry.readable() for entry in page)):
            trail.see(event)
    by_person: dict[str, list[Sent]] = defaultdict(list)
    for sent in sorted(trail.messages()):
        by_person[sent.person].append(sent)
    lost = 0
    for person, theirs in by_person.items():
        for at in range(0, len(theirs), MESSAGES_AT_ONCE):
            lost += await transactions.run(
                partial(blank, person=person, messages=theirs[at : at + MESSAGES_AT_ONCE])
            )
    if lost:
        outcome.out_of_reach.append(f"{plural(lost, 'message')} in chats that Sayso no longer has.")
    for request, person, platform in sorted(trail.files):
        sent_to = f"sent to {person} in {platform.capitalize()}"
        outcome.out_of_reach.append(f"The attachments of {request}, {sent_to}. Delete them there.")


async def _erase_events(
    storage: Storage, log: Log, search: Search, ids: set[str], outcome: Outcome, on_page: OnPage
) -> bool:
    """Returns whether nothing of these requests can be left in the log."""
    holding: set[str] = set()

    def look(page: list[Logged]) -> None:
        on_page(page)
        holding.update(entry.number for entry in page if search.may_find(entry.body))

    rewrite = Rewrite(
        storage.store.signer.keys, lambda event: (event.get("request") or event.get("batch")) in ids, look
    )
    await rewrite.files(log)
    await rewrite.stream(log)
    outcome.events = rewrite.erased
    if rewrite.unknown_key:
        advice = "Add that key to SAYSO_AUDIT_KEY after a comma."
        outcome.left.append(f"{plural(rewrite.unknown_key, 'event')} signed with an earlier key. {advice}")
    if holding:
        outcome.left.append(
            f"{plural(len(holding), 'event')} in the log, such as number {min(holding)}. The names of "
            "people, agents and gates stay, and so does the gates file."
        )
    return not (rewrite.unknown_key or await log.lacks(FIRST, LAST))
