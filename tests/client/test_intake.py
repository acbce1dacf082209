import asyncio
import json

import pytest

from sayso import Unavailable
from sayso_core.protocol import keys
from sayso_core.protocol.messages import ticket_id
from sayso_store import queues
from world import ANA, eventually

SEED = "ab" * 12
GARBAGE = [b"", b"\xff\xfe", b"[]", b"{" * 10_000, b'{"op": "approve", "id": "x"}', b'{"op":"submit","v":2}']


async def test_garbage_is_set_aside_and_the_next_request_goes_through(slack_world):
    redis = slack_world.store.redis
    for junk in GARBAGE:
        await redis.call("XADD", keys.queue("support"), "*", "anything", junk)
    ticket, card = await slack_world.ask()
    await slack_world.chat.press(card, "Approve")
    assert await ticket.wait()
    await slack_world.settled()

    async def all_kept():
        return await redis.call("XLEN", queues.SET_ASIDE) == len(GARBAGE)

    await eventually(all_kept)


async def test_the_sender_of_a_bad_ask_is_told_why(slack_world):
    message = {"op": "submit", "mid": SEED, "seed": SEED, "ask": {"title": "x", "reviewers": []}}
    await slack_world.store.redis.call("XADD", keys.queue("support"), "*", "m", json.dumps(message))
    await slack_world.settled()
    with pytest.raises(Unavailable, match="reviewers"):
        await slack_world.sayso.ticket(ticket_id("support", SEED)).wait()
    assert slack_world.chat.messages(ANA) == []


async def test_an_entry_dated_in_the_future_gets_no_longer_deadline(slack_world):
    message = {
        "op": "submit",
        "mid": SEED,
        "seed": SEED,
        "ask": {"title": "x", "author": ANA, "expires_in": 0.1},
    }
    await slack_world.store.redis.call(
        "XADD", keys.queue("support"), "99999999999999-0", "m", json.dumps(message)
    )
    assert (await slack_world.sayso.ticket(ticket_id("support", SEED)).wait()).status == "expired"


async def test_a_deadline_counts_from_queueing(slack_world):
    await slack_world.stop()
    ticket = await slack_world.sayso.submit("Refund", expires_in="1ms")
    await slack_world.start()
    assert (await ticket.wait()).status == "expired"
    await slack_world.settled()
    assert [message.buttons for message in slack_world.chat.messages(ANA)] == [()]


async def test_what_a_dead_replica_had_read_is_taken_over(slack_world, monkeypatch):
    monkeypatch.setattr(queues, "ABANDONED_MS", 10)
    await slack_world.stop()
    ticket = await slack_world.sayso.submit("Refund")
    assert len(await queues.Reader(slack_world.store.redis).read(["support"])) == 1
    await slack_world.start()
    assert (await ticket.cancel()).status == "cancelled"


async def test_an_agent_past_its_limit_is_refused_until_something_closes(slack_world):
    await slack_world.restart(SAYSO_MAX_OPEN="3")
    tickets = [await slack_world.sayso.submit(f"Refund {n}", key=str(n)) for n in range(4)]
    with pytest.raises(Unavailable, match="3 open requests"):
        await tickets[3].wait()
    _, other = await slack_world.client("other")
    await other.submit("Something else")
    await slack_world.chat.message(ANA, "Something else")

    await slack_world.sayso.submit("Refund 0", key="0")
    await tickets[0].cancel()
    again = asyncio.ensure_future(slack_world.sayso.ask("Refund 3", key="3"))
    await slack_world.chat.press(await slack_world.chat.message(ANA, "Refund 3"), "Approve")
    assert await again


async def test_at_the_limit_a_key_on_record_can_still_be_asked_anew(slack_world):
    await slack_world.restart(SAYSO_MAX_OPEN="1")
    await (await slack_world.sayso.submit("Refund", key="k")).cancel()
    await slack_world.ask("Takes the only place")
    again = await slack_world.sayso.submit("Refund", key="k", replace=True, expires_in="1ms")
    assert (await again.wait(10)).status == "expired"
