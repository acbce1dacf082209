"""`sayso pause`, `resume` and revoking, through the command line, the chat and both of the agents' doors."""

import asyncio
import io
import json

import aiohttp
import pytest

from sayso import NotApproved, StillPending
from sayso_core.protocol.keys import ALIVE
from sayso_store.commit import feed_key
from sayso_store.recovery import backup
from sayso_store.soundness import RESTORED
from world import ANA, BEN, told

WHY = "Refunds look wrong"


async def approved(world, title="Refund", **options):
    ticket, card = await world.ask(title, {"order": title}, **options)
    await world.chat.press(card, "Approve")
    assert await ticket.wait()
    return ticket, card


async def typed(world, who, text):
    before = len(world.chat.messages(who))
    await world.chat.say(who, text)
    return await world.next_message(who, before)


async def run(ticket):
    async with ticket.claim() as claim:
        return claim.payload


async def test_a_pause_stops_clicks_and_claims_across_a_restart_and_then_all_carries_on(slack_world):
    world = slack_world
    unclaimed, _ = await approved(world)
    doomed, _ = await approved(world, "Doomed")
    waiting, card = await world.ask()
    misspelt = await world.command("pause", "--agent", "suport", "--reason", WHY)
    assert misspelt.status == 1 and "Nothing was paused" in misspelt.err
    assert (await world.command("pause", "--reason", WHY)).status == 0
    assert WHY in told(await world.chat.press(card, "Approve"))
    await world.restart()
    assert (await world.redrawn(card, WHY)).buttons[0] == "Decline"
    with pytest.raises(StillPending, match=WHY):
        await unclaimed.begin(0.05)
    claiming, hoping = asyncio.create_task(run(unclaimed)), asyncio.create_task(run(doomed))
    assert WHY in (await world.sayso.ask("Another", key="k")).reason

    assert WHY in (await world.command("list")).out and WHY in (await world.command("doctor")).out
    async with aiohttp.ClientSession() as http, http.get(f"{world.bot.url}/metrics") as metrics:
        assert "sayso_pauses 1.0" in await metrics.text()
    assert "Revoked" in (await world.command("cancel", doomed.id)).out
    with pytest.raises(NotApproved, match="revoked by the operator"):
        await hoping
    assert not await world.events(kind="claimed")

    await world.command("resume")
    assert await claiming == {"order": "Refund"}
    await world.chat.press(await world.redrawn(card, "Answer by"), "Approve")
    assert await waiting.wait()
    # Four decisions and one revocation. The pause and its end repeat none of them.
    assert await world.store.redis.call("XLEN", feed_key("support")) == 5


async def test_a_claim_over_http_waits_as_long_as_it_says(slack_world):
    world = slack_world
    url, client = await world.client("web", http=True)
    ticket = await client.submit("Refund", {"amount": 1})
    await world.chat.press(await world.chat.message(ANA, "Refund"), "Approve")
    await ticket.wait()
    await world.command("pause", "--agent", "web", "--reason", WHY)
    with pytest.raises(StillPending, match=WHY):
        await ticket.begin(0.05)
    async with aiohttp.ClientSession() as http:

        async def claim(wait):
            async with http.post(f"{url.rstrip('/')}/v1/requests/{ticket.id}/claim?wait={wait}") as reply:
                return reply.status, await reply.json()

        patient = asyncio.create_task(claim(20))
        status, problem = await claim(0.1)
        assert (status, problem["error"]) == (409, "StillPending") and WHY in problem["message"]
        await world.command("resume", "--agent", "web")
        assert (await patient)[1]["payload"] == {"amount": 1}


async def test_an_operator_pauses_from_the_chat_and_a_reviewer_revokes_on_the_card(world):
    await world.gates(f'operators = ["{BEN}"]')
    ticket, card = await approved(world)
    await world.chat.press(await world.redrawn(card, "Approved"), "Revoke")
    assert (await world.redrawn(card, "Revoked by Ana")).buttons == ()
    with pytest.raises(NotApproved, match="revoked"):
        await run(ticket)
    await approved(world, "Second")
    from_inbox = await world.chat.press(await world.chat.inbox(ANA), "Revoke")
    assert "Revoked: Second" in told(from_inbox)

    assert "Only the operators" in (await typed(world, ANA, "pause")).text
    assert "Pause agents…" not in (await world.chat.inbox(ANA)).buttons
    assert (
        "sayso resume" in (await world.chat.press(await world.chat.inbox(BEN), "Pause agents…")).screen.text
    )
    form = await typed(world, BEN, "Pause")
    await world.chat.press(form, "Pause", {"Why? Reviewers and agents read this.": WHY})
    assert [(event["by"], event["reason"]) for event in await world.events(kind="paused")] == [(BEN, WHY)]
    assert (await world.sayso.ask("Another")).status == "refused"


async def test_cancelling_a_run_or_removing_an_agent_revokes_what_is_unclaimed(slack_world):
    world = slack_world
    await approved(world, "One", run="r1")
    await approved(world, "Two", run="r2")
    await run((await approved(world, "Three", run="r1"))[0])
    ran = await world.command("cancel", "--run", "r1", "--json")
    assert json.loads(ran.out) == {"cancelled": 0, "revoked": 1}
    assert "revoked 1 unclaimed approval" in (await world.command("agent", "remove", "support")).out


@pytest.mark.parametrize("resumed", [False, True])
async def test_a_restore_neither_lifts_a_pause_nor_undoes_a_revocation(slack_world, resumed):
    world, file = slack_world, slack_world.folder / "sayso.zip"
    ticket, _ = await approved(world)
    await world.settled()
    await world.stop()
    await world.store.redis.call("DEL", ALIVE)
    await world.command("backup", file)
    await world.command("cancel", ticket.id)
    await world.command("pause", "--reason", WHY)
    if resumed:
        await world.command("resume")
    assert (await world.command("restore", file)).status == 0
    assert (WHY in (await world.command("list")).out) != resumed
    assert (await world.sayso.ticket(ticket.id).wait()).status == "cancelled"


async def test_a_pause_comes_back_when_redis_loses_it(slack_world):
    world, copy = slack_world, io.BytesIO()
    await world.settled()
    await backup.dump(world.store.redis, copy)
    await world.command("pause", "--reason", WHY)
    await world.stop()
    await backup.load(world.store.redis, io.BytesIO(copy.getvalue()))
    await world.store.redis.call("DEL", RESTORED)
    await world.start()
    assert WHY in (await world.sayso.ask("Another")).reason
