"""The page can approve things, so only the page itself may use its routes."""

import re
from unittest.mock import AsyncMock

import aiohttp
import pytest

from sayso_sandbox import Outcome, Person, Sandbox, Screen
from sayso_sandbox.chat import File
from sayso_sandbox.page.routes import STATIC

ANA = "ana@example.com"
BEN = "ben@example.com"
HELLO = {"platform": "teams", "person": ANA, "text": "hello"}
DEEDS = ["press", "say", "join", "home", "dismiss"]


def card(amount):
    return Screen(id="1", owner=ANA, raw={"text": amount}, text=amount, buttons=("Approve",))


@pytest.fixture
async def box(monkeypatch):
    async with Sandbox([Person(ANA, "Ana"), Person(BEN, "Ben")]) as box:
        for method in ("say", "press"):
            monkeypatch.setattr(box.teams, method, AsyncMock(return_value=Outcome(acknowledged=True)))
        yield box


@pytest.fixture
async def browser(box):
    async with aiohttp.ClientSession(box.url) as session:
        yield session


async def test_the_page_can_act_for_a_person(box, browser):
    response = await browser.post("/page/say", json=HELLO, headers={"Origin": box.url})

    assert response.status == 200
    box.teams.say.assert_awaited_once_with(ANA, "hello")


@pytest.mark.parametrize("origin", ["http://evil.example", "null", "http://127.0.0.1", "{url}.evil.example"])
async def test_a_post_from_another_origin_does_nothing(box, browser, origin):
    response = await browser.post("/page/say", json=HELLO, headers={"Origin": origin.format(url=box.url)})

    assert response.status == 403
    box.teams.say.assert_not_awaited()


@pytest.mark.parametrize("host", ["evil.example", "localhost.evil.example", "127.0.0.1.evil.example:80"])
async def test_another_name_for_this_machine_is_refused(box, browser, host):
    headers = {"Host": host, "Origin": f"http://{host}"}

    assert (await browser.get("/", headers=headers)).status == 403
    assert (await browser.post("/page/say", json=HELLO, headers=headers)).status == 403
    box.teams.say.assert_not_awaited()


async def test_the_page_also_answers_as_localhost(box, browser):
    host = box.url.replace("http://127.0.0.1", "localhost")

    assert (await browser.get("/", headers={"Host": host})).status == 200


async def test_a_form_post_that_names_no_origin_does_nothing(box, browser):
    response = await browser.post("/page/say", json=HELLO, headers={"Content-Type": "text/plain"})

    assert response.status == 415
    box.teams.say.assert_not_awaited()


async def test_another_origin_cannot_read_the_live_feed(browser):
    with pytest.raises(aiohttp.WSServerHandshakeError) as refusal:
        await browser.ws_connect("/page/live", origin="http://evil.example")

    assert refusal.value.status == 403


@pytest.mark.parametrize("deed", DEEDS)
async def test_no_deed_is_done_by_a_get(browser, deed):
    assert (await browser.get(f"/page/{deed}", params=HELLO)).status == 405


@pytest.mark.parametrize("deed", DEEDS)
@pytest.mark.parametrize("body", ["{", "[]", "{}", '{"key": 1, "person": 1, "platform": 1}'])
async def test_a_malformed_deed_is_refused(browser, deed, body):
    response = await browser.post(f"/page/{deed}", data=body, headers={"Content-Type": "application/json"})

    assert response.status == 400


async def test_the_page_runs_only_its_own_scripts_and_cannot_be_framed(browser):
    policy = (await browser.get("/")).headers["Content-Security-Policy"]

    assert {"default-src 'none'", "script-src 'self'", "frame-ancestors 'none'"} <= set(policy.split("; "))
    assert "unsafe" not in policy


def test_no_script_treats_text_as_html():
    scripts = "".join(path.read_text("utf-8") for path in STATIC.glob("*.js"))

    assert scripts
    assert not re.search(r"innerHTML|outerHTML|insertAdjacentHTML|document\.write", scripts)


async def test_only_the_pages_own_files_are_served(browser):
    assert (await browser.get("/page/static/main.js")).content_type == "text/javascript"
    assert (await browser.get("/page/static/..%2Froutes.py")).status == 404


async def test_a_delivered_file_is_downloaded_and_never_run(box, browser, monkeypatch):
    monkeypatch.setattr(box.teams, "downloads", lambda email: {"1": File("proof.html", b"<script></script>")})

    response = await browser.get("/page/file", params={"platform": "teams", "person": ANA, "id": "1"})

    assert await response.read() == b"<script></script>"
    assert response.content_type == "application/octet-stream"
    assert response.content_disposition.type == "attachment"


async def test_a_press_answers_the_card_that_was_on_the_page(box, browser, monkeypatch):
    stored = [card("120 EUR")]
    monkeypatch.setattr(box.teams, "messages", lambda email: stored)
    async with browser.ws_connect("/page/live") as live:
        [seen] = (await live.receive_json())["teams"]["messages"]
        stored[0] = card("500 EUR")
        box.teams.changed()
        while (await live.receive_json())["teams"]["messages"] == [seen]:
            pass

    await browser.post("/page/press", json={"key": seen["key"], "label": "Approve", "nth": 0, "values": {}})

    box.teams.press.assert_awaited_once_with(card("120 EUR"), "Approve", {}, nth=0)


@pytest.mark.parametrize(("asked", "shown"), [("Ben@Example.com", BEN), ("nobody@example.com", ANA)])
async def test_the_address_picks_the_person(browser, asked, shown):
    async with browser.ws_connect("/page/live", params={"person": asked}) as live:
        assert (await live.receive_json())["email"] == shown


async def test_an_open_page_is_told_when_the_sandbox_stops():
    async with aiohttp.ClientSession() as browser:
        async with Sandbox([Person(ANA, "Ana")]) as box:
            live = await browser.ws_connect(f"{box.url}/page/live")
            await live.receive_json()

        async for _ in live:
            pass

    assert live.closed
