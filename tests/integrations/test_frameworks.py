"""LangGraph, LangChain, the OpenAI Agents SDK and Pydantic AI, with scripted models."""

import asyncio
import json
import operator
import runpy
import socket
import subprocess
import sys
from contextlib import aclosing
from pathlib import Path
from typing import Annotated, TypedDict

import agents
import pydantic_ai
import pytest
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.language_models.fake_chat_models import GenericFakeChatModel
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import START, StateGraph
from langgraph.types import RetryPolicy, interrupt
from pydantic import AfterValidator, BaseModel, Field, SecretStr
from pydantic_ai.models.function import FunctionModel

from sayso import AsyncSayso, OutcomeUnknown, Sayso, Unavailable
from sayso.integrations.calls import Call
from sayso.integrations.langgraph import SaysoGraph, approval
from sayso.integrations.openai_agents import SaysoRunner
from sayso.integrations.pydantic_ai import SaysoApprovals
from sayso.testing import FakeSayso
from world import ANA, BEN, eventually

THREAD = {"configurable": {"thread_id": "run-1"}}
SMALL = '[gates.refund]\ntiers = [{ field = "amount", below = 50, decide = "approve" }, {}]'


@pytest.fixture(autouse=True)
def offline(monkeypatch):
    agents.set_tracing_disabled(True)
    monkeypatch.setattr(pydantic_ai.models, "ALLOW_MODEL_REQUESTS", False)


@pytest.fixture
def world(slack_world):
    return slack_world


def call(amount, id="call-1", **more):
    return id, {"amount": amount, **more}


async def press(world, button, *words, to=ANA):
    await world.chat.press(await world.chat.message(to, *words), button)


async def edit(world, old, new, name="amount"):
    await world.fill(await world.chat.message(ANA, f"{name}: {old}"), "Edit…", {name: str(new)}, "Save")
    await press(world, "Approve", f"{name}: {new}")


def approve_edited(fake, value, name="amount"):
    fake.edit({name: value})
    fake.approve()


async def outcomes(world):
    await world.settled()
    return [event["outcome"] for event in await world.events(kind="outcome")]


async def stop(task):
    task.cancel()
    await asyncio.wait([task])


class Host:
    """An agent with one gated tool, whose model makes the calls of each turn and then stops."""

    def __init__(self, client, *turns, **options):
        self.client, self.turns, self.options, self.paid = client, turns, options, []

        def refund(amount: Annotated[int, Field(le=1000)], memo: str = "") -> str:
            """Refund."""
            if amount == 13:
                raise RuntimeError("The bank is closed.")
            self.paid.append(amount)
            return "Paid."

        self.refund = refund
        self.build()

    def begin(self):
        """A task that gives all that the model was told. Beginning again replays the run."""
        return asyncio.create_task(self.run())


class Chat(GenericFakeChatModel):
    def bind_tools(self, tools, **settings):
        return self


class Batched(Host):
    mode, review = "batched", True

    def build(self):
        turns = [[{"name": "refund", "id": id, "args": args} for id, args in turn] for turn in self.turns]
        self.agent = create_agent(
            Chat(messages=iter([*(AIMessage("", tool_calls=turn) for turn in turns), AIMessage("End")])),
            [self.refund],
            middleware=[HumanInTheLoopMiddleware({"refund": self.review}, interrupt_mode=self.mode)],
            checkpointer=InMemorySaver(),
        )
        self.graph = SaysoGraph(self.client, self.agent, **self.options)

    async def run(self):
        input = None if self.agent.get_state(THREAD).values else {"messages": ["Go"]}
        result = await self.graph.ainvoke(input, THREAD)
        return " ".join(m.content for m in result["messages"] if isinstance(m, ToolMessage))


class PerCall(Batched):
    mode = "per_call"


