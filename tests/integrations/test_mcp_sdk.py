"""`sayso mcp` between the real MCP client and a real MCP server."""

import asyncio
import os
import runpy
import socket
import sys
from pathlib import Path

import pytest
import uvicorn
from mcp import Client, MCPError, StdioServerParameters
from mcp.server.mcpserver import MCPServer
from mcp.types import CallToolResult, ElicitResult
from pydantic import BaseModel

from world import ANA, eventually

SHOP = Path(__file__).with_name("mcp_shop.py")


async def by_post(context, params):
    return ElicitResult(action="accept", content={"name": "post"})


def said(result):
    return " ".join(part.text for part in result.content)


@pytest.fixture(params=["command", "url"])
async def server(request, slack_world, monkeypatch):
    """The last arguments of `sayso mcp`, for the shop over stdio or over HTTP."""
    if request.param == "command":
        yield ["--", sys.executable, str(SHOP)]
        return
    monkeypatch.chdir(slack_world.folder)
    shop = runpy.run_path(SHOP)["server"].streamable_http_app()

    async def guarded(scope, receive, send):
        assert scope["type"] == "lifespan" or (b"authorization", b"Bearer 1") in scope["headers"]
        await shop(scope, receive, send)

    with socket.create_server(("127.0.0.1", 0)) as listening:
        http = uvicorn.Server(uvicorn.Config(guarded, log_config=None, ws="none"))
        serving = asyncio.create_task(http.serve([listening]))
        url = f"http://127.0.0.1:{listening.getsockname()[1]}/mcp"
        yield ["--header", "Authorization: Bearer $SHOP_KEY", url]
        http.should_exit = True
        await serving


@pytest.mark.parametrize("mode", ["auto", "legacy"])
async def test_a_real_server_works_as_before_but_each_call_needs_its_own_approval(slack_world, server, mode):
    world, ran = slack_world, slack_world.folder / "ran.txt"
    options = ["--free", "settings", "--trust-read-only", "--editable", "amount", "--name", "The shop"]
    proxy = StdioServerParameters(
        command=sys.executable,
        args=["-m", "sayso_bot", "mcp", *options, *server],
        env=os.environ | {"SAYSO_URL": world.url, "SAYSO_AUTHOR": ANA, "SHOP_KEY": "1"},
        cwd=world.folder,
    )

    async def start(tool, **arguments):
        before = len(world.chat.messages(ANA))
        call = asyncio.create_task(shop.call_tool(tool, arguments))
        return call, await world.next_message(ANA, before)

    async with Client(proxy, mode=mode, elicitation_callback=by_post) as shop:
        assert len((await shop.list_tools()).tools) == 4
        assert (await shop.read_resource("shop://hours")).contents[0].text == "9 to 5"
        assert (await shop.get_prompt("greet")).messages[0].content.text == "Hello"
        assert said(await shop.call_tool("look_up")) == "in stock"
        assert said(await shop.call_tool("settings")) == "SHOP_KEY" or "--header" in server
        assert world.chat.messages(ANA) == []

        # The host gives up, the answer comes while it is away, and its retry spends that.
        with pytest.raises(MCPError):
            await shop.call_tool("refund", {"amount": "120"}, read_timeout_seconds=0.05)
        await shop.call_tool("look_up")
        card = await world.chat.message(ANA, "Refund", "120", "The shop")
        await world.chat.press(card, "Approve")
        await world.settled()
        assert not ran.exists()
        assert said(await shop.call_tool("refund", {"amount": "120"})) == "refunded 120"
        assert len(await world.events(kind="asked")) == 1

        call, card = await start("refund", amount="120")
        await world.fill(card, "Reply…", {"Your reply": "Only half."}, "Decline with reply")
        assert (await call).is_error and "Only half." in said(await call)

        call, card = await start("refund", amount="100")
        await world.fill(card, "Edit…", {"amount": "60"}, "Save")
        await world.chat.press(await world.redrawn(card, "Edited by"), "Approve")
        assert "refunded 60" in said(await call) and 'amount is now "60"' in said(await call)
        assert 'amount is now "60"' in (await call).structured_content["sayso_notice"]

        call, card = await start("refund", amount="all")
        await world.chat.press(card, "Approve")
        assert (await call).is_error

        call, card = await start("ship")
        await world.chat.press(card, "Approve")
        if mode == "auto":
            await world.chat.press(await world.chat.message(ANA, "Which courier?", "name: post"), "Approve")
        assert said(await call) == "shipped by post"

        call, left_open = await start("refund", amount="1")
        call.cancel()

    await world.redrawn(left_open, "Cancelled")
    assert ran.read_text().splitlines() == ["refunded 120", "refunded 60", "shipped by post"]
    outcomes = [event["outcome"] for event in await world.events(kind="outcome")]
    assert outcomes == ["done", "done", "failed", "done"] + ["done"] * (mode == "auto")


async def test_the_example_runs(slack_world):
    example = await slack_world.spawn(Path(__file__).parents[2] / "examples/mcp_host.py")
    await slack_world.chat.press(await slack_world.chat.message(ANA, "Refund", "1042"), "Approve")
    out, err = await example.communicate()
    assert b"Refunded 120.00 EUR" in out, err
    assert await eventually(lambda: slack_world.events(kind="outcome"))


class Receipt(BaseModel):
    paid: int


@pytest.mark.parametrize(
    ("returns", "value"),
    [(int, 5), ("list[int]", [5]), (Receipt, Receipt(paid=5)), (CallToolResult, CallToolResult(content=[]))],
)
async def test_a_decline_as_text_fits_a_tools_output_schema(fake_sayso, returns, value):
    async def refund(amount: "int"):
        return value

    refund.__annotations__["return"] = returns
    shop = MCPServer("shop")
    shop.tool()(fake_sayso.gate(as_text=True)(refund))
    fake_sayso.decline("Too much.")
    fake_sayso.approve()
    async with Client(shop) as host:
        declined, approved = [await host.call_tool("refund", {"amount": n}) for n in (9, 5)]
    assert "Too much." in said(declined) and not declined.is_error and not approved.is_error
