from world import ANA, BEN


async def test_one_reminder_comes_half_way_and_leads_to_the_request(world):
    ticket, _ = await world.ask(expires_in="4h", target="Visa ending 4242")
    await world.age(ticket, 7201)
    reminder = await world.chat.message(ANA, "Reminder", "Visa ending 4242")
    assert reminder.buttons == ("Review",)
    await world.age(ticket, 3600)
    await world.chat.press(await world.review("Reminder"), "Approve")
    assert await ticket.wait()
    await world.settled()
    card, second = world.chat.messages(ANA)
    assert (card.buttons, second.id) == (("Revoke",), reminder.id)


async def test_a_batchs_reminder_and_its_expiry_name_the_batch(slack_world):
    world = slack_world
    batch = await world.sayso.batch("Emails", list("abcd"), label=lambda n: f"To {n}", expires_in="4h")
    await world.settled()
    for seconds, title in ((7201, "Reminder: Emails"), (7200, "Expired: Emails")):
        for ticket in batch.tickets:
            await world.age(ticket, seconds)
        await world.chat.message(ANA, title, "4 items")
    await world.settled()
    assert len(world.chat.messages(ANA)) == 3


async def test_halt_expires_the_request_and_tells_the_author(world):
    ticket, _ = await world.ask(reviewers=[BEN], to=BEN, expires_in="1h")
    await world.age(ticket, 3601)
    assert (await ticket.wait()).status == "expired"
    await world.chat.message(ANA, "Expired: Refund order 1042", "Nobody answered within 1 hour")


async def test_a_timer_fires_after_a_restart(slack_world):
    world = slack_world
    ticket, card = await world.ask(expires_in="1h")
    await world.stop()
    await world.age(ticket, 3601)
    await world.start()
    assert (await ticket.wait()).status == "expired"
    await world.redrawn(card, "Expired")