class OpenAI(Host):
    def build(self, **tool):
        turns = [[function_call("refund", args, call_id=id) for id, args in turn] for turn in self.turns]
        self.model = ScriptedModel([*turns, [assistant_message("End")]])
        tools = [agents.function_tool(self.refund, needs_approval=True, **tool)]
        self.agent = agents.Agent("Support", model=self.model, tools=tools)

    async def run(self, input="Go", **settings):
        if self.model.calls and input == "Go":
            self.build()
        await SaysoRunner(self.client, **self.options).run(self.agent, input, run_id="run-1", **settings)
        return " ".join(item.get("output", "") for item in self.model.last_call.input)


class Pydantic(Host):
    def build(self):
        def script(messages, info):
            turn = sum(message.kind == "response" for message in messages)
            if turn < len(self.turns):
                parts = [pydantic_ai.ToolCallPart("refund", args, id) for id, args in self.turns[turn]]
            else:
                told = [str(part.content) for m in messages if m.kind == "request" for part in m.parts]
                parts = [pydantic_ai.TextPart(" ".join(told))]
            return pydantic_ai.ModelResponse(parts)

        self.agent = pydantic_ai.Agent(
            FunctionModel(script),
            tools=[pydantic_ai.Tool(self.refund, name="refund", requires_approval=True)],
            capabilities=[SaysoApprovals(self.client, **self.options)],
        )

    async def run(self):
        return (await self.agent.run("Go", conversation_id="run-1")).output


every_host = pytest.mark.parametrize("host", [Batched, PerCall, OpenAI, Pydantic])


@every_host
async def test_of_parallel_calls_only_the_approved_runs_and_guidance_reaches_the_model(world, host):
    agent = host(Sayso(world.url), [call(120), call(75, "call-2")], author=BEN, why=lambda call: call.run)
    task = agent.begin()
    await press(world, "Approve", "Refund", "amount: 75", "run-1", to=BEN)
    await world.settled()
    assert await world.events(kind="claimed") == []
    card = await world.chat.message(BEN, "amount: 120")
    await world.fill(card, "Reply…", {"Your reply": "Offer a voucher."}, "Decline with reply")
    assert "Offer a voucher." in await task
    assert (agent.paid, await outcomes(world)) == ([75], ["done"])
    assert {event["ask"]["gate"] for event in await world.events(kind="asked")} == {"refund"}


@every_host
async def test_a_replay_rejoins_its_card(fake_sayso, host):
    agent = host(fake_sayso, [call(120)])
    first = agent.begin()
    await eventually(lambda: fake_sayso.asked)
    await stop(first)
    fake_sayso.approve()
    assert "Paid." in await agent.run()
    assert agent.paid == [120] and len(fake_sayso.asked) == 1


@every_host
async def test_a_different_call_with_a_repeated_id_inherits_no_yes(fake_sayso, host):
    first, second = host(fake_sayso, [call(120)]), host(fake_sayso, [call(900)])
    task = first.begin()
    await eventually(lambda: fake_sayso.asked)
    await stop(task)
    fake_sayso.approve()
    fake_sayso.decline()
    assert "Not approved" in await second.run() and second.paid == []
    assert [ask.payload["amount"] for ask in fake_sayso.asked] == [120, 900]


@every_host
@pytest.mark.parametrize("together", [False, True])
async def test_an_id_repeated_within_a_run_never_runs_an_unapproved_call(host, together):
    turns = [[call(900), call(20)]] if together else [[call(20)], [call(900)]]
    agent = host(FakeSayso(gates=SMALL.replace(", {}]", "]")), *turns)
    # Some frameworks refuse the repeat themselves.
    await asyncio.gather(agent.run(), return_exceptions=True)
    assert agent.paid in ([[], [20]] if together else [[20]])


@every_host
async def test_edits_reach_the_model_and_the_original_never_runs(fake_sayso, host):
    agent = host(fake_sayso, [call(120)], editable=["amount", "of_another_tool"])
    approve_edited(fake_sayso, 60)
    assert "60" in await agent.run()
    assert (agent.paid, fake_sayso.outcomes) == (([], [None]) if host is OpenAI else ([60], ["done"]))


