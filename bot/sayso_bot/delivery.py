"""Carrying out a record's mail: draw from the store, call the platform, record the result, look again."""

import asyncio
from collections.abc import Callable
from functools import partial

import structlog
from redis.exceptions import RedisError

from sayso_bot import lists
from sayso_bot.calls import Calls
from sayso_bot.directory import Directory
from sayso_bot.logs import where
from sayso_bot.metrics import Metrics
from sayso_bot.tasks import Tasks
from sayso_bot.transactions import Job, Transactions
from sayso_core.change import Change
from sayso_core.outbox.owed import WithOutbox
from sayso_core.outbox.plan import (
    SMALLEST,
    Find,
    Send,
    Step,
    Update,
    failed,
    file_went,
    finish,
    let_go,
    posted,
    redrawn,
    shrink_card,
    shrink_errand,
    step_key,
    tag,
)
from sayso_core.outbox.platform import File, Gone, Outage, TooLarge, Unreachable
from sayso_core.people.person import Person, lose
from sayso_core.protocol.ask import MAX_FILE_BYTES
from sayso_core.requests.receive import named
from sayso_core.requests.request import Batch, FileState, Request
from sayso_core.requests.submit import file_name
from sayso_core.views import inbox
from sayso_core.views.card import card, moved
from sayso_core.views.pages import Reader
from sayso_core.views.review import batch_card
from sayso_core.views.view import Action, View
from sayso_store.due import LEASE
from sayso_store.pacing import Wait

log = structlog.get_logger()
Result = Callable[[Change, WithOutbox], object]
"""What a step leaves to be recorded."""
FILE_TRIES = 3
UPLOAD_BYTES = 2 * MAX_FILE_BYTES
"""The most that a replica uploads at once."""


def _nothing(change: Change, record: WithOutbox) -> None:
    pass


