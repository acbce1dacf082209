"""An MCP server that runs as a child process."""

import asyncio
import os
import subprocess
from collections.abc import Sequence
from typing import Any

from sayso.background import aside
from sayso.integrations.mcp.lines import Pipe

GRACE = 2.0
"""The seconds that a server gets to end by itself, and again once it is told to."""


class LocalServer:
    """Starts the command, without the agent's SAYSO_ settings, and speaks to it over stdio."""

    def __init__(self, command: Sequence[str]) -> None:
        settings = {name: text for name, text in os.environ.items() if not name.upper().startswith("SAYSO_")}
        self._child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=settings)
        assert self._child.stdin and self._child.stdout
        self._input, self._output = Pipe(self._child.stdin), Pipe(self._child.stdout)
        self.ended: asyncio.Future[int] = asyncio.create_task(aside(self._child.wait))

    async def read(self) -> bytes:
        return await self._output.read()

    async def write(self, line: bytes) -> None:
        await self._input.write(line)

    async def close(self, hurry: bool) -> int:
        closing: asyncio.Future[Any] = asyncio.create_task(self._input.close())
        await asyncio.wait([self.ended], timeout=0 if hurry else GRACE)
        self._child.terminate()
        await asyncio.wait([self.ended], timeout=GRACE)
        self._child.kill()
        await asyncio.wait([closing, self.ended], timeout=GRACE)
        return 0 if self._child.returncode == 0 else max(self._child.returncode or 1, 1)
