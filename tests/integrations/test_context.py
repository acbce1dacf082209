"""What each host knows about a call beyond its arguments reaches the request."""

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic_ai import Agent, ApprovalRequired, RunContext
from pydantic_ai.models.test import TestModel as CallsEveryTool

from sayso.integrations.claude import Hook
from sayso.integrations.langgraph import SaysoGraph
from sayso.integrations.mcp.tools import SERVER_INFO, Tools
from sayso.integrations.pydantic_ai import SaysoApprovals


class Chat(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


async def test_the_hook_gives_its_folder_and_an_mcp_tool_s_server(fake_sayso):
    fake_sayso.approve()
    call = {"tool_name": "mcp__git_hub__merge", "tool_input": {}, "tool_use_id": "1", "session_id": "s"}
    await Hook(fake_sayso)({"hook_event_name": "PreToolUse", "cwd": "/srv/prod"} | call)
    assert fake_sayso.asked[0].place() == ["/srv/prod", "git_hub"]


@pytest.mark.parametrize(
    "result", [{"serverInfo": {"name": "shop"}}, {"_meta": {SERVER_INFO: {"name": "shop"}}}]
)
def test_an_mcp_server_keeps_the_first_name_that_it_gives(result):
    tools = Tools()
    for each in (None, {"serverInfo": {"name": 1}}, result, {"serverInfo": {"name": "bank"}}):
        tools.introduced(each)
    assert tools.server == "shop"


@pytest.mark.parametrize(
    ("config", "why"),
    [
        ({}, None),
        ({"description": "It locks them out."}, "It locks them out."),
        ({"description": lambda call, *_: f"Sets {call['args']['password']}."}, "Sets [hidden]."),
    ],
)
async def test_langchain_s_description_is_the_reason_without_the_secrets_in_it(fake_sayso, config, why):
    def reset(password: str) -> str:
        """Reset."""
        return "Done"

    turns = [AIMessage("", tool_calls=[{"name": "reset", "id": "1", "args": {"password": "hunter2"}}]), "End"]
    review = HumanInTheLoopMiddleware({"reset": {"allowed_decisions": ["approve", "reject"]} | config})
    model = Chat(messages=iter(turns), disable_streaming=True)
    agent = create_agent(model, [reset], middleware=[review], checkpointer=InMemorySaver())
    fake_sayso.approve()
    await SaysoGraph(fake_sayso, agent).ainvoke({"messages": ["Go"]}, {"configurable": {"thread_id": "1"}})
    assert fake_sayso.asked[0].why == why


async def test_a_pydantic_ai_tool_s_reason_is_the_reason(fake_sayso):
    def wipe(context: RunContext) -> str:
        if not context.tool_call_approved:
            raise ApprovalRequired(metadata={"reason": "The folder is protected."})
        return "Done"

    fake_sayso.approve()
    await Agent(CallsEveryTool(), tools=[wipe], capabilities=[SaysoApprovals(fake_sayso)]).run("Go")
    assert fake_sayso.asked[0].why == "The folder is protected."
