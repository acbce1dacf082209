"""Opening the store that the settings name, for the service and for commands."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from dataclasses import dataclass
from urllib.parse import urlsplit

from redis.exceptions import RedisError

from sayso.link import Link
from sayso_bot.settings import Settings, reveal
from sayso_core.gates import Rules
from sayso_core.people import Agent
from sayso_store import fitness
from sayso_store.chain import Signer
from sayso_store.connection import StoreError
from sayso_store.private import PrivateRedis, owner_only, secret_in
from sayso_store.store import Store


@dataclass
class Storage:
    store: Store
    url: str
    private: PrivateRedis | None
    settings: Settings

    def agent_url(self, agent: Agent, secret: str) -> str:
        """What goes into that agent's SAYSO_URL."""
        parts = urlsplit(self.settings.public_url if agent.http else self.url)
        query = "&".join(
            pair for pair in parts.query.split("&") if not pair.startswith(("username=", "password="))
        )
        host = parts.netloc.rpartition("@")[2]
        return f"{parts.scheme}://{agent.id}:{secret}@{host}{parts.path}" + (f"?{query}" if query else "")


@asynccontextmanager
async def open_storage(settings: Settings, lasting: bool = False) -> AsyncIterator[Storage]:
    """Starts the private Redis if it must. A passing command leaves it running if it found it so."""
    async with AsyncExitStack() as stack:
        url, private = reveal(settings.redis_url), None
        if url is None:
            private = PrivateRedis(settings.folder)
            stack.push_async_callback(asyncio.to_thread, private.leave, lasting)
            await asyncio.to_thread(private.ensure)
            url = private.url
        try:
            link = Link(url)
        except (ValueError, TypeError):
            forms = "redis://, rediss://, unix:// or redis+sentinel://"
            raise StoreError(
                f"REDIS_URL is not a {forms} URL. Percent-encode any / # or ? in its password."
            ) from None
        stack.push_async_callback(link.close)
        chosen = reveal(settings.sayso_audit_key)
        keys = chosen or secret_in(owner_only(settings.folder) / "audit.key")
        signer = Signer([key.strip().encode() for key in keys.split(",")])
        store = Store(link, signer, Rules(zone=settings.sayso_timezone, contact=settings.sayso_contact))
        try:
            await fitness.check_format(link)
            await fitness.check_audit_key(link, signer.key_id, bool(chosen), lasting)
            await store.start()
        except RedisError as error:
            raise StoreError(f"Cannot use the Redis at REDIS_URL: {error}") from None
        yield Storage(store, url, private, settings)
