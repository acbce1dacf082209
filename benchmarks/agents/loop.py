"""The closed loop that every product's agents run. All processes share the monotonic clock."""

import asyncio
import time
from abc import ABC, abstractmethod

from benchmarks import company

MOST_TRIPS = 5000
"""The most requests that one agent makes in one loop."""

Times = dict[str, tuple[float, float]]
"""When each request was asked and answered, by its mark."""


class Agents(ABC):
    @abstractmethod
    async def approved(self, agent: int, title: str, order: int) -> bool:
        """Ask this agent's reviewer about a refund, and wait."""

    async def loop(self, agents: int, seconds: float) -> Times:
        times: Times = {}
        end = time.monotonic() + seconds

        async def work(agent: int) -> None:
            for order in range(MOST_TRIPS):
                mark, asked = company.mint("trip"), time.monotonic()
                if not await self.approved(agent, f"Refund {mark}", order):
                    raise RuntimeError(f"{mark} was not approved.")
                times[mark] = asked, time.monotonic()
                if times[mark][1] > end:
                    return

        await asyncio.gather(*map(work, range(agents)))
        return times
