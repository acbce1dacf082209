"""What the adapters call when a person does something."""

import asyncio
from collections.abc import Callable, Coroutine
from functools import partial
from typing import Any

import structlog

from sayso_bot.delivery.directory import Directory
from sayso_bot.due_work import sweep_page
from sayso_bot.reviewers import pausing
from sayso_bot.reviewers.inbox import Inbox
from sayso_bot.tasks import Tasks
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.outbox.platform import FILE_ARRIVED, File, Interaction, Reply
from sayso_core.outbox.results import file_went
from sayso_core.people.identity import learn, lose, member
from sayso_core.people.person import Account
from sayso_core.requests.answer import NOT_YOURS, may_read
from sayso_core.requests.grants import run_list
from sayso_core.requests.request import Request
from sayso_core.requests.submit import file_name
from sayso_core.views.clicks import Click
from sayso_core.views.review import Turn, review_screen
from sayso_core.views.standing import STAND
from sayso_store.queries.queue import read_queue

log = structlog.get_logger()

PATIENCE, KNOWS_WITHIN = 2.0, 0.8
NOT_STORED = "Your answer could not be saved just now. If the card keeps its buttons, please try again."


class Clicks:
    def __init__(self, transactions: Transactions, directory: Directory, inbox: Inbox) -> None:
        self.tasks = Tasks()
        self._transactions = transactions
        self._store = transactions.store
        self._directory = directory
        self._inbox = inbox

    async def interact(self, event: Interaction) -> Reply:
        # A commit that is on its way is never abandoned: if it lands, its agent and its card must hear of it.
        answer: asyncio.Future[Reply] = asyncio.Future()

        def give_up(cause: str) -> None:
            if not answer.done():
                log.error("click_not_stored", error=cause)
                answer.set_result(Reply(NOT_STORED))

        async def work() -> None:
            try:
                reply = await self._respond(event, answer.done)
                if not answer.done():
                    answer.set_result(reply)
            except BaseException as error:
                give_up(type(error).__name__)
                raise
            finally:
                timer.cancel()

        timer = answer.get_loop().call_later(PATIENCE, give_up, "TimeoutError")
        self.tasks.start(work())
        return await answer

    def _respond(self, event: Interaction, given_up: Callable[[], bool]) -> Coroutine[Any, Any, Reply]:
        if pausing.wants_pause(event):
            return pausing.respond(self._transactions, self._directory, event)
        if event.action.verb in Inbox.VERBS:
            return self._inbox.respond(event)
        if event.action.verb in ("file", FILE_ARRIVED):
            return self._file(event)
        return self._click(event, given_up)

    async def knows(self, platform: str, user: str) -> bool:
        if member(self._store.peek(), platform, user):
            return True
        async with asyncio.timeout(KNOWS_WITHIN):
            return bool(await self._store.change(lambda change: member(change, platform, user)))

    async def learn(self, account: Account) -> None:
        await self._transactions.run(lambda change: learn(change, account))

    async def forget(self, platform: str, user: str, reason: str) -> None:
        await self._transactions.run(lambda change: lose(change, platform, user, reason))

    async def _click(self, event: Interaction, given_up: Callable[[], bool]) -> Reply:
        action = event.action
        colleague = await self._directory.colleague(event, "email") if action.verb == "pass" else None

        def respond(change: Change) -> Reply | Turn:
            if given_up():
                return Reply(NOT_STORED)
            if known := self._directory.identify(change, event):
                return Click(change, event, known[1], colleague).respond()
            if request := change.get(Request, action.id):
                details = {"user": event.user, "platform": event.platform, "verb": action.verb[:20]}
                request.log(change, "click_refused", reason=NOT_YOURS, **details)
            return Reply(NOT_YOURS)

        # A no can halt a batch or end a standing approval, which the next click must see.
        shares = "approvals" if action.verb == "approve" else ""
        turn = await self._transactions.run(respond, f"request:{action.id}", after_click=True, shares=shares)
        if isinstance(turn, Reply):
            return turn
        if action.verb == STAND:
            await self._approve_alike(action.id)
        person = turn.reader.email
        queue = await read_queue(self._store.redis, turn.owner, turn.depth)
        draw = partial(review_screen, turn=turn, queue=queue)
        return Reply(dialog=await self._transactions.run(draw, f"review:{person}"))

    async def _approve_alike(self, id: str) -> None:
        """Begin the sweep of a new standing approval now, or the screen would go on to what it covers."""
        if request := await self._store.change(lambda change: change.get(Request, id)):
            await sweep_page(self._transactions, run_list(request))

    async def _file(self, event: Interaction) -> Reply:
        """Hand over an attachment that its reviewer has accepted, or note that it has reached them."""
        action = event.action

        def entitled(change: Change) -> str | None:
            known, request = self._directory.identify(change, event), change.get(Request, action.id)
            if not (known and request and may_read(change, request, known[0].id)):
                return None
            name = {str(at): file.name for at, file in enumerate(request.ask.attachments)}.get(action.arg)
            if name and action.verb == FILE_ARRIVED:
                file_went(change, request, known[0].id, event.platform, int(action.arg), "arrived")
            return name

        name = await self._transactions.run(entitled, f"request:{action.id}", after_click=True)
        if name and action.verb == FILE_ARRIVED:
            return Reply()
        data = name and await self._store.file(file_name(action.id, int(action.arg)))
        return Reply(file=File(name, data)) if name and data else Reply("This file is not available to you.")
