"""Ways in which a request could come to wait with nobody knowing."""

from sayso_core.people.digest import send_digest
from sayso_store import presence
from world import ANA, BEN

NO_SLACK = {"SLACK_BOT_TOKEN": "", "SLACK_APP_TOKEN": "", "SLACK_SIGNING_SECRET": ""}


async def test_leaving_digest_only_brings_the_cards_that_never_came(slack_world):
    world = slack_world
    await world.fill(await world.chat.inbox(ANA), "Settings…", {"Cards": "Digest only"}, "Save")
    await world.sayso.submit("Refund", expires_in=None)
    await world.settled()
    wishes = {"Cards": "As requests arrive", "Daily digest": "Off"}
    await world.fill(await world.chat.inbox(ANA), "Settings…", wishes, "Save")
    await world.settled()
    assert ["Approve" in message.buttons for message in world.chat.messages(ANA)] == [True]


async def test_a_digest_that_reaches_nobody_hands_the_requests_on(build, monkeypatch):
    monkeypatch.setattr(presence, "LASTS", 0.1)
    world = await build("slack", "teams")
    world.sandbox.people[ANA].platforms = ("slack",)
    await world.start()
    await world.ask(expires_in=None, deputy=BEN)
    await world.settled()
    await world.restart(**NO_SLACK)
    await world.bot.transactions.run(lambda change: send_digest(change, ANA, True, now=True))
    await world.sandbox.teams.message(BEN, "acting for Ana", timeout=5)
