"""Freeze a store, its people's chats and a client's messages, as the checkout on PYTHONPATH makes them.

    PYTHONPATH=tests:. python tests/formats/write_store.py

It writes N-slack.json, N-teams.json and N-client.json beside itself, for that checkout's format N. Run it
once, when a format is released. It runs on every released checkout, so it imports only what they all have.
"""

import asyncio
import json
import sys
import tempfile
from contextlib import asynccontextmanager, suppress
from dataclasses import asdict
from decimal import Decimal
from importlib import import_module
from pathlib import Path
from urllib.parse import urlsplit

import pytest

from sayso import AlreadyRan, Run, StillPending
from sayso_core.model import FORMAT
from world import ANA, BEN, CY, DEE, World, eventually

GATES = f"""
[gates.refund]
reviewers = ["{ANA}"]
tiers = [{{ field = "amount", below = 50, decide = "approve" }}, {{ field = "amount", up_to = 1000 }}]

[gates.post]
on_timeout = "proceed"
expires_in = "2d"

[gates.deploy]
calibrate = 3
tiers = [{{ decide = "approve" }}]

[gates.plain]
"""
AUDIT_KEY = "frozen-audit-key"


@asynccontextmanager
async def deployment(platform):
    with tempfile.TemporaryDirectory() as folder, pytest.MonkeyPatch.context() as patch:
        world = World(Path(folder), (platform,))
        patch.setenv("SAYSO_AUDIT_KEY", AUDIT_KEY)
        async with world.stack:
            await world.open(patch)
            await world.start()
            yield world


async def refund(world, title, customer, amount, **options):
    payload = {"customer": customer, "amount": Decimal(amount)}
    return await world.ask(title, payload, gate="refund", **options)


async def close_some(world):
    paid, card = await refund(world, "Paid", "pia", "120.00", key="paid", editable=["amount"])
    await world.fill(card, "Edit…", {"amount": "60.00"}, "Save")
    await world.chat.press(await world.redrawn(card, "60.00"), "Approve")
    await paid.wait()
    await paid.finish(await paid.begin())
    await world.chat.press((await refund(world, "Unclaimed", "uma", "70", key="unclaimed"))[1], "Approve")
    for title, customer in (("Declined", "dan"), ("Once", "tom"), ("Twice", "tom")):
        _, card = await refund(world, title, customer, "100", run=Run(title))
        form = (await world.chat.press(card, "Reply…")).screen
        send = "Send" if "Send" in form.buttons else "Decline with reply"
        await world.chat.press(form, send, {"Your reply": f"No: {title}"})
    for title, button in (("Deploy a", "Approve"), ("Deploy b", "Decline")):
        await world.chat.press((await world.ask(title, {"app": title}, gate="deploy"))[1], button)
    await world.settled()
    archived = await world.cli("audit", "archive", "--before", "1ms")
    assert archived.status == 0, archived.err


async def open_some(world):
    chat = world.chat
    await refund(world, "To approve", "abe", "120.00")
    await refund(world, "To reply to", "rae", "130.00")
    await refund(world, "Put to a person", "pam", "5", reviewers=[ANA])
    await world.ask("Deploy c", {"app": "c"}, gate="deploy")
    await world.ask("Proceeds", {"text": "a"}, gate="post")
    await world.ask("Hurried", {"text": "b"}, gate="post", expires_in="1d")
    await world.ask("With a file", {"n": 1}, gate="plain", attachments=[("proof.txt", b"proof")])
    await world.settled()
    await world.ask("Quorum", {"n": 2}, to=BEN, gate="plain", reviewers=[ANA, BEN], quorum=2)
    await chat.press(await chat.message(BEN, "Quorum"), "Approve")
    await world.sayso.batch("Mails", [{"to": f"reader {n}"} for n in range(8)], gate="plain", reviewers=[CY])
    page = await chat.message(CY, "Mails")
    if "Review" in page.buttons:
        page = (await chat.press(page, "Review")).screen
    await chat.press(page, "Approve")
    for n in range(21):
        await world.sayso.submit(f"Chore {n}", gate="plain", reviewers=[DEE])
    await world.settled()
    assert (await world.cli("digest", DEE, "--now")).status == 0
    await chat.message(DEE, "Daily digest")
    await world.settled()


async def leave_work_undone(world):
    """Messages that an outage holds back, and work for a bot that has stopped."""
    await world.ask("Expires", {"n": 3}, to=BEN, gate="plain", author=BEN, expires_in=2)
    await world.ask("Reminds", {"n": 4}, to=BEN, gate="plain", author=BEN, remind_after=2)
    world.chat.fail("post", "server_error", 1000)
    await world.sayso.submit("Unsent", {"n": 5}, gate="plain", author=BEN)
    await world.sayso.batch("Unsent batch", [{"n": 6}, {"n": 7}], gate="plain", reviewers=[BEN])

    async def expired():
        return any(event["status"] == "expired" for event in await world.events(kind="decided"))

    await eventually(expired)
    await asyncio.sleep(1)
    await world.stop()
    await world.sayso.submit("Queued", {"n": 8}, gate="plain", author=BEN)


