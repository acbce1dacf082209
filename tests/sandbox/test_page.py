"""The sandbox page in a browser, with the real bot behind it."""

import shutil
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

import pytest
from playwright.async_api import async_playwright, expect

from sayso_core.views import clicks
from sayso_core.views.review import review_of
from world import ANA, BEN, DEE

PHONE, DESKTOP = {"width": 390, "height": 780}, {"width": 1340, "height": 680}


@pytest.fixture
async def page(world):
    async with async_playwright() as playwright:
        browser = await playwright.chromium.launch(executable_path=shutil.which("chromium"))
        page, errors = await browser.new_page(viewport=PHONE), []
        page.on("pageerror", lambda error: errors.append(error))
        yield page
        await browser.close()
    assert errors == []


async def test_a_double_click_on_the_review_screen_approves_nothing_unseen(world, page, monkeypatch):
    # A second is too short for a busy machine.
    monkeypatch.setattr(clicks, "SEEN_AFTER", 600)
    await world.restart(SAYSO_PACING="on")
    column = page.locator(f"[data-platform={world.chat.name}]")
    screen = column.locator(".modal") if world.chat.name == "slack" else column.locator("article").last

    async def double_click(button, leads_to):
        """One more click follows once the next screen stands there, since a quick bot beats a slow hand."""
        await button.dblclick()
        await expect(screen).to_contain_text(leads_to)
        await screen.get_by_role("button", name="Approve").last.click()
        await expect(screen).to_contain_text("only just appeared")

    def time_passes(change, who, batch):
        review = review_of(change, who, batch.id)
        review.appeared -= 600
        change.put(review)

    for size, who in ((PHONE, ANA), (DESKTOP, BEN)):
        emails = [{"to": f"c{n}@example.com", "body": "Your plan renews soon. " * 48} for n in range(5)]
        batch = await world.sayso.batch("Renewals", emails, type="content_generation", author=who)
        await page.set_viewport_size(size)
        await page.goto(f"{world.sandbox.url}/?person={who}")
        await double_click(column.get_by_role("button", name="Review"), "1–2 of 5")
        await world.store.change(partial(time_passes, who=who, batch=batch))
        await double_click(screen.get_by_role("button", name="Approve this page"), "3–4 of 5")
        await expect(screen.get_by_text("3–4 of 5").first).to_be_in_viewport()
        assert await world.store.count(f"waiting:reviewer:{who}") == 3

        await screen.get_by_role("button", name="Revise").first.click()
        await screen.get_by_role("textbox").fill("Shorter, please")
        await screen.get_by_role("button", name="Decline with reply").click()
        await expect(screen.get_by_text("Declined: ").first).to_be_in_viewport()
        assert (await world.events(kind="decided"))[-1]["guidance"] == "Shorter, please"


async def test_a_reviewer_works_through_their_cards(world, page):
    column = page.locator(f"[data-platform={world.chat.name}]")

    def card(title):
        return column.locator("article", has_text=title).first

    async def top_of(title):
        return (await card(title).bounding_box())["y"]

    await page.goto(f"{world.sandbox.url}/?person={DEE}")
    await expect(page.locator("#people [aria-current]")).to_be_in_viewport(ratio=0.95)
    await expect(page.get_by_text("You are")).to_be_in_viewport()

    first, _ = await world.ask("First", {f"line {n}": n for n in range(8)}, to=DEE, reviewers=[DEE])
    for title in ("Second", "Third"):
        await world.ask(title, to=DEE, reviewers=[DEE])
    await expect(card("Third")).to_be_attached()
    for size, title in ((PHONE, "Fourth"), (DESKTOP, "Fifth")):
        await page.set_viewport_size(size)
        await card("Second").evaluate("node => node.scrollIntoView()")
        place = await top_of("Second")
        await world.ask(title, to=DEE, reviewers=[DEE])
        await expect(card(title)).to_be_attached()
        assert await top_of("Second") == place
    await first.cancel()
    await expect(card("First")).to_contain_text("Cancelled")
    assert await top_of("Second") == pytest.approx(place, abs=1)
    await column.get_by_role("button", name="new message").click()
    await expect(card("Fourth")).to_be_in_viewport()

    posted = await card("Second").locator("time").first.inner_text()
    await page.clock.set_fixed_time(datetime.now(UTC) + timedelta(hours=3))
    await page.reload()
    await expect(card("Second").locator("time").first).to_have_text(posted)

    await card("Fifth").get_by_role("button", name="More options").click()
    await card("Fifth").get_by_role("button", name="Pass to…").click()
    await column.get_by_label("Colleague").select_option(BEN)
    await column.locator(".field input").press("Enter")
    await world.chat.message(BEN, "Fifth")

    await page.goto(f"{world.sandbox.url}/?person={ANA}")
    files = column.locator("a.file")
    for count, owner in enumerate((b"Kim", b"Lee"), 1):
        await world.sayso.submit("Pay", attachments=[("invoice.pdf", owner)])
        if world.chat.name == "teams":
            await column.get_by_role("button", name="Allow").click()
            await expect(column.get_by_role("button", name="Allow")).to_have_count(0)
        await expect(files).to_have_count(count)
    async with page.expect_download() as download:
        await files.first.click()
    assert Path(await (await download.value).path()).read_bytes() == b"Kim"
