"""Running a transaction, and what always follows from it. The bot and the test double both start here."""

from collections.abc import Callable
from typing import TypeVar

from sayso_core.change import Change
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
        for record in list(change.written.values()):
            if isinstance(record, Request):
                announce(change, record)
            elif isinstance(record, Person):
                follow_member(change, record)
            elif isinstance(record, Grant):
                refresh(change, record.by, INBOX)
    return result
