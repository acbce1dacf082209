"""Ways in which a request could come to wait with nobody knowing."""

from sayso_core.people.availability import set_away
from sayso_core.people.digest import send_digest
from world import ANA, BEN, CY, NOBODY

NO_SLACK = {"SLACK_BOT_TOKEN": "", "SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": ""}


async def test_leaving_digest_only_brings_the_cards_that_never_came(slack_world):
    world = slack_world
    await world.fill(await world.chat.inbox(ANA), "Settings…", {"Cards": "Digest only"}, "Save")
    await world.sayso.submit("Refund", expires_in=None)
    await world.settled()
    wishes = {"Cards": "A card for each request", "Daily digest": "Off"}
    await world.fill(await world.chat.inbox(ANA), "Settings…", wishes, "Save")
    await world.settled()
    assert ["Approve" in message.buttons for message in world.chat.messages(ANA)] == [True]


async def test_a_digest_that_reaches_nobody_hands_the_requests_on(build):
    world = await build("slack", "teams")
    world.sandbox.people[ANA].platforms = ("slack",)
    await world.start()
    await world.ask(expires_in=None, deputy=BEN)
    await world.settled()
    await world.restart(**NO_SLACK)
    await world.bot.transactions.run(lambda change: send_digest(change, ANA, True, now=True))
    await world.sandbox.teams.message(BEN, f"acting for {ANA}", timeout=5)


async def test_a_card_on_a_platform_that_was_turned_off_is_not_owed_for_ever(build):
    world = await build("slack", "teams")
    await world.start()
    ticket, _ = await world.ask(reviewers=[ANA, BEN], quorum=2)
    await world.settled()
    await world.restart(**NO_SLACK)
    await ticket.cancel()
    assert not (await world.request(ticket)).outbox.owed


async def test_someone_whose_vote_lapses_is_told_or_covered(slack_world):
    world = slack_world
    _, anas = await world.ask(reviewers=[ANA, BEN], quorum=2, editable=["amount"], expires_in=None)
    await world.chat.press(anas, "Approve")
    await world.bot.transactions.run(lambda change: set_away(change, ANA, world.next_week, CY, by="test"))
    await world.settled()
    await world.fill(await world.next_message(BEN, 0), "Edit…", {"amount": "60"}, "Save")
    await world.chat.message(CY, f"acting for {ANA}", timeout=5)


async def test_an_edit_that_needs_more_reviewers_than_are_left_ends_the_request(slack_world):
    await slack_world.gates(f"""
        [gates.g]
        reviewers = ["{ANA}", "{NOBODY}"]
        tiers = [{{ field = "amount", up_to = 200 }}, {{ field = "amount", up_to = 900, quorum = 2 }}]""")
    ticket, card = await slack_world.ask(gate="g", editable=["amount"], expires_in=None)
    await slack_world.settled()
    await slack_world.fill(card, "Edit…", {"amount": "500"}, "Save")
    assert (await ticket.wait(5)).status == "undeliverable"
