import asyncio
import signal
from contextlib import AsyncExitStack, aclosing

import pytest
import redis
from chaos.proxy import Proxy
from chaos.redises import SERVICE, Redises
from harness.processes import redis_server, reserve_port, until
from redis.exceptions import RedisError

from sayso import AsyncSayso
from sayso.transport import link
from sayso.transport.over_redis import RedisTransport
from sayso_bot import settings
from sayso_bot.operating import durability
from sayso_bot.storage import open_storage
from sayso_store import agents
from world import ANA, eventually


async def failures(storage):
    """The fixes that `sayso doctor` asks for."""
    return " ".join(found.fix for found in await durability.examine(storage) if found.level == "failure")


@pytest.mark.timeout(180)
async def test_after_a_failover_credentials_work_and_the_old_primary_takes_no_write(build):
    world, servers = await build("slack"), Redises()
    await servers.start(world.stack, world.folder)
    async with open_storage(settings.load(**world.env, REDIS_URL=servers.url)) as storage:
        url = storage.agent_url(*await agents.add(storage.store, "billing", http=False))
        assert "min-replicas-to-write" in await failures(storage)
        await servers.sentinels[2].call("SENTINEL", "SET", SERVICE, "down-after-milliseconds", 1999)
        for server in servers.direct:
            await server.call("CONFIG", "SET", "min-replicas-to-write", 1)
        assert await failures(storage) == "Set it to 5000 or more."
        await servers.sentinels[2].call("SENTINEL", "SET", SERVICE, "down-after-milliseconds", 2500)
        assert await failures(storage) == ""
        for server in servers.direct:
            await server.call("CONFIG", "SET", "min-replicas-to-write", 0)
        await world.start(REDIS_URL=servers.url)
        world.stack.push_async_callback(world.stop)
        async with AsyncSayso(url, ANA) as sayso:
            before = await sayso.submit("Before")
            card = await world.chat.message(ANA, "Before")
            writer = storage.store.redis
            await writer.call("SET", "probe", "before", durable=True)

            await servers.force_failover()
            await writer.call("SET", "probe", "after", durable=True)
            assert await servers.direct[1].call("GET", "probe") == b"after"

            after = await sayso.submit("After")
            await world.chat.press(await world.chat.message(ANA, "After"), "Decline")
            await world.chat.press(card, "Approve")
            assert (await before.wait()).approved and (await after.wait()).status == "declined"

    transport = RedisTransport(url, "billing")
    world.stack.push_async_callback(transport.close)
    async with aclosing(transport.listen()) as pushes:
        assert await anext(pushes) is None


async def test_a_stalled_connection_does_not_hang_a_worker(monkeypatch):
    async def answer(reader, writer):
        while await reader.read(100):
            writer.write(b"+PONG\r\n")
        writer.close()

    monkeypatch.setattr(link, "TIMEOUT", 0.5)
    server = await asyncio.start_server(answer, "127.0.0.1", 0)
    async with server, Proxy([server.sockets[0].getsockname()[1]]) as proxy:
        with redis.Redis.from_pool(link.pool(f"redis://127.0.0.1:{proxy.port}", redis)) as client:
            connection = await asyncio.to_thread(client.connection_pool.get_connection)
            client.connection_pool.release(connection)
            await eventually(lambda: proxy.lines)
            proxy.lines[0].deaf = True
            with pytest.raises(RedisError, match="Timeout"):
                await asyncio.to_thread(client.ping)


async def test_a_link_replaces_a_stalled_connection_before_its_timeout(monkeypatch, tmp_path):
    monkeypatch.setattr(link, "STALE_AFTER", 0.2)
    monkeypatch.setattr(link, "TIMEOUT", 3600)
    async with AsyncExitStack() as stack:
        await redis_server(stack, tmp_path / "redis", port := reserve_port(stack), [])
        proxy = await stack.enter_async_context(Proxy([port]))
        writer = link.Link(f"redis://127.0.0.1:{proxy.port}", hasty=True)
        stack.push_async_callback(writer.close)
        await until(lambda: writer.call("PING"), "Redis")
        connects, proxy.lines[-1].deaf = writer.connects, True
        assert await asyncio.wait_for(writer.call("ECHO", "again"), 20) == b"again"
        assert writer.connects > connects


@pytest.mark.parametrize("hasty", [False, True])
async def test_a_slow_redis_is_not_taken_for_a_stalled_connection_again_and_again(
    monkeypatch, tmp_path, hasty
):
    monkeypatch.setattr(link, "STALE_AFTER", 0.1)
    async with AsyncExitStack() as stack:
        await redis_server(stack, tmp_path / "redis", port := reserve_port(stack), [])
        reader = link.Link(f"redis://127.0.0.1:{port}", hasty)
        stack.push_async_callback(reader.close)
        await until(lambda: reader.call("PING"), "Redis")
        connects = reader.connects
        for _ in range(3):
            assert await reader.call("BLPOP", "nothing", 0.3) is None
        assert reader.connects - connects <= hasty


async def test_a_redis_without_role_still_has_its_replica_waited_for(tmp_path, monkeypatch):
    monkeypatch.setattr(link, "REPLICA_WAIT_MS", 200)
    async with AsyncExitStack() as stack:
        port, lines = reserve_port(stack), ['rename-command ROLE ""', "repl-diskless-sync-delay 0"]
        await redis_server(stack, tmp_path / "primary", port, lines)
        replica = await redis_server(
            stack, tmp_path / "replica", reserve_port(stack), [f"replicaof 127.0.0.1 {port}"]
        )
        writer = link.Link(f"redis://127.0.0.1:{port}")
        stack.push_async_callback(writer.close)

        async def online():
            return b"state=online" in await writer.call("INFO", "replication")

        await eventually(online)
        await until(lambda: writer.call("SET", "probe", 1, durable=True), "the replica")
        replica.process.send_signal(signal.SIGSTOP)
        with pytest.raises(RedisError, match="does not confirm"):
            await writer.call("SET", "probe", 2, durable=True)
