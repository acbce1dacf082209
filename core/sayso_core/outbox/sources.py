"""The contract between the bot and a service that says who is in a group."""

from collections.abc import Awaitable, Callable
from typing import Protocol, TypeVar

from sayso_core.outbox.platform import Rate
from sayso_core.people.membership import Member

T = TypeVar("T")


class Paced(Protocol):
    async def __call__(self, rate: Rate, call: Callable[[], Awaitable[T]]) -> T:
        """Make a call within a rate. Raises `Throttled` if that would mean a long wait."""


class Source(Protocol):
    """One poll of a service. It may share a call among the groups that it is asked about."""

    async def members(self, id: str) -> list[Member]:
        """Everyone in a group. Raises `Gone` if there is no such group, and otherwise only `ChatError`."""