@every_host
@pytest.mark.parametrize("answer", ["approve", "decline"])
async def test_the_model_is_told_that_the_same_action_has_just_run(fake_sayso, host, answer):
    fake_sayso.approve()
    getattr(fake_sayso, answer)()
    agent = host(fake_sayso, [call(120)], [call(120, "call-2")])
    told = await agent.run()
    if host is OpenAI:
        told = json.dumps(agent.model.last_call.input)
    assert told.count("The same action already ran at") == 1


@every_host
async def test_the_model_is_told_an_approvals_note(fake_sayso, host):
    fake_sayso.approve(note="Tell the customer")
    agent = host(fake_sayso, [call(120)])
    told = await agent.run()
    if host is OpenAI:
        told = json.dumps(agent.model.last_call.input)
    assert agent.paid == [120] and told.count("Tell the customer") == 1


@every_host
async def test_a_tool_that_raises_is_reported_as_failed(host):
    fake = FakeSayso(gates=SMALL)
    await asyncio.gather(host(fake, [call(13)]).run(), return_exceptions=True)
    assert fake.outcomes == ["failed"]


@every_host
async def test_any_error_denies(host, monkeypatch):
    monkeypatch.setattr("sayso.session.RETRIES", ())
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        client = AsyncSayso(f"redis://support:hunter2@127.0.0.1:{unused.getsockname()[1]}", ANA)
        for agent, cause in [
            (host(client, [call(120)]), "reach"),
            (host(client, [call(120, memo="x" * 300_000)]), "256 KiB"),
            (host(client, [call(120)], title=lambda call: int("hunter2")), "title= raised ValueError"),
        ]:
            if cause == "reach" and isinstance(agent, Batched):
                with pytest.raises(Unavailable):
                    await agent.run()
                assert agent.paid == [] and agent.agent.get_state(THREAD).interrupts
                continue
            told = await agent.run()
            assert "approval could not be obtained" in told and cause in told and "hunter2" not in told
            assert agent.paid == []
        await client.close()


def test_a_key_covers_the_run_the_id_the_tool_and_the_arguments_but_no_secret():
    def key(tool="pay", run="r", id="1", **arguments):
        return Call(tool, arguments, run, id).key

    assert len({key(), key(tool="t"), key(run="s"), key(id="2"), key(a=1), key(a=2)}) == 6
    assert key(password="hunter2") == key(password="hunter3")
    assert key(a=1, b=2) == key(b=2, a=1)


def test_a_mistaken_set_up_is_refused_at_once():
    with pytest.raises(TypeError, match="no option key"):
        SaysoRunner(Sayso(), key="one-for-all")
    with pytest.raises(ValueError, match="checkpointer"):
        SaysoGraph(Sayso(), graph_of(a=lambda state: {})).invoke({}, {})


class State(TypedDict):
    log: Annotated[list, operator.add]


def graph_of(retry=None, saver=None, **nodes):
    """These nodes, in parallel."""
    builder = StateGraph(State)
    for name, node in nodes.items():
        builder.add_node(name, node, retry_policy=retry).add_edge(START, name)
    return builder.compile(checkpointer=saver or InMemorySaver())


def paying(amount):
    def node(state):
        with approval("refund", {"amount": amount}) as answer:
            return {"log": [answer.payload["amount"] if answer else answer.message]}

    return node