async def commands(redis):
    """The commands that make this store again. Heartbeats and other keys about to expire are left out."""
    made = []
    for key in sorted(await redis.call("KEYS", "sayso:*")):
        kind, lasts = await redis.call("TYPE", key), await redis.call("TTL", key)
        if 0 <= lasts <= 600:
            continue
        if kind == b"string":
            made.append(["SET", key, await redis.call("GET", key)])
        elif kind == b"hash":
            made.append(["HSET", key, *await redis.call("HGETALL", key)])
        elif kind == b"set":
            made.append(["SADD", key, *await redis.call("SMEMBERS", key)])
        elif kind == b"zset":
            made.append(["ZADD", key, *reversed(await redis.call("ZRANGE", key, 0, -1, "WITHSCORES"))])
        else:
            made += [["XADD", key, id, *fields] for id, fields in await redis.call("XRANGE", key, "-", "+")]
            for group in await redis.call("XINFO", "GROUPS", key):
                made.append(["XGROUP", "CREATE", key, group[1], "0", "MKSTREAM"])
        made += [["EXPIRE", key, lasts]] if lasts > 0 else []
    return made


async def store(platform):
    async with deployment(platform) as world:
        await world.ask("No gate", {"n": 0})
        await world.gates(GATES)
        await close_some(world)
        await open_some(world)
        await leave_work_undone(world)
        chats = [message for person in (ANA, BEN, CY) for message in world.chat.messages(person)]
        archive = (world.folder / "data" / "archive").glob("*.jsonl")
        return {
            "at": world.store.now(),
            "audit_key": AUDIT_KEY,
            "secret": urlsplit(world.url).password,
            "gates": GATES,
            "service_url": world.env["TEAMS_SERVICE_URL"],
            "archive": {path.name: path.read_text() for path in archive},
            "commands": await commands(world.store.redis),
            "chats": [asdict(message) for message in [*chats, world.chat.messages(DEE)[-1]]],
        }


async def client():
    """Every kind of message that a client sends, and every answer that it is left."""
    async with deployment("slack") as world:
        await world.gates(GATES)
        sayso, sent, redis = world.sayso, [], world.store.redis
        transport = import_module(
            "sayso.over_redis" if FORMAT == 1 else "sayso.transport.over_redis"
        ).RedisTransport
        send = transport.send

        async def record(self, message):
            sent.append(message)
            await send(self, message)
            await world.settled()

        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(transport, "send", record)
            payload = {"amount": Decimal("5.00"), "password": "hunter2"}
            small = await sayso.submit("Small", payload, gate="refund", key="small", run=Run("r1", case="c1"))
            await small.wait()
            await small.finish(await small.begin())
            with suppress(AlreadyRan):
                await small.begin()
            await sayso.ask("Large", {"amount": 5000}, gate="refund")
            waits = await sayso.submit("Waits", {"n": 1}, gate="plain", attachments=[("a.txt", b"a")])
            with suppress(StillPending):
                await sayso.ticket(waits.id).wait(0.2)
            await sayso.submit("In a run", "text", gate="plain", run="r2", expires_in=None)
            await sayso.pending()
            await sayso.reviewer(ANA)
            await waits.cancel()
            await sayso.cancel_run("r2")
            await (await sayso.batch("Both", [{"amount": 1}, {"amount": 2}], gate="refund")).wait()
            assert [decision async for decision in sayso.decisions("billing")]
        keys = sorted(await redis.call("KEYS", "sayso:answer:support:*"))
        answers = {key.decode().split(":", 3)[3]: json.loads(await redis.call("GET", key)) for key in keys}
        return {"gates": GATES, "sent": sent, "answers": answers}


def write(path, parts):
    """As JSON, with a line for each item of a list."""

    def dumps(value):
        return json.dumps(value, default=bytes.decode)

    def part(value):
        return "[\n" + ",\n".join(map(dumps, value)) + "\n]" if isinstance(value, list) else dumps(value)

    with path.open("x") as file:
        file.write("{\n" + ",\n".join(f'"{name}": {part(value)}' for name, value in parts.items()) + "\n}\n")


async def main(folder):
    for platform in ("slack", "teams"):
        write(folder / f"{FORMAT}-{platform}.json", await store(platform))
    write(folder / f"{FORMAT}-client.json", await client())


if __name__ == "__main__":
    asyncio.run(main(Path(sys.argv[1]) if sys.argv[1:] else Path(__file__).parent))
