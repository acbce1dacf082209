"""Carrying out leased work: draw from the store, call the platform, and record what came of it."""

import asyncio
from contextlib import suppress
from functools import partial

import structlog
from redis.exceptions import RedisError

from sayso_bot.delivery.calls import Calls
from sayso_bot.delivery.directory import Directory
from sayso_bot.delivery.drawing import draw, naming
from sayso_bot.logs import where
from sayso_bot.metrics import Metrics
from sayso_bot.tasks import Tasks
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox import results
from sayso_core.outbox.blanking import BLANKING
from sayso_core.outbox.leases import LEASE, Lease, Work
from sayso_core.outbox.notices import Notice
from sayso_core.outbox.owed import FileState, Outgoing, WithOutbox
from sayso_core.outbox.plan import Progress, Redraw, Send, Step, Unreached, step_key
from sayso_core.outbox.platform import Detour, File, Gone, Outage, TooLarge, Unreachable
from sayso_core.outbox.results import SMALLEST, Result
from sayso_core.people.identity import heard_since, lose
from sayso_core.people.person import Person
from sayso_core.protocol.ask import MAX_FILE_BYTES
from sayso_core.requests.request import Request
from sayso_core.requests.submit import file_name
from sayso_core.views.blanked import blanked
from sayso_core.views.card import moved
from sayso_core.views.pages import Reader
from sayso_core.views.view import Action, View
from sayso_store.pacing import Wait

log = structlog.get_logger()
FILE_TRIES = 3
UPLOAD_BYTES = 2 * MAX_FILE_BYTES
"""The most that a replica uploads at once."""


def _nothing(change: Change, record: WithOutbox) -> None:
    pass


