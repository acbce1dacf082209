"""awaithumans' agents."""

import asyncio

from awaithumans import await_human
from pydantic import BaseModel

from benchmarks import company
from benchmarks.agents.loop import Agents
from benchmarks.orders import obey


class Refund(BaseModel):
    order: int
    amount: str
    currency: str


class Answer(BaseModel):
    approved: bool


class AwaitingAgents(Agents):
    async def open(self, url: str, token: str) -> None:
        self._url, self._token = url, token

    async def approved(self, agent: int, title: str, order: int) -> bool:
        answer = await await_human(
            task=title,
            payload_schema=Refund,
            payload=Refund(**company.refund(order)),
            response_schema=Answer,
            timeout_seconds=300,
            notify=[f"slack:@{company.slack_id(agent)}"],
            server_url=self._url,
            api_key=self._token,
        )
        return answer.approved is True


if __name__ == "__main__":
    asyncio.run(obey(AwaitingAgents()))
