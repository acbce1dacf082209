from dataclasses import replace

from sayso_core.people.availability import set_away
from sayso_core.people.identity import learn
from sayso_core.people.person import person
from sayso_sandbox import Person
from world import ANA, BEN, CY, DEE, GUEST, NOBODY, ROBOT, told


async def away(world, email, deputy=None):
    await world.bot.transactions.run(
        lambda change: set_away(change, email, world.next_week, deputy, by="test")
    )


async def test_leaving_moves_what_is_already_open_and_ends_their_say(world):
    ticket, _ = await world.ask(deputy=BEN)
    await world.settled()
    await world.chat.leave(ANA)
    await world.chat.press(await world.chat.message(BEN, "acting for Ana"), "Approve")
    assert (await ticket.wait()).reviewer == BEN
    await world.settled()
    world.chat.rejected.clear()


async def test_someone_who_blocked_the_bot_is_covered(build):
    world = await build("teams")
    await world.start()
    world.chat.block(ANA)
    _, card = await world.ask(to=BEN, deputy=BEN)
    assert "blocked" in card.text
    world.chat.rejected.clear()


async def test_a_loop_of_deputies_ends_and_the_contact_is_told(slack_world):
    world = slack_world
    await world.restart(SAYSO_CONTACT=DEE)
    for email, deputy in ((ANA, BEN), (BEN, CY), (CY, ANA)):
        await away(world, email, deputy)
    decision = await world.sayso.ask("Refund")
    assert decision.status == "undeliverable" and f"{CY} is away" in decision.reason
    assert (await world.chat.message(DEE, "Undeliverable: Refund")).buttons == ()


async def test_guests_and_bots_cannot_review(world):
    for email in (GUEST, ROBOT):
        assert (await world.sayso.ask("Refund", author=email)).status == "undeliverable"
        assert world.chat.messages(email) == []


async def test_pass_to_refuses_whoever_could_not_answer(world):
    await away(world, CY)
    ticket, card = await world.ask()
    for typed, why in (
        (NOBODY, NOBODY),
        (GUEST, GUEST),
        (CY, "is away"),
        (ANA, "already has"),
        ("ben", "one email"),
    ):
        assert why in told(
            await world.fill(card, "Pass to…", {"Or an email address or @group": typed}, "Pass on")
        )
    assert (await world.request(ticket)).holders() == [ANA]


async def test_two_addresses_of_one_person_are_one_say(build):
    world = await build("teams")
    world.sandbox.add(Person("eve@example.com", "Eve", ("teams",), upn="E123@corp.example"))
    await world.start()
    decision = await world.sayso.ask("Refund", reviewers=["eve@example.com", "e123@corp.example"], quorum=2)
    assert decision.status == "refused" and "2 different reviewers" in decision.reason

    ticket, _ = await world.ask("By sign-in name", author="e123@corp.example", to="eve@example.com")
    await world.chat.press(await world.chat.message("eve@example.com", "By sign-in name"), "Approve")
    assert (await ticket.wait()).reviewer == "eve@example.com"


async def test_a_scheduler_can_ask_who_is_covered(world):
    await away(world, BEN, CY)
    await away(world, DEE)
    found = [await world.sayso.reviewer(email) for email in (ANA.upper(), BEN, DEE, NOBODY)]
    assert [(who.reachable, who.away, who.covered) for who in found] == [
        (True, False, True),
        (True, True, True),
        (True, True, False),
        (False, False, False),
    ]
    assert found[1].deputy == CY and world.chat.messages(ANA) == []


async def test_open_requests_follow_a_changed_address(slack_world):
    ticket, card = await slack_world.ask()
    await slack_world.settled()
    account = (await slack_world.store.change(lambda change: person(change, ANA))).reach["slack"].account
    await slack_world.store.change(
        lambda change: learn(change, replace(account, email="ana.silva@example.com"))
    )
    await slack_world.settled()
    assert [request.reviewers for request in await slack_world.sayso.pending()] == [["ana.silva@example.com"]]
    assert len(slack_world.chat.messages(ANA)) == 1
    await slack_world.chat.press(card, "Approve")
    assert (await ticket.wait()).reviewer == "ana.silva@example.com"
