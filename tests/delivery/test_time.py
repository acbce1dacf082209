from world import ANA, BEN, told


async def test_one_reminder_comes_half_way_and_leads_to_the_card(world):
    ticket, _ = await world.ask(expires_in="4h", target="Visa ending 4242")
    await world.age(ticket, 7201)
    reminder = await world.chat.message(ANA, "Reminder", "Visa ending 4242")
    assert reminder.buttons == ("Show card",)
    await world.age(ticket, 3600)
    await world.chat.press(reminder, "Show card")
    fresh = await world.next_message(ANA, 2)
    await world.chat.press(fresh, "Approve")
    assert await ticket.wait()
    await world.settled()
    first, second, third = world.chat.messages(ANA)
    assert (first.buttons, second.id, third.buttons) == ((), reminder.id, ())


async def test_halt_expires_the_request_and_tells_the_author(world):
    ticket, _ = await world.ask(reviewers=[BEN], to=BEN, expires_in="1h")
    await world.age(ticket, 3601)
    assert (await ticket.wait()).status == "expired"
    await world.chat.message(ANA, "Expired: Refund order 1042", "Nobody answered within 1 hour")


async def test_escalate_goes_to_the_deputy_once_and_then_halts(world):
    ticket, anas = await world.ask(expires_in="1h", deputy=BEN, on_timeout="escalate")
    await world.age(ticket, 3601)
    bens = await world.chat.message(BEN, f"acting for {ANA}", "did not answer in time")
    assert "no longer yours" in told(await world.chat.press(anas, "Approve"))
    assert (await world.redrawn(anas, f"Handed to {BEN}")).buttons == ()

    await world.age(ticket, 3000)
    await world.chat.message(BEN, "Reminder")
    assert (await world.request(ticket)).verdict is None
    await world.age(ticket, 601)
    assert (await ticket.wait()).status == "expired"
    await world.redrawn(bens, "Expired")


async def test_escalate_with_no_deputy_halts(slack_world):
    assert (await slack_world.sayso.ask("Refund", expires_in=0.05, on_timeout="escalate")).status == "expired"


async def test_a_timer_fires_after_a_restart(world):
    ticket, card = await world.ask(expires_in="1h")
    await world.stop()
    await world.age(ticket, 3601)
    await world.start()
    assert (await ticket.wait()).status == "expired"
    await world.redrawn(card, "Expired")


async def test_a_request_without_a_deadline_waits(world):
    _, card = await world.ask(expires_in=None)
    assert "No deadline" in card.text
    assert await world.store.count("due:clock") == 0
