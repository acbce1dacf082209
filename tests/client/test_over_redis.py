"""What only holds for an agent that talks to Redis itself."""

import asyncio
import pickle
import socket

import pytest
from pydantic import SecretStr

from sayso import AsyncSayso, NotApproved, OutcomeUnknown, StillPending, Unavailable, UnknownTicket, session
from sayso_core.protocol import keys
from sayso_core.requests.request import Request
from world import ANA, NOBODY, eventually


@pytest.fixture
def world(slack_world):
    return slack_world


async def connections(world):
    listed = await world.store.redis.call("CLIENT", "LIST")
    return [line for line in listed.decode().splitlines() if " user=support " in line]


async def test_many_waiters_share_two_connections(world):
    tickets = [await AsyncSayso(world.url, ANA).submit(f"Job {n}") for n in range(40)]
    waits = asyncio.gather(*(ticket.wait() for ticket in tickets))
    await asyncio.gather(*(ticket.cancel() for ticket in tickets[1:]))
    assert len(await connections(world)) == 2
    await tickets[0].cancel()
    assert {decision.status for decision in await waits} == {"cancelled"}


async def test_a_waiter_survives_the_loss_of_its_connections(world):
    ticket, card = await world.ask()
    waiting = asyncio.create_task(ticket.wait())

    async def listening():
        return any(" sub=1 " in line for line in await connections(world))

    await eventually(listening)
    assert await world.store.redis.call("CLIENT", "KILL", "USER", "support") == 2
    await world.chat.press(card, "Approve")
    assert await waiting
    assert await world.sayso.submit("Another")


async def test_with_the_bot_down_requests_queue_and_waiters_say_so_once(world, caplog):
    await world.stop()
    await world.store.redis.call("DEL", keys.ALIVE)
    tickets = [await world.sayso.submit(f"Job {n}") for n in range(3)]
    for ticket in tickets:
        with pytest.raises(StillPending):
            await ticket.wait(0.02)
    assert sum("No Sayso bot is running" in record.getMessage() for record in caplog.records) == 1
    await world.start()
    await world.chat.press(await world.chat.message(ANA, "Job 2"), "Approve")
    assert await tickets[2].wait()


async def test_a_waiter_learns_that_its_request_or_its_answer_is_gone(world, monkeypatch):
    for name, value in {"READ_EVERY": 0, "CHECK_EVERY": 0.02}.items():
        monkeypatch.setattr(session, name, value)
    monkeypatch.setattr("sayso.waiters.LOOK_UP_AFTER", 0)
    (gone, _), (unheard, card), (kept, last) = [await world.ask(f"Job {n}") for n in range(3)]
    await world.chat.press(card, "Approve")
    await world.settled()
    await world.store.redis.call("DEL", keys.answer("support", unheard.id))
    await world.store.change(lambda change: change.drop(change.get(Request, gone.id)))
    waiting = asyncio.ensure_future(kept.wait())
    with pytest.raises(UnknownTicket, match="gone"):
        await gone.wait()
    assert await unheard.wait()
    await world.chat.press(last, "Approve")
    assert await waiting


@pytest.mark.parametrize("notices", [False, True], ids=["interrupted", "finds no bot"])
async def test_a_claim_that_meets_no_bot_spends_nothing(world, monkeypatch, notices):
    ticket, card = await world.ask()
    await world.chat.press(card, "Approve")
    await ticket.wait()
    await world.stop()
    await world.store.redis.call("DEL", keys.ALIVE)
    monkeypatch.setattr("sayso.ticket.BOT_PATIENCE", 0.01 if notices else 60)

    async def queued(text):
        return text in str(await world.store.redis.call("XRANGE", keys.queue("support"), "-", "+"))

    claiming = asyncio.ensure_future(ticket.begin())
    await eventually(lambda: queued('"op":"claim"'))
    if not notices:
        claiming.cancel()
    # From here on, the process could be killed.
    await eventually(lambda: queued('"started":false'))
    await world.start()
    claim = await (claiming if notices else ticket.begin())
    assert claim.payload == {"amount": "120.00"}
    with pytest.raises(OutcomeUnknown):
        await ticket.begin()


async def test_secrets_never_reach_the_queue(build):
    world = await build("slack")
    payload = {"to": "ben", "login": SecretStr("hunter2"), "calls": [{"headers": {"X-Api-Key": "hunter2"}}]}
    await world.sayso.submit("Call", payload | {"token": "USDC"}, reveal=["token"], key="k")
    [(_, (_, queued))] = await world.store.redis.call("XRANGE", keys.queue("support"), "-", "+")
    assert b"hunter2" not in queued and queued.count(b"[hidden]") == 2 and b"USDC" in queued


async def test_with_redis_down_the_error_carries_the_ticket_id(tmp_path, monkeypatch):
    monkeypatch.setattr(session, "RETRIES", (0,))
    async with AsyncSayso(f"unix://support:hunter2@{tmp_path}/gone", ANA) as sayso:
        with pytest.raises(Unavailable, match="Cannot reach") as caught:
            await sayso.ask("Refund")
        error = pickle.loads(pickle.dumps(caught.value))
        assert not isinstance(error, NotApproved) and "hunter2" not in str(error)
        with pytest.raises(Unavailable) as caught:
            await sayso.ticket(error.ticket_id).wait(0)
        assert caught.value.ticket_id == error.ticket_id


async def test_a_thread_can_ask_after_the_main_thread_has_ended(world):
    script = """
import sys, threading
from sayso import Sayso
from sayso import Unavailable
from sayso import session
session.RETRIES = ()

def late():
    threading.main_thread().join()
    print(Sayso().submit("Late").cancel().status)
    try:
        Sayso(sys.argv[1]).submit("By host name")
    except Unavailable:
        print("unavailable")

threading.Thread(target=late).start()
"""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        process = await world.spawn("-c", script, f"redis://support:x@localhost:{closed.getsockname()[1]}")
        assert await process.communicate() == (b"cancelled\nunavailable\n", b"")


async def test_the_local_credential_is_found_unaided(world, monkeypatch):
    async with AsyncSayso(author=NOBODY) as sayso:
        with pytest.raises(Unavailable, match="sayso serve"):
            await sayso.ask("Refund")
        monkeypatch.setenv("SAYSO_DATA_DIR", world.env["SAYSO_DATA_DIR"])
        assert (await sayso.ask("Refund")).status == "undeliverable"
