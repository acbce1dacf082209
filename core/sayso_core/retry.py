"""The one retry scheme, for cards, emails and webhooks alike."""

from typing import NamedTuple


class Retry(NamedTuple):
    """Pauses that double, from `first` up to `longest` seconds."""

    first: float
    longest: float
    tries: int | None = None
    """How many tries to make in all. None never gives up."""

    def pause(self, failures: int) -> float | None:
        """The seconds to wait after this many failed tries, or None if that was the last."""
        if self.tries is not None and failures >= self.tries:
            return None
        return min(self.longest, self.first * 2.0 ** min(max(failures - 1, 0), 40))
