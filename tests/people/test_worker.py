import asyncio
import json
import os
import signal
from contextlib import suppress

from redis import Redis
from redis.exceptions import RedisError
from reviewers import digest_time_comes, digests, worker
from rq import Worker

from sayso_bot import jobs
from sayso_bot.jobs import Kind
from sayso_store import due
from world import ANA, eventually


async def test_work_that_a_dead_worker_took_comes_due_again_also_after_redis_restarts(slack_world):
    world = slack_world
    await world.ask()
    await world.ask(author="ben@example.com", to="ben@example.com")
    await digest_time_comes(world)
    assert (await due.take(world.store, "digest", lease=0.2))[0] == [f"person:{ANA}"]
    async with worker(world):
        await world.chat.message(ANA, "Daily digest:")
        await world.settled()
        os.kill(
            int((await world.store.redis.call("INFO")).split(b"process_id:")[1].split()[0]), signal.SIGKILL
        )

        async def back_and_due():
            with suppress(RedisError):
                await digest_time_comes(world, "ben@example.com")
                return True

        await eventually(back_and_due)
        await world.chat.message("ben@example.com", "Daily digest:")
    assert len(digests(world.chat)) == 1


async def test_a_job_that_fails_or_hangs_holds_up_neither_others_nor_the_stop(build, monkeypatch):
    world, started = await build("slack"), []

    def kind(name, work):
        async def run(_):
            started.append(name)
            await work()

        return Kind(name, run, lease=3600)

    async def fail():
        raise ValueError("a payload")

    chosen = [kind("hangs", asyncio.Event().wait), kind("fails", fail)]
    monkeypatch.setattr(jobs, "kinds", lambda transactions, settings: chosen)
    monkeypatch.setattr("sayso_bot.jobs.worker.DRAIN_SECONDS", 0.1)
    async with worker(world), worker(world):
        for name in ("hangs", "fails"):
            await world.store.redis.call("ZADD", f"sayso:list:due:{name}", 0, "record")
        await eventually(lambda: len(started) == 2)
    assert sorted(started) == ["fails", "hangs"]
    for key in await world.store.redis.call("KEYS", "rq:job:*"):
        assert await world.store.redis.call("TTL", key) > 0


async def test_rq_sees_a_worker_on_each_queue_until_the_stop(build):
    world = await build("slack")
    with Redis.from_url(world.storage.url) as redis:

        def queues():
            return sorted(name for found in Worker.all(redis) for name in found.queue_names())

        async with worker(world):
            await eventually(lambda: queues() == ["sayso-digest", "sayso-webhook"])
            await eventually(lambda: redis.info("clients")["blocked_clients"] == 2)
        assert queues() == []


async def test_serve_restarts_its_worker_and_takes_it_along_when_killed(build):
    world = await build("slack")
    no_pause = "import sayso_bot.jobs.supervisor as child; child.RESTART_EVERY = 0"
    serve = await world.spawn("-c", f"{no_pause}; from sayso_bot.__main__ import main; main()", "serve")

    async def logged(event):
        while (line := json.loads(await serve.stderr.readline()))["event"] != event:
            pass
        return line

    await world.connect((await logged("ready"))["url"])
    os.kill((await logged("worker_started"))["pid"], signal.SIGKILL)
    await world.ask()
    await digest_time_comes(world)
    await world.chat.message(ANA, "Daily digest:")
    serve.kill()
    # The child shares this pipe, so it ends only once both are gone.
    assert b"Traceback" not in await asyncio.wait_for(serve.stderr.read(), 20)
