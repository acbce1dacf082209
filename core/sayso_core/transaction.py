"""Running a transaction, and what always follows from it. The bot and the test double both start here."""

from collections.abc import Callable
from typing import TypeVar

from sayso_core.change import Change, Record
from sayso_core.outbox.announce import announce
from sayso_core.outbox.notices import INBOX, refresh
from sayso_core.people.membership import follow_member
from sayso_core.people.person import Person
from sayso_core.requests.batches import settle_batches
from sayso_core.requests.grants import Grant, follow_grants
from sayso_core.requests.request import Request

T = TypeVar("T")


def apply(change: Change, transaction: Callable[[Change], T]) -> T:
    """Run a transaction. Then settle the batches of what it decided, and owe the messages that follow."""
    result = transaction(change)
    if change.written:
        settle_batches(change)
        follow_grants(change)
        for name, record in list(change.written.items()):
            if isinstance(record, Request):
                if name not in change.placed:
                    announce(change, record)
            elif isinstance(record, Person):
                follow_member(change, record)
            elif isinstance(record, Grant):
                refresh(change, record.by, INBOX)
    return result


def final_lists(change: Change, name: str, record: Record) -> dict[str, float]:
    """The lists of a written record. After `apply`, only a request's outbox can have moved it."""
    if name in change.placed and isinstance(record, Request):
        return record.outbox_lists() | change.placed[name]
    return record.lists()
