from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from reviewers import record, save

from sayso_bot.jobs.digest import prepare
from world import ANA, BEN, GUEST, NOBODY, told

NEXT_WEEK = (datetime.now(UTC) + timedelta(7)).date().isoformat()


async def test_the_inbox_shows_own_requests_and_decisions_and_leads_to_the_card(world):
    _, done = await world.ask("Old one")
    await world.chat.press(done, "Decline")
    ticket, _ = await world.ask("Open one")
    await world.ask("Not hers", author=BEN, to=BEN)
    inbox = await world.chat.inbox(ANA)
    parts = ["1 request waits", "Open one", "Declined: Old one", "Digest at 09:00"]
    assert sorted(parts, key=inbox.text.index) == parts and "Not hers" not in inbox.text
    assert inbox.buttons == ("Show card", "Settings…", "Away…", "Refresh")

    before = len(world.chat.messages(ANA))
    card = (await world.chat.press(inbox, "Show card")).screen or await world.next_message(ANA, before)
    assert "120.00" in card.text
    await world.chat.press(card, "Approve")
    assert (await ticket.wait()).approved
    assert "Nothing waits" in (await world.chat.inbox(ANA)).text


async def test_the_slash_command_opens_the_inbox_with_its_settings(slack_world):
    chat = slack_world.chat
    await slack_world.ask()
    inbox = (await chat.command(ANA)).screen
    assert "Refund order 1042" in inbox.text and "Approve" not in inbox.buttons
    await slack_world.fill(inbox, "Settings…", {"Digest time": "7.15"}, "Save")
    assert "Digest at 07:15" in (await chat.command(ANA)).screen.text


async def test_typing_decides_nothing(world):
    ticket, _ = await world.ask()
    for text in ("ok", "yes", "Approve", f"approve:{ticket.id}:0:"):
        before = len(world.chat.messages(ANA))
        await world.chat.say(ANA, text)
        pointer = await world.next_message(ANA, before)
        assert "Typing decides nothing" in pointer.text
    assert (await world.request(ticket)).verdict is None
    assert "1 request waits" in told(await world.chat.press(pointer, "Open inbox"))


async def test_a_guest_has_no_inbox(world):
    inbox = await world.chat.inbox(GUEST)
    assert "does not know you" in inbox.text and inbox.buttons == ()


async def test_hour_days_zone_and_off_move_the_next_digest(world):
    await save(
        world, "Settings…", {"Digest time": "6:30 pm", "Digest days": "Tuesday", "Time zone": "asia/tokyo"}
    )
    assert "Digest at 18:30 (Asia/Tokyo), Tue" in (await world.chat.inbox(ANA)).text
    at = datetime.fromtimestamp((await record(world)).digest_at, ZoneInfo("Asia/Tokyo"))
    assert f"{at:%a %H:%M}" == "Tue 18:30"
    await save(world, "Settings…", {"Daily digest": "Off"})
    assert (await record(world)).digest_at is None
    assert "No digest" in (await world.chat.inbox(ANA)).text


async def test_the_zone_follows_the_profile_or_activities(world):
    for zone in ("Asia/Kathmandu", "America/Lima"):
        world.sandbox.people[ANA].zone = zone
        if world.chat.name == "slack":
            await world.chat.join(ANA)
        assert f"Digest at 09:00 ({zone})" in (await world.chat.inbox(ANA)).text
        # Nine o'clock may have passed there, which makes today's digest due at once.
        await prepare(world.bot.transactions, f"person:{ANA}")
        assert datetime.fromtimestamp((await record(world)).digest_at, ZoneInfo(zone)).hour == 9


async def test_digest_only_holds_cards_back(world):
    await save(world, "Settings…", {"Cards": "Digest only"})
    before = len(world.chat.messages(ANA))
    ticket = await world.sayso.submit("Quiet one", {"amount": 7})
    await world.settled()
    assert len(world.chat.messages(ANA)) == before
    await prepare(world.bot.transactions, f"person:{ANA}", now=True)
    await world.chat.press(await world.next_message(ANA, before), "Show card")
    await world.chat.press(await world.next_message(ANA, before + 1), "Approve")
    assert (await ticket.wait()).approved


async def test_cards_go_to_the_chosen_platforms(build):
    world = await build("slack", "teams")
    await world.start()
    for choice, expected in {"Teams": [0, 1], "Slack": [1, 0], "Both": [1, 1]}.items():
        await save(world, "Settings…", {"Send cards to": choice})
        await world.sayso.submit(f"For {choice}")
        await world.settled()
        chats = (world.sandbox.slack, world.sandbox.teams)
        assert [sum(f"For {choice}" in m.text for m in chat.messages(ANA)) for chat in chats] == expected


async def test_mistakes_in_a_form_are_named_and_save_nothing(world):
    await world.chat.inbox(ANA)
    before = (await record(world)).preferences
    for button, values, error in [
        ("Settings…", {"Digest time": "25:00", "Cards": "Digest only"}, "such as 09:00"),
        ("Settings…", {"Time zone": "../../etc/passwd"}, "Enter a time zone"),
        ("Settings…", {"Digest days": ""}, "at least one day"),
        ("Settings…", {"Daily digest": "Off", "Cards": "Digest only"}, "would see nothing"),
        ("Away…", {"Last day away": "2020-01-01"}, "today or a later day"),
        ("Away…", {"Last day away": NEXT_WEEK, "Deputy's email": "ben"}, "one email address"),
        ("Away…", {"Last day away": NEXT_WEEK, "Deputy's email": ANA}, "their own deputy"),
        ("Away…", {"Last day away": NEXT_WEEK, "Deputy's email": NOBODY}, NOBODY),
    ]:
        assert error in told(await save(world, button, values))
        assert (await record(world)).preferences == before


async def test_going_away_and_coming_back(world):
    await world.ask()
    await save(world, "Away…", {"Last day away": NEXT_WEEK, "Deputy's email": BEN.upper()})
    await world.chat.message(BEN, "Refund order 1042", f"acting for {ANA}")
    inbox = await world.chat.inbox(ANA)
    assert "Away until" in inbox.text and f"Deputy: {BEN}" in inbox.text
    assert "Away until" not in (await world.chat.press(inbox, "I'm back")).screen.text
    assert "Approve" in (await world.ask("After the leave"))[1].buttons


@pytest.mark.parametrize("world", ["teams"], indirect=True)
async def test_an_old_teams_client_can_use_the_inbox(world):
    world.chat.old_client = True
    ticket, _ = await world.ask()
    inbox = await world.chat.inbox(ANA)
    await world.chat.press(inbox, "Settings…")
    await world.chat.press(await world.redrawn(inbox, "follow your profile"), "Save", {"Digest time": "noon"})
    await world.chat.press(await world.redrawn(inbox, "such as 09:00"), "Save", {"Digest time": "12"})
    before = len(world.chat.messages(ANA))
    await world.chat.press(await world.redrawn(inbox, "Digest at 12:00"), "Show card")
    await world.chat.press(await world.next_message(ANA, before), "Approve")
    assert (await ticket.wait()).approved
