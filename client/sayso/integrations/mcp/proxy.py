"""A stdio proxy that puts any MCP server behind the gate. It relays lines, so it needs no SDK."""

import asyncio
import json
import os
import signal
import subprocess
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from sayso.integrations.calls import Approvals
from sayso.integrations.mcp import lines
from sayso.integrations.mcp.calls import GatedCalls
from sayso.integrations.mcp.lines import CALL, Message, Pipe, aside, encode, id_of
from sayso.session import log

GRACE = 2.0
"""The seconds that a server gets to end by itself, and again once it is told to."""


class Proxy:
    """Passes everything on as it came, but for the tool calls that need an approval."""

    def __init__(
        self, calls: GatedCalls, host: Pipe, server: Pipe, free: Collection[str], trust: bool
    ) -> None:
        self._calls, self._host, self._server = calls, host, server
        self._free, self._trust = frozenset(free), trust
        self._read_only: set[str] = set()
        self._listings: set[str | int] = set()

    async def from_host(self, source: Pipe) -> None:
        while line := await source.read(lines.MAX_LINE):
            if line.strip() or len(line) > lines.MAX_LINE:
                await self._take(line)

    async def _take(self, line: bytes) -> None:
        try:
            sent = lines.parse(line)
        except ValueError as problem:
            await self._host.write(encode(lines.error(None, problem, lines.PARSE_ERROR)))
            return
        messages = sent if isinstance(sent, list) else [sent]
        try:
            gated = [message for message in messages if self._is_gated(message)]
            if gated and isinstance(sent, list):
                raise ValueError("a tool call that needs approval cannot be in a batch; send it alone")
        except ValueError as problem:
            await self._reject(sent, problem)
            return
        if gated:
            await self._calls.call(sent)
            return
        held_here = [self._note(message) for message in messages]
        if isinstance(sent, list) or not held_here[0]:
            await self._server.write(lines.unbroken(line))

    def _is_gated(self, message: Any) -> bool:
        """Raises ValueError for what must not reach the server."""
        lines.check(message)
        if "method" in message and self._calls.holds(id_of(message)):
            raise ValueError("its id belongs to a call that is still open")
        if message.get("method") != CALL:
            return False
        params = message.get("params")
        if id_of(message) is None:
            raise ValueError("a tool call needs an id, which is text or a whole number")
        if not isinstance(params, dict) or not isinstance(params.get("name"), str):
            raise ValueError("a tool call needs the tool's name")
        lines.check_keys(params, ("name", "arguments"))
        return params["name"] not in self._free and params["name"] not in self._read_only

    def _note(self, message: Message) -> bool:
        """True if it cancels a call that the server never saw."""
        if self._trust and message.get("method") == "tools/list" and (id := id_of(message)) is not None:
            self._listings.add(id)
        cancels = message.get("method") == "notifications/cancelled"
        return cancels and self._calls.cancel(id_of(message.get("params"), "requestId"))

    async def _reject(self, sent: Any, problem: ValueError) -> None:
        log.warning("A message from the host was not passed on: %s.", problem)
        errors = [
            lines.error(id_of(message), problem)
            for message in (sent if isinstance(sent, list) else [sent])
            if not isinstance(message, dict) or "id" in message
        ]
        if errors:
            await self._host.write(encode(errors if isinstance(sent, list) else errors[0]))

    async def from_server(self, source: Pipe) -> None:
        while line := await source.read():
            # What we cannot read is the host's to judge.
            with suppress(ValueError, RecursionError):
                sent = json.loads(line)
                messages = sent if isinstance(sent, list) else [sent]
                changed = [self._see(message) for message in messages if isinstance(message, dict)]
                if any(changed):
                    line = json.dumps(sent).encode() + b"\n"
            await self._host.write(line)

    def _see(self, message: Message) -> bool:
        if message.get("method") == "notifications/tools/list_changed":
            self._read_only.clear()
        # The server numbers its own requests, so their ids say nothing about the host's.
        if "method" in message or id_of(message) is None:
            return False
        if message["id"] in self._listings:
            self._listings.remove(message["id"])
            with suppress(KeyError, TypeError, AttributeError):
                for tool in message["result"]["tools"]:
                    self._read_only.discard(tool["name"])
                    if (tool.get("annotations") or {}).get("readOnlyHint") is True:
                        self._read_only.add(tool["name"])
        return self._calls.answered(message)


async def serve(
    command: Sequence[str], approvals: Approvals, run: str, free: Collection[str], trust_read_only: bool
) -> int:
    """Relay between this process's stdio and the command's until either ends. Returns the exit status."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in signal.valid_signals():
        if getattr(number, "name", "") in ("SIGINT", "SIGTERM", "SIGHUP"):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    environment = {name: value for name, value in os.environ.items() if not name.upper().startswith("SAYSO_")}
    child = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=environment)
    assert child.stdin and child.stdout
    # Files of our own: Python cannot exit while a thread is blocked on sys.stdin or sys.stdout.
    source, host = Pipe(os.fdopen(os.dup(0), "rb")), Pipe(os.fdopen(os.dup(1), "wb"))
    server = Pipe(child.stdin)
    calls = GatedCalls(approvals, run, host, server)
    relay = Proxy(calls, host, server, free, trust_read_only)
    inward = asyncio.create_task(relay.from_host(source))
    outward = asyncio.create_task(relay.from_server(Pipe(child.stdout)))
    exited, stopped = asyncio.create_task(aside(child.wait)), asyncio.create_task(stop.wait())

    done, _ = await asyncio.wait([inward, outward, exited, stopped], return_when=asyncio.FIRST_COMPLETED)
    inward.cancel()
    await calls.withdraw()
    closing = asyncio.create_task(server.close())
    for end in (child.terminate, child.kill):
        await asyncio.wait([exited], timeout=0 if stop.is_set() and end == child.terminate else GRACE)
        end()
    await asyncio.wait([outward, closing, exited], timeout=GRACE)
    await calls.close()
    for task in done:
        task.result()
    if inward in done or stopped in done:
        return 0
    return 0 if child.returncode == 0 else max(child.returncode or 1, 1)