async def test_three_parallel_interrupts_answered_in_reverse_each_get_their_own_answer(world):
    graph = graph_of(a=paying(101), b=paying(102), c=paying(103))
    driver = SaysoGraph(Sayso(world.url, ANA), graph, editable=["amount"])
    task = asyncio.create_task(asyncio.to_thread(driver.invoke, {"log": []}, THREAD))
    await edit(world, 103, 60)
    await world.fill(
        await world.chat.message(ANA, "amount: 102"), "Reply…", {"Your reply": "Later."}, "Decline with reply"
    )
    await press(world, "Approve", "amount: 101")
    a, b, c = (await task)["log"]
    assert (a, c) == (101, 60) and "Later." in b
    assert await outcomes(world) == ["done", "done"]


async def test_a_yes_or_no_interrupt_gets_a_card_and_an_edit_is_a_no(world):
    def asking(value):
        return lambda state: {"log": [interrupt(value, response_schema=bool)]}

    graph = graph_of(a_draft=asking("Draft it?"), b=asking(["x", "y"]), c=asking({"price": 5}))
    driver = SaysoGraph(world.sayso, graph, editable=["price"])
    task = asyncio.create_task(driver.ainvoke({"log": []}, THREAD))
    await press(world, "Approve", "A draft", "Draft it?")
    await press(world, "Decline", "[x, y]")
    await edit(world, 5, 7, "price")
    assert (await task)["log"] == [True, False, False]
    assert (len(await world.events(kind="asked")), await outcomes(world)) == (3, ["unknown"])


async def test_a_retried_node_cannot_use_its_approval_twice():
    fake = FakeSayso(gates=SMALL)
    paid = []

    async def pay(state):
        with approval("refund", {"amount": 20}) as answer:
            if answer:
                paid.append(20)
                raise ConnectionError
        return {"log": [answer.message]}

    graph = graph_of(RetryPolicy(initial_interval=0, jitter=False), pay=pay)
    assert "Not run again" in (await SaysoGraph(fake, graph).ainvoke({"log": []}, THREAD))["log"][0]
    assert (paid, fake.outcomes) == ([20], ["failed"])


@pytest.mark.parametrize("host", [Batched, PerCall])
async def test_a_tool_that_failed_after_its_approval_is_not_retried(fake_sayso, host):
    agent = host(fake_sayso, [call(13)])
    fake_sayso.approve()
    with pytest.raises(RuntimeError, match="bank"):
        await agent.run()
    with pytest.raises(OutcomeUnknown):
        await agent.run()


async def test_a_node_that_asks_for_something_else_when_resumed_gets_a_no():
    fake = FakeSayso(gates=SMALL)
    amounts = iter([20, 900])
    graph = graph_of(pay=lambda state: paying(next(amounts))(state), odd=paying(object()))
    odd, pay = (await SaysoGraph(fake, graph).ainvoke({"log": []}, THREAD))["log"]
    assert "something else" in pay and "cannot be shown" in odd


async def test_an_interrupt_that_wants_more_than_yes_or_no_is_left_to_the_caller(fake_sayso):
    graph = graph_of(name=lambda state: {"log": [interrupt("Your name?", response_schema=str)]})
    result = await SaysoGraph(fake_sayso, graph).ainvoke({"log": []}, THREAD)
    assert result["__interrupt__"][0].value == "Your name?" and fake_sayso.asked == []


@pytest.mark.parametrize("host", [Batched, PerCall])
async def test_a_stopped_graph_is_resumed_from_the_feed(world, host):
    agent = host(world.sayso, [call(120), call(75, "call-2")])
    assert (await agent.graph.astart({"messages": ["Go"]}, THREAD))["__interrupt__"]
    sayso = Sayso(world.url, ANA)

    def worker():
        graph = SaysoGraph(sayso, agent.agent)
        return [graph.resume({"configurable": {"thread_id": d.run.id}}) for d in sayso.decisions("worker")]

    await press(world, "Approve", "amount: 75")
    assert await asyncio.to_thread(worker) == [None]
    await press(world, "Decline", "amount: 120")
    [result] = await asyncio.to_thread(worker)
    assert result["messages"][-1].content == "End"
    assert await agent.graph.aresume(THREAD) is None
    assert (agent.paid, await outcomes(world)) == ([75], ["done"])


