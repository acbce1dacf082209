from datetime import UTC, datetime, timedelta
from zoneinfo import ZoneInfo

import pytest
from reviewers import record, save

from sayso_bot.jobs.digest import prepare
from world import ANA, BEN, GUEST, NOBODY, told

NEXT_WEEK = (datetime.now(UTC) + timedelta(7)).date().isoformat()


async def answer_to(world, text):
    before = len(world.chat.messages(ANA))
    await world.chat.say(ANA, text)
    return await world.next_message(ANA, before)


async def test_the_inbox_shows_own_requests_and_who_decided_and_leads_to_review(world):
    _, done = await world.ask("Old one")
    await world.chat.press(done, "Decline")
    await (await world.sayso.submit("Withdrawn one")).cancel()
    ticket = await world.sayso.submit("Open one", {"amount": "120.00"})
    await world.ask("Not hers", author=BEN, to=BEN)
    await world.settled()
    inbox = await world.chat.inbox(ANA)
    decided = ["Cancelled by support: Withdrawn one", "Declined by Ana: Old one"]
    parts = ["1 request waits", "Open one", *decided, "Digest at 09:00", "Next digest"]
    assert sorted(parts, key=inbox.text.index) == parts and "Not hers" not in inbox.text
    assert inbox.buttons == ("Review", "Settings…", "Away…", "Refresh")

    screen = (await world.chat.press(inbox, "Review")).screen
    assert "120.00" in screen.text
    await world.chat.press(screen, "Approve")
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
        pointer = await answer_to(world, text)
        assert "Typing decides nothing" in pointer.text
    assert (await world.request(ticket)).verdict is None
    assert "1 request waits" in told(await world.chat.press(pointer, "Open inbox"))


async def test_help_explains_and_typed_words_open_their_forms(world):
    assert "Deputy: The colleague who" in (await answer_to(world, "Help?")).text
    form = await answer_to(world, "settings")
    assert "settings are saved" in told(await world.chat.press(form, "Save", {"Digest time": "7"}))
    form = await answer_to(world, "away")
    assert "leave is saved" in told(await world.chat.press(form, "Save", {"Last day away": NEXT_WEEK}))
    assert "Away until" in (inbox := await world.chat.inbox(ANA)).text and "Digest at 07:00" in inbox.text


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


async def test_digest_only_holds_cards_back(slack_world):
    world = slack_world
    await save(world, "Settings…", {"Cards": "Digest only"})
    before = len(world.chat.messages(ANA))
    ticket = await world.sayso.submit("Quiet one", {"amount": 7})
    await world.settled()
    assert len(world.chat.messages(ANA)) == before
    await prepare(world.bot.transactions, f"person:{ANA}", now=True)
    await world.fill(await world.next_message(ANA, before), "Review", None, "Approve")
    assert (await ticket.wait()).approved


async def test_cards_go_to_the_chosen_ones_of_a_persons_platforms(build):
    world = await build("slack", "teams")
    await world.start()
    for choice, expected in {"Teams": [0, 1], "Slack": [1, 0], "Both": [1, 1]}.items():
        await save(world, "Settings…", {"Send cards to": choice})
        await world.sayso.submit(f"For {choice}")
        await world.settled()
        chats = (world.sandbox.slack, world.sandbox.teams)
        assert [sum(f"For {choice}" in m.text for m in chat.messages(ANA)) for chat in chats] == expected
    await world.sandbox.teams.leave(ANA)
    inbox = await world.chat.inbox(ANA)
    assert "arrive, in Slack · " in inbox.text
    assert "Send cards to" not in (await world.chat.press(inbox, "Settings…")).screen.inputs


