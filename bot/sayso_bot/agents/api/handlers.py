"""What the API's groups of handlers have in common."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from aiohttp import web

from sayso.session import Session
from sayso_bot.agents.api.access import Access
from sayso_bot.agents.limits import Limits
from sayso_bot.agents.queries import Queries
from sayso_bot.transactions import Transactions
from sayso_core.protocol.errors import Unavailable
from sayso_core.protocol.messages import Submit, SubmitBatch, ticket_id
from sayso_store import queues


@dataclass
class Handlers:
    access: Access
    transactions: Transactions
    limits: Limits
    queries: Queries
    session: Callable[[str], Session]

    async def admit(self, agent: str, message: Submit | SubmitBatch) -> tuple[str, str | None]:
        """Submit a request or a batch. Returns its id, and the reason if a limit turned it away."""
        await queues.check_room(self.transactions.store.redis)
        return ticket_id(agent, message.seed), await self.limits.admit(agent, message)

    async def wait(self, agent: str, id: str, request: web.Request, seconds: float) -> None:
        """Wait so long for the answer under this id. Then check the credential, which may be revoked."""
        with suppress(TimeoutError, Unavailable):
            await asyncio.wait_for(self.session(agent).wait(id), seconds)
        await self.access.agent(request)
