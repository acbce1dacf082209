"""`sayso report`."""

import re
from html.parser import HTMLParser

import pytest

from office import DAY, HOUR, TIERS, Office
from sayso_bot.operating.report.figures import Figures
from sayso_bot.operating.report.page import render
from world import ANA

MARKUP = '<img src="x" onerror="alert(1)">'


class Page(HTMLParser):
    def __init__(self, html):
        super().__init__()
        self.tags, self.attributes, self._text = set(), set(), []
        self.feed(re.sub(r"<style.*?</style>", "", html, flags=re.DOTALL))
        self.text = " ".join(" ".join(self._text).split())

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.attributes |= {name for name, _ in attributes}

    def handle_data(self, data):
        self._text.append(data)


async def test_the_report_has_the_figures_and_no_content_and_loads_nothing(slack_world):
    world = slack_world
    await world.gates(f"[gates.'*']\nreviewers = ['{ANA}']")
    await world.gates(f"[gates.deploy]\n[gates.'*']\nreviewers = ['{ANA}']\nvalid_for = '1h'")
    for label in ("Approve", "Decline", None):
        _, card = await world.ask("Refund Zelda", {"customer": "Zelda", "n": label}, gate=MARKUP)
        if label:
            await world.chat.press(card, label)
    await world.command("pause", "--reason", MARKUP)
    await world.command("resume")
    await world.settled()
    await world.command("audit", "archive", "--before", "1ms")
    assert (await world.command("report")).status == 0

    html = (world.folder / "sayso-report.html").read_text()
    page = Page(html)
    assert "Zelda" not in html and not re.search(r"url\(|@import", html)
    assert "svg" in page.tags and not page.tags & {"script", "img", "link", "a"}
    assert not page.attributes & {"src", "href", "xlink:href", "onerror"}
    for words in (
        "2 requests ended 1 declined by a person",
        "1 waiting now",
        f"{MARKUP} 2 1 0 1",
        f"{ANA} 3 ",
        "Added gate deploy. Changed gate *.",
        "Paused everything for",
    ):
        assert words in page.text
    assert (await world.command("report", "--since", "soon")).status == 2
    assert "Cannot write" in (await world.command("report", "--out", "no/such/folder")).err


@pytest.mark.parametrize("period", [HOUR, 30 * DAY, 3000 * DAY])
def test_only_a_tier_that_people_never_decline_or_edit_is_called_always_approved(period):
    office = Office(f'reviewers = ["{ANA}"]', TIERS)
    figures = Figures(office.now - period, office.now)
    assert "No request ended" in render(figures)
    for amount in range(12):
        office.ask({"amount": 100 + amount}).approve()
        office.ask({"amount": 1000 + amount}).approve()
    office.ask({"amount": 2000}).decline()
    for event in office.events:
        figures.take(office.now, event)
    [(gate, condition, count)] = figures.always_approved()
    assert (gate, count) == ("g", 12) and "200" in condition
    assert "Approved by a person 24" in Page(render(figures)).text
