import asyncio
import json
from decimal import Decimal

import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from deployment import snippets
from standardwebhooks import Webhook, WebhookVerificationError

from sayso_bot.jobs import webhook
from sayso_core.retention import purge
from sayso_core.retry import Retry
from world import ANA, eventually


class Receiver:
    """/hangs never answers. Any other path answers with the next of `statuses`, and then with 204."""

    def __init__(self):
        self.posts, self.hanging, self.statuses = [], [], []
        self.released = asyncio.Event()

    async def take(self, request):
        post = request.path, await request.read(), dict(request.headers)
        (self.hanging if request.path == "/hangs" else self.posts).append(post)
        if request.path == "/hangs":
            await self.released.wait()
        return web.Response(status=(self.statuses or [204]).pop(0), headers={"Location": "/elsewhere"})


@pytest.fixture
async def receiver(monkeypatch):
    monkeypatch.setattr("sayso_bot.jobs.worker.DRAIN_SECONDS", 0.1)
    made, app = Receiver(), web.Application()
    app.router.add_route("*", "/{path}", made.take)
    async with TestServer(app) as server:
        made.url = f"http://127.0.0.1:{server.port}"
        yield made
        made.released.set()


async def point(world, url, agent="support"):
    ran = await world.command("agent", "webhook", agent, url)
    assert ran.status == 0, ran.output
    return ran.out.strip()


async def decided(sayso, **options):
    ticket = await sayso.submit("Refund", **options)
    await ticket.cancel()
    return ticket


async def test_a_decision_is_posted_once_and_signed_even_with_two_workers(slack_world, receiver):
    world = slack_world
    secret = await point(world, f"{receiver.url}/hook?token=hush")
    async with world.worker(), world.worker():
        ticket, card = await world.ask(payload={"amount": Decimal("120.00"), "to": "Zoë"}, key="refund-1")
        await world.chat.press(card, "Approve")
        async with ticket.claim():
            pass
        await eventually(lambda: world.events(ticket, "webhook_sent"))
        await world.settled()
    [(_, body, headers)] = receiver.posts
    data = Webhook(secret).verify(body, headers)["data"]
    assert (data["id"], data["status"], data["key"]) == (ticket.id, "approved", "refund-1")
    assert (data["payload"], data["reviewer"]) == ({"amount": 120, "to": "Zoë"}, ANA) and b"120.00," in body
    with pytest.raises(WebhookVerificationError):
        Webhook(secret).verify(body.replace(b"120", b"999"), headers)
    log = json.dumps(await world.events())
    assert secret.startswith("whsec_") and secret not in log and "hush" not in log
    assert not await world.store.count("due:webhook")

    documented = {}
    exec(
        next(code for code in snippets("agents/feed.md", "python") if "standardwebhooks" in code), documented
    )
    assert documented["decision_in"](body, headers, secret) == data


async def test_a_revocation_follows_its_approval_on_the_webhook_and_the_feed(slack_world, receiver):
    world = slack_world
    await point(world, f"{receiver.url}/hook")

    async def news():
        return [decision.status async for decision in world.sayso.decisions("billing")]

    async with world.worker():
        ticket, card = await world.ask()
        await world.chat.press(card, "Approve")
        await eventually(lambda: world.events(ticket, "webhook_sent"))
        assert await news() == ["approved"]
        await world.command("pause", "--reason", "Look")
        await world.command("cancel", ticket.id)
        assert await news() == ["cancelled"]
        await eventually(lambda: receiver.posts[1:])
    assert [json.loads(body)["data"]["status"] for _, body, _ in receiver.posts] == ["approved", "cancelled"]
    assert len({headers["webhook-id"] for _, _, headers in receiver.posts}) == 2


async def test_failures_are_retried_under_one_id_and_shown(slack_world, receiver, monkeypatch):
    world, receiver.statuses = slack_world, [500, 307]
    monkeypatch.setattr(webhook, "RETRY", Retry(0.01, 1))
    await point(world, f"{receiver.url}/hook")
    ticket = await decided(world.sayso)
    async with world.worker():
        await eventually(lambda: world.events(ticket, "webhook_sent"))
    assert [path for path, _, _ in receiver.posts] == ["/hook"] * 3
    assert len({(headers["webhook-id"], body) for _, body, headers in receiver.posts}) == 1
    shown = (await world.command("show", ticket.id)).out
    assert all(words in shown for words in ("it answered 500", "it answered 307", "webhook_sent"))


