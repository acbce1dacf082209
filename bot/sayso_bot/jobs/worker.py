"""The worker. For each kind of job, a dispatcher enqueues what is due, and an RQ worker runs the queue.

The store's due lists are the truth. So a job that is lost, with its worker or in a restart of Redis, needs no
rescue: its lease runs out and the work comes due again.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Awaitable, Callable, Coroutine
from contextlib import asynccontextmanager, suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, cast

import redis
import structlog
from rq import Queue, SimpleWorker
from rq.exceptions import StopRequested
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty

from sayso.transport.link import pool
from sayso_bot import jobs
from sayso_bot.alarms import Alarms, Turn
from sayso_bot.jobs import Kind
from sayso_bot.logs import describe
from sayso_bot.settings import Settings
from sayso_bot.storage import open_storage
from sayso_bot.tasks import Tasks, forever
from sayso_store import due, presence
from sayso_store.store import Store

log = structlog.get_logger()
RESTART_AFTER = 0.5
DRAIN_SECONDS = 2
Handler = Callable[[list[str]], Coroutine[Any, Any, None]]
_handler: ContextVar[tuple[Handler, asyncio.AbstractEventLoop]] = ContextVar("handler")


def perform(names: list[str]) -> None:
    """The function of every RQ job. It waits while the event loop does its queue's work on these records."""
    handle, loop = _handler.get()
    asyncio.run_coroutine_threadsafe(handle(names), loop).result()


class _Worker(SimpleWorker):
    """An RQ worker for a thread: it does not fork, and leaves signals and reconnecting to its caller."""

    death_penalty_class = TimerDeathPenalty
    max_connection_wait_time = 1

    def _install_signal_handlers(self) -> None:
        pass

    def subscribe(self) -> None:
        """Do not listen for RQ's remote commands, which work by signals."""

    class queue_class(Queue):
        @classmethod
        def dequeue_any(cls, *args: Any, **options: Any) -> Any:
            """Wait for a job. The worker ends if its thread is stopping, or if the wait is cut off."""
            thread = cast("WorkerThread", threading.current_thread())
            thread.waiting = True
            try:
                with suppress(redis.RedisError, ValueError):
                    if not thread.stopping.is_set():
                        return super().dequeue_any(*args, **options)
                raise StopRequested
            finally:
                with thread.hanging_up:
                    thread.waiting = False


class WorkerThread(threading.Thread):
    """Keeps an RQ worker running on one queue, with a new one after each loss of Redis."""

    def __init__(self, queue: str, url: str, handle: Handler) -> None:
        super().__init__(name=queue, daemon=True)
        self._redis = redis.Redis.from_pool(pool(url, redis))
        self._options: Any = {"connection": self._redis, "serializer": JSONSerializer, "worker_ttl": 30}
        self._handler = handle, asyncio.get_running_loop()
        self.stopping, self.waiting = threading.Event(), False
        self.hanging_up = threading.Lock()
        """Keeps a hang-up from cutting off what the worker does after its wait, such as signing off."""

    def run(self) -> None:
        _handler.set(self._handler)
        with self._redis:
            while not self.stopping.is_set():
                # The dispatcher reports a Redis that is away or full.
                with suppress(redis.RedisError):
                    _Worker(self.name, **self._options).work(logging_level="WARNING")
                self.stopping.wait(RESTART_AFTER)

    def stop(self) -> None:
        """Let the worker finish its job, or hang up on its wait for one."""
        self.stopping.set()
        for _ in range(int(10 * DRAIN_SECONDS) + 10):
            with self.hanging_up:
                if self.waiting:
                    self._redis.connection_pool.disconnect()
            self.join(0.1)
            if not self.is_alive():
                return


async def _dispatch(store: Store, kind: Kind, queue: Queue) -> float:
    """Enqueue one job and wait until a worker has it, so that no backlog outlasts its lease."""
    names, wait = await due.take(store, kind.name, kind.together, kind.lease)
    if not names:
        return wait
    lease = int(kind.lease) + 1
    limits: dict[str, Any] = {"job_timeout": lease + 5, "ttl": lease, "result_ttl": 0, "failure_ttl": 3600}
    await asyncio.to_thread(lambda: queue.enqueue(perform, names, description=kind.name, **limits))
    async with asyncio.timeout(2 * lease):
        while await asyncio.to_thread(len, queue):
            await asyncio.sleep(0.05)
    return 0


async def _handle(kind: Kind, tasks: Tasks, names: list[str]) -> None:
    async def run() -> None:
        runs = (asyncio.wait_for(kind.run(name), kind.lease) for name in names)
        results = await asyncio.gather(*runs, return_exceptions=True)
        # Errors end here, since RQ would log and store their messages, which can quote a payload.
        if errors := [result for result in results if isinstance(result, Exception)]:
            log.error("job_failed", work=kind.name, records=len(errors), error=describe(errors[0]))

    await asyncio.wait([tasks.start(run())], timeout=kind.patience)


async def _keep_up(store: Store, name: str, work: Callable[[], Awaitable[object]]) -> float:
    """Do a piece of upkeep, unless some worker has begun it within the last minute."""
    mine, wait = await due.take(store, name, lease=jobs.UPKEEP_EVERY, recurring=True)
    if mine:
        await work()
    return 0 if mine else min(wait, jobs.UPKEEP_EVERY)


@asynccontextmanager
async def working(settings: Settings, lasting: bool = True) -> AsyncIterator[None]:
    """Work for the length of the block. `lasting` is as for `open_storage`."""
    async with open_storage(settings, lasting) as storage:
        store, loops, tasks = storage.store, Tasks(), Tasks()
        await presence.announce_worker(store)
        alarms = Alarms(store)
        loops.start(forever("alarms", alarms.listen))
        loops.start(forever("heartbeat", partial(presence.announce_worker, store)))
        turns: dict[str, Turn] = {}
        for name, work in jobs.upkeep(store, settings).items():
            turns[name] = partial(_keep_up, store, name, work)
        connection, threads = redis.Redis.from_pool(pool(storage.url, redis)), []
        for kind in jobs.kinds(storage.transactions, settings):
            queue = Queue(f"sayso-{kind.name}", connection, serializer=JSONSerializer)
            turns[kind.name] = alarms.waking(kind.name, partial(_dispatch, store, kind, queue))
            threads.append(WorkerThread(queue.name, storage.url, partial(_handle, kind, tasks)))
            threads[-1].start()
        for name, turn in turns.items():
            loops.start(forever(name, turn))
        log.info("worker_ready", jobs=list(turns))
        try:
            yield
        finally:
            await loops.stop()
            stops = [asyncio.to_thread(thread.stop) for thread in threads]
            await asyncio.gather(tasks.stop(DRAIN_SECONDS), *stops)
            await tasks.stop()
            connection.close()
