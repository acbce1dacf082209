import asyncio
import re

import pytest

from sayso import NotApproved, Sayso, StillPending
from sayso_core.people.availability import set_away
from world import ANA, BEN, CY, told


def emails(count):
    return [{"to": f"customer{n}@x.example", "body": f"Your plan {n} renews."} for n in range(count)]


async def start(world, size=3, to=ANA, **options):
    batch = await world.sayso.batch("Renewal emails", emails(size), **options)
    return batch, await world.next_message(to, 0)


async def statuses(batch):
    return [item.decision.status for item in await batch.wait()]


async def test_one_item_declined_under_skip_leaves_the_others_to_run(world):
    batch, card = await start(world)
    for n, label in enumerate(["Approve", "Discard", "Approve"]):
        await world.chat.press(card, label, nth=n)
    ran = []
    for item in await batch.wait():
        try:
            async with item.ticket.claim() as claim:
                ran.append(claim.payload)
        except NotApproved:
            ran.append(None)
    assert ran == [emails(3)[0], None, emails(3)[2]]
    assert (await world.redrawn(card, "2 approved", "1 declined", "Ran: done")).buttons == ()


async def test_twelve_emails_are_one_message_and_a_page_covers_only_itself(world):
    batch, card = await start(world, 12)
    approved = []
    while True:
        shown = [int(n) for n in re.findall(r"plan (\d+) renews", card.text)]
        await world.chat.press(card, "Approve this page")
        approved += shown
        assert [n for n, t in enumerate(batch.tickets) if (await world.request(t)).verdict] == approved
        if "Next" not in card.buttons:
            break
        await world.chat.press(card, "Next")
        card = await world.redrawn(card, f"Items {shown[-1] + 2}–")
    assert await statuses(batch) == ["approved"] * 12
    assert len(world.chat.messages(ANA)) == 1 and "12 items" in card.notification


async def test_two_hundred_items_fit_and_more_are_refused(world):
    batch, card = await start(world, 200)
    assert "of 200" in card.text
    assert {decision.status for decision in await batch.cancel()} == {"cancelled"}
    with pytest.raises(ValueError, match="200"):
        await world.sayso.batch("Too many", emails(201))


async def test_two_reviewers_answering_at_once_lose_nothing(world):
    batch, anas = await start(world, 4, reviewers=[ANA, BEN])
    bens = await world.next_message(BEN, 0)
    await asyncio.gather(
        *(world.chat.press(anas, "Approve", nth=n) for n in (0, 2)),
        *(world.chat.press(bens, "Discard", nth=n) for n in (1, 3)),
    )
    assert await statuses(batch) == ["approved", "declined"] * 2
    for card in (anas, bens):
        await world.redrawn(card, "2 approved", "2 declined")


async def test_an_item_that_does_not_fit_is_not_covered_by_its_page(world):
    batch = await world.sayso.batch("Posts", [{"body": "short"}, {"body": "long " * 20_000}])
    card = await world.next_message(ANA, 0)
    assert card.buttons.count("Approve") == 1 and "Review all" in card.buttons
    await world.chat.press(card, "Approve this page")
    assert [bool((await world.request(ticket)).verdict) for ticket in batch.tickets] == [True, False]


@pytest.mark.parametrize(
    ("options", "needed"), [({"trigger": "any_approved"}, 1), ({"trigger": "threshold", "count": 2}, 2)]
)
async def test_a_trigger_releases_early_and_the_rest_stay_answerable(slack_world, options, needed):
    batch, card = await start(slack_world, **options)
    for n in range(needed):
        with pytest.raises(StillPending):
            await batch.wait(0)
        await slack_world.chat.press(card, "Approve", nth=n)
    assert await statuses(batch) == ["approved"] * needed
    await slack_world.chat.press(card, "Approve", nth=2)
    assert await batch.tickets[2].wait()


async def test_a_threshold_that_cannot_be_met_releases_when_all_is_answered(slack_world):
    batch, card = await start(slack_world, 1, trigger="threshold", count=1)
    await slack_world.chat.press(card, "Discard")
    assert await statuses(batch) == ["declined"]


async def test_a_scheduled_batch_is_released_at_its_time(slack_world):
    batch, _ = await start(slack_world, trigger="scheduled", release_at="0.2s")
    assert await batch.wait() == []


async def test_halt_closes_the_rest_and_nothing_more_can_be_claimed(world):
    batch, card = await start(world, on_reject="halt")
    await world.chat.press(card, "Approve")
    await world.chat.press(card, "Discard", nth=1)
    assert await statuses(batch) == ["approved", "declined", "cancelled"]
    with pytest.raises(NotApproved, match="halts"):
        async with batch.tickets[0].claim():
            pass


