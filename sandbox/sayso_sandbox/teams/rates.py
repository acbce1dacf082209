"""The connector's documented rates."""

from collections import defaultdict, deque

from sayso_sandbox.chat import Call

Windows = tuple[tuple[int, float], ...]
"""So many calls in so many seconds, the largest count last."""

WRITES: Windows = ((7, 1), (8, 2), (60, 30), (1800, 3600))
READS: Windows = tuple((2 * count, seconds) for count, seconds in WRITES)
WHOLE_TENANT: Windows = ((50, 1),)


class Rates:
    def __init__(self) -> None:
        self._tenant: deque[float] = deque()
        self._conversations: defaultdict[tuple[Call, str], deque[float]] = defaultdict(deque)

    def admit(self, call: Call, conversation: str, now: float) -> float:
        """Count the call and return 0, or return the seconds until it would be allowed."""
        budgets = (
            (self._tenant, WHOLE_TENANT),
            (self._conversations[call, conversation], READS if call == "lookup" else WRITES),
        )
        wait = 0.0
        for times, windows in budgets:
            for count, seconds in windows:
                if len(times) >= count:
                    wait = max(wait, times[-count] + seconds - now)
        if not wait:
            for times, windows in budgets:
                times.append(now)
                if len(times) > windows[-1][0]:
                    times.popleft()
        return wait
