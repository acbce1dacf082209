import pytest

from sayso_bot.reviewers import clicks
from world import ANA, told

FORGERIES = {
    "slack": ["signature", "unsigned", "stale", "tenant"],
    "teams": ["signature", "unsigned", "stale", "audience", "issuer", "tenant", "channel", "service_url"],
}


@pytest.mark.parametrize("platform", FORGERIES)
async def test_forged_clicks_change_nothing(build, platform):
    world = await build(platform)
    world.sandbox.slack.mode = "http"
    await world.start()
    ticket, card = await world.ask()
    for forge in FORGERIES[platform]:
        assert not (await world.chat.press(card, "Approve", forge=forge)).acknowledged, forge
    assert (await world.request(ticket)).verdict is None
    await world.chat.press(card, "Approve")
    assert await ticket.wait()


async def test_a_late_click_is_refused_even_if_no_timer_has_fired(world):
    ticket, card = await world.ask(expires_in="1h")
    await world.age(ticket, 3601, timers=False)
    assert "expired" in told(await world.chat.press(card, "Approve"))
    decision = await ticket.wait()
    assert (decision.status, decision.by) == ("expired", "timeout")
    assert (await world.redrawn(card, "Expired")).buttons == ()
    assert "expired" in told(await world.chat.press(card, "Approve"))
    assert await world.sayso.ticket(ticket.id).wait() == decision


async def test_a_click_that_cannot_be_stored_says_so_and_keeps_the_buttons(world, monkeypatch):
    ticket, card = await world.ask()
    await world.settled()
    await world.store.redis.call("ACL", "SETUSER", "default", "-evalsha", "-eval")
    outcome = await world.chat.press(card, "Approve")
    await world.store.redis.call("ACL", "SETUSER", "default", "+@all")
    assert outcome.notice == clicks.NOT_STORED and outcome.screen is None
    assert "Approve" in world.chat.messages(ANA)[0].buttons
    await world.chat.press(card, "Approve")
    assert await ticket.wait()


async def test_buttons_work_after_a_restart(world):
    ticket, card = await world.ask()
    await world.restart()
    await world.chat.press(card, "Approve")
    assert await ticket.wait()
    await world.redrawn(card, "Approved")
    assert len(world.chat.messages(ANA)) == 1


async def test_an_old_teams_client_can_answer(build):
    world = await build("teams")
    await world.start()
    world.chat.old_client = True
    ticket, card = await world.ask()
    await world.chat.press(card, "Reply…")
    await world.chat.press(
        await world.redrawn(card, "does not go ahead"), "Decline with reply", {"Your reply": "Not today"}
    )
    assert (await ticket.wait()).guidance == "Not today"
    await world.redrawn(card, "Declined")


async def test_graph_reaches_someone_who_never_added_the_app(build):
    world = await build("teams")
    world.installs, world.chat.graph_consent = False, True
    await world.start()
    ticket, card = await world.ask()
    await world.chat.press(card, "Approve")
    assert await ticket.wait()
