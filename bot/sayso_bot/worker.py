"""The worker: it turns due work into RQ jobs, and runs them.

The store's lists are the truth and a job is only a turn at them. So a job that is lost, with its worker or
in a restart of Redis, needs no rescue: its lease runs out and the work comes due again.
"""

import asyncio
import threading
from collections.abc import AsyncIterator, Coroutine
from contextlib import asynccontextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

import redis
import structlog
from rq import Queue, SimpleWorker
from rq.serializers import JSONSerializer
from rq.timeouts import TimerDeathPenalty

from sayso.link import pool
from sayso_bot import jobs
from sayso_bot.desk import Desk
from sayso_bot.jobs.kind import Kind
from sayso_bot.logs import describe
from sayso_bot.settings import Settings
from sayso_bot.storage import Storage, open_storage
from sayso_bot.tasks import Tasks, forever
from sayso_core.keys import PREFIX
from sayso_store.connection import Script

log = structlog.get_logger()
T = TypeVar("T")
LONGEST_PAUSE = 0.5
DRAIN_SECONDS = 2
KEEP_FAILED = 3600
HEARTBEAT = PREFIX + "worker-alive"
"""Exists while a worker is running, and for a few seconds more."""
_BEAT = Script(f"redis.call('SET', '{HEARTBEAT}', 1, 'EX', 6)")
_shift: ContextVar["Shift"] = ContextVar("shift")


def perform(names: list[str]) -> None:
    """The function of every RQ job. Its queue says what kind of work it is."""
    shift = _shift.get()
    shift.wait(shift.work(names))


class _ThreadWorker(SimpleWorker):
    """Runs jobs without forking, and leaves signals and stopping to the process."""

    death_penalty_class = TimerDeathPenalty

    def _install_signal_handlers(self) -> None:
        pass

    def subscribe(self) -> None:
        pass


class Shift(threading.Thread):
    """One kind's jobs. RQ blocks, so it gets this thread, and the work itself runs on the event loop."""

    def __init__(self, kind: Kind, storage: Storage, tasks: Tasks, stop: threading.Event) -> None:
        super().__init__(name=kind.name, daemon=True)
        self._kind = kind
        self._store = storage.store
        self._tasks = tasks
        self._stopping = stop
        self._loop = asyncio.get_running_loop()
        self._redis = redis.Redis.from_pool(pool(storage.url, redis))
        self._worker: SimpleWorker | None = None

    def run(self) -> None:
        _shift.set(self)
        trouble, pause = False, 0.0
        with self._redis:
            while not self._stopping.wait(pause):
                try:
                    pause = self._turn()
                    if trouble:
                        log.info("recovered", work=self.name)
                    trouble = False
                except Exception as error:
                    if not (trouble or self._stopping.is_set()):
                        log.error("failing", work=self.name, error=describe(error))
                    # RQ takes a worker that could not sign off to be still alive, and refuses its name.
                    trouble, pause, self._worker = True, LONGEST_PAUSE, None

    def _turn(self) -> float:
        """Queue at most one job and work the queue off, so that no backlog outlasts its lease."""
        names, wait = self.wait(self._kind.take(self._store))
        if not names:
            return min(wait, LONGEST_PAUSE)
        try:
            self._through_rq(names)
        except redis.ResponseError:
            # A full Redis takes no job, and it is this work that makes room.
            self._worker = None
            self.wait(self.work(names))
        return 0

    def _through_rq(self, names: list[str]) -> None:
        queue = Queue(f"sayso-{self.name}", self._redis, serializer=JSONSerializer)
        lease = int(self._kind.lease) + 1
        queue.enqueue_call(
            perform,
            (names,),
            description=self.name,
            timeout=lease + 5,
            ttl=lease,
            result_ttl=0,
            failure_ttl=KEEP_FAILED,
        )
        self._worker = self._worker or _ThreadWorker(
            [queue], connection=self._redis, serializer=JSONSerializer, worker_ttl=30
        )
        self._worker.work(burst=True, logging_level="WARNING")

    def wait(self, work: Coroutine[Any, Any, T]) -> T:
        async def tracked() -> T:
            result: T = await self._tasks.start(work)
            return result

        return asyncio.run_coroutine_threadsafe(tracked(), self._loop).result()

    async def work(self, names: list[str]) -> None:
        await asyncio.wait([self._tasks.start(self._run(names))], timeout=self._kind.patience)

    async def _run(self, names: list[str]) -> None:
        """Errors end here, since RQ would log and store their messages, which can quote a payload."""
        runs = (asyncio.wait_for(self._kind.run(name), self._kind.lease) for name in names)
        results = await asyncio.gather(*runs, return_exceptions=True)
        if errors := [result for result in results if isinstance(result, Exception)]:
            log.error("job_failed", work=self.name, records=len(errors), error=describe(errors[0]))


@asynccontextmanager
async def working(settings: Settings, lasting: bool = True) -> AsyncIterator[None]:
    """Work for the length of the block. `lasting` is as for `open_storage`."""
    async with open_storage(settings, lasting) as storage:
        tasks, pulse, stop = Tasks(), Tasks(), threading.Event()
        shifts = [Shift(kind, storage, tasks, stop) for kind in jobs.kinds(Desk(storage.store), settings)]

        async def beat() -> float:
            await _BEAT.run(storage.store.redis)
            return 2

        await beat()
        pulse.start(forever("heartbeat", beat))
        for shift in shifts:
            shift.start()
        log.info("worker_ready", jobs=[shift.name for shift in shifts])
        try:
            yield
        finally:
            stop.set()
            await pulse.stop()
            await tasks.stop(DRAIN_SECONDS)
            await asyncio.gather(*(asyncio.to_thread(shift.join, 1) for shift in shifts))
