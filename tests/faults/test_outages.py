import json
from urllib.parse import urlsplit

import aiohttp
import pytest
from structlog.testing import capture_logs

from sayso import AsyncSayso, Unavailable, session
from sayso_bot.delivery import platforms
from sayso_core.outbox.platform import Misconfigured
from sayso_sandbox import Person
from world import ANA, eventually

ELSEWHERE = "eve@example.com"


async def get(url):
    async with aiohttp.ClientSession() as http, http.get(url) as response:
        return response.status, await response.text()


async def health(world, platform):
    """What /readyz says of the platform, once /metrics agrees."""
    status, body = await get(f"{world.bot.url}/readyz")
    assert status == 200
    state = json.loads(body)[platform]
    gauge = f'sayso_platform_up{{platform="{platform}"}} {float(state == "ok")}'
    return state if gauge in (await get(f"{world.bot.url}/metrics"))[1] else None


async def until_health(world, platform, words):
    async def shows():
        return words in (await health(world, platform) or "")

    await eventually(shows)


@pytest.mark.parametrize("fault", ["server_error", "revoked"])
async def test_an_outage_holds_cards_shows_in_health_and_ends_unaided(world, fault, quick_retries):
    name = world.chat.name
    await world.ask("Earlier")
    await world.settled()
    world.chat.fail("post", fault, 1000)
    with capture_logs() as logged:
        held = await world.sayso.submit("Held")
        await until_health(world, name, "fail")
    words = {"server_error": "503", "revoked": "SLACK_BOT_TOKEN" if name == "slack" else "TEAMS_APP"}[fault]
    assert words in str(logged) and words not in await health(world, name)
    assert f'sayso_delivery_failures_total{{platform="{name}"}}' in (await get(f"{world.bot.url}/metrics"))[1]
    assert (await world.request(held)).verdict is None

    world.chat.recover()
    await world.chat.press(await world.chat.message(ANA, "Held"), "Approve")
    assert (await held.wait()).approved
    assert await health(world, name) == "ok" and len(world.chat.messages(ANA)) == 2


async def test_health_does_not_flap_while_only_posts_fail(slack_world, quick_retries):
    world = slack_world
    await world.ask("Earlier")
    await world.settled()
    world.chat.fail("post", "server_error", 3)
    with capture_logs() as logged:
        await world.ask("Held")
        await world.settled()
    changes = [line["event"] for line in logged if line["event"].startswith("platform_")]
    assert changes == ["platform_failing", "platform_recovered"]


async def test_a_token_revoked_before_a_restart_stops_only_its_own_platform(
    slack_world, monkeypatch, quick_retries
):
    world = slack_world
    monkeypatch.setattr(platforms, "RECONNECT_SECONDS", 0.05)
    await world.stop()
    world.chat.fail("any", "revoked", 10_000)
    await world.start()
    held = await world.sayso.submit("Held")
    await until_health(world, "slack", "fail")
    teams = world.sandbox.teams
    world.sandbox.add(Person(ELSEWHERE, "Eve", ("teams",)))
    await teams.join(ELSEWHERE)
    other = await world.sayso.submit("Elsewhere", author=ELSEWHERE)
    await teams.press(await teams.message(ELSEWHERE, "Elsewhere"), "Approve")
    assert (await other.wait()).approved

    world.chat.recover()
    await until_health(world, "slack", "ok")
    await world.chat.press(await world.chat.message(ANA, "Held"), "Approve")
    assert (await held.wait()).approved
    with pytest.raises(Misconfigured, match="SLACK_BOT_TOKEN"):
        await world.restart(SLACK_BOT_TOKEN="xoxb-mistyped")


async def test_someone_in_teams_gets_cards_though_slack_cannot_say_whether_they_are_there(build):
    world = await build("teams")
    await world.start()
    world.sandbox.slack.fail("any", "server_error", 10_000)
    ticket, card = await world.ask()
    await world.chat.press(card, "Approve")
    assert (await ticket.wait()).approved


async def test_a_full_redis_refuses_new_requests_and_finishes_open_ones(slack_world, monkeypatch):
    world = slack_world
    monkeypatch.setattr(session, "RETRIES", ())
    monkeypatch.setattr(session, "INSIST", 0)
    over_http = await world.agent("remote", http=True)
    ticket, card = await world.ask()
    await world.settled()
    await world.store.redis.call("CONFIG", "SET", "maxmemory", 1)
    for url in (world.url, over_http):
        async with AsyncSayso(url, ANA) as sayso:
            with pytest.raises(Unavailable, match="out of memory"):
                await sayso.submit("One more")

    await world.restart()
    await world.chat.press(card, "Approve")
    assert (await ticket.wait()).approved
    assert (await world.redrawn(card, "Approved")).buttons == ("Revoke",)
    with pytest.raises(Unavailable, match="out of memory"):
        await ticket.begin()

    await world.store.redis.call("CONFIG", "SET", "maxmemory", 0)
    async with ticket.claim() as claim:
        assert claim.payload == {"amount": "120.00"}
    assert len(await world.events(kind="asked")) == 1
    await world.ask("Room again")


async def test_sigterm_finishes_the_post_in_hand_and_logs_and_metrics_reveal_nothing(build):
    world = await build("slack")
    bot = await world.serve()
    private = {"target": "tgt-private", "why": "why-private", "key": "key-private"}
    world.chat.fail("post", "server_error")
    ticket, card = await world.ask("title-private", {"field-private": "value-private"}, **private)
    await world.fill(card, "Reply…", {"Your reply": "reply-private"}, "Decline with reply")
    await ticket.wait()
    await world.store.redis.call("XADD", "sayso:queue:support", "*", "m", '{"title": "junk-private"')
    await world.settled()
    metrics = (await get(f"{bot.url}/metrics"))[1]

    world.chat.delay, posts = 0.5, world.chat.calls["post"]
    last = await world.sayso.submit("In hand")
    await eventually(lambda: world.chat.calls["post"] > posts)
    bot.terminate()
    assert await bot.wait() == 0
    outbox = (await world.request(last)).outbox
    assert (len(outbox.posted), outbox.owed, outbox.lease_owner) == (1, False, "")

    await eventually(lambda: len(bot.log) > 3)
    lines = [json.loads(line) for line in bot.log]
    assert {"asked", "decided"} <= {line["event"] for line in lines if line.get("request") == ticket.id}
    assert 'sayso_decisions_total{by="reviewer",status="declined"} 1.0' in metrics
    secrets = [value for name, value in world.env.items() if name.endswith(("_TOKEN", "_SECRET"))]
    secrets += [urlsplit(world.url).password, "-private", "@example.com", world.chat.user_id(ANA)]
    assert [secret for secret in secrets if secret in metrics + json.dumps(lines)] == []
