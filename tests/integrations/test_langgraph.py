"""One approval runs one action, whatever LangGraph retries, replays or runs in parallel."""

import asyncio
import operator
from contextlib import suppress
from typing import Annotated, TypedDict

import pytest
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware, ToolRetryMiddleware, after_model
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langchain_core.tools import tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

from sayso import OutcomeUnknown, Unavailable
from sayso.integrations.langgraph import SaysoGraph, approval
from sayso.testing.memory import MemoryBot

THREAD = {"configurable": {"thread_id": "run-1"}}
GO = {"messages": ["Go"]}
RETRY = RetryPolicy(initial_interval=0, jitter=False)
both_modes = pytest.mark.parametrize("mode", ["batched", "per_call"])


class Chat(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


class State(TypedDict):
    log: Annotated[list, operator.add]


class Bank:
    """It pays, and then the connection may drop."""

    def __init__(self, drops=True):
        self.paid = []

        def refund(amount: int) -> str:
            """Refund."""
            self.paid.append(amount)
            if drops:
                raise ConnectionError
            return "Paid."

        self.refund = refund


def calling(*amounts, name="refund"):
    calls = [{"name": name, "id": f"call-{n}", "args": {"amount": a}} for n, a in enumerate(amounts)]
    return AIMessage("", tool_calls=calls)


def agent(bank, *middleware, turns=None, **settings):
    model = Chat(messages=iter(turns or [calling(120), AIMessage("End")]), disable_streaming=True)
    return create_agent(model, [bank.refund], middleware=middleware, **settings)


def review(mode="batched"):
    return HumanInTheLoopMiddleware({"refund": True}, interrupt_mode=mode)


def chain(*nodes, state=State, retry=None, saved=True):
    builder, last = StateGraph(state), START
    for number, node in enumerate(nodes):
        builder.add_node(f"step{number}", node, retry_policy=retry).add_edge(last, last := f"step{number}")
    return builder.compile(InMemorySaver() if saved else None)


def told(result):
    return [message.content for message in result["messages"] if isinstance(message, ToolMessage)]


def inbox(**allowed):
    config = {"allow_accept": True, "allow_edit": True, "allow_respond": True, "allow_ignore": True}
    return [{"action_request": {"action": "refund", "args": {"amount": 120}}, "config": config | allowed}]


@pytest.fixture(params=["blocking", "async"])
def invoke(request, fake_sayso):
    def run(graph, input, config=THREAD, **options):
        driver = SaysoGraph(fake_sayso, graph, **options)
        blocking = request.param == "blocking"
        return driver.invoke(input, config) if blocking else asyncio.run(driver.ainvoke(input, config))

    return run


@pytest.fixture
def agreeing(fake_sayso, monkeypatch):
    """The fake, with a reviewer who approves whatever is asked."""
    submit = fake_sayso.aio.submit

    async def approved(*args, **options):
        before, ticket = len(fake_sayso.asked), await submit(*args, **options)
        if len(fake_sayso.asked) > before:
            fake_sayso.approve()
        return ticket

    monkeypatch.setattr(fake_sayso.aio, "submit", approved)
    return fake_sayso


@both_modes
def test_the_retry_middleware_cannot_repeat_an_approved_tool(invoke, agreeing, mode):
    bank, retry = Bank(), ToolRetryMiddleware(initial_delay=0)
    [said] = told(invoke(agent(bank, review(mode), retry, checkpointer=InMemorySaver()), GO))
    assert (bank.paid, agreeing.outcomes) == ([120], ["failed"]) and "Not run again" in said


@both_modes
def test_the_wrapped_graph_does_not_replay_an_approval_by_itself(invoke, agreeing, mode):
    bank = Bank()
    graph = agent(bank, review(mode), checkpointer=InMemorySaver(), turns=[calling(120), AIMessage("End")])
    graph.invoke(GO, THREAD)
    assert "__interrupt__" in graph.invoke(None, THREAD)
    with pytest.raises(ConnectionError):
        invoke(graph, None)
    with pytest.raises(OutcomeUnknown):
        graph.invoke(None, THREAD | {"callbacks": []})
    with pytest.raises(OutcomeUnknown):
        asyncio.run(graph.ainvoke(None, THREAD))
    assert bank.paid == [120] and graph.invoke(GO, THREAD)["messages"][-1].content == "End"


def test_a_retry_that_would_replay_the_first_approval_is_refused(invoke, agreeing):
    bank, retry = Bank(), ToolRetryMiddleware(initial_delay=0)
    with pytest.raises(OutcomeUnknown, match="before any middleware that retries"):
        invoke(agent(bank, retry, review("per_call"), checkpointer=InMemorySaver()), GO)
    assert (bank.paid, len(agreeing.asked)) == ([120], 1)


@both_modes
@pytest.mark.parametrize("nest", ["node", "hidden", "retried", "beside other middleware"])
def test_a_tool_in_a_subgraph_is_not_repeated(invoke, agreeing, mode, nest):
    bank = Bank()
    others = [after_model(lambda state, runtime: None, name="Note")] if "other" in nest else []
    inner = {"agent": agent(bank, *others, review(mode))}
    node = (lambda state: inner["agent"].invoke(state)) if nest == "hidden" else inner["agent"]
    graph = chain(node, state=MessagesState, retry=RETRY if nest == "retried" else None)
    with suppress(ConnectionError):
        invoke(graph, GO)
    with suppress(OutcomeUnknown):
        invoke(graph, None)
    assert (bank.paid, agreeing.outcomes) == ([120], ["failed"])


@both_modes
def test_a_model_that_fails_after_the_tool_can_be_retried(invoke, agreeing, mode):
    class Flaky:
        turns = iter([calling(120), None, AIMessage("End")])

        def __iter__(self):
            return self

        def __next__(self):
            return next(self.turns) or 1 / 0

    bank = Bank(drops=False)
    graph = chain(agent(bank, review(mode), turns=Flaky()), state=MessagesState)
    with pytest.raises(ZeroDivisionError):
        invoke(graph, GO)
    assert told(invoke(graph, None)) == ["Paid."] and bank.paid == [120]


@both_modes
def test_an_approved_tool_may_be_an_agent_that_asks_in_turn(invoke, agreeing, mode):
    bank = Bank(drops=False)
    inner = agent(bank, review(mode), turns=[calling(60), "End"])

    class Helper:
        @staticmethod
        def refund(amount: int) -> str:
            """Delegate."""
            return told(inner.invoke(GO))[0]

    assert told(invoke(agent(Helper, review(mode), checkpointer=InMemorySaver()), GO)) == ["Paid."]
    assert (bank.paid, len(agreeing.asked)) == ([60], 2)


@both_modes
def test_going_back_to_an_earlier_checkpoint_reuses_no_approval(invoke, fake_sayso, mode):
    bank = Bank(drops=False)
    graph = agent(bank, review(mode), turns=[calling(120), *["End"] * 9], checkpointer=InMemorySaver())
    fake_sayso.approve()
    invoke(graph, GO)
    for state in list(graph.get_state_history(THREAD)):
        with suppress(OutcomeUnknown):
            SaysoGraph(fake_sayso, graph).start(None, state.config)
    assert bank.paid == [120]


ASKS = {
    "bool": lambda: interrupt("Pay?", response_schema=bool),
    "inbox": lambda: interrupt(inbox())[0]["type"] == "accept",
}


@pytest.mark.parametrize("ask", ASKS.values(), ids=ASKS)
@pytest.mark.parametrize("where", ["same node", "next node"])
def test_the_action_after_a_bare_yes_is_not_retried(invoke, agreeing, ask, where):
    bank = Bank()
    if where == "same node":
        graph = chain(lambda state: ask() and bank.refund(120), retry=RETRY)
    else:
        graph = chain(lambda state: {"log": [ask()]}, lambda state: bank.refund(120), retry=RETRY)
    for input in ({"log": []}, None):
        with pytest.raises(OutcomeUnknown, match=r"approval\("):
            invoke(graph, input)
    assert bank.paid == [120]


def test_later_nodes_are_retried_as_usual(invoke, agreeing):
    bank = Bank()
    graph = chain(
        lambda state: {"log": [ASKS["bool"]()]}, lambda state: {}, lambda state: bank.refund(1), retry=RETRY
    )
    with pytest.raises(ConnectionError):
        invoke(graph, {"log": []})
    assert bank.paid == [1, 1, 1]


@pytest.mark.parametrize("ask", ASKS.values(), ids=ASKS)
@pytest.mark.parametrize("nested", [False, True])
def test_a_second_interrupt_cannot_repeat_the_first_action(invoke, agreeing, ask, nested):
    bank = Bank(drops=False)

    def pay(state):
        for amount in (1, 2):
            if ask():
                bank.refund(amount)

    graph = chain(chain(pay, saved=False) if nested else pay)
    for input in ({"log": []}, None, Command(resume=True)):
        with pytest.raises(OutcomeUnknown, match="node of its own"):
            invoke(graph, input)
    assert (bank.paid, len(agreeing.asked)) == ([1], 1)


@pytest.mark.parametrize(
    "value", ["Go on? yes or no", {"draft": "Hi"}, [], inbox(allow_accept=False), {"type": "tool_approval"}]
)
def test_an_interrupt_of_unknown_shape_is_left_to_the_caller(invoke, agreeing, value):
    graph = chain(lambda state: {"log": [interrupt(value)]})
    assert invoke(graph, {"log": []})["__interrupt__"][0].value == value
    assert invoke(graph, Command(resume="no"))["log"] == ["no"] and agreeing.asked == []


def test_known_interrupts_are_answered_beside_the_callers_own(invoke, agreeing):
    builder = StateGraph(State)
    builder.add_node("name", lambda state: {"log": [interrupt("Name?")]}).add_edge(START, "name")
    builder.add_node("pay", lambda state: {"log": [ASKS["bool"]()]}).add_edge(START, "pay")
    graph = builder.compile(InMemorySaver())
    [left] = invoke(graph, {"log": []})["__interrupt__"]
    assert invoke(graph, Command(resume={left.id: "Ana"}))["log"] == ["Ana", True]


def test_an_agent_inbox_interrupt_gets_the_inboxs_answers(invoke, fake_sayso):
    def answer(**allowed):
        graph = chain(lambda state: {"log": interrupt(inbox(**allowed))})
        return invoke(graph, {"log": []}, editable=["amount"])["log"][0]

    fake_sayso.approve()
    assert answer() == {"type": "accept", "args": None}
    fake_sayso.edit({"amount": 60})
    fake_sayso.approve()
    assert answer() == {"type": "edit", "args": {"action": "refund", "args": {"amount": 60}}}
    fake_sayso.decline("Offer a voucher.")
    assert (said := answer())["type"] == "response" and "voucher" in said["args"]
    fake_sayso.decline()
    assert answer(allow_respond=False) == {"type": "ignore", "args": None}


@pytest.mark.parametrize("blocking", [True, False])
def test_the_tools_of_one_node_ask_together_and_each_gets_its_own_answer(fake_sayso, blocking):
    bank = Bank(drops=False)

    @tool
    def refund(amount: int) -> str:
        """Refund."""
        with approval("refund", {"amount": amount}) as answer:
            return bank.refund(**answer.payload) if answer else answer.message

    graph = chain(ToolNode([refund]), state=MessagesState)
    first, later = SaysoGraph(fake_sayso, graph), SaysoGraph(fake_sayso, graph)
    input = {"messages": [calling(*[1, 2] * 20, 3)]}
    first.start(input, THREAD) if blocking else asyncio.run(first.astart(input, THREAD))
    amounts = [ask.payload["amount"] for ask in fake_sayso.asked]
    assert sorted(amounts) == [1] * 20 + [2] * 20 + [3]
    for amount in amounts:
        fake_sayso.decline() if amount == 3 else fake_sayso.approve()
    *paid, declined = told(later.resume(THREAD) if blocking else asyncio.run(later.aresume(THREAD)))
    assert (paid, sorted(bank.paid)) == (["Paid."] * 40, [1] * 20 + [2] * 20) and "Not approved" in declined


@both_modes
@pytest.mark.parametrize("lost", [b'"submit"', b'"claim"'])
def test_an_outage_leaves_the_thread_paused(fake_sayso, monkeypatch, mode, lost):
    bank, send = Bank(drops=False), MemoryBot.send
    graph = SaysoGraph(fake_sayso, agent(bank, review(mode), checkpointer=InMemorySaver()))
    graph.start(GO, THREAD)
    fake_sayso.approve()

    async def down(bot, message):
        if lost in message:
            raise Unavailable("Sayso cannot be reached.")
        await send(bot, message)

    with monkeypatch.context() as patch, pytest.raises(Unavailable):
        patch.setattr("sayso.session.RETRIES", ())
        patch.setattr("sayso.session.INSIST", 0)
        patch.setattr(MemoryBot, "send", down)
        graph.resume(THREAD)
    assert told(graph.resume(THREAD)) == ["Paid."] and bank.paid == [120]


@pytest.mark.parametrize("blocking", [True, False])
async def test_a_stream_carries_on_past_the_approval(agreeing, blocking):
    bank = Bank(drops=False)
    graph = SaysoGraph(agreeing, agent(bank, review(), checkpointer=InMemorySaver()))
    if blocking:
        chunks = list(graph.stream(GO, THREAD, stream_mode="updates"))
    else:
        chunks = [chunk async for chunk in graph.astream(GO, THREAD, stream_mode="updates")]
    nodes = [node for chunk in chunks for node in chunk if "." not in node]
    assert (nodes, agreeing.outcomes) == (["model", "__interrupt__", "tools", "model"], ["done"])


def test_a_stream_that_is_dropped_still_reports_the_outcome(agreeing):
    graph = SaysoGraph(agreeing, agent(Bank(drops=False), review(), checkpointer=InMemorySaver()))
    stream = graph.stream(GO, THREAD, stream_mode="updates")
    next(chunk for chunk in stream if "tools" in chunk)
    stream.close()
    assert agreeing.outcomes == ["done"]
