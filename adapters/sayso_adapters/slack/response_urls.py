"""The response URLs of recent clicks, through which a message is redrawn outside Slack's rate limits.

Each carries its own authority, so it stays in the memory of the process that got the click.
"""

import time
from collections import OrderedDict
from dataclasses import dataclass, field

from sayso_core.outbox.owed import Ref

# Slack allows five uses in 30 minutes. One is left for a notice in answer to the click.
USES, SECONDS = 4, 29 * 60
MOST = 10_000


@dataclass(slots=True)
class _Url:
    url: str = field(repr=False)
    ends: float
    uses: int = USES


class ResponseUrls:
    """The URL of the latest click on each message."""

    def __init__(self) -> None:
        self._urls: OrderedDict[Ref, _Url] = OrderedDict()

    def keep(self, message: Ref, url: str) -> None:
        self._urls[message] = _Url(url, time.monotonic() + SECONDS)
        self._urls.move_to_end(message)
        if len(self._urls) > MOST:
            self._urls.popitem(last=False)

    def has(self, message: Ref) -> bool:
        """Whether the next `take` will give a URL. Forgets one that is too old."""
        if (kept := self._urls.get(message)) and kept.ends < time.monotonic():
            del self._urls[message]
        return message in self._urls

    def take(self, message: Ref) -> str | None:
        """The message's URL, for one use."""
        if (kept := self._urls.get(message)) is None:
            return None
        kept.uses -= 1
        if not kept.uses:
            del self._urls[message]
        return kept.url

    def forget(self, message: Ref) -> None:
        self._urls.pop(message, None)
