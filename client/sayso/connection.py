"""An agent's way to Sayso: its credential, and its session on each event loop."""

import asyncio
import os
from collections.abc import Callable, Hashable
from typing import Any

from sayso import address
from sayso.session import Session
from sayso.transport.contract import Transport


def open_transport(found: address.Address) -> Transport:
    # Imported here, so that a program pays only for the library that it uses.
    if found.url.startswith("http"):
        from sayso.transport.over_http import HttpTransport

        return HttpTransport(found)
    from sayso.transport.over_redis import RedisTransport

    return RedisTransport(found.url, found.agent)


class Connection:
    """What a client shares with its tickets and batches. Nothing connects until a session is wanted."""

    def __init__(self, url: str | None) -> None:
        self._explicit = bool(url)
        self._address = address.parse(url) if url else address.from_environment()

    def __getstate__(self) -> dict[str, Any]:
        """A pickle holds the credential only where the other process could not find it by itself."""
        return vars(self) | {"_address": self._address if self._explicit else None}

    @property
    def address(self) -> address.Address:
        self._address = self._address or address.from_environment() or address.local()
        return self._address

    def secret(self) -> str:
        return self.address.secret

    def session(self) -> Session:
        return session_for(self.address, self.new_session)

    def new_session(self) -> Session:
        return Session(open_transport(self.address))

    async def close(self) -> None:
        await release(self._address)


_sessions: dict[tuple[asyncio.AbstractEventLoop, Hashable], Session] = {}
_inherited: list[object] = []


def session_for(name: Hashable, start: Callable[[], Session]) -> Session:
    """The running loop's session for a credential. Clients share it until the loop cancels its tasks."""
    key = (asyncio.get_running_loop(), name)
    session = _sessions.get(key)
    if session is None or session.task.cancelling() or session.task.done():
        # A loop that was closed by hand never ended its session. Letting go of that frees its sockets.
        for ended in [other for other in list(_sessions) if other[0].is_closed()]:
            _sessions.pop(ended, None)
        session = _sessions[key] = start()
        session.task.add_done_callback(lambda _: _sessions.get(key) is session and _sessions.pop(key))
    return session


async def release(name: Hashable) -> None:
    """End the session, unless another client is using it."""
    if session := _sessions.get((asyncio.get_running_loop(), name)):
        await session.close_if_idle()


def _after_fork() -> None:
    # The sockets are the parent's. They are kept, unused, because closing them would disturb it.
    _inherited.extend(_sessions.values())
    _sessions.clear()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_after_fork)
