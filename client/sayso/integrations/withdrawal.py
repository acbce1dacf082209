"""Closing the card of a call that nobody waits for any more."""

import asyncio
from contextlib import suppress

from sayso.ticket import AsyncTicket


async def withdraw(asking: "asyncio.Future[AsyncTicket]") -> None:
    """Cancel a request that may still be on its way. With the bot down, the cancel waits in the queue."""
    with suppress(Exception):
        async with asyncio.timeout(1.5):
            await (await asking).cancel()
