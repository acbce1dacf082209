from redis.exceptions import ConnectionError

from sayso_adapters.slack import inbound
from sayso_bot.reviewers.clicks import NOT_STORED


async def test_an_unsaved_slack_click_is_acknowledged_once_the_person_is_told(slack_world, monkeypatch):
    async def away(*args, **options):
        raise ConnectionError

    world = slack_world
    _, card = await world.ask()
    await world.settled()
    monkeypatch.setattr(inbound, "ACK_WITHIN", 0)
    monkeypatch.setattr(world.bot.transactions, "act", away)
    world.chat.delay = 0.2
    outcome = await world.chat.press(card, "Approve")
    assert (outcome.acknowledged, outcome.notice) == (True, NOT_STORED)
