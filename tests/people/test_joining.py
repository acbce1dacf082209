"""Someone adds the app while a call that will find them absent is under way."""

import pytest

from sayso_adapters.teams.platform import Teams
from sayso_core.outbox.platform import Unreachable
from sayso_core.people.person import whois
from world import ANA, eventually


@pytest.mark.parametrize("call", ["find", "post"])
async def test_the_news_that_someone_is_absent_does_not_undo_their_joining(build, monkeypatch, call):
    world = await build("teams")
    world.installs = call == "post"
    await world.start()

    async def reach():
        return (await world.store.change(lambda change: whois(change, ANA))).reach.get("teams")

    async def outdated(*arguments):
        monkeypatch.setattr(Teams, call, real)
        before = await reach()

        async def joined():
            return await reach() != before

        await world.chat.join(ANA)
        await eventually(joined)
        raise Unreachable("has not added the Sayso app in Teams")

    await world.settled()
    real = getattr(Teams, call)
    monkeypatch.setattr(Teams, call, outdated)
    ticket = await world.sayso.submit("Refund")
    await world.settled()
    assert getattr(Teams, call) is real and (await reach()).problem is None
    await world.chat.press(await world.chat.message(ANA, "Refund"), "Approve")
    assert await ticket.wait()
