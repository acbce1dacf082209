"""What people do with the client that its own examples do not."""

import asyncio
import functools
import json
import pickle
import threading
import time

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer

from sayso import AlreadyRan, AsyncSayso, NotApproved, StillPending, Unavailable, session
from world import ANA, NOBODY


def test_a_decision_cannot_pass_its_marker_off_as_the_secret(fake_sayso):
    fake_sayso.approve()
    decision = fake_sayso.ask("Set the password", {"user": "kim", "password": "hunter2"})
    for seen in (decision, pickle.loads(pickle.dumps(decision))):
        assert seen == decision and not isinstance(seen.payload["password"], str)
        with pytest.raises(TypeError, match=r"claim\.payload"):
            "{user}:{password}".format(**seen.payload)
        with pytest.raises(TypeError):
            json.dumps(seen.payload)
        assert "hunter2" not in repr(seen) and "[hidden]" in repr(seen)
        assert seen.model_dump()["payload"] == json.loads(seen.model_dump_json())["payload"]
        assert seen.model_dump()["payload"] == {"user": "kim", "password": "[hidden]"}


def test_a_claim_without_with_still_raises_on_a_decline(fake_sayso):
    fake_sayso.decline()
    with pytest.raises(NotApproved):
        fake_sayso.submit("Refund").claim()


def test_one_claim_cannot_be_entered_twice(fake_sayso):
    fake_sayso.approve()
    claiming = fake_sayso.submit("Refund").claim()
    with claiming:
        pass
    with pytest.raises(AlreadyRan), claiming:
        pytest.fail("ran twice")


def test_a_declined_item_is_false(fake_sayso):
    fake_sayso.decline()
    fake_sayso.approve()
    assert [bool(item) for item in fake_sayso.batch("Emails", ["One", "Two"]).wait()] == [False, True]


def test_a_revised_item_is_described_as_it_now_is(fake_sayso):
    fake_sayso.decline("lee@acme.com")
    fake_sayso.approve()
    batch = fake_sayso.batch("Emails", [{"to": "kim@acme.com"}], target=lambda m: m["to"], on_reject="rerun")
    [item] = batch.answers(lambda mail, guidance: {"to": guidance})
    assert item.decision and [ask.target for ask in fake_sayso.asked] == ["kim@acme.com", "lee@acme.com"]


def test_text_is_not_a_list_of_items(fake_sayso):
    with pytest.raises(TypeError, match="pass a list"):
        fake_sayso.batch("Emails", "Dear Kim")


def test_callbacks_run_in_the_callers_thread_and_may_use_the_client(fake_sayso):
    threads = set()

    @fake_sayso.gate
    def draft(*_):
        threads.add(threading.current_thread())
        return f"Draft {len(fake_sayso.asked)}"

    for _ in range(4):
        fake_sayso.approve()
    assert fake_sayso.revise("Publish", draft).wait()
    assert fake_sayso.batch("Emails", ["One"], label=draft).wait()[0]
    assert threads == {threading.current_thread()}


@pytest.mark.parametrize("error", [SystemExit, StopIteration])
def test_a_callback_that_exits_leaves_the_client_working(fake_sayso, error):
    def produce(guidance):
        raise error

    with pytest.raises(error):
        fake_sayso.revise("Publish", produce)
    fake_sayso.approve()
    assert fake_sayso.ask("Refund")


async def test_an_async_function_under_a_plain_decorator_is_reported_once_it_has_run(fake_sayso):
    async def refund(order):
        raise LookupError

    traced = functools.wraps(refund)(lambda order: refund(order))
    fake_sayso.approve()
    with pytest.raises(LookupError):
        await fake_sayso.gate(traced)(1042)
    assert fake_sayso.outcomes == ["failed"]


def test_the_answer_no_does_not_pass_for_an_approval(fake_sayso):
    fake_sayso.answer("No")
    decision = fake_sayso.question("Drop prod?", choices=["Yes", "No"])
    for seen in (decision, fake_sayso.ticket(decision.id).wait(), *fake_sayso.decisions("billing")):
        with pytest.raises(TypeError, match=r"\.answer"):
            bool(seen)


def test_a_key_does_not_bring_back_a_stale_approval(fake_sayso, monkeypatch):
    fake_sayso.approve()
    fresh = fake_sayso.ask("Deploy", {"version": 2}, key="k")
    monkeypatch.setattr(time, "time", lambda: fresh.valid_until.timestamp() + 1)
    stale = fake_sayso.ask("Deploy", {"version": 2}, key="k")
    assert fresh and (bool(stale), stale.status, stale.payload) == (False, "expired", None)


