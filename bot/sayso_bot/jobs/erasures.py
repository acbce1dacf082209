"""Carrying out erasures that have been stored: for the command, and after an interruption or a rollback."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import structlog
from pydantic import Field

from sayso_bot.settings import Settings
from sayso_bot.transactions import Transactions
from sayso_core import erasure
from sayso_core.change import Change
from sayso_core.erasure import UNFINISHED, Erasure
from sayso_core.model import Model
from sayso_core.outbox.blanking import MessageFinder, Sent, blank
from sayso_core.protocol import messages
from sayso_core.requests.receive import receive, turn_away
from sayso_core.search import NoText, Search
from sayso_core.text import plural
from sayso_store.audit.archive import remove_drafts
from sayso_store.audit.log import FIRST, LAST, Log, Logged, open_log
from sayso_store.audit.rewrite import Rewrite
from sayso_store.commit import QueueEntry
from sayso_store.erasing import leftovers
from sayso_store.erasing.find import documents
from sayso_store.records import load

MESSAGES_AT_ONCE = 50
AGAIN_AFTER = 900
"""Seconds after which the worker takes up an erasure that has not been finished."""
TURNED_AWAY = "The operator erased this before Sayso had read it."


class Remains(Model):
    """How many events an erasure changed, and what it left."""

    events: int = 0
    left: list[str] = Field(default_factory=list)
    """Where Sayso's own data still holds the text, or could not be searched."""
    out_of_reach: list[str] = Field(default_factory=list)


async def finish_due(transactions: Transactions, settings: Settings, wait: bool = False) -> None:
    """Finish the erasures that were interrupted, or that a rollback has undone, by their ids alone."""
    store = transactions.store
    if not (names := await store.names(UNFINISHED, high=store.now())):
        return
    # A folder that someone is reading waits for the next run.
    with suppress(BlockingIOError), open_log(store.redis, settings.archive_folder, True, wait) as log:
        parts = await load(store, Erasure, names)
        # Other workers keep off meanwhile, and one that cannot be finished is not tried every minute.
        await transactions.run_on_each(names, partial(erasure.put_off, seconds=AGAIN_AFTER))
        remove_drafts(settings.archive_folder)
        async for entry in leftovers.queued(store.redis, NoText(), ids_of(parts)):
            await drop_unread(transactions, entry)
        if not await carry_out(transactions, settings, log, parts, NoText(), Remains()):
            structlog.get_logger().error("erasure_unfinished", fix="Run `sayso erase` with --yes again.")


def ids_of(parts: list[Erasure]) -> set[str]:
    return {id for part in parts for id in (*part.requests, *part.batches)}


async def drop_unread(transactions: Transactions, entry: QueueEntry) -> None:
    """Delete a message from its queue. Its asks are turned away, and a report counts without its note."""

    def answer(change: Change) -> None:
        turn_away(change, entry.agent, leftovers.asks_in(entry), TURNED_AWAY)
        with suppress(ValueError):
            if isinstance(report := messages.parse(entry.body), messages.Report):
                receive(change, entry.agent, report.model_copy(update={"note": None}), change.now)

    await transactions.run(answer)
    await leftovers.unqueue(transactions.store.redis, entry)


async def carry_out(
    transactions: Transactions,
    settings: Settings,
    log: Log,
    parts: list[Erasure],
    search: Search,
    remains: Remains,
) -> bool:
    """Erase from records, chats, the log and Redis's files. Returns whether the erasures are finished."""
    store, ids = transactions.store, ids_of(parts)
    for steps in map(Erasure.steps, parts):
        await transactions.run_on_each(list(steps), partial(_take_step, steps))
    declines = [name async for name, _ in documents(store, "decline[ds]:*")]
    await transactions.run_on_each(declines, partial(erasure.forget_declines, requests=ids, search=search))
    await _blank_messages(transactions, log, ids, remains)
    await leftovers.clear(store.redis, search, ids)
    whole = await _erase_events(transactions, log, search, ids, remains)
    if not settings.redis_url:
        await leftovers.rewrite_files(store.redis)
        for copy in leftovers.torn_copies(settings.folder):
            copy.unlink()
    if whole:
        await transactions.run(partial(erasure.finish, names=[part.name for part in parts]))
    return whole


def _take_step(steps: dict[str, Callable[[Change], None]], change: Change, name: str) -> None:
    steps[name](change)


async def _blank_messages(transactions: Transactions, log: Log, ids: set[str], remains: Remains) -> None:
    if not ids:
        return
    finder = MessageFinder(ids)
    async for page in log.pages():
        for event in filter(None, (entry.readable() for entry in page)):
            finder.see(event)
    by_person: dict[str, list[Sent]] = defaultdict(list)
    for sent in sorted(finder.messages()):
        by_person[sent.person].append(sent)
    lost = 0
    for person, theirs in by_person.items():
        for at in range(0, len(theirs), MESSAGES_AT_ONCE):
            lost += await transactions.run(
                partial(blank, person=person, messages=theirs[at : at + MESSAGES_AT_ONCE])
            )
    if lost:
        remains.out_of_reach.append(f"{plural(lost, 'message')} in chats that Sayso no longer has.")
    for request, person, platform in sorted(finder.files):
        sent_to = f"sent to {person} in {platform.capitalize()}"
        remains.out_of_reach.append(f"The attachments of {request}, {sent_to}. Delete them there.")


async def _erase_events(
    transactions: Transactions, log: Log, search: Search, ids: set[str], remains: Remains
) -> bool:
    """Erase these requests' content from the log. Returns whether none of it can be left there."""
    holding: set[str] = set()

    def look(page: list[Logged]) -> None:
        log.on_page(page)
        holding.update(entry.number for entry in page if search.may_find(entry.body))

    rewrite = Rewrite(
        transactions.store.signer.keys,
        lambda event: (event.get("request") or event.get("batch")) in ids,
        look,
    )
    await rewrite.files(log)
    await rewrite.stream(log)
    remains.events = rewrite.erased
    if rewrite.unknown_key:
        advice = "Add that key to SAYSO_AUDIT_KEY after a comma."
        remains.left.append(f"{plural(rewrite.unknown_key, 'event')} signed with an earlier key. {advice}")
    if holding:
        remains.left.append(
            f"{plural(len(holding), 'event')} in the log, such as number {min(holding)}. The names of "
            "people, agents and gates stay, and so does the gates file."
        )
    return not (rewrite.unknown_key or await log.lacks(FIRST, LAST))
