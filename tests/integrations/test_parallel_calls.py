"""The claims of calls that a framework runs together."""

import asyncio

from sayso.integrations.calls import Approvals, Call, Permit
from world import ANA, eventually


async def test_no_approval_is_held_while_another_call_waits_out_a_pause(slack_world):
    world, calls = slack_world, [Call(tool, {"order": 1}, "run", tool) for tool in ("refund", "mail")]
    approvals = Approvals(world.sayso, {})
    refund, _ = posted = await approvals.post(calls)
    for title in ("Refund", "Mail"):
        await world.chat.press(await world.chat.message(ANA, title), "Approve")
    await world.command("pause", "--gate", "mail", "--reason", "A drill")
    settling = asyncio.ensure_future(approvals.settle(calls, posted))
    await eventually(lambda: world.events(refund, "claim_released"), timeout=5)
    assert (await world.command("cancel", refund.id)).status == 0
    await world.command("resume", "--gate", "mail")
    revoked, granted = await settling
    assert revoked.message.startswith("Not approved") and isinstance(granted, Permit)
