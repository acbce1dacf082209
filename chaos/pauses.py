"""An operator who pauses and resumes all through the run, and what the log shows of each pause."""

import asyncio
import random
from functools import partial
from typing import Any

from harness.processes import until

from chaos.script import CREDENTIALS
from sayso_bot.transactions import Transactions
from sayso_core.change import Change
from sayso_core.requests.pausing import pause, resume
from sayso_store.store import Store

REASON = "A drill"
LONGEST = 1.0


class Pauser:
    def __init__(self, store: Store, seed: int) -> None:
        self._transactions = Transactions(store)
        self._dice = random.Random(f"{seed}:pauser")

    async def keep_pausing(self, gap: float, enough: asyncio.Event) -> None:
        """Pause everything or one agent, as `sayso pause` does, and resume a moment later."""
        while not enough.is_set():
            await asyncio.sleep(self._dice.uniform(0, 2 * gap))
            stop = partial(pause, by="operator", reason=REASON, agent=self._dice.choice([None, *CREDENTIALS]))
            await until(partial(self._transactions.run, stop), "a pause")
            await asyncio.sleep(self._dice.uniform(0, LONGEST))
            await until(partial(self._transactions.run, _carry_on), "a pause to end")


def _carry_on(change: Change) -> bool:
    resume(change, "operator")
    return True


def mark_pauses(events: list[dict[str, Any]]) -> int:
    """Mark each event that was logged while its agent was paused, and count the pauses."""
    paused: set[str | None] = set()
    for event in events:
        if event["event"] == "paused":
            paused.add(event.get("agent"))
        elif event["event"] == "resumed":
            paused.discard(event.get("agent"))
        elif paused & {None, event.get("agent")}:
            event["in_pause"] = True
    return sum(event["event"] == "paused" for event in events)
