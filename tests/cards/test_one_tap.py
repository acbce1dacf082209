"""The menu, reasons, notes and people pickers, through each platform."""

from world import ANA, BEN, CY, GUEST, told

TYPED = "Or an email address or @group"


async def test_a_card_is_answered_from_its_menu_and_its_reasons(world):
    await world.gates('[gates.refund]\ndecline_reasons = ["Wrong amount"]')
    ticket, card = await world.ask(gate="refund", editable=["amount"])
    assert card.menu == ("Approve with a note…", "Pass to…")
    front = [label for label in card.buttons if label not in card.menu]
    assert front == ["Approve", "Decline", "Reply…", "Edit…", "Decline: Wrong amount"]
    too_long = await world.fill(card, "Approve with a note…", {"Your note": "x" * 3001}, "Approve")
    assert "3000" in told(too_long).replace(",", "")
    await world.fill(card, "Approve with a note…", {"Your note": "Just once"}, "Approve")
    assert (await ticket.wait()).note == "Just once"

    ticket, card = await world.ask(gate="refund", payload={"amount": 7})
    assert "is a guest" in told(await world.fill(card, "Pass to…", {"Colleague": GUEST}, "Pass on"))
    assert "not both" in told(await world.fill(card, "Pass to…", {"Colleague": BEN, TYPED: CY}, "Pass on"))
    assert "no group" in told(await world.fill(card, "Pass to…", {TYPED: "@nobody"}, "Pass on"))
    await world.fill(card, "Pass to…", {"Colleague": BEN}, "Pass on")
    await world.chat.press(await world.chat.message(BEN, "amount: 7"), "Decline: Wrong amount")
    decision = await ticket.wait()
    assert (decision.reviewer, decision.guidance) == (BEN, "Wrong amount")

    for deputy in (CY, BEN):
        saved = await world.fill(await world.chat.inbox(ANA), "Away…", {"Deputy": deputy}, "Save")
        assert f"Your deputy is {deputy.removesuffix('@example.com')}".lower() in told(saved).lower()
    typed = {"Time zone": "EST", "Digest time": "11:30 p.m."}
    saved = told(await world.fill(await world.chat.inbox(ANA), "Settings…", typed, "Save"))
    assert "“EST” was read as America/New_York" in saved and "Digest at 23:30" in saved


async def test_a_pick_in_teams_needs_no_graph_for_someone_who_has_the_app(build):
    world = await build("teams")
    world.chat.graph_consent = False
    await world.start()
    await world.chat.join(ANA)
    world.chat.install_by_policy(BEN)
    _, card = await world.ask()
    await world.fill(card, "Pass to…", {"Colleague": BEN}, "Pass on")
    assert "Approve" in (await world.chat.message(BEN, "amount")).buttons