class Delivery:
    def __init__(
        self, transactions: Transactions, calls: Calls, directory: Directory, metrics: Metrics
    ) -> None:
        self.tasks = Tasks()
        self._transactions = transactions
        self._store = transactions.store
        self._calls = calls
        self._directory = directory
        self._metrics = metrics
        self._uploading = 0
        transactions.platforms = calls.memory
        transactions.start = self._start

    def _start(self, job: Job, record: WithOutbox, steps: list[Step]) -> None:
        self.tasks.start(self._deliver(job, record, steps))

    async def _deliver(self, job: Job, record: WithOutbox, steps: list[Step]) -> None:
        """One round. Its commit plans the next, from the record as it is by then."""
        if len(steps) == 1:
            results = [await self._take(job, record, steps[0])]
        else:
            results = await asyncio.gather(*(self._take(job, record, step) for step in steps))

        def keep(change: Change) -> None:
            if current := named(change, job.name):
                change.put(current)
                for result in results:
                    result(change, current)

        # A card that has gone out is worth waiting for Redis: forgotten, it could be sent twice.
        give_up = self._store.now() + 4 * LEASE
        while True:
            try:
                return await self._transactions.run(keep, job.name, job=job, urgent=job.urgent)
            except RedisError:
                if self._store.now() > give_up:
                    raise
                await asyncio.sleep(0.25)

    async def _take(self, job: Job, record: WithOutbox, step: Step) -> Result:
        began = self._store.now()
        try:
            if isinstance(step, Find):
                await self._directory.find(step, job.round)
                return _nothing
            if isinstance(step, Update):
                return await self._update(job, record, step)
            return await self._send(job, record, step)
        except Wait as wait:
            job.round.held.add(step_key(step))
            job.lanes[wait.lane] = wait.until
            return _nothing
        except Exception as error:
            if not isinstance(error, Outage | RedisError):
                # A person's id is their address, which stays out of the log.
                request = None if isinstance(record, Person) else record.id
                log.error("delivery_failed", request=request, error=where(error))
            job.round.held.add(step_key(step))
            if isinstance(error, Outage):
                job.round.failed.add(step_key(step))
            job.failed = True
            doubt = began if getattr(error, "maybe_done", False) else None
            return partial(failed, step=step, doubt=doubt)

    def _reader(self, who: Person, email: str, platform: str, shrink: int) -> Reader:
        weigh = self._calls.platforms[platform].weigh
        return Reader(email, who.zone(self._store.rules.zone), self._store.now(), weigh, shrink)

    async def _card(self, record: WithOutbox, reader: Reader, index: int) -> View:
        if isinstance(record, Request):
            return card(record, reader)
        assert isinstance(record, Batch)
        return await self._store.change(lambda change: batch_card(change, record, reader, index))

    async def _update(self, job: Job, record: WithOutbox, step: Update) -> Result:
        assert isinstance(record, Request | Batch)
        copy, look = step.copy, record.outbox.card_version

        async def redraw() -> None:
            reader = self._reader(step.who, copy.person, copy.platform, copy.shrink)
            view = moved(inbox.title(record)) if copy.moved else await self._card(record, reader, copy.index)
            await self._calls.platforms[copy.platform].update(copy.ref, view)

        try:
            await self._calls.make(copy.platform, "update", copy.ref.conversation, redraw, job.urgent)
        except (Gone, Unreachable):
            return partial(let_go, copy=copy)
        except TooLarge:
            return partial(let_go if copy.shrink >= SMALLEST else shrink_card, copy=copy)
        if copy.moved:
            return partial(let_go, copy=copy)
        return partial(redrawn, copy=copy, look=look)

    async def _send(self, job: Job, record: WithOutbox, step: Send) -> Result:
        errand, account = step.errand, step.account

        def done(change: Change, current: WithOutbox) -> None:
            finish(current, errand.number)

        if errand.kind == "reroute":
            return done if await self._reroute(job, errand.person) else _nothing
        if errand.kind == "file":
            assert isinstance(record, Request)
            return await self._send_file(record, step)
        platform, look = self._calls.platforms[account.platform], record.outbox.card_version
        tag = f"{tag(record)}-{errand.number}"
        if step.recover:
            search = partial(platform.recover, account, tag, record.outbox.doubt or 0)
            found = await self._calls.make(account.platform, "recover", account.conversation, search)
            job.round.searched.add(errand.number)
            return partial(posted, errand=errand, ref=found, look=-1) if found else _nothing

        async def post() -> Result:
            view = await self._view(record, step)
            if view is None:
                return done
            ref = await platform.post(account, view, tag)
            if errand.number == 1 and errand.kind == "card":
                self._metrics.to_card.observe(self._store.now() - record.created)
            return partial(posted, errand=errand, ref=ref, look=look)

        try:
            return await self._calls.make(
                account.platform, "post", account.conversation, post, errand.kind == "show"
            )
        except (Unreachable, Gone) as error:
            problem = job.round.missed[step.who.id, account.platform] = str(error)
            return lambda change, _: lose(change, account.platform, account.user, problem)
        except TooLarge:
            if errand.shrink >= SMALLEST:
                refused = f"cannot be shown this, as {account.platform.capitalize()} refuses it"
                job.round.missed[step.who.id, account.platform] = refused
            return partial(shrink_errand, number=errand.number)

    async def _view(self, record: WithOutbox, step: Send) -> View | None:
        errand = step.errand
        reader = self._reader(step.who, errand.person, errand.platform, errand.shrink)
        if isinstance(record, Person):
            return await lists.digest_view(self._store, record, reader)
        assert isinstance(record, Request | Batch)
        if errand.kind in ("card", "show"):
            return await self._card(record, reader, errand.index)
        return inbox.notice(errand.kind, record, reader)

    async def _send_file(self, request: Request, step: Send) -> Result:
        errand, account = step.errand, step.account
        file = request.ask.attachments[errand.index]
        cards = [
            c for c in request.outbox.posted if (c.person, c.platform) == (errand.person, errand.platform)
        ]

        async def upload() -> bool:
            data = await self._store.file(file_name(request.id, errand.index))
            if data is None or not cards:
                raise Gone
            fetch = Action("file", request.id, request.revision, str(errand.index))
            platform = self._calls.platforms[account.platform]
            return await platform.send_file(account, cards[-1].ref, File(file.name, data), fetch)

        if self._uploading + file.size > UPLOAD_BYTES:
            raise Wait("files:busy", self._store.now() + 0.1)
        self._uploading += file.size
        state: FileState
        try:
            arrived = await self._calls.make(account.platform, "file", account.conversation, upload)
            state = "arrived" if arrived else "offered"
        except (Gone, Unreachable, TooLarge, Outage) as error:
            if isinstance(error, Outage) and request.outbox.failures < FILE_TRIES:
                raise
            state = "failed"
        finally:
            self._uploading -= file.size

        def record(change: Change, current: WithOutbox) -> None:
            if finish(current, errand.number) and isinstance(current, Request):
                file_went(change, current, errand.person, errand.platform, errand.index, state)

        return record

    async def _reroute(self, job: Job, email: str) -> bool:
        """Whether it got to the end. It can outlast a lease, and a second one would double the cards."""

        def route_afresh(change: Change, record: WithOutbox) -> None:
            record.outbox.send("card", email)
            change.put(record)

        async for _ in self._transactions.act_on_list(f"inbox:{email}", route_afresh):
            if not await self._transactions.renew(job):
                return False
        return True
