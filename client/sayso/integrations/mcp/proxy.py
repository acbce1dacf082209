"""A stdio proxy that puts any MCP server behind the gate. It relays lines, so it needs no SDK."""

import asyncio
import json
import os
import signal
from collections.abc import Callable, Collection
from contextlib import suppress
from decimal import Decimal
from typing import Any, Protocol

from sayso.integrations.calls import Approvals
from sayso.integrations.mcp import lines, progress
from sayso.integrations.mcp.calls import GatedCalls
from sayso.integrations.mcp.lines import CALL, CANCELLED, Message, Pipe, Writer, encode, id_of
from sayso.integrations.mcp.tools import Tools, allow_notice
from sayso.session import log

LIST = "tools/list"
FETCHES = ("tasks/result", "tasks/get")


class Server(Writer, Protocol):
    """The MCP server behind the proxy, local or remote."""

    ended: "asyncio.Future[int]"
    """Done once the server has gone by itself."""

    async def read(self) -> bytes:
        """The server's next line, or nothing at the end."""

    async def close(self, hurry: bool) -> int:
        """Let go of the server. Returns the proxy's exit status, should the server have gone first."""


class Proxy:
    """Passes messages between the host and the server, and hands gated tool calls to `GatedCalls`."""

    def __init__(
        self, calls: GatedCalls, host: Writer, server: Server, tools: Tools, free: Callable[[str], bool]
    ) -> None:
        self._calls, self._host, self._server, self._tools, self._free = calls, host, server, tools, free
        self._watched: dict[str | int, Message] = {}
        """The host's open requests for lists of tools and for the results of tasks."""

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
        messages = lines.messages_in(sent)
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
        """Whether a message is a call that needs approval. Raises ValueError if it must not be passed on."""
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
        return not self._free(params["name"])

    def _note(self, message: Message) -> bool:
        """Note a message from the host. True if it cancels a call that the server never saw."""
        if message.get("method") in (LIST, *FETCHES) and (id := id_of(message)) is not None:
            self._watched[id] = message
        cancels = message.get("method") == CANCELLED
        return cancels and self._calls.cancel(id_of(message.get("params"), "requestId"))

    async def _reject(self, sent: Any, problem: ValueError) -> None:
        log.warning("A message from the host was not passed on: %s.", problem)
        errors = [
            lines.error(id_of(message), problem)
            for message in lines.messages_in(sent)
            if not isinstance(message, dict) or "id" in message
        ]
        if errors:
            await self._host.write(encode(errors if isinstance(sent, list) else errors[0]))

    async def from_server(self) -> None:
        while line := await self._server.read():
            # What we cannot read is the host's to judge.
            with suppress(ValueError, ArithmeticError, RecursionError):
                sent = json.loads(line, parse_float=Decimal)
                messages = lines.messages_in(sent)
                changed = [self._see(message) for message in messages if isinstance(message, dict)]
                if any(changed):
                    line = encode(sent)
            await self._host.write(line)

    def _see(self, message: Message) -> bool:
        """Note a message from the server. True if that changed it."""
        if message.get("method") == "notifications/tools/list_changed":
            self._tools.read_only.clear()
        if message.get("method") == progress.METHOD:
            return self._calls.progressed(message)
        # The server numbers its own requests, so their ids say nothing about the host's.
        if "method" in message or id_of(message) is None:
            return False
        request, result = self._watched.pop(message["id"], None), message.get("result")
        self._tools.introduced(result)
        if request is None or self._calls.holds(message["id"]):
            return self._calls.answered(message)
        if request["method"] in FETCHES:
            return self._calls.task_fetched(id_of(request.get("params"), "taskId"), result)
        changed = [allow_notice(tool) for tool in self._tools.listed(result) if not self._free(tool["name"])]
        return any(changed)


async def serve(
    connect: Callable[[Tools], Server],
    approvals: Approvals,
    run: str,
    free: Collection[str],
    trust_read_only: bool,
) -> int:
    """Relay between this process's stdio and the server until either ends. Returns the exit status."""
    loop, stop = asyncio.get_running_loop(), asyncio.Event()
    for number in signal.valid_signals():
        if getattr(number, "name", "") in ("SIGINT", "SIGTERM", "SIGHUP"):
            signal.signal(number, lambda *_: loop.call_soon_threadsafe(stop.set))
    tools = Tools()
    server = connect(tools)

    def is_free(name: str) -> bool:
        return name in free or (trust_read_only and name in tools.read_only)

    # Files of our own: Python cannot exit while a thread is blocked on sys.stdin or sys.stdout.
    source, host = Pipe(os.fdopen(os.dup(0), "rb")), Pipe(os.fdopen(os.dup(1), "wb"))
    calls = GatedCalls(approvals, run, host, server, tools)
    proxy = Proxy(calls, host, server, tools, is_free)
    inward, outward = asyncio.create_task(proxy.from_host(source)), asyncio.create_task(proxy.from_server())
    stopped = asyncio.create_task(stop.wait())

    endings: list[asyncio.Future[Any]] = [inward, outward, server.ended, stopped]
    done, _ = await asyncio.wait(endings, return_when=asyncio.FIRST_COMPLETED)
    inward.cancel()
    await calls.withdraw()
    status = await server.close(hurry=stop.is_set())
    await asyncio.wait([outward], timeout=2)
    await calls.close()
    for task in done:
        task.result()
    return 0 if inward in done or stopped in done else status
