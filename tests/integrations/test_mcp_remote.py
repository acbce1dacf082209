"""What the proxy does when a remote MCP server misbehaves. test_mcp_sdk.py has a real one."""

import asyncio
import json

import pytest
from aiohttp import web
from aiohttp.test_utils import RawTestServer

from sayso.integrations.mcp.lines import LOST
from sayso.integrations.mcp.remote import RemoteServer
from sayso.integrations.mcp.tools import Tools

CALL = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": "refund"}}
ALONE = {"io.modelcontextprotocol/protocolVersion": "2026-07-28"}


@pytest.fixture
async def remote():
    """Makes a `RemoteServer` whose other end gives these responses in turn."""
    opened = []

    async def make(*responses):
        async def handle(request):
            server.seen.append(request)
            response = responses[len(server.seen) - 1]
            return await response(request) if callable(response) else response

        http = RawTestServer(handle)
        await http.start_server()
        tools = Tools()
        server = RemoteServer(str(http.make_url("/mcp?key=hunter2")), {}, tools)
        server.seen, server.http, server.tools = [], http, tools
        opened.append(server)
        return server

    yield make
    for server in opened:
        await server.http.close()
        await server.close(hurry=True)


def events(text):
    return web.Response(text=text, content_type="text/event-stream")


async def ask(server, message=CALL):
    await server.write(json.dumps(message).encode())
    return json.loads(await server.read())


@pytest.mark.parametrize(
    ("status", "words", "unknown"),
    [(401, "--header", False), (307, "redirects", False), (502, "502", True), (200, "may have run", True)],
)
async def test_a_call_without_a_result_gets_an_error_and_is_not_sent_again(remote, status, words, unknown):
    server = await remote(web.Response(status=status, text="<html>", headers={"Location": "/elsewhere"}))
    error = (await ask(server))["error"]
    assert words in error["message"] and (error["code"] == LOST) == unknown and len(server.seen) == 1


async def test_a_server_that_is_down_is_named_without_the_url(remote):
    server = await remote()
    await server.http.close()
    message = (await ask(server))["error"]["message"]
    assert "cannot be reached" in message and "hunter2" not in message


async def test_a_reply_that_breaks_off_is_resumed(remote):
    long = "x" * 1_000_000
    rest = f': hello\r\ndata: {{"id": 1,\r\ndata: "result": "{long}"}}\r\n\r\n'
    server = await remote(events("id: 7\nretry: 1\ndata:\n\nid: 8\ndata: {"), events(rest))
    assert await ask(server) == {"id": 1, "result": long}
    assert [(r.method, r.headers.get("Last-Event-ID")) for r in server.seen] == [("POST", None), ("GET", "7")]


async def test_a_session_that_the_server_ended_ends_the_proxy(remote):
    hello = web.json_response({"id": 0, "result": {"protocolVersion": "v"}}, headers={"Mcp-Session-Id": "s"})
    server = await remote(hello, web.Response(status=404))
    await ask(server, {"id": 0, "method": "initialize"})
    assert "ended the session" in (await ask(server))["error"]["message"] and await server.ended
    assert [server.seen[1].headers[name] for name in ("Mcp-Session-Id", "MCP-Protocol-Version")] == ["s", "v"]


async def test_without_a_session_arguments_are_mirrored_and_a_cancel_drops_the_connection(remote):
    began, dropped = asyncio.Event(), asyncio.Event()

    async def slow(request):
        began.set()
        try:
            await asyncio.Future()
        finally:
            dropped.set()

    server = await remote(slow)
    server.tools.input_schemas["refund"] = {"properties": {"city": {"x-mcp-header": "City"}}}
    params = {"name": "refund", "arguments": {"city": "Köln"}, "_meta": ALONE}
    await server.write(json.dumps(CALL | {"params": params}).encode())
    await began.wait()
    await server.write(b'{"method": "notifications/cancelled", "params": {"requestId": 1}}')
    await dropped.wait()
    [request] = server.seen
    assert request.headers["Mcp-Param-City"] == "=?base64?S8O2bG4=?="
