import asyncio
import os
import shutil
import signal
import stat
import tempfile
from pathlib import Path

import aiohttp
import pytest
import redis

from sayso import AsyncSayso
from sayso_bot import settings
from sayso_bot.storage import open_storage
from sayso_core.people.person import Person
from sayso_store import agents, fitness, private
from sayso_store.audit.log import Log
from sayso_store.audit.verify import verify
from sayso_store.connection import StoreError
from sayso_store.private import PrivateRedis
from world import ANA, eventually


def server_id(folder):
    """The process id of the folder's Redis, or None if none answers."""
    try:
        with redis.Redis.from_url(PrivateRedis(folder).url) as client:
            return client.info()["process_id"]
    except redis.ConnectionError:
        return None


@pytest.fixture
def folder(tmp_path):
    folder = tmp_path / "own data"
    yield folder
    if left := server_id(folder):
        os.kill(left, signal.SIGKILL)


def storage_in(folder, lasting=False):
    return open_storage(settings.load(SAYSO_DATA_DIR=folder), lasting)


async def test_nothing_is_lost_when_the_bot_and_then_its_redis_are_killed(build, folder):
    world = await build("slack")
    env = {"SAYSO_DATA_DIR": str(folder)}
    first = await world.serve("web", env)
    server = server_id(folder)
    async with AsyncSayso((folder / "agent.url").read_text(), ANA) as sayso:
        shown = await sayso.submit("Before the crash")
        card = await world.chat.message(ANA, "Before the crash")
        first.kill()
        await first.wait()
        queued = await sayso.submit("During the outage")

        second = await world.serve("serve", env)
        assert server_id(folder) == server
        await world.chat.press(await world.chat.message(ANA, "During the outage"), "Decline")

        os.kill(server, signal.SIGKILL)
        await eventually(lambda: server_id(folder) not in (None, server))
        assert (await queued.wait()).status == "declined"
        await world.chat.press(card, "Approve")
        assert (await shown.wait()).approved

    assert second.url.startswith("http://127.0.0.1:")
    async with aiohttp.ClientSession() as http, http.get(f"{second.url}/readyz") as response:
        assert (response.status, (await response.json())["redis"]) == (200, "ok")
    second.terminate()
    assert await second.wait() == 0
    assert server_id(folder) is None


async def test_a_failed_start_names_the_setting_and_stops_redis_again(build, folder):
    world = await build("slack")
    ran = await world.cli("serve", env={"SAYSO_DATA_DIR": str(folder), "SLACK_BOT_TOKEN": "xoxb-stale"})
    assert ran.status == 1
    assert "SLACK_BOT_TOKEN" in ran.err
    assert "Traceback" not in ran.err and "xoxb-stale" not in ran.err
    assert (folder / "redis.log").exists() and server_id(folder) is None


@pytest.mark.parametrize("name", ['Ana\'s "data" #1 100%é?', "long" * 40])
async def test_it_is_durable_and_the_owners_alone_whatever_the_folder_is_called(tmp_path, name):
    async with storage_in(tmp_path / name) as storage:
        url, socket = storage.agent_url(*await agents.add(storage.store, "a", False)), storage.private.socket
        async with AsyncSayso(url, ANA) as sayso:
            await sayso.submit("Refund")
        with redis.Redis.from_url(storage.url, decode_responses=True) as client:
            config = client.config_get()
        wanted = {"appendonly": "yes", "appendfsync": "always", "port": "0", "maxmemory-policy": "noeviction"}
        assert config.items() >= wanted.items()
        paths = [tmp_path / name, socket, socket.parent]
        paths += [path for path in paths[0].rglob("*") if path.suffix not in (".lock", ".log")]
        assert [path for path in paths if stat.S_IMODE(path.stat().st_mode) & 0o077] == []
        with (
            redis.Redis(unix_socket_path=str(socket), retry=None) as nobody,
            pytest.raises(redis.AuthenticationError),
        ):
            nobody.get("sayso:format")
    async with storage_in(tmp_path / name) as storage:
        assert await storage.store.redis.call("XLEN", "sayso:queue:a") == 1


