"""The worker's jobs. A new one is a coroutine and a line in `kinds`."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial

from sayso_bot.jobs import aging, archiving, digest, email, erasures, retention, webhook
from sayso_bot.settings import Settings
from sayso_bot.transactions import Transactions
from sayso_store import due
from sayso_store.store import Store

UPKEEP_EVERY = 60


@dataclass(frozen=True)
class Kind:
    """A kind of job. Each has its own RQ queue and worker, so a slow one holds up no other."""

    name: str
    """Its work is the records on the list ``due:<name>``."""
    run: Callable[[str], Awaitable[object]]
    """Given a record's name, it must take that record off the list, or move it on, and bear repeating."""
    together: int = 1
    """How many records one job works on at once."""
    lease: float = due.LEASE
    """Seconds after which the job is cancelled and its work comes due again."""
    patience: float | None = None
    """Seconds after which the next job may start, while this one's slow records run on to their lease."""


def kinds(transactions: Transactions, settings: Settings) -> list[Kind]:
    found = [
        Kind("digest", partial(digest.prepare, transactions), together=digest.TOGETHER),
        Kind("webhook", webhook.Webhooks(transactions).send, together=200, lease=webhook.LEASE, patience=0.1),
    ]
    if relay := email.relay(settings):
        found.append(Kind("email", partial(email.send, transactions, relay), together=4, lease=45))
    return found


def upkeep(store: Store, settings: Settings) -> dict[str, Callable[[], Awaitable[None]]]:
    """The work that makes room in Redis. It is no RQ job, because a full Redis refuses to enqueue one."""
    work: dict[str, Callable[[], Awaitable[None]]] = {
        "retention": retention.Retention(store, settings.sayso_retention).run,
        "erasures": partial(erasures.finish_due, Transactions(store), settings),
    }
    if settings.archive_lasts:
        work["archive"] = partial(archiving.archive_old_days, store, settings)
    if settings.sayso_audit_content:
        work["aging"] = partial(aging.age_content, store, settings, settings.sayso_audit_content)
    return work
