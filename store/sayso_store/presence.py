"""Which bots are running, and which chat platforms they serve."""

import asyncio
from collections.abc import Collection

from sayso_core import keys
from sayso_store.connection import Script, StoreError
from sayso_store.store import Store

LASTS = 2.5
_SERVED = keys.PREFIX + "served"
_ANNOUNCE = Script(f"""
redis.call('SET', '{keys.ALIVE}', 1, 'PX', {int(LASTS * 1000)})
for at = 2, #ARGV do redis.call('ZADD', '{_SERVED}', ARGV[1], ARGV[at]) end
""")


async def announce(store: Store, platforms: Collection[str]) -> None:
    """Tell waiting agents that a bot is reading, for the next few seconds."""
    await _ANNOUNCE.run(store.redis, store.now(), *platforms)


async def check_platforms(store: Store, platforms: Collection[str]) -> None:
    """A replica that lacks a platform would find everyone there unreachable, and give up their cards."""

    async def lacking() -> list[str]:
        served = await store.redis.call("ZRANGE", _SERVED, store.now() - LASTS, "+inf", "BYSCORE")
        return [name.decode() for name in served if name.decode() not in platforms]

    if await lacking():
        # That may have been the last word of the bot that this one replaces.
        await asyncio.sleep(LASTS)
        for name in await lacking():
            raise StoreError(
                f"Another replica serves {name.title()}, and this one has no {name.upper()}_ settings. Give "
                f"it the same ones. To turn {name.title()} off, stop every replica first."
            )
