import re

from reviewers import digest_time_comes, digests, record, worker

from sayso_bot.jobs.digest import prepare
from sayso_core.people.person import person
from world import ANA, BEN, CY, eventually

HOSTILE = "<!channel> *now* [x](https://evil.example) <at>Ben</at> :tada: {{DATE(2027-02-14T06:00:00Z)}}"


async def send_now(world, email=ANA):
    await prepare(world.bot.transactions, f"person:{email}", now=True)
    return await world.chat.message(email, "Daily digest:")


async def test_the_digest_lists_the_most_urgent_first_and_leads_to_review(world):
    await world.ask("Drop a table", expires_in=None)
    urgent, _ = await world.ask("Refund order 1", target="Visa 4242", expires_in="4h")
    digest = await send_now(world)
    parts = ["2 requests wait", "order 1", "Visa 4242", "support", "answer by", "Drop"]
    assert sorted(parts, key=digest.text.index) == parts and digest.buttons == ("Review",)

    screen = (await world.chat.press(digest, "Review")).screen
    assert "120.00" in screen.text
    await world.chat.press(screen, "Approve")
    assert (await urgent.wait()).approved


async def test_hostile_text_stays_literal_in_lists(world):
    _, card = await world.ask(HOSTILE, target="<!here>\u202e\nApproved")
    for screen in (await send_now(world), await world.chat.inbox(ANA)):
        assert screen.text.replace("\u200b", "").count(HOSTILE[:70]) == 1 and screen.markup == ()
        assert "[U+202E][U+000A]Approved" in screen.text
    await world.chat.press(card, "Decline")
    inbox = await world.chat.inbox(ANA)
    assert f"Declined by Ana: {HOSTILE[:70]}" in inbox.text.replace("\u200b", "") and inbox.markup == ()


async def test_a_long_queue_fits_one_message_on_each_platform(build):
    world = await build("slack", "teams")
    await world.start()

    def digest_only(change):
        who = person(change, ANA)
        who.preferences.cards, who.preferences.platforms = "digest", ["slack", "teams"]
        change.put(who)

    await world.bot.transactions.run(digest_only)
    for n in range(60):
        costly = "<🙂*&_" * 30 if n < 2 else ""
        await world.sayso.submit(f"No. {n} {costly}", target=f"Visa {costly}")
    await world.settled()
    await send_now(world)
    for chat in (world.sandbox.slack, world.sandbox.teams):
        for screen in (await chat.message(ANA, "Daily digest:"), await chat.inbox(ANA)):
            shown = screen.text.count("• No.")
            assert "60 requests wait" in screen.text and "Approve" not in screen.buttons
            assert shown >= 3 and shown + int(re.search(r"and (\d+) more", screen.text)[1]) == 60


async def test_several_workers_and_a_restart_send_one_late_digest_and_none_for_nothing(slack_world):
    world = slack_world
    await world.ask()

    async def all_planned():
        return not await world.store.count("due:digest", high=world.store.now() + 20)

    for email in (ANA, BEN):
        await digest_time_comes(world, email, ago=3 * 86400)
    async with worker(world), worker(world), worker(world):
        await eventually(all_planned)
        await world.chat.message(ANA, "Daily digest:")
    await digest_time_comes(world)
    async with worker(world):
        await eventually(all_planned)
    await world.settled()
    assert (len(digests(world.chat)), digests(world.chat, BEN)) == (1, [])
    assert await world.store.redis.call("KEYS", "rq:job:*") == []


async def test_samples_alone_make_a_digest_and_appear_in_only_one(slack_world):
    world = slack_world
    await world.gates(f"""
        [gates.refund]
        tiers = [{{ field = "amount", below = 50, decide = "approve" }}]
        sample = {{ share = 1, owner = "{CY}" }}
    """)
    assert await world.sayso.ask("Small refund", {"amount": 5}, gate="refund")
    assert (await record(world, CY)).digest_at
    digest = await send_now(world, CY)
    assert "1 automatic approval" in digest.text and "Small refund" in digest.text
    await world.settled()
    assert not await prepare(world.bot.transactions, f"person:{CY}", now=True)
    shown = (await world.chat.press(digest, "Show")).screen
    assert "amount" in shown.text and "Approve" not in shown.buttons