async def test_an_automatic_approval_cannot_outrun_the_checkpoint(world):
    await world.gates(SMALL)
    decided_before_saving = []

    class SlowSaver(InMemorySaver):
        async def aput_writes(self, config, writes, *more, **named):
            if any(channel == "__interrupt__" for channel, _ in writes):
                await world.settled()
                decided_before_saving.append(await world.events(kind="decided"))
            await super().aput_writes(config, writes, *more, **named)

    driver = SaysoGraph(world.sayso, graph_of(saver=SlowSaver(), pay=paying(20)))

    async def worker():
        async with aclosing(world.sayso.decisions("worker", wait=None)) as feed:
            return await driver.aresume({"configurable": {"thread_id": (await anext(feed)).run.id}})

    resumed, started = await asyncio.gather(worker(), driver.astart({"log": []}, THREAD))
    assert (started["log"], resumed["log"], decided_before_saving) == ([], [20], [[]])


@pytest.mark.parametrize("host", [Batched, PerCall])
async def test_the_middlewares_allowed_decisions_hold(fake_sayso, host, monkeypatch):
    monkeypatch.setattr(host, "review", {"allowed_decisions": ["approve", "respond"]})
    with pytest.raises(ValueError, match="allowed_decisions"):
        await host(fake_sayso, [call(120)]).run()
    monkeypatch.setattr(host, "review", {"allowed_decisions": ["approve", "reject"]})
    agent = host(fake_sayso, [call(120)], editable=["amount"])
    approve_edited(fake_sayso, 60)
    assert "amount is now 60" in await agent.run() and agent.paid == []


@pytest.mark.parametrize("host", [Batched, PerCall, Pydantic])
async def test_an_edit_that_the_tool_does_not_accept_runs_nothing(fake_sayso, host):
    agent = host(fake_sayso, [call(120)], editable=["amount"])
    approve_edited(fake_sayso, 5000)
    if host is PerCall:
        with pytest.raises(ValueError, match="1000"):
            await agent.run()
        assert "Not run again" in (await agent.graph.aresume(THREAD))["messages"][-2].content
    else:
        assert "1000" in await agent.run()
    assert agent.paid == [] and fake_sayso.outcomes in (["failed"], ["unknown"])


async def test_a_saved_state_resumed_twice_runs_the_tool_once(fake_sayso):
    agent = OpenAI(fake_sayso, [call(120)])
    saved = (await agents.Runner.run(agent.agent, "Go")).to_state().to_string()
    ended = []

    class Hooks(agents.RunHooks):
        async def on_tool_end(self, context, agent, tool, result):
            ended.append(result)

        async def on_agent_end(self, context, agent, output):
            ended.append(output)

    async def resume():
        agent.agent.model = agent.model = ScriptedModel([[assistant_message("End")]])
        return await agent.run(await agents.RunState.from_string(agent.agent, saved), hooks=Hooks())

    fake_sayso.approve()
    assert "Paid." in await resume()
    assert "already ran" in await resume()
    assert (agent.paid, ended) == ([120], ["Paid.", "End", "End"])


async def test_an_error_that_a_tool_words_for_itself_is_not_taken_for_success():
    fake = FakeSayso(gates=SMALL)
    agent = OpenAI(fake, [call(13)])
    agent.build(failure_error_function=lambda context, error: "Try later.")
    assert "Try later." in await agent.run()
    assert fake.outcomes == ["unknown"]


