"""What bounds Redis's memory and the bot's."""

import asyncio
import json
import shutil
import time

import pytest

from sayso import Unavailable
from sayso_bot.jobs.retention import Retention
from sayso_bot.tasks import Budget
from sayso_core.protocol import keys
from sayso_core.text import DAY
from sayso_store import queues
from world import eventually


async def problems(world, **more):
    found = json.loads((await world.command("doctor", "--json", **more)).out)
    return {f["subject"]: f["level"] for f in found if f["level"] != "ok"}


async def test_an_agent_that_has_used_its_share_is_refused_until_a_purge_and_others_are_not(build):
    world = await build("slack")
    await world.start(SAYSO_MAX_BYTES="1MiB")
    (world.folder / "scan.bin").write_bytes(bytes(400_000))
    await (await world.sayso.submit("A file", attachments=[world.folder / "scan.bin"])).cancel()
    await (await world.sayso.submit("A payload", {"text": "x" * 220_000})).cancel()
    with pytest.raises(Unavailable, match=r"1\.0 MiB.*SAYSO_MAX_BYTES"):
        await world.sayso.ask("One more")
    assert (await problems(world))["Storage"] == "failure"
    _, other = await world.client("other")
    assert (await (await other.submit("Another agent's")).cancel()).status == "cancelled"

    await world.settled()
    await Retention(world.store, -1).run()
    assert (await (await world.sayso.submit("One more")).cancel()).status == "cancelled"


async def test_a_backlog_is_read_a_few_megabytes_at_a_time_in_order_and_whole(build):
    world, agents = await build("slack"), ["a", "b", "c"]
    redis, sent = world.store.redis, {}
    for agent in agents:
        await world.agent(agent)
        bodies = [bytes(600_000)] * 3 + [b"small"] * 40
        sent[agent] = [await redis.call("XADD", keys.queue(agent), "*", "m", body) for body in bodies]
    reader, read = queues.Reader(redis), []
    while entries := await reader.read(agents, wait=0.01):
        assert sum(len(entry.body) for entry in entries) < 2 * queues.READ_BYTES
        read += entries
    assert {agent: [entry.id for entry in read if entry.agent == agent] for agent in agents} == sent


async def test_small_work_does_not_overtake_large_work_that_waits_for_the_budget():
    budget, order = Budget(10), []

    async def work(size):
        await budget.acquire(size)
        order.append(size)
        await asyncio.sleep(0)
        order.append(-size)
        budget.release(size)

    await asyncio.gather(*map(work, [6, 99, 1, 2]))
    assert order == [6, -6, 99, -99, 1, 2, -1, -2]


@pytest.mark.parametrize("why", ["old", "full"])
async def test_the_worker_archives_the_log_when_it_is_old_or_redis_is_full(build, monkeypatch, why):
    world = await build("slack")
    call, head = world.store.redis.call, (await world.command("audit", "verify")).out
    if why == "full":
        await call("CONFIG", "SET", "maxmemory", 1)
        assert (await problems(world))["Redis memory"] == "failure"
    else:
        monkeypatch.setattr("sayso_store.store.Store.now", lambda _: time.time() + 33 * DAY)
        assert (await problems(world))["Archive"] == "warning"

    async def archived():
        return not await world.events()

    async with world.worker():
        await eventually(archived)
    assert (await world.command("audit", "verify")).out == head
    assert "agent_added" in (await world.command("audit")).out


async def test_with_an_outside_redis_the_worker_archives_only_to_a_named_folder(build):
    world = await build("slack")
    world.overrides["REDIS_URL"] = world.storage.url
    await world.store.redis.call("CONFIG", "SET", "maxmemory", 1)
    async with world.worker():
        assert (await problems(world))["Archive"] == "warning"
    assert await world.events()
    async with world.worker(SAYSO_ARCHIVE_DIR=world.folder / "kept"):
        await eventually(lambda: list(world.folder.glob("kept/*.jsonl")))


async def test_the_doctor_fails_on_a_full_disk(build, monkeypatch):
    world, usage = await build("slack"), shutil.disk_usage("/")
    for free, level in [(2**40, None), (500 * 2**20, "warning"), (4096, "failure")]:
        monkeypatch.setattr(shutil, "disk_usage", lambda _, free=free: usage._replace(free=free))
        assert (await problems(world)).get("Data disk") == level
