"""An OpenAI agent whose refunds wait for a person. The model is scripted, so it needs no API key."""

import asyncio
from uuid import uuid4

from agents import Agent, function_tool, set_tracing_disabled
from agents.testing import ScriptedModel, assistant_message, function_call

from sayso import AsyncSayso
from sayso.integrations.openai_agents import SaysoRunner

set_tracing_disabled(True)


@function_tool(needs_approval=True)
def refund(order: int, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} EUR on order {order}."


call = function_call("refund", {"order": 1042, "amount": 120}, call_id="call-1")
model = ScriptedModel([[call], [assistant_message("That is all.")]])
agent = Agent("Support", model=model, tools=[refund])

runner = SaysoRunner(AsyncSayso())
asyncio.run(runner.run(agent, "Refund order 1042.", run_id=uuid4().hex))
print("The model was told:", model.last_call.input[-1]["output"])
