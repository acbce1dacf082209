"""The client that a test scripts."""

import asyncio
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from typing import Any

from sayso.blocking import Sayso
from sayso.connection import Connection
from sayso.session import Session, mint
from sayso.testing.memory import AGENT, MemoryBot, Move
from sayso_core.change import Change
from sayso_core.model import address, party
from sayso_core.people.errors import ClickRefused, FormError
from sayso_core.people.groups import Group
from sayso_core.people.identity import learn
from sayso_core.people.membership import note_lookups, set_members
from sayso_core.people.person import Account
from sayso_core.policy.gates import Gates
from sayso_core.policy.in_force import adopt_rules
from sayso_core.policy.terms import MAX_QUORUM
from sayso_core.protocol.ask import Ask
from sayso_core.requests.answer import answer, approve, decline, edit
from sayso_core.requests.assign import follow_people
from sayso_core.requests.duty import candidates
from sayso_core.requests.grants import approve_if_covered
from sayso_core.requests.request import Request
from sayso_core.requests.timers import tick
from sayso_core.snapshot import choice_label, snapshot
from sayso_core.views.standing import grant


class _Impatient(Session):
    """A session whose waits time out, so that a test which scripted no answer fails and does not hang."""

    def __init__(self, bot: MemoryBot, patience: float) -> None:
        super().__init__(bot)
        self._patience = patience

    async def wait(self, *args: Any, **kwargs: Any) -> bytes:
        try:
            async with asyncio.timeout(self._patience):
                return await super().wait(*args, **kwargs)
        except TimeoutError:
            raise AssertionError("Nobody answered. Script an answer, as in fake.approve().") from None


class _InMemory(Connection):
    def __init__(self, bot: MemoryBot, patience: float) -> None:
        super().__init__(f"redis://{AGENT}:{mint()}@in-memory")
        self._bot, self._patience = bot, patience

    def new_session(self) -> Session:
        return _Impatient(self._bot, self._patience)


class FakeSayso(Sayso):
    """A `Sayso` whose reviewers follow a script; `aio` is its async twin.

    Each scripted answer goes to the oldest open request, or else to the next one that needs a person.

    `gates` is the text of a gates file. A wait that nobody answers lasts `patience` seconds.
    """

    def __init__(self, author: str = "author@example.com", gates: str = "", patience: float = 3) -> None:
        self._bot, file = MemoryBot(), Gates.model_validate(tomllib.loads(gates, parse_float=Decimal))
        self._bot.change(lambda change: adopt_rules(change, file, {}))
        for name, table in file.groups.items():
            stand_ins = [f"{name}{number}@example.com" for number in range(1, MAX_QUORUM + 1)]
            self.members(f"@{name}", *(stand_ins if table.members is None else table.members))
        connection = _InMemory(self._bot, patience)
        super().__init__(connection.address.url, author)
        self.aio._connection = connection  # noqa: SLF001

    @property
    def asked(self) -> list[Ask]:
        """Each request as a reviewer would first see it, in order: `title`, `payload`, `target` and so on."""
        return [_before_edits(request) for request in self._bot.requests()]

    @property
    def outcomes(self) -> list[str | None]:
        """For each of `asked`, what was reported after its claim: "done", "failed", "unknown" or None."""
        return [request.claim.outcome if request.claim else None for request in self._bot.requests()]

    @property
    def unused(self) -> int:
        return len(self._bot.moves)

    def members(self, group: str, *emails: str) -> None:
        """Say who is in a group. One that the gates do not list has members such as finance1@example.com."""

        def fill(change: Change) -> None:
            found, listed = change.get(Group, party(group)), list(map(address, emails))
            assert found, f"The gates have no group {group}. Name one of theirs, with its @."
            for email in listed:
                learn(change, Account("test", email, email, email, zone=change.setup.zone))
            set_members(change, found, listed, {}, by="test")
            note_lookups(change, change.get(Group, found.id) or found, listed, {})
            for request in change.all(Request, self._bot.ids):
                follow_people(change, request)

        self._bot.change(fill)

    def approve(self, by: str | None = None, note: str | None = None, standing: bool = False) -> None:
        """With `standing`, press "Approve, and the same for …", which the request's tier must offer."""
        assert not (note and standing), "A standing approval takes no note."

        def stand(change: Change, request: Request) -> None:
            grant(*_click(change, request, by))
            for other in change.all(Request, self._bot.ids):
                tick(change, other)
                approve_if_covered(change, other)

        self._script(stand if standing else lambda change, r: approve(*_click(change, r, by), note))

    def decline(self, guidance: str | None = None, by: str | None = None) -> None:
        self._script(lambda change, r: decline(*_click(change, r, by), guidance))

    def edit(self, values: Mapping[str, Any], by: str | None = None) -> None:
        """Change editable values. As on a real card, the result still needs `approve`."""
        plain = {
            label: snapshot({"value": value}, ["value"]).payload["value"] for label, value in values.items()
        }
        self._script(lambda change, r: edit(*_click(change, r, by), plain))

    def answer(self, value: Any, by: str | None = None) -> None:
        """Answer a question, with one of its choices or with text."""

        def move(change: Change, request: Request) -> None:
            text, choices = str(choice_label(value)), list(map(str, request.ask.choices or ()))
            assert not choices or text in choices, f"{text} is not one of {choices}."
            answer(*_click(change, request, by), str(choices.index(text)) if choices else text)

        self._script(move)

    def expire(self) -> None:
        """Let the deadline pass, with whatever `on_timeout` makes of that."""

        def move(change: Change, request: Request) -> None:
            assert request.deadline, "This request has no deadline."
            request.outbox.shown = dict.fromkeys(request.holders(), 0)
            request.deadline = request.remind_at = change.now
            tick(change, request)

        self._script(move)

    def _script(self, move: Move) -> None:
        def checked(change: Change, request: Request) -> None:
            for email in request.holders():
                request.outbox.files[email] = dict.fromkeys(range(len(request.ask.attachments)), "arrived")
            try:
                move(change, request)
            except (FormError, ClickRefused) as refusal:
                raise AssertionError(f"A real reviewer could not do that: {refusal}") from None

        self._bot.moves.append(checked)
        self._bot.advance()


def _before_edits(request: Request) -> Ask:
    if request.edited is None:
        return request.ask
    return request.ask.model_copy(update={"payload": request.edited.original})


def _click(change: Change, request: Request, by: str | None) -> tuple[Change, Request, str, int]:
    seat = request.open_seats()[0]
    # Outside a group's hours nobody has been asked, and any member may answer.
    able = seat.people() or [who.id for who in candidates(change, request, seat, seat.holder)]
    return change, request, (by or able[0]).lower(), request.revision
