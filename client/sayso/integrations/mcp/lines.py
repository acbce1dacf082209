"""MCP's lines of JSON-RPC. Whatever a server could read differently from us is refused."""

import asyncio
import re
from collections.abc import Callable
from contextlib import suppress
from typing import IO, Any, Protocol

from sayso.background import aside
from sayso_core import exact_json

Message = dict[str, Any]

MAX_LINE = 32 * 1024 * 1024
CALL, CANCELLED = "tools/call", "notifications/cancelled"
ENVELOPE = ("jsonrpc", "id", "method", "params")
PARSE_ERROR, INVALID_REQUEST = -32700, -32600
LOST = -31000
"""The error code for a call that may have run, though no result came back."""


def parse(line: bytes) -> Any:
    """Read a line from the host strictly. Raises ValueError."""
    if len(line) > MAX_LINE:
        raise ValueError("the line is over 32 MiB; send less at once")
    return exact_json.read(line, floats=True)


def check(message: Any) -> None:
    """Raise ValueError for a message that a lax parser could take for a tool call.

    Some ignore case and punctuation in names, stop at a NUL, or turn a list into text.
    """
    if not isinstance(message, dict):
        raise ValueError("a message is a JSON object")
    check_keys(message, ENVELOPE)
    if not isinstance(method := message.get("method", ""), str):
        raise ValueError("the method must be text")
    if method != CALL and _loosely(method) == _loosely(CALL):
        raise ValueError(f"write the method {CALL} exactly so")


def check_keys(part: Message, known: tuple[str, ...]) -> None:
    for key in part:
        if key not in known and _loosely(key) in known:
            raise ValueError(f"write the key {_loosely(key)} exactly so")


def _loosely(name: str) -> str:
    return re.sub(r"[\W_]", "", name.partition("\0")[0].upper().casefold())


def id_of(message: Any, key: str = "id") -> str | int | None:
    found = message.get(key) if isinstance(message, dict) else None
    return found if type(found) in (str, int) else None


def messages_in(line: Any) -> list[Any]:
    """The messages of a parsed line, which holds one or a batch of them."""
    return line if isinstance(line, list) else [line]


def unbroken(line: bytes) -> bytes:
    """The line with spaces for its carriage returns, at which many servers would start a new message."""
    return line.strip().replace(b"\r", b" ") + b"\n"


def encode(message: Any) -> bytes:
    return exact_json.write(message).encode() + b"\n"


def error(id: str | int | None, problem: object, code: int = INVALID_REQUEST) -> Message:
    text = f"Sayso did not pass this on: {problem}."
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}


def refuse_call(request: Message, text: str) -> Message:
    """The reply to a tool call that will not run: where possible a result, which hosts show the model."""
    id = request["id"]
    if request["params"].get("task") is not None:
        # A host that asked for a task takes a task or an error, and fails on a plain result.
        return {"jsonrpc": "2.0", "id": id, "error": {"code": INVALID_REQUEST, "message": text}}
    result = {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}
    return {"jsonrpc": "2.0", "id": id, "result": result}


class Writer(Protocol):
    """The host or the server, as somewhere to send lines."""

    async def write(self, line: bytes) -> None: ...


class Pipe:
    """Reads or writes a file a line at a time, on threads that cannot hold up the exit."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._turn = asyncio.Lock()

    async def read(self, limit: int | None = None) -> bytes:
        """The next line, or nothing at the end. A line over the limit is cut to one byte more than it."""

        def line() -> bytes:
            first = rest = self._file.readline(-1 if limit is None else limit + 1)
            while rest and not rest.endswith(b"\n"):
                rest = self._file.readline(65536)
            return first

        return await aside(line)

    async def write(self, line: bytes) -> None:
        def whole() -> None:
            self._file.write(line)
            self._file.flush()

        await self._in_turn(whole)

    async def close(self) -> None:
        await self._in_turn(self._file.close)

    async def _in_turn(self, work: Callable[[], None]) -> None:
        # A peer that has gone is noticed by whoever reads from it.
        with suppress(OSError, ValueError):
            async with self._turn:
                await aside(work)
