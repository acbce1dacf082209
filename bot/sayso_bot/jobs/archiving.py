"""Moving the audit log's old days from Redis to the archive's folder."""

from contextlib import suppress

import structlog

from sayso_bot.settings import Settings
from sayso_core.text import DAY
from sayso_store import fitness
from sayso_store.audit.archive import archive, oldest
from sayso_store.connection import StoreError
from sayso_store.store import Store

log = structlog.get_logger()


async def archive_old_days(store: Store, settings: Settings) -> None:
    """Archive each whole day that is older than the retention, or everything if Redis is nearly full.

    It does not verify: a log with one finding would otherwise stay in Redis for ever.
    """
    full = (await fitness.memory(store.redis)).nearly_full
    until = store.now() if full else (store.now() - settings.sayso_retention) // DAY * DAY
    try:
        # A folder that someone is reading waits for the next run.
        with suppress(BlockingIOError):
            # A day at a time, so that a run that is cut short keeps what it has done.
            while (first := await oldest(store.redis)) is not None and first < until - 0.001:
                end = min(until, (first // DAY + 1) * DAY)
                moved = await archive(store.redis, None, settings.archive_folder, end, wait=False)
                log.info("archived", events=moved)
                if not moved:
                    return
    except StoreError as error:
        log.error("archiving_failed", error=str(error))
