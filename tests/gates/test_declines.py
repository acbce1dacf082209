"""What a decline means for the requests that follow it."""

from world import ANA, BEN


async def answered(world, button, *args, **options):
    ticket, card = await world.ask(*args, **options)
    await world.chat.press(card, button)
    return await ticket.wait()


async def test_the_card_says_what_was_declined_if_it_had_another_title(slack_world):
    await answered(slack_world, "Decline", "Drop the table", target="prod-db")
    _, card = await slack_world.ask("Take a backup", target="prod-db")
    assert f"Declined before by {ANA}" in card.text and "Drop the table" in card.text


async def test_a_decline_in_someone_elses_work_is_not_shown(slack_world):
    await answered(slack_world, "Decline", "Set a salary", {"amount": "98765"}, target="Payroll")
    _, card = await slack_world.ask("Pay a bonus", {"amount": "5"}, target="Payroll", author=BEN, to=BEN)
    assert "98765" not in card.text and "salary" not in card.text


async def test_approving_another_payload_does_not_let_a_tier_approve_the_declined_one(slack_world):
    world = slack_world
    await world.gates('[gates.g]\ntiers = [{ field = "amount", below = 50, decide = "approve" }]')
    action = {"gate": "g", "target": "Visa"}
    await answered(world, "Decline", payload={"amount": 40}, reviewers=[ANA], **action)
    await answered(world, "Approve", payload={"amount": 20}, reviewers=[ANA], **action)
    ticket = await world.sayso.submit("Refund", {"amount": 40}, **action)
    await world.settled()
    assert (await world.request(ticket)).verdict is None
    await world.chat.press(world.chat.messages(ANA)[-1], "Approve")
    assert (await world.sayso.ask("Refund", {"amount": 40}, **action)).by == "policy"


async def test_nothing_proceeds_if_the_bot_was_not_there_to_take_a_decline(slack_world):
    await slack_world.gates('[gates.g]\non_timeout = "proceed"\nexpires_in = "1h"')
    ticket, _ = await slack_world.ask(gate="g")
    await slack_world.settled()
    await slack_world.stop()
    await slack_world.age(ticket, 7200)
    await slack_world.start()
    decision = await ticket.wait()
    assert (decision.status, decision.by) == ("expired", "timeout")


async def test_nothing_proceeds_if_an_attachment_never_arrived(slack_world):
    await slack_world.gates('[gates.g]\non_timeout = "proceed"\nexpires_in = "1h"')
    slack_world.chat.scopes = set(slack_world.chat.scopes) - {"files:write"}
    ticket, card = await slack_world.ask(gate="g", attachments=[("invoice.pdf", b"%PDF")])
    card = await slack_world.redrawn(card, "could not be delivered")
    slack_world.chat.rejected.clear()
    await slack_world.age(ticket, 3600)
    assert (await ticket.wait()).status == "expired" and "Goes ahead" not in card.text