async def test_credentials_are_right_from_the_first_moment_after_a_restart(folder):
    async with storage_in(folder) as storage:
        old, removed = [storage.agent_url(*await agents.add(storage.store, name, False)) for name in "ab"]
        new = storage.agent_url(*await agents.rotate(storage.store, "a"))
        await agents.remove(storage.store, "b")
    async with storage_in(folder):
        with redis.Redis.from_url(new) as client:
            assert client.xadd("sayso:queue:a", {"m": "{}"})
        for url in (old, removed):
            with redis.Redis.from_url(url) as client, pytest.raises(redis.AuthenticationError):
                client.ping()


async def test_commands_that_overlap_share_one_server_and_the_last_stops_it(folder):
    starter, guest = PrivateRedis(folder), PrivateRedis(folder)
    started = await asyncio.gather(asyncio.to_thread(starter.ensure), asyncio.to_thread(guest.ensure))
    assert sorted(started) == [False, True]
    first, last = (starter, guest) if started[0] else (guest, starter)
    first.leave(stop=False)
    assert server_id(folder)
    last.leave(stop=False)
    assert server_id(folder) is None


async def test_a_redis_that_cannot_start_points_to_its_log(folder):
    (folder / "appendonlydir").mkdir(parents=True)
    (folder / "appendonlydir/appendonly.aof.manifest").write_text("damaged\n")
    with pytest.raises(StoreError, match=r"redis\.log says why"):
        async with storage_in(folder):
            pass


def log_file(folder):
    return max((folder / "appendonlydir").glob("*.incr.aof"))


async def note(storage, text):
    await storage.store.change(lambda change: change.log(Person(id="x"), "noted", text=text))


@pytest.mark.parametrize("padding", [0, 4096], ids=["cut", "zero-padded"])
async def test_a_torn_commit_is_cut_off_before_redis_reads_it_and_a_copy_is_kept(folder, padding):
    async with storage_in(folder) as storage:
        await note(storage, "whole")
        await note(storage, "torn\r\nEXEC\r\n")
    written = log_file(folder).read_bytes()
    torn = written[: written.rindex(b"log-head")] + bytes(padding)
    log_file(folder).write_bytes(torn)
    # Nobody hears of a commit that is really torn.
    shutil.rmtree(folder / "witness")

    for text in ("after one start", "after two"):
        async with storage_in(folder) as storage:
            await note(storage, text)
            report = await verify(Log(storage.store.redis, []), storage.store.signer.keys)
    assert (report.entries, report.problems) == (3, [])
    assert [copy.read_bytes() for copy in (folder / "torn").iterdir()] == [torn]


async def test_damage_with_commits_after_it_stops_the_start_and_cuts_nothing(folder):
    async with storage_in(folder) as storage:
        await note(storage, "first")
        await note(storage, "second")
    damaged = log_file(folder).read_bytes().replace(b"$4\r\nXADD", b"\0\0\0\0XADD", 1)
    log_file(folder).write_bytes(damaged)
    with pytest.raises(StoreError, match="sayso restore"):
        async with storage_in(folder):
            pass
    assert log_file(folder).read_bytes() == damaged


@pytest.mark.parametrize("name", ["short", "long" * 40])
async def test_a_deleted_socket_is_put_back_and_its_redis_still_stops(name):
    with tempfile.TemporaryDirectory() as parent:
        folder = Path(parent) / name
        async with storage_in(folder) as storage:
            server, socket = server_id(folder), storage.private.socket
            socket.unlink() if socket.parent == folder else shutil.rmtree(socket.parent)
            assert server_id(folder) is None
            async with storage_in(folder):
                assert server_id(folder) == server
            socket.unlink()
        with pytest.raises(ProcessLookupError):
            os.kill(server, 0)


async def test_memory_is_limited_and_a_store_over_the_default_limit_still_has_room(folder, monkeypatch):
    container = folder.parent / "memory.max"
    container.write_text("8000000\n")
    async with storage_in(folder) as storage:
        assert (await fitness.memory(storage.store.redis)).limit > 0
        await storage.store.redis.call("SETRANGE", "ballast", 10_000_000, "x")
    monkeypatch.setattr(private, "CONTAINER_LIMITS", [container])
    async with storage_in(folder) as storage:
        memory = await fitness.memory(storage.store.redis)
        assert memory.used < memory.limit < 20_000_000 and not memory.nearly_full
    async with open_storage(settings.load(SAYSO_DATA_DIR=folder, SAYSO_REDIS_MEMORY="5MB")) as storage:
        assert (await fitness.memory(storage.store.redis)).limit == 5_000_000
