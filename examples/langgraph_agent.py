"""A LangChain agent whose refunds wait for a person. The model is scripted, so it needs no API key."""

from uuid import uuid4

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver

from sayso import Sayso
from sayso.integrations.langgraph import SaysoGraph


def refund(order: int, amount: int) -> str:
    """Refund an order."""
    return f"Refunded {amount} EUR on order {order}."


class ScriptedModel(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


call = {"name": "refund", "args": {"order": 1042, "amount": 120}, "id": "call-1"}
agent = create_agent(
    ScriptedModel(messages=iter([AIMessage("", tool_calls=[call]), AIMessage("That is all.")])),
    tools=[refund],
    middleware=[HumanInTheLoopMiddleware({"refund": True})],
    checkpointer=InMemorySaver(),
)

graph = SaysoGraph(Sayso(), agent, editable=["amount"])
result = graph.invoke({"messages": ["Refund order 1042."]}, {"configurable": {"thread_id": uuid4().hex}})
print("The model was told:", result["messages"][-2].content)
