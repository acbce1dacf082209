"""The review screen and redraws, through each way in on Slack and Teams."""

import asyncio

import pytest
from benchmarks.company import letter

from sayso_core.outbox import notices
from sayso_core.views import clicks
from world import ANA, BEN, eventually, told

DOORS = ["slack message", "slack home", "slack command", "teams", "teams old client"]


class Reviewer:
    """Ana, who presses buttons on whatever her last press showed."""

    def __init__(self, world, screen):
        self.chat, self.screen = world.chat, screen

    async def press(self, label, values=None, nth=0):
        outcome = await self.chat.press(self.screen, label, values, nth=nth)
        if getattr(self.chat, "old_client", False):
            self.screen = next(m for m in self.chat.messages(ANA) if m.id == self.screen.id)
        else:
            self.screen = outcome.screen or self.screen
        return f"{told(outcome)} {self.screen.text}"


async def start(build, door, **settings):
    world = await build(door.split()[0])
    await world.start(**settings)
    world.sandbox.teams.old_client = door.endswith("old client")
    return world


@pytest.fixture
def slow_reader(monkeypatch):
    """Makes every approval too soon, until it is called."""
    monkeypatch.setattr(clicks, "SEEN_AFTER", 600)
    return lambda: monkeypatch.setattr(clicks, "SEEN_AFTER", 0)


@pytest.mark.parametrize("door", DOORS)
async def test_the_screen_leads_through_forms_and_skips_to_the_end(build, door):
    world = await start(build, door)
    items = [{"count": n} for n in range(8)]
    batch = await world.sayso.batch("Orders", items, editable=["count"])
    first = await world.chat.message(ANA, "8 items")
    await world.settled()
    if door == "slack home":
        first = await world.chat.inbox(ANA)
    elif door == "slack command":
        first = (await world.chat.command(ANA)).screen
    ana = Reviewer(world, first)
    assert "\n1–" in await ana.press("Review")
    page = ana.screen.text
    await ana.press("Revise")
    assert page in await ana.press("Back")
    await ana.press("Revise")
    assert "Declined: " in await ana.press("Decline with reply", {"Your reply": "Too few"})
    await ana.press("Edit…")
    assert "Enter a whole number" in await ana.press("Save", {"count": "many"})
    assert "Edited by" in await ana.press("Save", {"count": "12"})
    assert "–8 of 8" in await ana.press("Approve this page")
    assert "requests that you skipped" in await ana.press("Skip")
    assert "Approved: " in await ana.press("Approve")
    await ana.press("Approve this page")
    decisions = [await ticket.wait() for ticket in batch.tickets]
    assert (decisions[0].guidance, decisions[1].payload) == ("Too few", {"count": 12})
    assert all(decisions[1:]) and not await world.events(kind="click_refused")
    await world.chat.message(ANA, "waits for you")


async def test_a_page_of_letters_holds_three_and_says_that_it_begins_above(world):
    await world.sayso.batch("Renewals", [letter(n) for n in range(4)], editable=["body"])
    ana = Reviewer(world, await world.chat.message(ANA, "4 items"))
    assert "1–3 of 4" in await ana.press("Review")
    assert ana.screen.text.endswith("Scroll up to its first item before you approve it.")
    assert "Scroll up" not in await ana.press("Approve this page")


@pytest.mark.parametrize("door", ["slack", "teams", "teams old client"])
async def test_a_click_that_comes_too_soon_is_refused_once_and_keeps_the_buttons(build, door, slow_reader):
    world = await start(build, door, SAYSO_PACING="on")
    ticket, card = await world.ask()
    ana = Reviewer(world, card)
    said = await ana.press("Approve")
    assert clicks.TOO_SOON in said + world.chat.messages(ANA)[-1].text
    await world.settled()
    assert "Approve" in ana.screen.buttons and "Approve" in world.chat.messages(ANA)[0].buttons
    ana.screen = await world.chat.inbox(ANA)
    await ana.press("Review")
    assert clicks.TOO_SOON in await ana.press("Approve")
    assert len(await world.events(ticket, "click_refused")) == 2
    slow_reader()
    assert "All done" in await ana.press("Approve")
    assert await ticket.wait()


