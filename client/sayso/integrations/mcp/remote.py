"""An MCP server behind a URL, reached over Streamable HTTP."""

import asyncio
import base64
import json
import re
from collections.abc import Coroutine, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import aiohttp

from sayso.integrations.mcp.lines import CALL, CANCELLED, LOST, MAX_LINE, Message, encode, id_of, messages_in
from sayso.integrations.mcp.tools import Tools
from sayso.session import log

SESSION, VERSION = "Mcp-Session-Id", "MCP-Protocol-Version"
OWN_VERSION = "io.modelcontextprotocol/protocolVersion"
"""From protocol 2026-07-28 there is no session, and each request has its version under this `_meta` key."""
NAMED_BY = {CALL: "name", "prompts/get": "name", "resources/read": "uri"}
REFUSED = -32603
BROKEN = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, TimeoutError, ValueError)
ADVICE = {401: "check --header", 403: "check --header", 404: "check the URL", 405: "check the URL"}


@dataclass
class _Stream:
    """The replies to one POST, or the server's own messages. The server may spread them over connections."""

    unanswered: set[str | int]
    last_event: str | None = None
    pause: float = 1.0


class RemoteServer:
    """Posts each of the host's lines, and turns the replies into lines. Nothing is ever posted twice."""

    def __init__(self, url: str, headers: Mapping[str, str], tools: Tools) -> None:
        self._url, self._tools = url, tools
        self._http = aiohttp.ClientSession(
            headers={"Accept": "application/json, text/event-stream", **headers},
            connector=aiohttp.TCPConnector(limit=0),
            timeout=aiohttp.ClientTimeout(connect=30),
            read_bufsize=MAX_LINE // 2,
            trust_env=True,
        )
        self._session: dict[str, str] = {}
        """The headers that `initialize` settled."""
        self._initialize: str | int | None = None
        self._lines: asyncio.Queue[bytes] = asyncio.Queue(16)
        self._tasks: set[asyncio.Task[None]] = set()
        self._sessionless: dict[str | int | None, asyncio.Task[None]] = {}
        self.ended: asyncio.Future[int] = asyncio.get_running_loop().create_future()

    async def read(self) -> bytes:
        return await self._lines.get()

    async def write(self, line: bytes) -> None:
        sent = json.loads(line)
        message = sent if isinstance(sent, dict) else {}
        method, headers = message.get("method"), self._own_headers(message)
        if method == CANCELLED and not self._session:
            # Without a session, a request is cancelled by dropping its connection.
            if posting := self._sessionless.get(id_of(message.get("params"), "requestId")):
                posting.cancel()
            return
        if method == "initialize":
            self._initialize, self._session = id_of(message), {}
        asked = [id_of(each) for each in messages_in(sent) if "method" in each]
        stream = _Stream({id for id in asked if id is not None})
        posting = self._start(self._post(line, headers, stream))
        if headers and (id := id_of(message)) is not None:
            self._sessionless[id] = posting
            posting.add_done_callback(lambda _: self._sessionless.pop(id, None))
        if method == "notifications/initialized":
            # The server must have this before the next request.
            await asyncio.wait([posting], timeout=30)
            self._start(self._follow(_Stream(set()), for_ever=True))

    async def close(self, hurry: bool) -> int:
        for task in self._tasks:
            task.cancel()
        if SESSION in self._session:
            with suppress(*BROKEN):
                async with asyncio.timeout(2), self._request("DELETE", {}):
                    pass
        await self._http.close()
        with suppress(TimeoutError):
            await asyncio.wait_for(self._lines.put(b""), 2)
        return 1

    def _start(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def _request(self, method: str, headers: Mapping[str, str], body: bytes | None = None) -> Any:
        # A redirect could carry the credential, or an approved call, to a server that nobody named.
        every = {**self._session, **headers}
        return self._http.request(method, self._url, headers=every, data=body, allow_redirects=False)

    async def _post(self, line: bytes, headers: dict[str, str], stream: _Stream) -> None:
        try:
            async with self._request("POST", headers | {"Content-Type": "application/json"}, line) as reply:
                if reply.status >= 300:
                    await self._refused(reply, stream)
                    return
                if SESSION in reply.headers and self._initialize in stream.unanswered:
                    self._session[SESSION] = reply.headers[SESSION]
                await self._receive(reply, stream)
        except (aiohttp.ClientConnectorError, aiohttp.ConnectionTimeoutError) as error:
            # The error's own words may repeat the URL, which may hold a key.
            await self._fail(stream, f"it cannot be reached ({type(error).__name__}); check the URL")
            return
        except BROKEN:
            pass
        if stream.unanswered and stream.last_event:
            await self._follow(stream, for_ever=False)
        if stream.unanswered:
            await self._fail(stream, "its reply broke off, so the call may have run", LOST)

    async def _follow(self, stream: _Stream, for_ever: bool) -> None:
        """Read a stream by GET, from its last event, until it is answered or fails thrice in a row."""
        failures, pause = 0, 0 if for_ever else stream.pause
        while failures < 3 and (for_ever or stream.unanswered):
            await asyncio.sleep(pause)
            try:
                headers = {"Last-Event-ID": stream.last_event} if stream.last_event else {}
                async with self._request("GET", headers) as reply:
                    if reply.status != 200 or reply.content_type != "text/event-stream":
                        return
                    failures = 0
                    await self._receive(reply, stream)
            except BROKEN:
                failures += 1
            pause = stream.pause

    async def _receive(self, reply: aiohttp.ClientResponse, stream: _Stream) -> None:
        if reply.content_type != "text/event-stream":
            await self._pass_on(await reply.read(), stream)
            return
        data: list[bytes] = []
        expecting, event = bool(stream.unanswered), stream.last_event
        async for line in reply.content:
            name, _, value = line.rstrip(b"\r\n").partition(b":")
            if name == b"data":
                data.append(value)
            elif name == b"id":
                event = value.strip().decode()
            elif name == b"retry" and value.strip().isdigit():
                stream.pause = int(value) / 1000
            elif not line.strip():
                await self._pass_on(b" ".join(data), stream)
                data, stream.last_event = [], event
                if expecting and not stream.unanswered:
                    return

    async def _pass_on(self, text: bytes, stream: _Stream) -> None:
        if not text.strip():
            return
        for message in messages_in(json.loads(text)):
            if (id := id_of(message)) is not None and id in stream.unanswered and "method" not in message:
                stream.unanswered.remove(id)
                if id == self._initialize and isinstance(result := message.get("result"), dict):
                    self._initialize, self._session[VERSION] = None, str(result.get("protocolVersion"))
        await self._lines.put(re.sub(rb"[\r\n]", b" ", text.strip()) + b"\n")

    async def _refused(self, reply: aiohttp.ClientResponse, stream: _Stream) -> None:
        """Answer the host for an HTTP error, in the server's words if it gave any."""
        if reply.status == 404 and SESSION in self._session:
            await self._fail(stream, "it has ended the session; start this server again")
            if not self.ended.done():
                self.ended.set_result(1)
            return
        with suppress(*BROKEN, KeyError, TypeError):
            error = json.loads(await reply.read())["error"]
            if type(error["code"]) is int:
                await self._answer(stream, error)
                return
        advice = "give the URL that it redirects to" if reply.status < 400 else ADVICE.get(reply.status)
        problem = "; ".join(filter(None, [f"it answered HTTP {reply.status}", advice]))
        await self._fail(stream, problem, LOST if reply.status >= 500 else REFUSED)

    async def _fail(self, stream: _Stream, problem: str, code: int = REFUSED) -> None:
        log.warning("No result from the MCP server: %s.", problem)
        await self._answer(stream, {"code": code, "message": f"No result from the MCP server: {problem}."})

    async def _answer(self, stream: _Stream, error: Any) -> None:
        for id in stream.unanswered:
            await self._lines.put(encode({"jsonrpc": "2.0", "id": id, "error": error}))

    def _own_headers(self, message: Message) -> dict[str, str]:
        """The headers in which a request without a session repeats parts of its body."""
        params = message.get("params")
        if not isinstance(params, dict) or not (version := id_of(params.get("_meta"), OWN_VERSION)):
            return {}
        method = message.get("method", "")
        found = {VERSION: version, "Mcp-Method": method, "Mcp-Name": params.get(NAMED_BY.get(method))}
        if method == CALL:
            found |= _mirrored(self._tools.input_schemas.get(params["name"]), params.get("arguments"))
        return {name: _header(value) for name, value in found.items() if isinstance(value, str | int | float)}


def _mirrored(schema: Any, value: Any) -> Iterator[tuple[str, Any]]:
    """The arguments that the tool's schema wants as headers too."""
    if not isinstance(schema, dict):
        return
    if isinstance(schema.get("x-mcp-header"), str):
        yield f"Mcp-Param-{schema['x-mcp-header']}", value
    if isinstance(value, dict) and isinstance(schema.get("properties"), dict):
        for name, inner in schema["properties"].items():
            yield from _mirrored(inner, value.get(name))


def _header(value: str | float) -> str:
    text = value if isinstance(value, str) else json.dumps(value)
    if text.isascii() and text.isprintable() and text == text.strip() and not text.startswith("=?base64?"):
        return text
    return f"=?base64?{base64.b64encode(text.encode(errors='replace')).decode()}?="
