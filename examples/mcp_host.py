"""Call an MCP server through `sayso mcp`. Needs `pip install mcp`, a running bot and SAYSO_AUTHOR."""

import asyncio
import os
import sys
from pathlib import Path

from mcp import Client, StdioServerParameters

server = [sys.executable, str(Path(__file__).with_name("mcp_server.py"))]
gated = StdioServerParameters(
    command=sys.executable,
    args=["-m", "sayso_bot", "mcp", "--name", "shop", "--free", "look_up", "--", *server],
    env={name: value for name, value in os.environ.items() if name.startswith("SAYSO_")},
)


async def main():
    async with Client(gated) as shop:
        found = await shop.call_tool("look_up", {"order": 1042})
        print(found.content[0].text)
        refunded = await shop.call_tool("refund", {"order": 1042, "amount": "120.00"})
        print(refunded.content[0].text)


asyncio.run(main())
