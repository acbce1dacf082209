import json

import pytest
import redis

from sayso import AsyncSayso
from sayso_store import agents
from sayso_store.connection import StoreError
from world import ANA, NOBODY, eventually


@pytest.fixture
def agent_command(slack_world):
    async def run(*args):
        ran = await slack_world.command("agent", *args)
        assert ran.status == 0, ran.err
        return ran.out

    return run


def connect(output):
    [url] = [line.removeprefix("SAYSO_URL=") for line in output.splitlines() if line.startswith("SAYSO_URL=")]
    connection = redis.ConnectionPool.from_url(url).make_connection()
    connection.send_command("PING")
    assert connection.read_response() == b"PONG"
    return connection


def assert_locked_out(connection):
    with pytest.raises(redis.ConnectionError, match="closed"):
        connection.read_response()
    with pytest.raises(redis.AuthenticationError):
        connection.connect()


async def test_rotating_and_removing_end_live_connections(agent_command):
    first = connect(await agent_command("add", "billing"))
    second = connect(await agent_command("rotate", "billing"))
    assert_locked_out(first)
    await agent_command("remove", "billing")
    assert_locked_out(second)
    assert "billing" not in await agent_command("list")


async def test_removing_an_agent_closes_its_cards(slack_world, agent_command):
    _, card = await slack_world.ask()
    listed = {row["name"]: row["open"] for row in json.loads(await agent_command("list", "--json"))}
    assert listed == {"local": 0, "support": 1}
    assert "cancelled 1 open request" in await agent_command("remove", "support")
    assert "Approve" not in (await slack_world.redrawn(card, "Cancelled")).buttons


async def test_unusable_and_taken_names_are_refused(slack_world):
    for name in ("a:b", "default", "", "*", "a b", "a\n", "-a", "a" * 65, "support"):
        with pytest.raises(StoreError):
            await agents.add(slack_world.store, name, http=False)
    for change in (agents.rotate, agents.remove):
        with pytest.raises(StoreError, match="no agent named"):
            await change(slack_world.store, "default")
    assert {agent.id for agent in await agents.everyone(slack_world.store)} == {"local", "support"}


async def test_the_bot_puts_back_credentials_that_redis_forgot(slack_world):
    await slack_world.store.redis.call("ACL", "DELUSER", "support")
    await slack_world.restart()
    await eventually(lambda: slack_world.store.redis.call("ACL", "GETUSER", "support"))
    ticket, card = await slack_world.ask()
    await slack_world.chat.press(card, "Approve")
    assert (await ticket.wait()).reviewer == ANA


async def test_a_credential_writes_only_its_queue_and_reads_only_its_answers(slack_world):
    ticket, card = await slack_world.ask()
    await slack_world.chat.press(card, "Approve")
    await ticket.wait()
    # Its name is the start of the other agent's.
    url = await slack_world.agent("sup")
    theirs = {key.decode() for key in await slack_world.store.redis.call("KEYS", "*")}
    theirs -= {"sayso:queue:sup", "sayso:alive"}
    assert f"sayso:answer:support:{ticket.id}" in theirs
    denied = [(command, key) for key in theirs for command in ("GET", "MGET", "DEL", "EXISTS")]
    denied += [("XADD", key, "*", "m", "x") for key in (*theirs, "sayso:answer:sup:1", "sayso:alive")]
    denied += [("SET", key, "x") for key in (*theirs, "sayso:answer:sup:1", "sayso:alive", "sayso:queue:sup")]
    denied += [("XRANGE", "sayso:queue:support", "-", "+"), ("PUBLISH", "sayso:wake:sup", "x")]
    denied += [("SUBSCRIBE", "sayso:wake:support"), ("PSUBSCRIBE", "*"), ("KEYS", "*"), ("SCAN", 0)]
    denied += [("EVAL", "return 1", 0), ("ACL", "LIST"), ("CONFIG", "GET", "dir"), ("INFO",), ("FLUSHALL",)]
    with redis.Redis.from_url(url) as client:
        for command in denied:
            with pytest.raises(redis.exceptions.NoPermissionError):
                client.execute_command(*command)
        assert client.get("sayso:answer:sup:1") is None
        assert client.xadd("sayso:queue:sup", {"m": "x"})


@pytest.mark.parametrize("blocked", [["-acl|setuser", "-acl|deluser"], ["-acl|deluser"], ["-acl"]])
async def test_where_redis_makes_no_users_for_us_agents_use_http_and_the_bot_starts(build, blocked):
    world = await build("slack")
    await world.store.redis.call("ACL", "SETUSER", "default", *blocked)
    agent, secret = await agents.add(world.store, "billing", http=False)
    await world.start(REDIS_URL=world.storage.url)
    url = world.bot.url.replace("//", f"//billing:{secret}@")
    async with AsyncSayso(url, NOBODY) as sayso:
        assert agent.http and (await sayso.ask("Refund")).status == "undeliverable"
    await agents.remove(world.store, "billing")


async def test_a_redis_user_that_cannot_be_revoked_is_reported(build):
    world = await build("slack")
    await world.store.redis.call("ACL", "SETUSER", "default", "-acl|setuser", "-acl|deluser")
    for revoke in (agents.rotate, agents.remove):
        with pytest.raises(StoreError, match="old secret still works"):
            await revoke(world.store, "support")