def test_choices_may_come_from_a_generator(fake_sayso):
    fake_sayso.answer(2)
    assert fake_sayso.question("Which?", (n for n in (1, 2))).answer == 2


async def test_a_quiet_feed_ends_however_long_it_was_told_to_wait(fake_sayso, monkeypatch):
    monkeypatch.setattr(session, "READ_EVERY", 0)
    monkeypatch.setattr(session, "CHECK_EVERY", 0.01)
    async with asyncio.timeout(10):
        assert [decision async for decision in fake_sayso.aio.decisions("billing", wait=0.2)] == []


@pytest.mark.parametrize("client_world", ["http"], indirect=True)
async def test_a_feed_that_is_followed_outlasts_a_restart(client_world, monkeypatch):
    world = client_world
    for name, value in {"READ_EVERY": 0, "CHECK_EVERY": 0.3, "RETRIES": (0.05,)}.items():
        monkeypatch.setattr(session, name, value)
    ticket, _ = await world.ask()
    feed = world.sayso.decisions("billing", wait=None)
    await (await world.sayso.submit("Earlier")).cancel()
    assert (await anext(feed)).title == "Earlier"
    coming = asyncio.ensure_future(anext(feed))
    await world.stop()
    assert not (await asyncio.wait([coming], timeout=0.7))[0]
    await world.start()
    await ticket.cancel()
    assert (await coming).id == ticket.id
    await feed.aclose()


async def test_a_pickled_ticket_works_elsewhere_and_holds_no_secret(slack_world, monkeypatch):
    world = slack_world
    monkeypatch.setenv("SAYSO_URL", world.url)
    ticket = await AsyncSayso(author=ANA).submit("Refund", {"api_key": "hunter2"})
    pickled = pickle.dumps(ticket)
    assert b"hunter2" not in pickled and world.url.encode() not in pickled
    await world.chat.press(await world.chat.message(ANA, "Refund"), "Approve")
    async with pickle.loads(pickled).claim(secrets={"api_key": "hunter2"}) as claim:
        assert claim.payload == {"api_key": "hunter2"}


async def test_a_ticket_from_its_id_does_not_give_the_answer_that_was_replaced(slack_world):
    world = slack_world
    await (await world.sayso.submit("Refund", key="k")).cancel()
    await world.settled()
    await world.stop()
    id = (await world.sayso.submit("Refund", key="k", replace=True)).id
    with pytest.raises(StillPending):
        await world.sayso.ticket(id).wait(0)
    await world.start()
    card = await world.chat.until(
        lambda: next((m for m in world.chat.messages(ANA) if "Approve" in m.buttons), None)
    )
    await world.chat.press(card, "Approve")
    assert await world.sayso.ticket(id).wait()


async def test_a_keyed_batch_that_was_turned_away_can_be_asked_again(slack_world):
    world = slack_world
    await world.restart(SAYSO_MAX_OPEN="1")
    await world.ask()
    with pytest.raises(Unavailable, match="limit"):
        await (await world.sayso.batch("Emails", ["One", "Two"], key="k")).wait()
    await world.stop()
    batch = await world.sayso.batch("Emails", ["One", "Two"], key="k")
    with pytest.raises(StillPending):
        await batch.wait(0)
    await world.start(SAYSO_MAX_OPEN="10")
    await world.chat.press(await world.review("Emails"), "Approve this page")
    assert [item.decision.status for item in await batch.wait()] == ["approved"] * 2


async def test_a_page_that_is_not_the_bot_stores_no_request(monkeypatch):
    async def sign_in(request):
        return web.Response(text="<html>Sign in</html>")

    monkeypatch.setattr(session, "RETRIES", ())
    app = web.Application()
    app.router.add_route("*", "/{path:.*}", sign_in)
    async with TestServer(app) as server, AsyncSayso(f"http://a:b@127.0.0.1:{server.port}", ANA) as sayso:
        with pytest.raises(Unavailable, match="not a Sayso bot"):
            await sayso.submit("Refund")


async def test_loops_that_are_closed_by_hand_do_not_pile_up_connections(slack_world):
    script = f"""
import asyncio, gc, os
from sayso import AsyncSayso
for _ in range(20):
    loop = asyncio.new_event_loop()
    loop.run_until_complete(AsyncSayso(author="{NOBODY}").ask("Refund"))
    loop.close()
    gc.collect()
    print(len(os.listdir("/dev/fd")))
"""
    out, err = await (await slack_world.spawn("-c", script)).communicate()
    counts = list(map(int, out.split()))
    assert len(counts) == 20 and counts[-1] <= counts[2], err.decode()
