"""The worker's jobs. A new one is a coroutine and a line in `kinds`."""

from functools import partial

from sayso_bot.desk import Desk
from sayso_bot.jobs import digest, email
from sayso_bot.jobs.kind import Kind
from sayso_bot.settings import Settings


def kinds(desk: Desk, settings: Settings) -> list[Kind]:
    found = [Kind("digest", partial(digest.prepare, desk), together=200)]
    if relay := email.relay(settings):
        found.append(Kind("email", partial(email.send, desk, relay), together=4, lease=45))
    return found
