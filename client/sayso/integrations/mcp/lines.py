"""MCP's lines of JSON-RPC. Whatever a server could read differently from us is refused."""

import asyncio
import json
import re
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from decimal import Decimal
from typing import IO, Any, TypeVar

T = TypeVar("T")
Message = dict[str, Any]

MAX_LINE = 32 * 1024 * 1024
CALL = "tools/call"
ENVELOPE = ("jsonrpc", "id", "method", "params")
PARSE_ERROR, INVALID_REQUEST = -32700, -32600


def parse(line: bytes) -> Any:
    """A line from the host. Raises ValueError."""
    if len(line) > MAX_LINE:
        raise ValueError("the line is over 32 MiB; send less at once")
    try:
        return json.loads(
            line.decode(), object_pairs_hook=_once, parse_float=_number, parse_constant=_constant
        )
    except (RecursionError, ArithmeticError):
        raise ValueError("the line nests too deep, or a number in it is too large") from None


def _once(pairs: list[tuple[str, Any]]) -> Message:
    if len(found := dict(pairs)) < len(pairs):
        raise ValueError("a key appears twice")
    return found


def _number(text: str) -> float | Decimal:
    """A number keeps every digit, even where a float would round it."""
    return float(text) if Decimal(repr(float(text))) == Decimal(text) else Decimal(text)


def _constant(name: str) -> None:
    raise ValueError(f"{name} is not JSON")


def check(message: Any) -> None:
    """Some parsers ignore case and punctuation in names, stop at a NUL, or turn a list into text."""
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


def unbroken(line: bytes) -> bytes:
    """To JSON a carriage return is a space. To many servers it starts a new message."""
    return line.strip().replace(b"\r", b" ") + b"\n"


def encode(message: Any) -> bytes:
    return _json(message).encode() + b"\n"


def _json(value: Any) -> str:
    if isinstance(value, dict):
        return "{" + ",".join(f"{json.dumps(key)}:{_json(part)}" for key, part in value.items()) + "}"
    if isinstance(value, list):
        return "[" + ",".join(map(_json, value)) + "]"
    return str(value) if isinstance(value, Decimal) else json.dumps(value)


def error(id: str | int | None, problem: object, code: int = INVALID_REQUEST) -> Message:
    text = f"Sayso did not pass this on: {problem}."
    return {"jsonrpc": "2.0", "id": id, "error": {"code": code, "message": text}}


def tool_error(id: str | int, text: str) -> Message:
    """A result, since hosts show those to the model."""
    result = {"content": [{"type": "text", "text": text}], "isError": True, "resultType": "complete"}
    return {"jsonrpc": "2.0", "id": id, "result": result}


class Pipe:
    """Any kind of file, a line at a time. It blocks only threads that cannot hold up the exit."""

    def __init__(self, file: IO[bytes]) -> None:
        self._file = file
        self._turn = asyncio.Lock()

    async def read(self, limit: int | None = None) -> bytes:
        """Empty at the end. Of a line over the limit, only enough is kept to show that."""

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


async def aside(work: Callable[[], T]) -> T:
    result: Future[T] = Future()
    result.set_running_or_notify_cancel()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as trouble:
            result.set_exception(trouble)

    threading.Thread(target=run, daemon=True).start()
    return await asyncio.wrap_future(result)
