"""How messages reach an agent's queue, and answers come back."""

from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from sayso_core.protocol.errors import Unavailable


class Denied(Unavailable):
    """The credential was refused."""


class Transport(Protocol):
    """A way to an agent's queue and answers. Each call makes one attempt, and fails with `Unavailable`."""

    async def send(self, message: bytes) -> None:
        """Queue a message, and return once it is stored."""

    async def read(self, ids: Sequence[str]) -> list[bytes | None]:
        """The stored answer to each id, or None."""

    async def bot_is_running(self) -> bool: ...

    def listen(self) -> AsyncGenerator[bytes | None, None]:
        """None once connected, then for each new answer its id, a space and its JSON."""

    async def close(self) -> None: ...
