"""call-a-human-mcp's agents: an MCP client each, connected before the clock starts."""

import asyncio
import json
from contextlib import AsyncExitStack

from mcp import ClientSession
from mcp.client.sse import sse_client

from benchmarks import company
from benchmarks.agents.loop import Agents
from benchmarks.orders import obey


class McpAgents(Agents):
    def __init__(self, stack: AsyncExitStack) -> None:
        self._stack = stack
        self._sessions: list[ClientSession] = []

    async def open(self, url: str, agents: int) -> None:
        for _ in range(agents):
            streams = await self._stack.enter_async_context(sse_client(f"{url}/sse"))
            session = await self._stack.enter_async_context(ClientSession(*streams))
            await session.initialize()
            await session.list_tools()
            self._sessions.append(session)

    async def approved(self, agent: int, title: str, order: int) -> bool:
        arguments = {"action": title, "details": json.dumps(company.refund(order))}
        result = await self._sessions[agent].call_tool("request_approval", arguments)
        return json.loads(result.model_dump()["content"][0]["text"])["approved"] is True


async def main() -> None:
    async with AsyncExitStack() as stack:
        await obey(McpAgents(stack))


if __name__ == "__main__":
    asyncio.run(main())
