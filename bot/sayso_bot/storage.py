"""Opening the store that the settings name, for the service and for commands."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AbstractContextManager, AsyncExitStack, asynccontextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import parse_qsl, urlencode, urlsplit

from redis.exceptions import RedisError

from sayso.address import LOCAL_URL
from sayso.transport.link import Link
from sayso_bot.settings import Settings, reveal
from sayso_core.change import Setup
from sayso_core.people.agent import Agent
from sayso_store import agents, fitness
from sayso_store.aof import Unreadable
from sayso_store.audit.chain import Signer
from sayso_store.audit.log import Log, open_log
from sayso_store.connection import StoreError
from sayso_store.private import PrivateRedis, owner_only, secret_in, write_private
from sayso_store.store import Store
from sayso_store.upgrade.steps import convert_records

if TYPE_CHECKING:
    from sayso_bot.transactions import Transactions

AUDIT_KEY = "audit.key"
LOCAL_AGENT = "local"
# Whoever can command the Sentinels can point the bot at a Redis of their own.
_BOTS_OWN = {"username", "password", "sentinel_username", "sentinel_password", "ssl_password"}


_UNTRUSTED = " Name its certificate in SAYSO_REDIS_CA or, if that cannot be had, set SAYSO_REDIS_VERIFY=off."


@dataclass
class Storage:
    """An open store, with where it is."""

    store: Store
    url: str
    private: PrivateRedis | None
    settings: Settings

    @cached_property
    def transactions(self) -> "Transactions":
        """Transactions for a command or the worker. The running bot sends the messages that they owe."""
        # It brings the libraries for logs and metrics, which a command that only reads can do without.
        from sayso_bot.transactions import Transactions

        return Transactions(self.store)

    def agent_url(self, agent: Agent, secret: str) -> str:
        """The SAYSO_URL for an agent with this secret."""
        parts = urlsplit(self.settings.public_url if agent.http else self.url)
        query = "&".join(pair for pair in parts.query.split("&") if pair.partition("=")[0] not in _BOTS_OWN)
        host = parts.netloc.rpartition("@")[2]
        return f"{parts.scheme}://{agent.id}:{secret}@{host}{parts.path}" + (f"?{query}" if query else "")

    def open_log(self, folder: Path | None = None, alone: bool = False) -> AbstractContextManager[Log]:
        """The audit log, with its archive in this folder or else in that of the settings."""
        return open_log(self.store.redis, folder or self.settings.archive_folder, alone)

    async def watch_log(self) -> float:
        """One turn at noticing that the store has lost changes. Returns the seconds until the next."""
        await self.store.check_log()
        return 1

    async def leave_local_credential(self) -> None:
        """Write a credential where the same OS user's clients find it. They could read the bot's anyway."""
        path, store, secret = self.settings.folder / LOCAL_URL, self.store, ""
        with suppress(OSError):
            secret = urlsplit(path.read_text()).password or ""
        agent = await store.change(lambda change: change.get(Agent, LOCAL_AGENT))
        removed = await store.change(lambda change: change.get(agents.Removed, LOCAL_AGENT))
        if not (agent or removed):
            agent, secret = await agents.add(store, LOCAL_AGENT, http=False)
        elif not (agent and agents.holds(agent, secret)):
            agent, secret = await agents.rotate(store, LOCAL_AGENT)
        write_private(path, self.agent_url(agent, secret))


def _with_trust(url: str, settings: Settings) -> str:
    """Put the settings for Redis's certificate into a TLS URL, so that every connection has them."""
    trust = {"ssl_ca_certs": str(settings.sayso_redis_ca.resolve())} if settings.sayso_redis_ca else {}
    trust |= {} if settings.sayso_redis_verify else {"ssl_cert_reqs": "none"}
    if not (trust and url.startswith("rediss")):
        return url
    parts = urlsplit(url)
    return parts._replace(query=urlencode(dict(parse_qsl(parts.query)) | trust)).geturl()


@asynccontextmanager
async def open_redis(
    settings: Settings, lasting: bool = False, start_afresh: bool = False
) -> AsyncIterator[tuple[Link, str, PrivateRedis | None]]:
    """A link to Redis, with its URL. Starts the private Redis if it must.

    Unless it is `lasting`, it leaves a server running that it found so. With `start_afresh`, a private Redis
    that cannot read its files starts empty.
    """
    async with AsyncExitStack() as stack:
        url, private = reveal(settings.redis_url), None
        if url is None:
            private = PrivateRedis(settings.folder, settings.sayso_redis_memory)
            stack.push_async_callback(asyncio.to_thread, private.leave, lasting)
            try:
                await asyncio.to_thread(private.ensure)
            except Unreadable:
                if not start_afresh:
                    raise
                await asyncio.to_thread(private.start_afresh)
            url = private.url
        try:
            link = Link(url := _with_trust(url, settings), hasty=lasting)
        except (ValueError, TypeError):
            forms = "redis://, rediss://, unix:// or redis+sentinel://"
            raise StoreError(
                f"REDIS_URL is not a {forms} URL. Percent-encode any / # or ? in its password."
            ) from None
        stack.push_async_callback(link.close)
        yield link, url, private


@asynccontextmanager
async def open_storage(settings: Settings, lasting: bool = False) -> AsyncIterator[Storage]:
    """The store, checked and upgraded if need be. A service is `lasting`, and a command is not."""
    async with AsyncExitStack() as stack:
        link, url, private = await stack.enter_async_context(open_redis(settings, lasting))
        chosen = reveal(settings.sayso_audit_key)
        keys = chosen or secret_in(owner_only(settings.folder) / AUDIT_KEY)
        signer = Signer([key.strip().encode() for key in keys.split(",")])
        store = Store(
            link,
            signer,
            Setup(
                zone=settings.sayso_timezone,
                contact=settings.sayso_contact,
                pacing=settings.sayso_pacing,
                link_hosts=settings.sayso_link_hosts,
            ),
        )
        stack.callback(lambda: store.witness.close())
        try:
            await fitness.check_format(link)
            await store.start(settings.folder)
            await fitness.check_audit_key(link, signer.key_id, bool(chosen), lasting)
            await convert_records(store)
        except RedisError as error:
            fix = _UNTRUSTED if "CERTIFICATE_VERIFY_FAILED" in str(error) else ""
            raise StoreError(f"Cannot use the Redis at REDIS_URL: {error}{fix}") from None
        yield Storage(store, url, private, settings)
