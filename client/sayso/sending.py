"""Queueing a request, and making its ticket."""

from contextlib import nullcontext

from pydantic_core import from_json

from sayso.connection import Connection
from sayso.options import Draft
from sayso.ticket import ANSWERED, AsyncTicket, patience, withdrawn_if_interrupted
from sayso_core.protocol.messages import ticket_id


def superseded(earlier: bytes | None, replace: bool = False) -> bytes | None:
    """The stored answer to an earlier ask under the same id, if the bot will now decide anew."""
    if earlier is None:
        return None
    status = from_json(earlier).get("status")
    return earlier if status == "refused" or (replace and status not in ANSWERED) else None


async def send(connection: Connection, made: Draft, wait: bool = False) -> AsyncTicket:
    """Queue a draft and, with `wait`, await its decision. An interrupt withdraws it unless it has a key."""
    ask, session = made.message.ask, connection.session()
    id, encoded = ticket_id(connection.address.agent, made.message.seed), made.message.encode()
    stale = None
    if ask.key:
        async with patience(session, id, None):
            stale = superseded((await session.read([id]))[0], ask.replace)
    ticket = AsyncTicket(id, connection, made.local, encoded, stale, made.paths)
    async with nullcontext() if ask.key else withdrawn_if_interrupted(ticket):
        async with patience(session, id, None):
            await session.send(encoded)
        if wait:
            await ticket.wait()
    return ticket
