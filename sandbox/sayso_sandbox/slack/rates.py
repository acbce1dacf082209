"""Slack's rate limits, at the figures that it guarantees."""

import math
from collections import defaultdict, deque

CHANNEL_BURST = 5


class Rates:
    def __init__(self) -> None:
        self._recent: defaultdict[str, deque[float]] = defaultdict(deque)
        self._channel_clear_at: dict[str, float] = {}

    def retry_after(self, method: str, per_minute: int, channel: str | None, now: float) -> int:
        """Count the call and return 0, or return the seconds to wait. A `channel` takes one post a second."""
        recent = self._recent[method]
        while recent and now - recent[0] >= 60:
            recent.popleft()
        if len(recent) >= per_minute:
            return math.ceil(recent[0] + 60 - now)
        if channel is not None:
            backlog = max(self._channel_clear_at.get(channel, now) - now, 0)
            if backlog > CHANNEL_BURST - 1:
                return 1
            self._channel_clear_at[channel] = now + backlog + 1
        recent.append(now)
        return 0
