"""A TCP proxy on loopback, whose connections can be dropped or silently stalled."""

import asyncio
import itertools
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

from harness.processes import HOST


@dataclass(eq=False)
class Line:
    """One connection through the proxy."""

    near: asyncio.StreamWriter
    far: asyncio.StreamWriter
    deaf: bool = False
    """Replies vanish."""
    mute: bool = False
    """Commands vanish."""

    def cut(self) -> None:
        self.near.transport.abort()
        self.far.transport.abort()


class Proxy:
    """Forwards connections to `ports` in turn, skipping any that is down, and makes `swaps` in replies."""

    def __init__(self, ports: Sequence[int], swaps: Mapping[bytes, bytes] | None = None) -> None:
        self.port = 0
        self.lines: list[Line] = []
        self._ports = ports
        self._swaps = swaps or {}
        self._turns = itertools.count()

    async def __aenter__(self) -> "Proxy":
        self._server = await asyncio.start_server(self._join, HOST, 0, backlog=1024)
        self.port = self._server.sockets[0].getsockname()[1]
        return self

    async def __aexit__(self, *error: object) -> None:
        self._server.close()
        for line in self.lines:
            line.cut()

    async def _join(self, commands: asyncio.StreamReader, near: asyncio.StreamWriter) -> None:
        first = next(self._turns)
        for turn in range(first, first + len(self._ports)):
            with suppress(OSError):
                replies, far = await asyncio.open_connection(HOST, self._ports[turn % len(self._ports)])
                break
        else:
            return near.transport.abort()
        self.lines.append(line := Line(near, far))
        try:
            await asyncio.gather(self._pump(line, commands, far), self._pump(line, replies, near))
        finally:
            self.lines.remove(line)

    async def _pump(self, line: Line, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        reply = sink is line.near
        with suppress(OSError):
            while (data := await source.read(65536)) and not sink.is_closing():
                for old, new in self._swaps.items() if reply else ():
                    data = data.replace(old, new)
                if not (line.deaf if reply else line.mute):
                    sink.write(data)
                    await sink.drain()
        # A stalled line does not even pass on that the server has gone.
        if not (reply and line.deaf):
            sink.close()
