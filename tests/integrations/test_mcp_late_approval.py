import asyncio
import json

from sayso.integrations.calls import Approvals
from sayso.integrations.mcp import calls
from world import eventually


class Lines(asyncio.Queue):
    async def write(self, line):
        self.put_nowait(json.loads(line))


async def test_a_call_that_the_host_may_have_dropped_runs_only_when_it_is_made_again(fake_sayso, monkeypatch):
    host, server = Lines(), Lines()
    gate = calls.GatedCalls(Approvals(fake_sayso, {}), "run", host, server)
    call = {"method": "tools/call", "params": {"name": "refund", "arguments": {"amount": 120}}}
    with monkeypatch.context() as patch:
        patch.setattr(calls, "HOST_PATIENCE", 0, raising=False)
        await gate.call(call | {"id": 1})
        fake_sayso.approve()
        await eventually(lambda: host.qsize() or server.qsize())
    assert server.empty() and "same call again" in (await host.get())["result"]["content"][0]["text"]

    await gate.call(call | {"id": 2})
    assert await server.get() == call | {"id": 2} and len(fake_sayso.asked) == 1
    await gate.close()
