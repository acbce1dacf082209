"""The worker's jobs. A new one is a coroutine and a line in `kinds`."""

from functools import partial

from sayso_bot.desk import Desk
from sayso_bot.jobs import archiving, digest, email, retention, webhook
from sayso_bot.jobs.kind import Kind
from sayso_bot.settings import Settings


def kinds(desk: Desk, settings: Settings) -> list[Kind]:
    sweep = retention.Retention(desk.store, settings.sayso_retention).sweep
    found = [
        Kind("digest", partial(digest.prepare, desk), together=200),
        Kind("webhook", webhook.Webhooks(desk).send, together=200, lease=webhook.LEASE, patience=0.1),
        Kind("retention", sweep, every=retention.EVERY, lease=retention.EVERY - 5),
    ]
    if settings.archive_lasts:
        move = partial(archiving.archive_old_days, desk.store, settings)
        found.append(Kind("archive", move, every=60, lease=archiving.LEASE))
    if relay := email.relay(settings):
        found.append(Kind("email", partial(email.send, desk, relay), together=4, lease=45))
    return found