async def test_tries_are_spaced_and_end_after_a_day(slack_world, receiver, monkeypatch):
    world = slack_world
    monkeypatch.setattr(webhook, "TIMEOUT", 0.05)
    monkeypatch.setattr(webhook, "RETRY", Retry(600, 3600))
    await point(world, f"{receiver.url}/hangs")
    ticket = await decided(world.sayso)
    await world.settled()
    name, send = f"request:{ticket.id}", webhook.Webhooks(world.bot.transactions).send
    await send(name)
    await send(name)
    assert await world.store.count("due:webhook", world.store.now() + 300) == 1
    assert not await world.store.change(lambda change: purge(change, name))
    [key] = await world.store.redis.call("KEYS", "sayso:webhook:*")

    def a_day_passes(change):
        attempts = change.get(webhook.Attempts, key.decode().rpartition(":")[2])
        attempts.first, attempts.next = attempts.first - 86400, 0
        change.put(attempts)

    await world.store.change(a_day_passes)
    await send(name)
    failures = await world.events(ticket, "webhook_failed")
    assert [(event["again"], event["problem"][:9]) for event in failures] == [
        (True, "no answer"),
        (False, "no answer"),
    ]
    assert (await world.request(ticket)).webhook == "failed"
    assert not await world.store.count("due:webhook") and not await world.store.redis.call("EXISTS", key)


async def test_an_endpoint_that_hangs_holds_up_no_other_agent(slack_world, receiver, monkeypatch):
    world = slack_world
    monkeypatch.setattr(webhook, "TIMEOUT", 3600)
    _, stuck = await world.client("stuck")
    await point(world, f"{receiver.url}/hangs", "stuck")
    await point(world, f"{receiver.url}/hook")
    for name in ("one", "two"):
        await stuck.batch(name, [{"n": n} for n in range(120)], run="backlog")
    assert await stuck.cancel_run("backlog") == 240
    async with world.worker():
        await eventually(lambda: len(receiver.hanging) == webhook.AT_ONCE)
        ticket = await decided(world.sayso)
        await eventually(lambda: world.events(ticket, "webhook_sent"))
        assert len(receiver.hanging) == webhook.AT_ONCE
        assert not await world.events(kind="webhook_failed")


async def test_a_key_that_is_asked_again_is_a_new_message_and_off_stops_the_posts(slack_world, receiver):
    world, send = slack_world, webhook.Webhooks(slack_world.bot.transactions).send
    await point(world, f"{receiver.url}/hook")
    for _ in range(2):
        ticket = await decided(world.sayso, key="k", replace=True)
        await send(f"request:{ticket.id}")
    owed = await decided(world.sayso)
    assert (await world.command("agent", "webhook", "support", "--off")).status == 0
    await send(f"request:{owed.id}")
    await decided(world.sayso)
    assert len({headers["webhook-id"] for _, _, headers in receiver.posts}) == len(receiver.posts) == 2
    assert not await world.store.count("due:webhook")


async def test_only_https_or_loopback_is_taken(build):
    """No worker runs here, so nothing is posted."""
    world = await build("slack")
    bad = ["http://example.com/", "http://localhost.example.com/", "http://127.0.0.1@example.com/", ""]
    bad += ["ftp://127.0.0.1/", "https://", "https://a:b@example.com/", "https://example.com:port/"]
    for url in bad:
        ran = await world.command("agent", "webhook", "support", url)
        assert ran.status == 2 and "https://" in ran.err, url
    assert "--off" in (await world.command("agent", "webhook", "support")).err
    assert "no agent" in (await world.command("agent", "webhook", "nobody", "--off")).err
    good = ["https://example.com/hook", "http://localhost:8000/", "http://[::1]/"]
    assert len({await point(world, url) for url in good}) == 3


async def test_the_documented_feed_loop_runs_each_approval_once(slack_world):
    world, paid = slack_world, []
    _, card = await world.ask()
    await world.chat.press(card, "Approve")
    await decided(world.sayso)
    await world.ask("Still open")
    code = snippets("agents/feed.md", "python")[0].replace("Sayso()", f"Sayso({world.url!r})")
    for consumer in ("billing", "billing", "another"):
        names = {"pay": lambda **payload: paid.append(payload)}
        await asyncio.to_thread(exec, code.replace("billing", consumer), names)
    assert paid == [{"amount": "120.00"}]


async def test_a_post_that_gets_no_turn_is_put_off_and_not_lost(slack_world, receiver, monkeypatch):
    world, send = slack_world, webhook.Webhooks(slack_world.bot.transactions).send
    monkeypatch.setattr(webhook, "AT_ONCE", 1)
    monkeypatch.setattr(webhook, "TURN_WITHIN", 0.05)
    await point(world, f"{receiver.url}/hangs")
    first, second = await decided(world.sayso), await decided(world.sayso)
    slow = asyncio.create_task(send(f"request:{first.id}"))
    await eventually(lambda: receiver.hanging)
    await send(f"request:{second.id}")
    assert len(receiver.hanging) == 1
    receiver.released.set()
    await slow
    async with world.worker():
        await eventually(lambda: world.events(second, "webhook_sent"))
