import re
from pathlib import Path

from world import ANA

EXAMPLES = Path(__file__).parents[2] / "examples"


async def test_the_renewal_emails_example_sends_what_is_approved(slack_world):
    agent = await slack_world.spawn(EXAMPLES / "renewal_emails.py")
    screen = (await slack_world.chat.press(await slack_world.review("Renewal emails"), "Discard")).screen
    while "Approve this page" in screen.buttons:
        screen = (await slack_world.chat.press(screen, "Approve this page")).screen
    printed = (await agent.stdout.read()).decode()
    assert printed.count("sent to") == 11 and "skipped kim@acme.example" in printed
    assert len(slack_world.chat.messages(ANA)) == 1


async def test_the_blog_post_example_publishes_the_revision(slack_world):
    agent = await slack_world.spawn(EXAMPLES / "blog_post.py")
    card = await slack_world.chat.message(ANA, "Faster exports")
    await slack_world.fill(card, "Reply…", {"Your reply": "a number"}, "Decline with reply")
    revised = await slack_world.chat.message(ANA, "Revised for: a number")
    assert "Declined before by Ana" in revised.text
    await slack_world.chat.press(revised, "Approve")
    assert re.match(r"published.*Revised for: a number", (await agent.stdout.read()).decode(), re.DOTALL)