class Delivery:
    """Makes the chats match the outboxes that this process holds leases on."""

    def __init__(
        self, transactions: Transactions, calls: Calls, directory: Directory, metrics: Metrics
    ) -> None:
        self._taking, self._tasks = Tasks(), Tasks()
        self._transactions = transactions
        self._store = transactions.store
        self._calls = calls
        self._directory = directory
        self._metrics = metrics
        self._uploading = 0

    def start(self) -> None:
        self._taking.start(self._take_leased())

    async def _take_leased(self) -> None:
        while True:
            for work in await self._transactions.take_leased():
                self._tasks.start(self._deliver(work))

    async def finish(self, patience: float) -> None:
        """Wait so many seconds for the work in hand and what follows from it. Others take over the rest."""
        with suppress(TimeoutError):
            async with asyncio.timeout(patience):
                while self._tasks or self._transactions.leased:
                    await asyncio.sleep(0.01)
        self._transactions.stop_leasing()
        await self._taking.stop()
        await self._tasks.stop()

    async def _deliver(self, work: Work) -> None:
        """Take one round of steps. Its commit plans the next, from the record as it is by then."""
        lease, record, steps = work
        if len(steps) == 1:
            found = [await self._take(lease, record, steps[0])]
        else:
            found = await asyncio.gather(*(self._take(lease, record, step) for step in steps))
        keep = partial(results.keep, read=record, results=found)
        # A card that has gone out is worth waiting for Redis: forgotten, it could be sent twice.
        give_up = self._store.now() + 4 * LEASE
        while True:
            try:
                return await self._transactions.run(keep, lease.name, lease=lease, shares="delivery")
            except RedisError:
                if self._store.now() > give_up:
                    raise
                await asyncio.sleep(0.25)

    async def _take(self, lease: Lease, record: WithOutbox, step: Step) -> Result:
        began, progress = self._store.now(), lease.progress
        try:
            if isinstance(step, Send):
                return await self._send(progress, record, step)
            if isinstance(step, Redraw):
                return await self._redraw(progress, record, step, lease.after_click)
            if isinstance(step, Unreached):
                return partial(results.unreached, step=step)
            await self._directory.find(step, progress)
            return _nothing
        except Wait as wait:
            progress.put_off.add(step_key(step))
            lease.lanes[wait.lane] = wait.until
            return _nothing
        except Exception as error:
            if not isinstance(error, Outage | RedisError):
                # Any other record's id has an address in it, which stays out of the log.
                request = record.id if isinstance(record, Request) else None
                log.error("delivery_failed", request=request, error=where(error))
            progress.put_off.add(step_key(step))
            if isinstance(error, Outage):
                progress.failed.add(step_key(step))
            lease.failed = True
            return partial(
                results.failed,
                step=step,
                maybe_sent_at=began if getattr(error, "maybe_done", False) else None,
            )

    def _reader(self, who: Person, email: str, platform: str, shrink: int, progress: Progress) -> Reader:
        weigh = self._calls.platforms[platform].weigh
        setup = self._store.setup
        reader = Reader(email, who.zone(setup.zone), self._store.now(), weigh, shrink)
        reader.name, reader.link_hosts = naming(progress.names), setup.link_hosts
        return reader

    async def _redraw(
        self, progress: Progress, record: WithOutbox, step: Redraw, after_click: bool
    ) -> Result:
        urgent = after_click and isinstance(record, Request)
        posted, ref, version = step.card, step.card.ref, record.outbox.card_version

        async def update() -> None:
            reader = self._reader(step.who, posted.person, posted.platform, posted.shrink, progress)
            if isinstance(record, Notice) and record.topic.startswith(BLANKING):
                view: View | None = blanked()
            elif posted.moved:
                view = moved(record if isinstance(record, Request) else None)
            else:
                view = await draw(self._store, record, step.who, reader)
            if view:
                await self._calls.platforms[posted.platform].update(ref, view)

        try:
            await self._calls.make(posted.platform, "update", ref.conversation, update, urgent, ref.id)
        except Detour:
            return _nothing
        except (Gone, Unreachable):
            return partial(results.let_go, card=posted)
        except TooLarge:
            return partial(results.let_go if posted.shrink >= SMALLEST else results.shrink_card, card=posted)
        if posted.moved:
            return partial(results.let_go, card=posted)
        return partial(results.redrawn, card=posted, card_version=version)

    async def _send(self, progress: Progress, record: WithOutbox, step: Send) -> Result:
        new, account = step.outgoing, step.account
        if new.kind == "file":
            assert isinstance(record, Request)
            return await self._send_file(record, step)
        platform, tag = self._calls.platforms[account.platform], results.tag(record, new)
        if step.recover:
            search = partial(platform.recover, account, tag, record.outbox.maybe_sent_since or 0)
            found = await self._calls.make(account.platform, "recover", account.conversation, search)
            progress.searched.add(new.number)
            return partial(results.posted, outgoing=new, ref=found, card_version=-1) if found else _nothing

        async def post() -> Result:
            reader = self._reader(step.who, new.person, new.platform, new.shrink, progress)
            if (view := await draw(self._store, record, step.who, reader, new=True)) is None:
                return partial(_finish_empty, outgoing=new, card_version=record.outbox.card_version)
            ref = await platform.post(account, view, tag)
            if new.number == 1 and isinstance(record, Request):
                self._metrics.to_card.observe(self._store.now() - record.created)
            return partial(results.posted, outgoing=new, ref=ref, card_version=record.outbox.card_version)

        try:
            return await self._calls.make(account.platform, "post", account.conversation, post, new.urgent)
        except (Unreachable, Gone) as error:
            if await self._store.change(lambda change: heard_since(change, step.who, account.platform)):
                return _nothing
            problem = progress.missed[step.who.id, account.platform] = str(error)
            return lambda change, _: lose(change, account.platform, account.user, problem)
        except TooLarge:
            if new.shrink >= SMALLEST:
                refused = f"cannot be shown this, as {account.platform.capitalize()} refuses it"
                progress.missed[step.who.id, account.platform] = refused
            return partial(results.shrink_outgoing, outgoing=new)

    async def _send_file(self, request: Request, step: Send) -> Result:
        new, account = step.outgoing, step.account
        file = request.ask.attachments[new.index]
        cards = [
            card
            for card in request.outbox.posted
            if (card.person, card.platform) == (new.person, new.platform)
        ]

        async def upload() -> bool:
            data = await self._store.file(file_name(request.id, new.index))
            if data is None or not cards:
                raise Gone
            fetch = Action("file", request.id, request.revision, str(new.index))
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
            assert isinstance(current, Request)
            results.finish(change, current, new)
            results.file_went(change, current, new.person, new.platform, new.index, state)

        return record


def _finish_empty(change: Change, record: WithOutbox, outgoing: Outgoing, card_version: int) -> None:
    """Drop a message that had nothing to say, unless news has come since it was drawn."""
    if record.outbox.card_version == card_version:
        results.finish(change, record, outgoing)
