"""A batch from the client's call to the review screen and back. tests/rules has its triggers and pages."""

import asyncio
import re

import pytest

from sayso import NotApproved, Sayso, StillPending
from world import ANA, BEN, told


def emails(count):
    return [{"to": f"customer{n}@x.example", "body": f"Your plan {n} renews."} for n in range(count)]


async def start(world, size=3, **options):
    """A batch, and Ana's review screen for it."""
    batch = await world.sayso.batch("Renewal emails", emails(size), **options)
    return batch, await world.review("Renewal emails")


async def press(world, screen, *labels):
    """Press each button on the screen that the one before led to."""
    for label in labels:
        screen = (await world.chat.press(screen, label)).screen
    return screen


async def statuses(batch):
    return [item.decision.status for item in await batch.wait()]


async def test_one_item_declined_under_skip_leaves_the_others_to_run(world):
    batch, screen = await start(world)
    await press(world, screen, "Approve", "Discard", "Approve")
    ran = []
    for item in await batch.wait():
        try:
            async with item.ticket.claim() as claim:
                ran.append(claim.payload)
        except NotApproved:
            ran.append(None)
    assert ran == [emails(3)[0], None, emails(3)[2]]
    assert (await world.chat.message(ANA, "Renewal emails", "Nothing here waits")).buttons == ()


async def test_twelve_emails_are_one_message_and_a_page_covers_only_itself(world):
    batch = await world.sayso.batch("Renewal emails", emails(12))
    assert "12 items" in (await world.next_message(ANA, 0)).notification
    screen, approved = await world.review("Renewal emails"), []
    while "Approve this page" in screen.buttons:
        approved += map(int, re.findall(r"plan (\d+) renews", screen.text))
        screen = await press(world, screen, "Approve this page")
        assert [n for n, t in enumerate(batch.tickets) if (await world.request(t)).verdict] == approved
    assert await statuses(batch) == ["approved"] * 12 and len(world.chat.messages(ANA)) == 1


async def test_two_hundred_items_fit_and_more_are_refused(world):
    batch, screen = await start(world, 200)
    assert "of 200" in screen.text
    assert {decision.status for decision in await batch.cancel()} == {"cancelled"}
    with pytest.raises(ValueError, match="200"):
        await world.sayso.batch("Too many", emails(201))


async def test_two_reviewers_answering_at_once_lose_nothing(slack_world):
    world = slack_world
    batch, anas = await start(world, 4, reviewers=[ANA, BEN])
    bens = await world.review("Renewal emails", to=BEN)
    await asyncio.gather(
        *(world.chat.press(anas, "Approve", nth=n) for n in (0, 2)),
        *(world.chat.press(bens, "Discard", nth=n) for n in (1, 3)),
    )
    assert await statuses(batch) == ["approved", "declined"] * 2
    for email in (ANA, BEN):
        await world.chat.message(email, "Nothing here waits")


async def test_a_trigger_releases_early_with_what_is_answered(slack_world):
    world = slack_world
    batch, screen = await start(world, trigger="threshold", count=2)
    for _ in range(2):
        with pytest.raises(StillPending):
            await batch.wait(0)
        screen = await press(world, screen, "Approve")
    assert await statuses(batch) == ["approved"] * 2
    await press(world, screen, "Approve")
    assert await batch.tickets[2].wait()
    scheduled = await world.sayso.batch("Later", emails(2), trigger="scheduled", release_at="0.2s")
    assert await scheduled.wait() == []


async def test_halt_closes_the_rest_says_so_and_nothing_more_can_be_claimed(slack_world):
    batch, screen = await start(slack_world, on_reject="halt")
    await press(slack_world, screen, "Approve", "Discard")
    assert await statuses(batch) == ["approved", "declined", "cancelled"]
    await slack_world.chat.message(ANA, "Halted", "approved or not")
    with pytest.raises(NotApproved, match="halts"):
        async with batch.tickets[0].claim():
            pass


