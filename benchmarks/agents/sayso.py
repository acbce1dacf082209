"""Sayso's agents, on the plain asyncio loop that the peers' agents have too."""

import asyncio
import itertools
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from benchmarks import company
from benchmarks.agents.loop import MOST_TRIPS, Agents, Times
from benchmarks.orders import obey
from sayso import AsyncSayso, Sayso
from sayso.ticket import AsyncTicket


class SaysoAgents(Agents):
    async def open(self, url: str, client: str) -> None:
        self._client, self._sayso, self._blocking = client, AsyncSayso(url), Sayso(url)
        self._waiting: dict[str, asyncio.Task[float]] = {}
        self._turn = itertools.count()

        @self._sayso.gate(
            "refund", title=lambda title: title, author=lambda author: author, omit=["title", "author"]
        )
        async def refund(title: str, author: str, order: int, amount: str, currency: str) -> int:
            return order

        self._refund = refund

    async def approved(self, agent: int, title: str, order: int) -> bool:
        author, payload = company.email(agent), company.refund(order)
        if self._client == "gate":
            return await self._refund(title, author, **payload) == order
        decision = await self._sayso.ask(title, payload, author=author)
        return decision.reviewer == author and decision.payload == payload

    async def loop(self, agents: int, seconds: float) -> Times:
        if self._client != "blocking":
            return await super().loop(agents, seconds)
        times: Times = {}
        end = time.monotonic() + seconds

        def work(agent: int) -> None:
            author = company.email(agent)
            for order in range(MOST_TRIPS):
                mark, payload, asked = company.mint("trip"), company.refund(order), time.monotonic()
                decision = self._blocking.ask(f"Refund {mark}", payload, author=author)
                if decision.reviewer != author or decision.payload != payload:
                    raise RuntimeError(f"{mark} was not approved.")
                times[mark] = asked, time.monotonic()
                if times[mark][1] > end:
                    return

        with ThreadPoolExecutor(agents) as threads:
            list(threads.map(work, range(agents)))
        return times

    async def hold(self, count: int, people: int, size: int = 0, wait: bool = False) -> list[str]:
        """Submit to each person in turn. `size` is the payload's bytes; `wait` waits on each ticket."""
        marks = [company.mint("held") for _ in range(count)]
        body = company.prose(size)

        async def submit(some: list[str]) -> None:
            for mark in some:
                order = next(self._turn)
                payload = {"body": f"{order} {body}"[: size - 11]} if size else company.refund(order)
                ticket = await self._sayso.submit(
                    f"Refund {mark}", payload, author=company.email(order % people)
                )
                if wait:
                    self._waiting[mark] = asyncio.create_task(_approval(ticket))

        await asyncio.gather(*(submit(marks[start::50]) for start in range(50)))
        return marks

    async def spread(self, urls: list[str], count: int, people: int) -> list[str]:
        """Submit to each person in turn, three each from each agent so that all get cards, and wait."""
        agents, marks = list(map(AsyncSayso, urls)), [company.mint("trip") for _ in range(count)]

        async def submit(order: int, mark: str) -> None:
            agent, author = agents[order // (3 * people)], company.email(order % people)
            ticket = await agent.submit(f"Refund {mark}", company.refund(order), author=author)
            self._waiting[mark] = asyncio.create_task(_approval(ticket))

        await asyncio.gather(*itertools.starmap(submit, enumerate(marks)))
        return marks

    async def answered(self, marks: list[str]) -> list[float]:
        return [await self._waiting.pop(mark) for mark in marks]

    async def large(self, shape: str, size: int) -> tuple[str, float]:
        """Submit one large thing. Returns its mark, and when it was asked."""
        mark, author = company.mint("held"), company.email(0)
        content: Any = company.emails(size if shape == "batch" else 0)
        if shape == "text":
            content = {"body": company.prose(size * 1024 - 16)}
        elif shape == "rows":
            content = {"rows": [{"sku": f"A{n:07}", "count": 1000 + n % 7} for n in range(size * 32 - 1)]}
        asked = time.monotonic()
        await (self._sayso.batch if shape == "batch" else self._sayso.submit)(mark, content, author=author)
        return mark, asked


async def _approval(ticket: AsyncTicket) -> float:
    if not await ticket.wait():
        raise RuntimeError(f"{ticket.id} was not approved.")
    return time.monotonic()


if __name__ == "__main__":
    asyncio.run(obey(SaysoAgents()))
