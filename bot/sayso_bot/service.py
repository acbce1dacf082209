"""The bot, wired together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from functools import partial

import structlog

from sayso.transport.link import Link
from sayso_bot import due_work, web
from sayso_bot.agents import api
from sayso_bot.agents.intake import Intake
from sayso_bot.agents.limits import Limits
from sayso_bot.agents.queries import Queries
from sayso_bot.alarms import Alarms, Turn
from sayso_bot.delivery import platforms
from sayso_bot.delivery.calls import Calls
from sayso_bot.delivery.directory import Directory
from sayso_bot.delivery.sending import Delivery
from sayso_bot.gates_file import Watch
from sayso_bot.groups.checks import GroupChecks
from sayso_bot.groups.sources import Sources
from sayso_bot.metrics import Metrics
from sayso_bot.reviewers.clicks import Clicks
from sayso_bot.reviewers.inbox import Inbox
from sayso_bot.settings import Settings, http_url
from sayso_bot.storage import Storage, open_storage
from sayso_bot.tasks import Tasks, forever
from sayso_bot.transactions import Transactions
from sayso_store import fitness, presence
from sayso_store.alarms import AGENTS, PRESENCE
from sayso_store.connection import StoreError
from sayso_store.upgrade.steps import recall_actions

log = structlog.get_logger()
DRAIN_SECONDS = 3


@dataclass
class Bot:
    url: str
    storage: Storage
    transactions: Transactions


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Bot]:
    """Serve for the length of the block, then finish the work in hand."""
    adapters, metrics = platforms.configured(settings), Metrics()
    gates = Watch(settings.sayso_config)
    async with AsyncExitStack() as stack:
        storage = await stack.enter_async_context(open_storage(settings, lasting=True))
        store = storage.store
        await _check_redis(storage)
        await presence.check_platforms(store, adapters)
        if storage.private:
            await storage.leave_local_credential()
        await gates.start(store)
        await recall_actions(store)
        reader = Link(storage.url)
        stack.push_async_callback(reader.close)

        calls = Calls(store, adapters, settings.sayso_pacing, metrics)
        transactions = Transactions(store, metrics, calls.memory)
        directory = Directory(store, calls)
        delivery = Delivery(transactions, calls, directory, metrics)
        groups = GroupChecks(transactions, directory, Sources(settings, store, adapters))
        inbox = Inbox(transactions, directory, list(adapters), email_digests=settings.smtp_url is not None)
        clicks = Clicks(transactions, directory, inbox)
        queries, access = Queries(transactions, directory), api.Access(store)
        limits = Limits(transactions, settings.sayso_max_open, settings.sayso_max_bytes)
        intake = Intake(transactions, reader, queries, limits, metrics)
        client_routes = api.ClientRoutes(access, storage.url)
        health, loops = web.Health(store, calls, intake, metrics), Tasks()

        stack.push_async_callback(clicks.tasks.stop)
        for adapter in adapters.values():
            stack.push_async_callback(adapter.close)

        async def drain() -> None:
            health.serving = False
            await loops.stop()
            # Its blocked read would take a message that nobody here will deal with.
            await reader.close()
            await groups.tasks.stop()
            await client_routes.close()
            await intake.tasks.stop(1)
            # Clicks still count after this. Their cards are left to another replica, or the next start.
            await delivery.finish(DRAIN_SECONDS)

        requests = api.Requests(access, transactions, limits, queries, client_routes.session)
        routes = [*health.routes(), *requests.routes(), *client_routes.routes()]
        routes += [route for adapter in adapters.values() for route in adapter.routes()]
        server = await web.listen(routes, settings.host, settings.port)
        stack.push_async_callback(server.cleanup)
        stack.push_async_callback(drain)
        delivery.start()
        first_tries = [platforms.connect(one, clicks, calls, loops, storage) for one in adapters.values()]
        for failure in filter(None, await asyncio.gather(*first_tries, return_exceptions=True)):
            raise failure
        store.setup.serving_since = store.now()
        await intake.refresh()
        await presence.announce(store, adapters)
        alarms = Alarms(store)
        turns: dict[str, Turn] = {
            "alarms": alarms.listen,
            "agents": alarms.waking(AGENTS, intake.refresh),
            "queues": intake.read,
            "newcomers": intake.read_newcomers,
            "take-over": intake.take_over,
            "timers": alarms.waking("clock", partial(due_work.turn, transactions, "clock", groups.begin)),
            "outboxes": alarms.waking("outbox", partial(due_work.turn, transactions, "outbox", groups.begin)),
            "log": storage.watch_log,
            "gates": partial(gates.turn, store),
            "heartbeat": partial(_beat, storage, list(adapters)),
            "presence": alarms.waking(PRESENCE, partial(presence.announce, store, list(adapters))),
        }
        for name, turn in turns.items():
            loops.start(forever(name, turn))
        health.serving = True
        url = http_url(settings.host, server.addresses[0][1])
        log.info("ready", url=url, platforms=list(adapters))
        yield Bot(url, storage, transactions)


async def _check_redis(storage: Storage) -> None:
    for finding in await fitness.examine(storage.store.redis):
        if finding.level == "failure":
            raise StoreError(f"{finding.subject}: {finding.detail} {finding.fix}")
        if finding.level == "warning":
            log.warning("redis_not_durable", detail=finding.detail, fix=finding.fix)


async def _beat(storage: Storage, served: list[str]) -> float:
    restarted = await asyncio.to_thread(storage.private.ensure) if storage.private else False
    if restarted:
        log.warning("private_redis_restarted")
    await presence.beat(storage.store, served)
    return 1
