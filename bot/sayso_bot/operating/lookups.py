"""Looking people up from a command, which has no running adapters of its own."""

from collections.abc import AsyncIterator, Iterable, Mapping
from contextlib import AsyncExitStack, asynccontextmanager, suppress

from sayso_bot.delivery import platforms
from sayso_bot.delivery.calls import Calls
from sayso_bot.delivery.directory import Directory
from sayso_bot.delivery.platforms import Adapter
from sayso_bot.metrics import Metrics
from sayso_bot.settings import Settings
from sayso_core.outbox.platform import ChatError
from sayso_core.people.person import whois
from sayso_store.pacing import Wait
from sayso_store.store import Store

MOST = 20
"""How many people one command looks up. The rest of the rate limit is the running bot's."""


@asynccontextmanager
async def connected(
    settings: Settings, store: Store
) -> AsyncIterator[tuple[Directory, Mapping[str, Adapter]]]:
    adapters = platforms.configured(settings)
    async with AsyncExitStack() as stack:
        # They never listen: Slack would hand this process a share of the running bot's clicks.
        for adapter in adapters.values():
            stack.push_async_callback(adapter.close)
            await adapter.connect()
        yield Directory(store, Calls(store, adapters, settings.sayso_pacing, Metrics())), adapters


async def strangers(store: Store, emails: Iterable[str]) -> list[str]:
    """The first of these people who are not on record as reachable."""
    listed = list(dict.fromkeys(emails))
    return (await store.change(lambda change: [e for e in listed if not whois(change, e).platforms()]))[:MOST]


async def problems(directory: Directory, emails: Iterable[str]) -> dict[str, str]:
    """Why each of these people cannot be reached, as far as the platforms say just now."""
    found = {}
    with suppress(ChatError, Wait):
        for email in emails:
            if problem := (await directory.problem(email))[1]:
                found[email] = problem
    return found
