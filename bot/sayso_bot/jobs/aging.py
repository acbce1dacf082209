"""Erasing the content of events that are older than SAYSO_AUDIT_CONTENT."""

from contextlib import suppress
from typing import ClassVar

import structlog

from sayso_bot.settings import Settings
from sayso_core.change import Change, Record
from sayso_core.text import DAY, stamp
from sayso_store.audit.archive import oldest
from sayso_store.audit.log import before, open_log
from sayso_store.audit.rewrite import Rewrite
from sayso_store.connection import StoreError
from sayso_store.erasing.leftovers import rewrite_files
from sayso_store.store import Store

log = structlog.get_logger()


class Aged(Record):
    """Up to when the log has lost its content."""

    kind: ClassVar[str] = "aged"
    id: str = "log"
    until: float = 0


async def age_content(store: Store, settings: Settings, seconds: float) -> None:
    """Erase a day at a time, or a quarter of `seconds` if that is less, since each run copies the stream."""
    step = min(DAY, seconds / 4)
    until = (store.now() - seconds) // step * step
    done = await store.change(lambda change: (change.get(Aged, "log") or Aged()).until)
    if until <= done:
        return
    rewrite = Rewrite(store.signer.keys, lambda event: True)

    def note(change: Change) -> None:
        change.put(aged := Aged(until=until))
        if rewrite.erased:
            change.log(aged, "content_expired", until=stamp(until), events=rewrite.erased)

    try:
        # A folder that someone is reading waits for the next run.
        with suppress(BlockingIOError), open_log(store.redis, settings.archive_folder, True, False) as audit:
            await rewrite.files(audit, before(done), before(until))
            if (first := await oldest(store.redis)) is not None and first < until:
                await rewrite.stream(audit, before(until), take_over=False)
                if not settings.redis_url:
                    await rewrite_files(store.redis)
            await store.change(note)
            if rewrite.unknown_key or await audit.lacks(before(done), before(until)):
                log.error(
                    "content_kept", why="Some events are in another folder, or signed with a missing key."
                )
    except StoreError as error:
        log.error("aging_failed", error=str(error))
