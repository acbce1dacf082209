import asyncio
import json

from sayso_bot import settings
from sayso_bot.service import running
from world import ANA, told

GATES = '[gates.shell]\ntiers = [{ standing = { for = "1h", most = 20, vary = ["description"] } }]'
BUTTON = "Approve, and the same for 1 h"


def submit(world, number):
    return world.sayso.submit(
        "Build", {"command": "make", "description": f"Try {number}"}, gate="shell", run="r1"
    )


async def test_one_tap_on_the_review_screen_approves_the_like_and_one_in_the_inbox_ends_that(world):
    await world.gates(GATES)
    alike = [await submit(world, number) for number in range(3)]
    await world.sayso.submit("Other", {"command": "rm -r build"}, gate="shell", run="r1", expires_in="9d")
    await world.settled()
    card = await world.chat.message(ANA, "Try 0")
    assert BUTTON in card.buttons and "up to 20 more requests" in card.text

    screen = (await world.chat.press(await world.chat.inbox(ANA), "Review")).screen
    screen = (await world.chat.press(screen, BUTTON)).screen
    assert "rm -r build" in screen.text and "2 of 2" in screen.text
    assert all([await ticket.wait() for ticket in (*alike, await submit(world, 3))])
    await world.chat.message(ANA, "Approved by Ana, under a standing approval")
    await world.settled()
    assert len(await world.events(kind="voted")) == 1

    inbox = await world.chat.inbox(ANA)
    assert "run r1 · support · used 3 of 20" in inbox.text
    ended = told(await world.chat.press(inbox, "End"))
    assert "1 request waits" in ended and "used 3" not in ended
    ticket = await submit(world, 4)
    await world.settled()
    assert (await world.request(ticket)).holders() == [ANA]
    assert [event["used"] for event in await world.events(kind="standing_ended")] == [3]


async def test_the_most_holds_for_a_hundred_asks_at_once_on_two_replicas_and_none_is_a_click(slack_world):
    world = slack_world
    await world.gates(GATES)
    first = await submit(world, 0)
    await world.chat.press(await world.chat.message(ANA, "Try 0"), BUTTON)
    assert await first.wait()
    async with running(settings.load(**world.env)):
        tickets = await asyncio.gather(*(submit(world, number) for number in range(1, 101)))
        await world.settled()
    assert sum([(await world.request(ticket)).approved for ticket in tickets]) == 20
    stats = json.loads((await world.command("stats", "--json")).out)
    assert [row["approved"] for row in stats["reviewers"]] == [1]
    assert [(row["approved"], row["standing"]) for row in stats["gates"] + stats["tiers"]] == [(1, 20)] * 2
