"""Progress notifications, which keep a host waiting while a person decides."""

import asyncio
from decimal import Decimal

from sayso.integrations.mcp.lines import Message, Writer, encode, id_of

METHOD = "notifications/progress"
EVERY = 4.0
"""The seconds between two notifications. Some hosts wait only five."""


class Progress:
    """Counts up for each waiting call. Progress may only rise, so the server's own continues the count."""

    def __init__(self, host: Writer) -> None:
        self._host = host
        self._counting: dict[str | int, asyncio.Task[None]] = {}
        self._sent: dict[str | int | None, int] = {}

    def start(self, request: Message) -> None:
        """Begin notifying, if the host asked for progress."""
        if (token := _token(request)) is not None:
            self._counting[request["id"]] = asyncio.create_task(self._count(token))

    def stop(self, request: Message) -> None:
        if counting := self._counting.pop(request["id"], None):
            counting.cancel()

    def forget(self, request: Message) -> None:
        """Drop the count of a call that has ended."""
        self._sent.pop(_token(request), None)

    def continue_count(self, notification: Message) -> bool:
        """Move the server's progress past ours. True if that changed it."""
        params = notification.get("params")
        if not (isinstance(params, dict) and (sent := self._sent.get(id_of(params, "progressToken")))):
            return False
        for name in ("progress", "total"):
            if isinstance(params.get(name), int | Decimal):
                params[name] += sent
        return True

    async def _count(self, token: str | int) -> None:
        while True:
            count = self._sent.get(token, 0)
            self._sent[token] = count + 1
            params = {"progressToken": token, "progress": count, "message": "Waiting for approval"}
            line = encode({"jsonrpc": "2.0", "method": METHOD, "params": params})
            # A write that is cut short would let the next one into the middle of its line.
            await asyncio.shield(self._host.write(line))
            await asyncio.sleep(EVERY)


def _token(request: Message) -> str | int | None:
    return id_of(request["params"].get("_meta"), "progressToken")