async def test_rerun_revises_from_guidance(slack_world):
    world = slack_world
    batch, screen = await start(world, 2, on_reject="rerun")

    async def collect():
        revise = lambda item, guidance: item | {"body": guidance.upper()}  # noqa: E731
        return {item.index: item.decision async for item in batch.answers(revise)}

    answers = asyncio.ensure_future(collect())
    screen = (await world.chat.press(screen, "Discard", nth=1)).screen
    await world.fill(screen, "Revise", {"Your reply": "be brief"}, "Decline with reply")
    await world.chat.press(await world.chat.message(ANA, "BE BRIEF", "Declined before"), "Approve")
    decisions = await answers
    assert (decisions[0].payload["body"], decisions[1].status) == ("BE BRIEF", "declined")


async def test_generated_content_comes_first_and_is_editable(slack_world):
    world = slack_world
    batch = await world.sayso.batch("Posts", [{"id": 7, "text": "Helo"}], type="content_generation")
    screen = await world.review("Posts")
    assert screen.text.index("Helo") < screen.text.index("id: 7")
    assert "now Hello" in told(await world.fill(screen, "Edit…", {"text": "Hello"}, "Save"))
    refused = await press(world, screen, "Approve this page")
    assert "has changed" in refused.text
    await press(world, refused, "Approve this page")
    assert (await batch.wait())[0].decision.payload == {"id": 7, "text": "Hello"}


async def test_a_keyed_batch_rejoins_after_a_restart(slack_world):
    first, screen = await start(slack_world, key="january")
    await press(slack_world, screen, "Approve this page")

    def restarted():
        batch = Sayso(slack_world.url, ANA).batch("Renewal emails", emails(3), key="january")
        return batch.id, sorted(item.index for item in batch.answers() if item.decision)

    assert await asyncio.to_thread(restarted) == (first.id, [0, 1, 2])
    await slack_world.settled()
    assert len(slack_world.chat.messages(ANA)) == 1


async def test_items_that_share_a_target_can_each_be_revised(slack_world):
    world = slack_world
    batch, screen = await start(world, 2, target="Customers", label=lambda email: email["to"])
    for n in range(2):
        screen = (
            await world.fill(screen, "Revise", {"Your reply": f"Advice {n}"}, "Decline with reply")
        ).screen
    await batch.wait()
    for n, email in enumerate(emails(2)):
        ticket = await world.sayso.submit(email["to"], email | {"body": "Revised"}, target="Customers")
        await world.settled()
        assert (await world.request(ticket)).verdict is None
        assert f"Advice {n}" in world.chat.messages(ANA)[-1].text


async def test_a_batch_reaches_someone_under_their_sign_in_name(build):
    world = await build("teams")
    world.sandbox.people[ANA].upn = "asilva@example.com"
    await world.start()
    batch, screen = await start(world, reviewers=["asilva@example.com"])
    await press(world, screen, "Approve this page")
    assert await statuses(batch) == ["approved"] * 3


async def test_one_items_reason_does_not_stand_above_the_others(slack_world):
    items, why = [{"n": 1}, {"n": 2}], lambda item: "Finance agreed" if item["n"] == 1 else None
    await slack_world.sayso.batch("Refunds", items, why=why, reversal="None")
    text = (await slack_world.review("Refunds")).text
    parts = ["To undo: None", "n: 1", "Why: Finance agreed", "n: 2"]
    assert sorted(parts, key=text.index) == parts and text.count("To undo") == 1


async def test_the_message_and_the_inbox_warn_that_items_go_ahead(slack_world):
    world = slack_world
    await world.gates('[gates.g]\non_timeout = "proceed"\nexpires_in = "1h"')
    _, screen = await start(world, gate="g")
    await press(world, screen, "Approve")
    await world.chat.message(ANA, "2 items", "Goes ahead unreviewed unless you decline")
    assert "goes ahead unless you decline" in (await world.chat.inbox(ANA)).text


async def test_the_inbox_gives_the_deadline_of_the_readers_own_items(slack_world):
    async def due():
        return (await slack_world.chat.inbox(ANA)).text.split("answer by")[1].splitlines()[0]

    batch, screen = await start(slack_world, 2, deputy=BEN, on_reject="escalate")
    before = await due()
    await slack_world.age(batch.tickets[0], 7200)
    sooner = await due()
    await slack_world.chat.press(screen, "Discard", nth=1)
    assert before != sooner == await due()
