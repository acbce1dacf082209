import pytest

from sayso_bot import transactions
from world import ANA, BEN, eventually


@pytest.mark.parametrize("fault", ["server_error", "revoked", "rate_limit"])
async def test_a_failed_post_is_tried_again(world, fault):
    world.chat.fail("post", fault)
    ticket, card = await world.ask()
    await world.chat.press(card, "Approve")
    assert await ticket.wait()
    await world.settled()
    assert len(world.chat.messages(ANA)) == 1


async def test_a_failed_update_is_tried_again(world):
    _, card = await world.ask()
    world.chat.fail("update", "server_error")
    await world.chat.press(card, "Approve")
    assert (await world.redrawn(card, "Approved")).buttons == ()


async def test_a_slack_post_whose_reply_was_lost_is_found_again(slack_world):
    slack_world.chat.fail("post", "lost_reply")
    ticket, card = await slack_world.ask()
    await slack_world.settled()
    assert len(slack_world.chat.messages(ANA)) == 1
    await ticket.cancel()
    await slack_world.redrawn(card, "Cancelled")


async def test_a_lost_slack_post_is_closed_though_the_request_closed_first(slack_world):
    slack_world.chat.fail("post", "lost_reply")
    ticket, card = await slack_world.ask()
    await ticket.cancel()
    assert (await slack_world.redrawn(card, "Cancelled")).buttons == ()


async def test_a_twin_in_teams_closes_when_touched(build):
    world = await build("teams")
    await world.start()
    world.chat.fail("post", "lost_reply")
    ticket, twin = await world.ask()
    await world.chat.press(await world.next_message(ANA, 1), "Decline")
    await world.chat.press(twin, "Approve")
    assert (await ticket.wait()).status == "declined"
    assert (await world.redrawn(twin, "Declined")).buttons == ()


async def test_mail_that_a_dead_replica_held_is_taken_over(world, monkeypatch):
    monkeypatch.setattr(transactions, "LEASE", 0.2)
    world.bot.transactions.start = lambda *job: None
    ticket = await world.sayso.submit("Refund")
    await eventually(lambda: world.request(ticket))
    await world.restart()
    await world.chat.press(await world.chat.message(ANA, "Refund"), "Approve")
    assert await ticket.wait()


async def test_a_request_that_closes_before_its_card_went_out_posts_none(world):
    world.chat.fail("post", "rate_limit")
    ticket = await world.sayso.submit("Refund")
    await world.chat.until(lambda: world.chat.calls.get("post"))
    await ticket.cancel()
    await world.settled()
    assert world.chat.messages(ANA) == []


async def test_a_card_that_is_refused_for_size_is_drawn_smaller(world):
    world.chat.fail("post", "too_large", times=4)
    _, card = await world.ask(payload={"body": "word " * 1000})
    assert "Review all" in card.buttons and "Approve" not in card.buttons


async def test_an_outage_of_one_platform_does_not_hold_the_other(build):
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
