"""The bot, wired together."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import partial
from urllib.parse import urlsplit

import structlog
from pydantic import SecretStr
from redis.exceptions import RedisError

from sayso.address import LOCAL_URL
from sayso.link import Link
from sayso_bot import api, due_work, platforms, web
from sayso_bot.calls import Calls
from sayso_bot.delivery import Delivery
from sayso_bot.desk import Desk
from sayso_bot.directory import Directory
from sayso_bot.gates_file import Watch
from sayso_bot.intake import Intake
from sayso_bot.metrics import Metrics
from sayso_bot.queries import Queries
from sayso_bot.reception import Reception
from sayso_bot.settings import Settings, reveal
from sayso_bot.storage import Storage, open_storage
from sayso_bot.tasks import Tasks, forever
from sayso_core.chat import ChatError, Host, Misconfigured, Outage, Platform
from sayso_core.keys import PREFIX
from sayso_core.model import digest
from sayso_core.people import Agent
from sayso_store import agents, fitness, queues
from sayso_store.connection import StoreError
from sayso_store.private import write_private

log = structlog.get_logger()
LOCAL_AGENT = "local"
DRAIN_SECONDS = 3
RECONNECT_SECONDS = 2.0


@dataclass
class Bot:
    url: str
    storage: Storage
    desk: Desk


@asynccontextmanager
async def running(settings: Settings) -> AsyncIterator[Bot]:
    """Serve for the length of the block, then finish the work in hand."""
    adapters, metrics = platforms.configured(settings), Metrics()
    gates = Watch(settings.sayso_config)
    async with AsyncExitStack() as stack:
        storage = await stack.enter_async_context(open_storage(settings, lasting=True))
        store = storage.store
        await _check_redis(storage)
        if storage.private:
            await _leave_local_credential(storage)
        await gates.start(store)
        reader = Link(storage.url)
        stack.push_async_callback(reader.close)
        for adapter in adapters.values():
            stack.push_async_callback(adapter.close)

        desk, calls = Desk(store, metrics), Calls(store, adapters, settings.sayso_pacing, metrics)
        directory = Directory(store, calls)
        delivery = Delivery(desk, calls, directory, metrics)
        reception = Reception(desk, calls, directory, email_digests=settings.smtp_url is not None)
        queries, access = Queries(desk, directory), api.Access(store)
        intake = Intake(desk, reader, queries, settings.sayso_max_open, metrics)
        relay = api.Relay(access, storage.url)
        health, loops = web.Health(store, calls, intake, metrics), Tasks()

        async def drain() -> None:
            health.serving = False
            await loops.stop()
            await relay.close()
            await intake.tasks.stop(1)
            await delivery.tasks.stop(DRAIN_SECONDS)
            # Clicks still count from here on. Their cards are left to another replica, or the next start.
            desk.start = None

        requests = api.Requests(access, desk, intake, queries, relay.session)
        routes = [*health.routes(), *requests.routes(), *relay.routes()]
        routes += [route for adapter in adapters.values() for route in adapter.routes()]
        server = await web.listen(routes, settings.host, settings.port)
        stack.push_async_callback(server.cleanup)
        stack.push_async_callback(drain)
        first_tries = [_connect(adapter, reception, calls, loops, storage) for adapter in adapters.values()]
        for failure in filter(None, await asyncio.gather(*first_tries, return_exceptions=True)):
            raise failure
        await intake.refresh()
        await _beat(storage)
        turns: dict[str, Callable[[], Awaitable[float]]] = {
            "agents": intake.refresh,
            "queues": intake.read,
            "take-over": intake.take_over,
            "timers": partial(due_work.turn, desk, "clock"),
            "mail": partial(due_work.turn, desk, "mail"),
            "gates": partial(gates.turn, store),
            "heartbeat": partial(_beat, storage),
        }
        for name, turn in turns.items():
            loops.start(forever(name, turn))
        health.serving = True
        url = settings.model_copy(
            update={"port": server.addresses[0][1], "sayso_public_url": None}
        ).public_url
        log.info("ready", url=url, platforms=list(adapters))
        yield Bot(url, storage, desk)


async def _check_redis(storage: Storage) -> None:
    for finding in await fitness.examine(storage.store.redis):
        if finding.level == "failure":
            raise StoreError(f"{finding.subject}: {finding.detail} {finding.fix}")
        if finding.level == "warning":
            log.warning("redis_not_durable", detail=finding.detail, fix=finding.fix)


async def _connect(platform: Platform, host: Host, calls: Calls, loops: Tasks, storage: Storage) -> None:
    """Settings that never worked stop the start. An outage or a revocation must spare the other platform."""
    redis, accepted = storage.store.redis, f"{PREFIX}accepted:{platform.name}"
    own = [(name, value) for name, value in storage.settings if name.startswith(platform.name)]
    mark = digest(*(f"{name}={reveal(v) if isinstance(v, SecretStr) else v}" for name, v in own))

    async def attempt() -> None:
        await platform.connect()
        await platform.listen(host)
        calls.report(platform.name, "")
        with suppress(RedisError):
            await redis.call("SET", accepted, mark)

    async def keep_trying() -> None:
        while True:
            await asyncio.sleep(RECONNECT_SECONDS)
            try:
                return await attempt()
            except ChatError as error:
                calls.report(platform.name, str(error))

    try:
        await attempt()
    except (Outage, Misconfigured) as error:
        if isinstance(error, Misconfigured) and await redis.call("GET", accepted) != mark.encode():
            raise
        calls.report(platform.name, str(error))
        loops.start(keep_trying())


async def _beat(storage: Storage) -> float:
    restarted = await asyncio.to_thread(storage.private.ensure) if storage.private else False
    if restarted:
        log.warning("private_redis_restarted")
    await queues.announce(storage.store.redis)
    return 1


async def _leave_local_credential(storage: Storage) -> None:
    """Clients of the same OS user find this unaided. They could read the bot's own password anyway."""
    path, store, secret = storage.settings.folder / LOCAL_URL, storage.store, ""
    with suppress(OSError):
        secret = urlsplit(path.read_text()).password or ""
    agent = await store.change(lambda change: change.get(Agent, LOCAL_AGENT))
    if agent is None:
        agent, secret = await agents.add(store, LOCAL_AGENT, http=False)
    elif not agents.holds(agent, secret):
        agent, secret = await agents.rotate(store, LOCAL_AGENT)
    write_private(path, storage.agent_url(agent, secret))