async def test_the_card_shows_the_defaults_that_the_model_left_out(fake_sayso):
    class Where(BaseModel):
        path: str
        follow_links: bool = True

    def delete(places: list[Where], recursive: bool = True, skip: list[str] = Field(default_factory=list)):  # noqa: B008
        return "Deleted."

    turns = [[function_call("delete", {"places": [{"path": "a"}]}, call_id="1")], [assistant_message("End")]]
    tools = [agents.function_tool(delete, needs_approval=True)]
    fake_sayso.decline()
    await SaysoRunner(fake_sayso).run(
        agents.Agent("Ops", model=ScriptedModel(turns), tools=tools), "Go", run_id="1"
    )
    shown = {"places": [{"path": "a", "follow_links": True}], "recursive": True, "skip": "(not given)"}
    assert fake_sayso.asked[0].payload == shown


async def test_a_streamed_run_carries_on_past_each_answer(fake_sayso):
    agent = OpenAI(fake_sayso, [call(120)], [call(75, "call-2")])
    fake_sayso.approve()
    fake_sayso.decline()
    run = SaysoRunner(fake_sayso).run_streamed(agent.agent, "Go", run_id="run-1")
    told = [e.item.output async for e in run.stream_events() if getattr(e, "name", "") == "tool_output"]
    assert told[0] == "Paid." and "Not approved" in told[1] and run.final_output == "End"
    assert (agent.paid, fake_sayso.outcomes) == ([120], ["done", None])


async def test_a_shell_call_shows_its_commands(fake_sayso):
    ran = []
    shell = {"type": "shell_call", "id": "s", "call_id": "c", "status": "completed"}
    model = ScriptedModel([[shell | {"action": {"commands": ["make clean"]}}], [assistant_message("End")]])
    agent = agents.Agent("Ops", model=model, tools=[agents.ShellTool(ran.append, needs_approval=True)])
    fake_sayso.decline()
    await SaysoRunner(fake_sayso).run(agent, "Go", run_id="run-1")
    assert "make clean" in str(fake_sayso.asked[0].payload)
    assert ran == [] and "Not approved" in json.dumps(model.last_call.input)


async def test_an_edit_to_a_model_keeps_its_secrets_and_the_card_shows_its_defaults(fake_sayso):
    class Payment(BaseModel):
        amount: int
        card: SecretStr
        currency: str = "EUR"

    def refund(payment: Payment):
        agent.paid.append((payment.amount, payment.card.get_secret_value()))

    agent = Pydantic(fake_sayso, [call(120, card="4242-4242")], editable=["payment.amount"])
    agent.refund = refund
    agent.build()
    approve_edited(fake_sayso, 60, "payment.amount")
    await agent.run()
    assert fake_sayso.asked[0].payload == {
        "payment": {"amount": 120, "card": "**********", "currency": "EUR"}
    }
    assert agent.paid == [(60, "4242-4242")]


async def test_an_edit_that_validation_changes_does_not_run(fake_sayso):
    def refund(amount: Annotated[int, AfterValidator(lambda euros: euros * 100)]):
        agent.paid.append(amount)

    agent = Pydantic(fake_sayso, [call(120)], editable=["amount"])
    agent.refund = refund
    agent.build()
    approve_edited(fake_sayso, 6000)
    assert "validation changed" in await agent.run() and agent.paid == []


@pytest.mark.parametrize("name", ["langgraph_agent", "openai_agent", "pydantic_ai_agent"])
async def test_the_example_runs(world, name, monkeypatch, capsys):
    monkeypatch.setenv("SAYSO_URL", world.url)
    monkeypatch.setenv("SAYSO_AUTHOR", ANA)
    path = Path(__file__).parents[2] / "examples" / f"{name}.py"
    await asyncio.gather(asyncio.to_thread(runpy.run_path, path), press(world, "Approve", "amount: 120"))
    assert "The model was told: Refunded 120 EUR on order 1042." in capsys.readouterr().out


def test_importing_sayso_loads_no_framework():
    code = "import sys, sayso.integrations.calls; sayso.Sayso(); print(*sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", code], text=True)
    loaded = {name.partition(".")[0] for name in out.split()}
    assert "sayso" in loaded and not loaded & {"langgraph", "langchain_core", "agents", "pydantic_ai"}
