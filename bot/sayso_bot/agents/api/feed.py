"""`/v1/feed`: the decisions that one of an agent's consumers has not handled."""

import asyncio
from contextlib import suppress

from aiohttp import web

from sayso.hidden import read_decision
from sayso.session import mint
from sayso_bot.agents.api import shapes
from sayso_bot.agents.api.access import respond
from sayso_bot.agents.api.handlers import Handlers
from sayso_bot.agents.api.reading import parse, wait_in
from sayso_core.protocol.decision import Decision
from sayso_core.protocol.messages import ReadFeed
from sayso_store import feed


class Feed(Handlers):
    async def read(self, agent: str, request: web.Request) -> web.Response:
        until = asyncio.get_running_loop().time() + wait_in(request)
        query = await self.access.with_body(request, _query)
        with self.session(agent).watching() as news:
            entries = await feed.read(self.transactions.store, agent, query)
            while not entries and asyncio.get_running_loop().time() < until:
                with suppress(TimeoutError):
                    async with asyncio.timeout_at(until):
                        await news.wait()
                news.clear()
                entries = await feed.read(self.transactions.store, await self.access.agent(request), query)
                query.ack = None
        decisions = [read_decision(Decision.model_validate(found)) for _, found in entries if found]
        return respond(shapes.FeedPage(decisions=decisions, position=entries[-1][0] if entries else None))


async def _query(body: bytes) -> ReadFeed:
    return ReadFeed(mid=mint(), **dict(parse(shapes.FeedQuery, body)[0]))
