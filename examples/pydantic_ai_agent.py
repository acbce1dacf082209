"""A Pydantic AI agent whose refunds wait for a person. The model is scripted, so it needs no API key."""

import asyncio

from pydantic_ai import Agent, ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel

from sayso import AsyncSayso
from sayso.integrations.pydantic_ai import SaysoApprovals


def script(messages, info):
    if len(messages) == 1:
        return ModelResponse([ToolCallPart("refund", {"order": 1042, "amount": 120})])
    return ModelResponse([TextPart(" ".join(str(part.content) for part in messages[-1].parts))])


agent = Agent(FunctionModel(script), capabilities=[SaysoApprovals(AsyncSayso(), editable=["amount"])])


@agent.tool_plain(requires_approval=True)
def refund(order: int, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} EUR on order {order}."


print("The model was told:", asyncio.run(agent.run("Refund order 1042.")).output)
