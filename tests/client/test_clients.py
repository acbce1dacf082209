import asyncio
import json
import signal
from contextlib import suppress

import pytest
from typer.testing import CliRunner

from sayso import AsyncSayso, Sayso, StillPending, UnknownTicket
from sayso_bot.cli import app
from world import ANA, NOBODY

over_redis = pytest.mark.parametrize("client_world", ["redis"], indirect=True)
"""For a test that starts processes, and in which the transport plays no part."""


@pytest.fixture
def world(client_world):
    return client_world


async def quiet_run(world, script):
    """Run a script with every warning on, and return its output once it has ended without a murmur."""
    process = await world.spawn("-W", "always", "-c", script)
    out, err = await process.communicate()
    assert (process.returncode, err.decode()) == (0, "")
    return out.decode().split()


async def test_threads_share_one_blocking_client(world):
    with Sayso(world.url, ANA) as sayso:
        asks = [asyncio.create_task(asyncio.to_thread(sayso.ask, f"Job {n}.", {"n": n})) for n in range(4)]
        for n in range(4):
            await world.chat.press(await world.chat.message(ANA, f"Job {n}."), "Approve")
        assert [decision.payload["n"] for decision in await asyncio.gather(*asks)] == [0, 1, 2, 3]


async def test_clients_work_across_loops_and_forks_and_exit_in_silence(world):
    script = f"""
import asyncio, os, sys, warnings
from sayso import AsyncSayso
from sayso import Sayso
warnings.filterwarnings("ignore", ".*multi-threaded.*fork")
blocking, aio = Sayso(author="{NOBODY}"), AsyncSayso(author="{NOBODY}")

async def inside():
    return blocking.ask("Inside a loop")

def every_way():
    for decision in blocking.ask("a"), *map(asyncio.run, [aio.ask("b"), aio.ask("c"), inside()]):
        print(decision.status, flush=True)

every_way()
ticket = blocking.submit("Before the fork")
if os.fork() == 0:
    every_way()
    print(ticket.wait().status)
    sys.exit()
assert os.wait()[1] == 0
every_way()
"""
    assert await quiet_run(world, script) == ["undeliverable"] * 13


async def test_a_loop_that_ends_under_an_ask_withdraws_it_in_silence(world):
    script = """
import asyncio
from sayso import AsyncSayso
sayso = AsyncSayso()

async def main():
    main.asks = [asyncio.create_task(sayso.ask(f"Left behind {n}")) for n in range(2)]
    await sayso.ask("Last", key="k")

asyncio.run(main())
"""
    running = asyncio.create_task(quiet_run(world, script))
    await world.chat.press(await world.chat.message(ANA, "Last"), "Approve")
    await running
    for n in range(2):
        await world.chat.message(ANA, f"Left behind {n}", "Cancelled")


async def test_a_loop_that_is_closed_by_hand_exits_in_silence(world):
    script = f"""
import asyncio
from sayso import AsyncSayso
sayso = AsyncSayso(author="{NOBODY}")
for _ in range(2):
    loop = asyncio.new_event_loop()
    print(loop.run_until_complete(sayso.ask("a")).status)
    loop.run_until_complete(sayso.close())
    loop.close()
"""
    assert await quiet_run(world, script) == ["undeliverable"] * 2


@pytest.mark.parametrize("key", [None, "k"])
async def test_cancelling_withdraws_only_a_keyless_ask(world, key):
    asking = asyncio.create_task(world.sayso.ask("Refund", key=key))
    await world.chat.message(ANA, "Refund")
    asking.cancel()
    with suppress(asyncio.CancelledError):
        await asking
    await world.settled()
    assert asking.cancelled() and bool(world.chat.messages(ANA)[0].buttons) == bool(key)


async def test_closing_one_client_does_not_disturb_another(world):
    await world.ask()
    for _ in range(3):
        _, decision = await asyncio.gather(
            AsyncSayso(world.url).close(), world.sayso.ask("Refund", author=NOBODY)
        )
        assert decision.status == "undeliverable"


async def test_a_ticket_that_is_not_this_agents_is_unknown(world):
    ticket, card = await world.ask()
    with pytest.raises(UnknownTicket):
        world.sayso.ticket("1042")
    with pytest.raises(UnknownTicket):
        await world.sayso.ticket("0" * 24).wait(0)
    with pytest.raises(StillPending):
        await world.sayso.ticket(ticket.id).wait(0)
    _, other = await world.client("billing")
    with pytest.raises(UnknownTicket):
        await other.ticket(ticket.id).cancel()
    await world.chat.press(card, "Approve")
    with pytest.raises(UnknownTicket):
        await other.ticket(ticket.id).wait()
    assert await ticket.wait()


def test_a_timeout_is_a_number(fake_sayso):
    for bad in ("4h", float("nan")):
        with pytest.raises(TypeError, match="number of seconds"):
            fake_sayso.submit("Refund").wait(bad)


@over_redis
async def test_the_command_exits_zero_only_for_an_approval(world):
    payload = b'{"amount": 120.10, "password": "hunter2"}'
    asks = asyncio.gather(
        world.cli("ask", "First", "--payload", "-", "--json", input=payload), world.cli("ask", "Second")
    )
    await world.chat.press(await world.chat.message(ANA, "First", "120.10", "[hidden]"), "Approve")
    await world.chat.press(await world.chat.message(ANA, "Second"), "Decline")
    approved, declined = await asks
    assert approved.status == 0 and json.loads(approved.out)["payload"]["amount"] == "120.10"
    assert declined.status == 1 and declined.out.startswith("declined: ")


@pytest.mark.parametrize(
    ("args", "said"),
    [
        (["Refund", "--reviewer", "nobody"], "one email"),
        (["Refund", "--payload", '{"a": 1, "a": 2}'], "appears twice"),
        (["--help", "--payload", "text"], ""),
    ],
)
def test_a_mistake_in_the_command_and_its_help_exit_with_2(args, said, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    handlers = {stop: signal.getsignal(stop) for stop in (signal.SIGINT, signal.SIGTERM)}
    ran = CliRunner().invoke(app, ["ask", *args], env={"SAYSO_AUTHOR": ANA}, catch_exceptions=False)
    for stop, handler in handlers.items():
        signal.signal(stop, handler)
    assert ran.exit_code == 2 and said in ran.stderr


@over_redis
async def test_ctrl_c_withdraws_a_keyless_ask_and_leaves_a_keyed_one(world):
    keyless = await world.spawn("-m", "sayso_bot", "ask", "Keyless")
    keyed = await world.spawn("-m", "sayso_bot", "ask", "Keyed", "--key", "k")
    for process, title in ((keyless, "Keyless"), (keyed, "Keyed")):
        await world.chat.message(ANA, title)
        process.send_signal(signal.SIGINT)
        assert await process.wait() == 130
    await world.chat.message(ANA, "Keyless", "Cancelled")
    await world.settled()
    assert "Approve" in (await world.chat.message(ANA, "Keyed")).buttons
    assert len(await world.events(kind="decided")) == 1
