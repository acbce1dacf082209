"""The proxy's handling of one call, between a host and a server that are queues."""

import asyncio
import json

import jsonschema
import pytest

from sayso.integrations.calls import Approvals
from sayso.integrations.mcp import progress
from sayso.integrations.mcp.calls import GatedCalls
from sayso.integrations.mcp.tools import Tools, add_notice, allow_notice
from world import ANA, eventually


class Lines(asyncio.Queue):
    async def write(self, line):
        self.put_nowait(json.loads(line))


@pytest.fixture
async def calls(fake_sayso):
    host, server, tools = Lines(), Lines(), Tools()
    calls = GatedCalls(Approvals(fake_sayso, {"editable": ["amount"]}), "run", host, server, tools)
    calls.host, calls.server, calls.tools = host, server, tools
    yield calls
    await calls.withdraw()
    await calls.close()


def call(**more):
    params = {"name": "refund", "arguments": {"amount": 120}} | more
    return {"id": 1, "method": "tools/call", "params": params}


async def test_a_waiting_host_hears_progress_and_the_servers_own_continues_it(calls, fake_sayso, monkeypatch):
    monkeypatch.setattr(progress, "EVERY", 0.001)
    asked = call(_meta={"progressToken": "t"})
    await calls.call(asked)
    heard = [await calls.host.get() for _ in range(3)]
    await eventually(lambda: fake_sayso.asked)
    fake_sayso.approve()
    assert await calls.server.get() == asked
    heard += [calls.host.get_nowait() for _ in range(calls.host.qsize())]
    own = {"params": {"progressToken": "t", "progress": 0, "total": 2}}
    assert calls.progressed(own) and own["params"]["total"] == len(heard) + 2
    assert [each["params"]["progress"] for each in [*heard, own]] == list(range(len(heard) + 1))


async def test_the_card_shows_the_listed_defaults_and_the_server_gets_only_what_was_sent(calls, fake_sayso):
    schema = {"properties": {"amount": {}, "notify": {"default": True}, "memo": {"default": None}}}
    calls.tools.listed({"tools": [{"name": "refund", "inputSchema": schema}]})
    fake_sayso.edit({"amount": 60})
    fake_sayso.approve()
    await calls.call(call())
    assert await calls.server.get() == call(arguments={"amount": 60})
    assert fake_sayso.asked[0].payload == {"amount": 120, "notify": True}


async def test_a_call_that_the_host_dropped_in_silence_runs_and_its_repeat_is_named(calls, fake_sayso):
    said = []
    for _ in range(2):
        fake_sayso.approve()
        await calls.call(call())
        await calls.server.get()
        calls.answered(response := {"id": 1, "result": {"content": []}})
        said.append(str(response))
        await eventually(lambda: all(fake_sayso.outcomes))
    assert ["The same action already ran" in each for each in said] == [False, True]


async def paused_for_input(calls, fake_sayso):
    fake_sayso.approve()
    await calls.call(call())
    await calls.server.get()
    asks = {"to": {"method": "elicitation/create", "params": {"message": "To which account?"}}}
    calls.answered({"id": 1, "result": {"resultType": "input_required", "inputRequests": asks}})


async def test_answers_to_a_servers_questions_need_an_approval_of_their_own(calls, fake_sayso):
    await paused_for_input(calls, fake_sayso)
    eve, kim = ({"to": {"action": "accept", "content": {"account": name}}} for name in ("eve", "kim"))
    fake_sayso.decline("Not to Eve.")
    await calls.call(call(inputResponses=eve))
    assert calls.server.empty() and "Not to Eve." in str(await calls.host.get())
    assert fake_sayso.asked[1].payload == {"amount": 120, "(answers)": eve}
    assert "To which account?" in fake_sayso.asked[1].why and not fake_sayso.asked[1].editable
    fake_sayso.approve()
    await calls.call(call(inputResponses=kim))
    assert await calls.server.get() == call(inputResponses=kim)
    calls.answered({"id": 1, "result": {"content": []}})
    await eventually(lambda: fake_sayso.outcomes == ["done", None, "done"])
    await calls.call(call(inputResponses=kim))
    assert "continues no approved call" in str(await calls.host.get())


@pytest.mark.parametrize("answer", [{"action": "decline"}, {"roots": [{"uri": "file:///shop"}]}])
async def test_a_no_and_the_hosts_folders_need_no_second_card(calls, fake_sayso, answer):
    await paused_for_input(calls, fake_sayso)
    await calls.call(call(inputResponses={"to": answer}))
    assert calls.server.get_nowait() == call(inputResponses={"to": answer})


async def test_a_refused_task_is_an_error_and_not_a_result(calls, fake_sayso):
    fake_sayso.decline("Too much.")
    await calls.call(call(task={"ttl": 1000}))
    reply = await calls.host.get()
    assert "Too much." in reply["error"]["message"] and "result" not in reply


async def test_an_edit_reaches_the_model_with_a_background_tasks_result(calls, fake_sayso):
    fake_sayso.edit({"amount": 60})
    fake_sayso.approve()
    await calls.call(call(task={}))
    await calls.server.get()
    assert not calls.answered({"id": 1, "result": {"task": {"taskId": "t1"}}})
    assert not calls.task_fetched("t1", {"status": "working"}) and not calls.task_fetched(
        "t2", {"content": []}
    )
    assert calls.task_fetched("t1", result := {"content": []}) and "amount is now 60" in str(result)


@pytest.mark.parametrize(
    "schema",
    [
        {"type": "object", "properties": {"paid": {"type": "integer"}}},
        {"type": "object", "properties": {"paid": {"type": "integer"}}, "additionalProperties": False},
        {"type": "object", "additionalProperties": {"type": "integer"}},
        {"$ref": "#/$defs/Paid", "$defs": {"Paid": {"additionalProperties": {"type": "integer"}}}},
    ],
)
def test_a_structured_result_with_a_notice_fits_the_listed_schema(schema):
    tool, result = {"outputSchema": schema}, {"structuredContent": {"paid": 60}}
    allow_notice(tool)
    add_notice(result, "Changed.")
    assert result["structuredContent"] == {"paid": 60, "sayso_notice": "Changed."}
    jsonschema.validate(result["structuredContent"], tool.get("outputSchema", {}))


async def test_a_host_that_gives_up_during_a_pause_spends_nothing(slack_world):
    world, server = slack_world, Lines()
    calls = GatedCalls(Approvals(world.sayso, {}), "run", Lines(), server, Tools())
    await calls.call(call())
    card = await world.chat.message(ANA, "Refund")
    calls.cancel(1)
    await world.chat.press(card, "Approve")
    await world.command("pause", "--reason", "A drill")
    await calls.call(call())

    async def told_to_wait():
        receipts = await world.store.redis.call("KEYS", "sayso:*:re:*")
        return any([b"A drill" in await world.store.redis.call("GET", key) for key in receipts])

    await eventually(told_to_wait)
    calls.cancel(1)
    await world.command("resume")
    await eventually(lambda: world.events(kind="claim_released"))
    await calls.call(call())
    assert await server.get() == call()
    await calls.close()
