"""Redis's clock is an hour fast, and is then put right."""

import pytest
from redis.exceptions import NoScriptError

from sayso.transport.link import Link
from sayso_core.outbox.platform import Rate
from sayso_store import due, presence
from sayso_store.pacing import Pacer
from world import ANA, eventually


@pytest.fixture
def step_back(monkeypatch):
    """Redis cannot be told the time, so until this is called, the scripts that read it get an hour more.

    Expiries follow the real clock, so the next heartbeat finds its key's an hour away, as after a real step.
    """
    real, ahead = Link.call, [3600]
    steps = []
    shifted = "(function(t) return {tostring(t[1] + %d), t[2]} end)(call('TIME'))"

    async def call(link, name, *args, **options):
        if name == "PEXPIRE" and steps:
            await real(link, "PEXPIRE", args[0], steps.pop() * 1000)
        if name == "EVALSHA":
            raise NoScriptError
        if name == "EVAL":
            args = args[0].replace("call('TIME')", shifted % ahead[0]), *args[1:]
        reply = await real(link, name, *args, **options)
        return [int(reply[0]) + ahead[0], reply[1]] if name == "TIME" else reply

    monkeypatch.setattr(Link, "call", call)

    def step():
        steps.append(ahead[0])
        ahead[0] = 0

    return step


async def test_cards_that_wait_and_new_ones_go_out_at_the_usual_pace(step_back, build):
    world = await build("slack")
    await world.start(SAYSO_PACING="on")
    world.chat.fail("post", "rate_limit")
    await world.sayso.submit("Before", expires_in=None)
    await eventually(lambda: world.store.redis.call("KEYS", "sayso:list:lane:*"))
    step_back()
    await world.sayso.submit("After")
    await world.chat.message(ANA, "Before")
    await world.chat.message(ANA, "After")


async def test_another_replicas_calls_and_holds_from_before_the_step_do_not_count(step_back, build):
    store, rate = (await build("slack")).store, Rate("test", ((1, 60),))
    await Pacer(store, True).admit([rate])
    await Pacer(store, True).hold(rate, 30)
    step_back()
    assert await Pacer(store, True).admit([rate]) is None


async def test_leases_keep_their_length_and_a_stopped_bot_is_not_present(step_back, build):
    store = (await build("slack")).store
    await presence.announce(store, ["teams"])
    assert (await due.take(store, "test", lease=60, recurring=True))[0]
    step_back()
    await store.start()
    await presence.check_platforms(store, ["slack"])
    await presence.announce(store, ["slack"])
    names, wait = await due.take(store, "test", recurring=True)
    assert not names and 0 < wait < 120
