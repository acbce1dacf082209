from sayso_bot import service
from sayso_core.outbox import leases
from world import ANA, BEN


async def test_a_failed_update_is_tried_again(world, quick_retries):
    _, card = await world.ask()
    world.chat.fail("update", "server_error")
    await world.chat.press(card, "Approve")
    assert (await world.redrawn(card, "Approved")).buttons == ("Revoke",)


async def test_a_slack_post_whose_reply_was_lost_is_found_again(slack_world, quick_retries):
    slack_world.chat.fail("post", "lost_reply")
    ticket, card = await slack_world.ask()
    await slack_world.settled()
    assert len(slack_world.chat.messages(ANA)) == 1
    await ticket.cancel()
    await slack_world.redrawn(card, "Cancelled")


async def test_a_twin_in_teams_closes_when_touched(build, quick_retries):
    world = await build("teams")
    await world.start()
    world.chat.fail("post", "lost_reply")
    ticket, twin = await world.ask()
    await world.chat.press(await world.next_message(ANA, 1), "Decline")
    await world.chat.press(twin, "Approve")
    assert (await ticket.wait()).status == "declined"
    assert (await world.redrawn(twin, "Declined")).buttons == ()


async def test_a_delivery_that_never_ends_is_taken_over(slack_world, monkeypatch):
    monkeypatch.setattr(leases, "LEASE", 0.3)
    monkeypatch.setattr(service, "DRAIN_SECONDS", 0)
    slack_world.chat.fail("post", "hang")
    ticket, card = await slack_world.ask()
    await slack_world.chat.press(card, "Approve")
    assert await ticket.wait()


async def test_a_card_that_is_refused_for_size_is_drawn_smaller(world):
    world.chat.fail("post", "too_large", times=4)
    _, card = await world.ask(payload={"body": "word " * 1000})
    assert "Review all" in card.buttons and "Approve" not in card.buttons


async def test_an_outage_of_one_platform_does_not_hold_the_other(build, quick_retries):
    world = await build("slack")
    world.sandbox.people[BEN].platforms = ("teams",)
    await world.start()
    await world.ask()
    await world.sayso.submit("Warm up", author=BEN)
    await world.sandbox.teams.message(BEN, "Warm up")

    world.chat.fail("any", "server_error", times=1000)
    await world.sayso.submit("For Ana")
    await world.sayso.submit("For Ben", author=BEN)
    await world.sandbox.teams.message(BEN, "For Ben")
    world.chat.recover()
    await world.chat.message(ANA, "For Ana")
