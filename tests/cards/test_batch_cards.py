"""What a batch's card and notices say must be true of every item under them."""

from world import ANA, BEN

PROCEED = '[gates.g]\non_timeout = "proceed"\nexpires_in = "1h"'
ITEMS = [{"n": 1}, {"n": 2}]


async def test_one_items_reason_does_not_stand_above_the_others(slack_world):
    await slack_world.sayso.batch(
        "Refunds", ITEMS, why=lambda item: "Finance agreed" if item["n"] == 1 else None, reversal="None"
    )
    text = (await slack_world.next_message(ANA, 0)).text
    parts = ["To undo: None", "n: 1", "Why: Finance agreed", "n: 2"]
    assert sorted(parts, key=text.index) == parts and text.count("To undo") == 1


async def test_the_warning_that_items_go_ahead_outlasts_the_first_item(slack_world):
    await slack_world.gates(PROCEED)
    await slack_world.sayso.batch("Refunds", ITEMS, gate="g")
    card = await slack_world.next_message(ANA, 0)
    await slack_world.chat.press(card, "Approve")
    assert "Goes ahead unreviewed" in (await slack_world.redrawn(card, "1 approved")).text
    assert "goes ahead unless you decline" in (await slack_world.chat.inbox(ANA)).text


async def test_items_on_different_terms_each_state_their_own(slack_world):
    await slack_world.gates(PROCEED)
    await slack_world.sayso.batch("Refunds", ITEMS, gate="g", editable=["n"])
    card = await slack_world.next_message(ANA, 0)
    await slack_world.fill(card, "Edit…", {"n": "7"}, "Save")
    text = (await slack_world.redrawn(card, "now 7")).text
    parts = ["n: 7", "Answer by", "n: 2", "Goes ahead unreviewed"]
    assert sorted(parts, key=text.index) == parts


async def test_the_inbox_gives_the_deadline_of_the_readers_own_items(slack_world):
    async def due():
        return (await slack_world.chat.inbox(ANA)).text.split("answer by")[1].splitlines()[0]

    batch = await slack_world.sayso.batch("Refunds", ITEMS, deputy=BEN, on_reject="escalate")
    card = await slack_world.next_message(ANA, 0)
    before = await due()
    await slack_world.age(batch.tickets[0], 7200)
    sooner = await due()
    await slack_world.chat.press(card, "Discard", nth=1)
    assert before != sooner == await due()


async def test_a_halted_batch_says_that_its_approved_items_will_not_run(slack_world):
    await slack_world.sayso.batch("Refunds", ITEMS, on_reject="halt")
    card = await slack_world.next_message(ANA, 0)
    await slack_world.chat.press(card, "Approve")
    await slack_world.chat.press(card, "Discard", nth=1)
    assert "Halted" in (await slack_world.redrawn(card, "1 approved", "1 declined")).text
