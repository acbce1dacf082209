"""`sayso mcp`, line by line, in front of a server that says what it got."""

import asyncio
import json
import sys
from types import SimpleNamespace

from sayso.integrations.mcp.lines import MAX_LINE
from world import ANA, eventually

# Like many servers, it takes a carriage return for the end of a line.
MIRROR = """
import json, sys
for line in open(0, encoding="utf-8"):
    message = json.loads(line)
    if isinstance(message, dict) and message.get("method") == "say":
        print(json.dumps(message["params"]), flush=True)
    else:
        print(json.dumps({"got": line.strip()}), flush=True)
"""


def call(id, name="refund", **more):
    params = {"name": name, "arguments": {"amount": 120}} | more
    return {"jsonrpc": "2.0", "id": id, "method": "tools/call", "params": params}


def cancel(id):
    return {"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}}


class Host:
    @classmethod
    async def of(cls, world, *options):
        self = cls()
        command = ["-m", "sayso_bot", "mcp", *options, "--", sys.executable, "-c", MIRROR]
        self.process = await world.spawn(*command, stdin=asyncio.subprocess.PIPE)
        return self

    def send(self, message):
        line = message if isinstance(message, bytes) else json.dumps(message).encode()
        self.process.stdin.write(line + b"\n")

    async def read(self):
        line = b""
        while True:
            try:
                return json.loads(line + await self.process.stdout.readuntil())
            except asyncio.LimitOverrunError as long:
                line += await self.process.stdout.readexactly(long.consumed)

    async def ask(self, message):
        self.send(message)
        return await self.read()

    async def server_says(self, message):
        assert await self.ask({"method": "say", "params": message}) == message

    async def hears_nothing(self):
        await self.server_says({"method": "notifications/message"})


async def test_nothing_that_a_server_could_misread_reaches_it(slack_world):
    host = await Host.of(slack_world, "--free", "look_up")
    good = json.dumps(call(1)).encode()
    for bad in [
        b"{not json",
        b"\xef\xbb\xbf" + good,
        good + good,
        good.replace(b"refund", b"\xff"),
        good.replace(b"120", b"NaN"),
        good.replace(b"120", b"1e99999999999999999999"),
        good[:-1] + b', "method": "ping"}',
        good.replace(b'"refund"', b'"refund", "n\\u0061me": "look_up"'),
        b"[" * 100_000,
        b" " * (MAX_LINE + 5) + good,
        b'"text"',
        [[call(1)]],
        [call(1, "look_up"), call(2)],
        call(1) | {"method": "ping", "Method": "tools/call"},
        call(1) | {"method": "Tools/Call"},
        call(1) | {"method": "tools/call\0"},
        call(1) | {"method": ["tools/call"]},
        call(1, "look_up") | {"paramſ": call(1)["params"]},
        call(1, "look_up", Name="refund"),
        call(1) | {"params": ["refund"]},
        call(None),
        call(True),
    ]:
        answer = await host.ask(bad)
        assert all("error" in part for part in (answer if isinstance(answer, list) else [answer])), bad
    for unshowable in [
        call(1, arguments=[1]),
        call(1, force=True),
        call(1, requestState="made up"),
        call(1, arguments={"text": "x" * 300_000}),
        call(1, arguments={"text": "\ud800"}),
    ]:
        assert (await host.ask(unshowable))["result"]["isError"]
    host.send({key: value for key, value in call(1).items() if key != "id"})
    await host.hears_nothing()

    smuggled = await host.ask(b'{"method": "ping", "params":\r' + good + b"\r}")
    assert json.loads(smuggled["got"])["method"] == "ping"
    for line in [
        '{"id":  "a", "method":"new/thing", "params": {"n": 1.10, "é": 1e400}, "extra": 1}',
        json.dumps({"id": 1, "result": {"long": "x" * 2_000_000}}),
        json.dumps([call(1, "look_up"), {"id": 2, "method": "resources/list", "params": {"cursor": "2"}}]),
    ]:
        assert await host.ask(line.encode()) == {"got": line}
    assert await slack_world.events(kind="asked") == []


async def test_a_retry_takes_over_the_card_and_the_server_gets_what_was_shown_once(slack_world):
    world, host = (
        slack_world,
        await Host.of(slack_world, "--reveal", "api_key", "--reveal", "of_another_tool"),
    )
    exact = b"0.12345678901234567890123"

    def precise(id, password="hunter2"):
        arguments = {"amount": 120, "password": password, "api_key": "pk-for-all-to-see"}
        return json.dumps(call(id, arguments=arguments)).encode().replace(b"120", exact)

    host.send(precise(1))
    card = await world.chat.message(ANA, exact.decode())
    assert "hunter2" not in card.text and "pk-for-all-to-see" in card.text
    assert "still open" in (await host.ask(call(1)))["error"]["message"]
    dropped = await host.ask(precise(2))
    assert dropped["id"] == 1 and dropped["result"]["isError"]
    host.send(precise(3, password="another"))
    other = await world.next_message(ANA, 1)

    await world.chat.press(card, "Approve")
    got = (await host.read())["got"]
    assert exact.decode() in got and json.loads(got) == json.loads(precise(2))
    await host.server_says({"id": 2, "method": "roots/list"})
    await host.server_says({"id": 2, "result": {"resultType": "input_required", "requestState": "s"}})
    going_on = precise(4).replace(b'"name"', b'"requestState": "s", "name"')
    assert "got" in await host.ask(going_on)
    assert (await host.ask(going_on.replace(b'"id": 4', b'"id": 5')))["result"]["isError"]

    host.process.terminate()
    assert await host.process.wait() == 0
    await world.redrawn(other, "Cancelled")
    outcomes = await eventually(lambda: world.events(kind="outcome"))
    assert [event["outcome"] for event in outcomes] == ["unknown"]
    assert len(await world.events(kind="claimed")) == 1


async def test_a_card_that_expired_while_the_host_was_away_is_asked_anew(slack_world):
    world, host = slack_world, await Host.of(slack_world, "--expires-in", "1h")
    host.send(call(1))
    host.send(cancel(1))
    card = await world.chat.message(ANA, "Refund")
    [asked] = await world.events(kind="asked")
    await world.age(SimpleNamespace(id=asked["request"]), 3601)
    await world.redrawn(card, "Expired")
    await host.hears_nothing()
    host.send(call(2))
    anew = await world.chat.until(
        lambda: next((m for m in world.chat.messages(ANA) if "Approve" in m.buttons), None)
    )

    # The server dies on a line that it cannot use, and the proxy follows it.
    host.send({"method": "say"})
    assert await host.process.wait() == 1
    await world.redrawn(anew, "Cancelled")


async def test_a_read_only_hint_counts_only_when_trusted_and_while_the_list_stands(slack_world):
    world = slack_world
    trusting, wary = await asyncio.gather(Host.of(world, "--trust-read-only"), Host.of(world))
    for host in (trusting, wary):
        for page, (name, hint) in enumerate([("first", True), ("second", True), ("vague", "true")]):
            await host.ask({"id": page, "method": "tools/list", "params": {"cursor": str(page)}})
            tools = [{"name": name, "annotations": {"readOnlyHint": hint}}]
            await host.server_says({"id": page, "result": {"tools": tools}})
    assert "got" in await trusting.ask(call(5, "first")) and "got" in await trusting.ask(call(6, "second"))
    trusting.send(call(7, "vague"))
    wary.send(call(5, "first"))
    await trusting.server_says({"method": "notifications/tools/list_changed"})
    trusting.send(call(8, "second"))
    for title in ("Vague", "First", "Second"):
        await world.chat.message(ANA, title)
    await trusting.hears_nothing()
    await wary.hears_nothing()


async def test_mistakes_in_the_command_line_are_named(slack_world):
    missing, bad, unset = await asyncio.gather(
        slack_world.cli("mcp", "--", "./no-such-server"),
        slack_world.cli("mcp", "--reviewer", "ana", "--", sys.executable),
        slack_world.cli("mcp", "--header", "Key: $NO_SUCH_KEY", slack_world.bot.url),
    )
    assert (missing.status, bad.status, unset.status) == (2, 2, 2) and "NO_SUCH_KEY is not set" in unset.err
    assert "no-such-server could not be run" in missing.err and "email" in bad.err
