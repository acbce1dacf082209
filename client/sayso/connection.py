"""An agent's way to Sayso: its credential, and its session on each event loop."""

from typing import Any

from sayso import address
from sayso.session import Session, release, session_for
from sayso.transport.contract import Transport
from sayso_core.seals import sealing_key_in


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
        """The key of this agent's seals."""
        return sealing_key_in(self.address.secret) or self.address.secret

    def session(self) -> Session:
        return session_for(self.address, self.new_session)

    def new_session(self) -> Session:
        return Session(open_transport(self.address))

    async def close(self) -> None:
        await release(self._address)