async def test_mistakes_in_a_form_are_named_and_save_nothing(world):
    await world.chat.inbox(ANA)
    before = (await record(world)).preferences
    for button, values, error in [
        ("Settings…", {"Digest time": "25:00", "Cards": "Digest only"}, "such as 09:00"),
        ("Settings…", {"Time zone": "../../etc/passwd"}, "Enter a time zone"),
        ("Settings…", {"Digest days": ""}, "at least one day"),
        ("Settings…", {"Daily digest": "Off", "Cards": "Digest only"}, "would see nothing"),
        ("Away…", {"Last day away": "2020-01-01"}, "today or a later day"),
        ("Away…", {"Last day away": NEXT_WEEK, "Or an email address or @group": "ben"}, "one email address"),
        ("Away…", {"Last day away": NEXT_WEEK, "Or an email address or @group": ANA}, "their own deputy"),
        ("Away…", {"Last day away": NEXT_WEEK, "Or an email address or @group": NOBODY}, NOBODY),
    ]:
        assert error in told(await save(world, button, values))
        assert (await record(world)).preferences == before


async def test_going_away_and_coming_back(world):
    await world.ask()
    await save(world, "Away…", {"Last day away": NEXT_WEEK, "Or an email address or @group": BEN.upper()})
    await world.chat.message(BEN, "Refund order 1042", "acting for Ana")
    inbox = await world.chat.inbox(ANA)
    assert "Away until" in inbox.text and "Your deputy is Ben" in inbox.text
    assert "Away until" not in (await world.chat.press(inbox, "I'm back")).screen.text
    assert "Approve" in (await world.ask("After the leave"))[1].buttons


async def test_leave_that_would_end_requests_is_saved_only_after_a_warning(world):
    short, _ = await world.ask(expires_in="1h")
    long, _ = await world.ask("Can wait", expires_in="30d")
    await save(world, "Away…", {"Last day away": NEXT_WEEK}, BEN)
    form = (
        await save(world, "Away…", {"Last day away": NEXT_WEEK, "Or an email address or @group": BEN})
    ).screen
    assert f"{BEN} is away too" in form.text and "1 open request would end" in form.text
    form = (await world.chat.press(form, "Save anyway", {"Or an email address or @group": ""})).screen
    assert "away too" not in form.text and "Nothing is saved yet" in form.text
    assert (await record(world)).preferences.away_until is None
    saved = told(await world.chat.press(form, "Save anyway"))
    assert "1 kept until the leave is over, 1 ended unapproved" in saved
    assert (await short.wait()).status == "undeliverable" and (await world.request(long)).holders() == [ANA]


async def test_leave_can_be_extended_and_its_form_never_cancels_it(world):
    async def last_day():
        return str((await record(world)).last_day_away(world.store.now(), "UTC"))

    older_form = await answer_to(world, "away")
    await save(world, "Away…", {"Last day away": NEXT_WEEK})
    await world.chat.press(older_form, "Save")
    await save(world, "Change leave…", {"Or an email address or @group": BEN})
    assert await last_day() == NEXT_WEEK
    later = str(datetime.now(UTC).date() + timedelta(14))
    await save(world, "Change leave…", {"Last day away": later})
    assert await last_day() == later and (await record(world)).preferences.deputy == BEN
    assert "no deputy" not in (await world.sayso.reviewer(ANA)).reason
    await save(world, "Change leave…", {"Or an email address or @group": ""})
    asked = await world.sayso.reviewer(ANA)
    assert not asked.covered and "A request waits if its deadline is after" in asked.reason


@pytest.mark.parametrize("world", ["teams"], indirect=True)
async def test_an_old_teams_client_can_use_the_inbox(world):
    world.chat.old_client = True
    ticket, _ = await world.ask()
    inbox = await world.chat.inbox(ANA)
    await world.chat.press(inbox, "Settings…")
    await world.chat.press(await world.redrawn(inbox, "follow your profile"), "Save", {"Digest time": "soon"})
    await world.chat.press(await world.redrawn(inbox, "such as 09:00"), "Save", {"Digest time": "12"})
    await world.chat.press(await world.redrawn(inbox, "saved", "Digest at 12:00"), "Open inbox")
    await world.chat.press(await world.redrawn(inbox, "1 request waits"), "Review")
    await world.chat.press(await world.redrawn(inbox, "1 of 1"), "Approve")
    assert (await ticket.wait()).approved