async def test_escalate_gives_the_deputy_the_last_word(world):
    batch, card = await start(world, 1, on_reject="escalate", deputy=BEN)
    await world.fill(card, "Revise", {"Your reply": "Wrong price"}, "Send")
    await world.chat.press(await world.chat.message(BEN, "Wrong price", "declined it"), "Approve")
    assert (await batch.wait())[0].decision.reviewer == BEN


async def test_rerun_revises_from_guidance(world):
    batch, card = await start(world, 2, on_reject="rerun")

    async def collect():
        revise = lambda item, guidance: item | {"body": guidance.upper()}  # noqa: E731
        return {item.index: item.decision async for item in batch.answers(revise)}

    answers = asyncio.ensure_future(collect())
    await world.chat.press(card, "Discard", nth=1)
    await world.fill(card, "Revise", {"Your reply": "be brief"}, "Send")
    await world.chat.press(await world.chat.message(ANA, "BE BRIEF", "Declined before"), "Approve")
    decisions = await answers
    assert (decisions[0].payload["body"], decisions[1].status) == ("BE BRIEF", "declined")


async def test_generated_content_comes_first_and_is_editable(world):
    batch = await world.sayso.batch("Posts", [{"id": 7, "text": "Helo"}], type="content_generation")
    card = await world.next_message(ANA, 0)
    assert card.text.index("Helo") < card.text.index("id: 7")
    await world.fill(card, "Edit…", {"text": "Hello"}, "Save")
    assert "has changed" in told(await world.chat.press(card, "Approve this page"))
    await world.chat.press(await world.redrawn(card, "now Hello"), "Approve this page")
    assert (await batch.wait())[0].decision.payload == {"id": 7, "text": "Hello"}


async def test_each_item_has_its_own_policy_result(world):
    await world.gates(f"""
        [gates.refund]
        tiers = [
          {{ field = "amount", below = 50, decide = "approve" }},
          {{ field = "amount", up_to = 200 }},
          {{ field = "amount", up_to = 5000, reviewers = ["{CY}"] }},
        ]""")
    batch = await world.sayso.batch("Refunds", [{"amount": n} for n in (11, 111, 1111, 11111)], gate="refund")
    for email, amount in ((ANA, "111"), (CY, "1111")):
        card = await world.next_message(email, 0)
        assert re.findall(r"amount: (\d+)", card.text) == [amount]
        await world.chat.press(card, "Approve this page")
    assert [item.decision.by for item in await batch.wait()] == ["policy", "reviewer", "reviewer", "policy"]


async def test_a_timeout_is_one_notice_or_one_card_for_the_deputy(world):
    batch, _ = await start(world, 12, expires_in=0.4, remind_after="1h", deputy=BEN, on_timeout="escalate")
    assert await statuses(batch) == ["expired"] * 12
    await world.chat.message(ANA, "Expired: Renewal emails", "12 items")
    await world.settled()
    assert (len(world.chat.messages(ANA)), len(world.chat.messages(BEN))) == (2, 1)


async def test_a_batch_follows_someone_who_goes_away(world):
    batch, _ = await start(world)
    await world.bot.transactions.run(lambda change: set_away(change, ANA, world.next_week, BEN, by="test"))
    await world.chat.press(await world.chat.message(BEN, f"acting for {ANA}"), "Approve this page")
    assert await statuses(batch) == ["approved"] * 3


async def test_a_keyed_batch_rejoins_after_a_restart(slack_world):
    first, card = await start(slack_world, key="january")
    await slack_world.chat.press(card, "Approve this page")

    def restarted():
        batch = Sayso(slack_world.url, ANA).batch("Renewal emails", emails(3), key="january")
        return batch.id, sorted(item.index for item in batch.answers() if item.decision)

    assert await asyncio.to_thread(restarted) == (first.id, [0, 1, 2])
    await slack_world.settled()
    assert len(slack_world.chat.messages(ANA)) == 1


async def test_a_second_reviewer_cannot_overrule_a_decline_that_went_to_the_deputy(slack_world):
    world = slack_world
    batch, anas = await start(world, 1, on_reject="escalate", reviewers=[ANA, BEN], deputy=CY)
    bens = await world.next_message(BEN, 0)
    await world.chat.press(anas, "Discard")
    assert "no longer yours" in told(await world.chat.press(bens, "Approve"))
    await world.chat.press(await world.next_message(CY, 0), "Discard")
    assert await statuses(batch) == ["declined"]


async def test_items_that_share_a_target_can_each_be_revised(slack_world):
    world = slack_world
    batch, card = await start(world, 2, target="Customers", label=lambda email: email["to"])
    for n in range(2):
        form = (await world.chat.press(card, "Revise", nth=n)).screen
        await world.chat.press(form, "Send", {"Your reply": f"Advice {n}"})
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
    batch, card = await start(world, reviewers=["asilva@example.com"])
    await world.chat.press(card, "Approve this page")
    assert await statuses(batch) == ["approved"] * 3