@pytest.mark.parametrize("door", ["teams", "teams old client"])
async def test_no_redraw_wipes_a_reply_that_is_being_typed(build, door):
    world = await start(build, door)
    await world.gates(f'[gates.pay]\nreviewers = ["{ANA}", "{BEN}"]\nquorum = 2\n[gates.order]\n')
    _, card = await world.ask(gate="pay", author="cy@example.com")
    batch = await world.sayso.batch("Orders", ["Pens", "Ink"], gate="order")
    on_screen = Reviewer(world, await world.chat.message(ANA, "2 items"))
    await world.settled()
    await Reviewer(world, card).press("Reply…")
    await on_screen.press("Review")
    await on_screen.press("Revise")
    await world.chat.press(world.chat.messages(BEN)[0], "Approve")
    await batch.tickets[1].cancel()
    await world.chat.message(BEN, "1 of 2 approvals")
    await world.settled()
    assert [list(shown.inputs) for shown in world.chat.on_screen(ANA)] == [["Your reply"]] * 2


@pytest.mark.parametrize("door", ["teams", "teams old client"])
async def test_a_closed_cards_pages_stay_open(build, door):
    world = await start(build, door)
    ticket, card = await world.ask(payload={"body": "word " * 9000})
    await ticket.cancel()
    await world.chat.press(await world.redrawn(card, "Cancelled"), "Show all")
    await world.settled()
    assert "Page 1 of" in world.chat.on_screen(ANA)[0].text


async def test_slack_redraws_a_clicked_card_without_chat_update_or_a_trace_of_the_url(slack_world):
    world, chat = slack_world, slack_world.chat
    (_, approved), (_, declined) = await world.ask(), await world.ask()
    await chat.press(approved, "Approve")
    await world.fill(declined, "Reply…", {"Your reply": "No"}, "Decline with reply")
    await asyncio.gather(world.redrawn(approved, "Approved"), world.redrawn(declined, "Declined"))
    await world.settled()
    assert "update" not in chat.calls
    stored = b"".join(path.read_bytes() for path in (world.folder / "data").rglob("*.aof"))
    assert b"Refund order" in stored and b"/respond/" not in stored


@pytest.mark.parametrize("fault", ["server_error", "rate_limit", "lost_reply"])
async def test_slack_falls_back_to_chat_update(slack_world, fault, capfd):
    _, card = await slack_world.ask()
    await slack_world.settled()
    slack_world.chat.fail("respond", fault)
    await slack_world.chat.press(card, "Approve")
    await slack_world.settled()
    assert (await slack_world.redrawn(card, "Approved")).buttons == ("Revoke",)
    assert (slack_world.chat.calls["respond"], slack_world.chat.calls["update"]) == (1, 1)
    assert "/respond/" not in capfd.readouterr().err


async def test_a_slow_redraw_through_the_url_does_not_overwrite_a_later_one(slack_world):
    world = slack_world
    ticket, card = await world.ask(editable=["amount"])
    form = (await world.chat.press(card, "Edit…")).screen
    world.chat.delay = 0.3
    await world.chat.press(form, "Save", {"amount": "90.00"})
    await eventually(lambda: world.chat.calls.get("respond"))
    world.chat.delay = 0
    await ticket.cancel()
    await world.settled()
    assert "Cancelled" in world.chat.messages(ANA)[0].text


async def test_home_follows_changes_and_takes_up_again_at_a_click(slack_world, monkeypatch):
    world, chat = slack_world, slack_world.chat
    await chat.inbox(ANA)
    await world.ask("Refund Kim")
    await chat.until(lambda: "1 request waits" in chat.home(ANA).text)
    with monkeypatch.context() as patch:
        patch.setattr(notices, "FOLLOW_INBOX_FOR", -1)
        await world.ask("Refund Lee")
        await world.settled()
    assert "Lee" not in chat.home(ANA).text
    ana = Reviewer(world, chat.home(ANA))
    await ana.press("Review")
    assert "Lee" in chat.home(ANA).text
    await ana.press("Approve")
    await ana.press("Decline")
    await chat.until(lambda: "Nothing waits" in chat.home(ANA).text)
