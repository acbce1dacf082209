import asyncio
import base64
import json
import shutil
from datetime import datetime
from decimal import Decimal
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

import aiohttp
import pytest

from sayso import AsyncSayso, Unavailable
from sayso_bot.agents.api.openapi import OPERATIONS
from sayso_core.requests.answer import approve, edit
from sayso_core.requests.request import Request
from sayso_core.transaction import apply
from sayso_store import agents
from world import ANA, eventually


class Caller:
    def __init__(self, http, url):
        parts = urlsplit(url)
        self.http, self.base = http, f"http://{parts.hostname}:{parts.port}/v1"
        self.headers = {"Authorization": f"Bearer {parts.username}:{parts.password}"}

    async def __call__(self, method, path, body=None, **headers):
        data = body if isinstance(body, str | bytes | None) else json.dumps(body)
        async with self.http.request(
            method, self.base + path, data=data, headers=self.headers | headers
        ) as r:
            return r.status, json.loads(await r.text(), parse_float=Decimal) if r.content_type.endswith(
                "json"
            ) else None

    async def submit(self, **more):
        status, state = await self("POST", "/requests", {"title": "Refund", "author": ANA} | more)
        assert status == 200, state
        return f"/requests/{state['id']}"


@pytest.fixture
async def caller(slack_world):
    async with aiohttp.ClientSession() as http:

        async def make(name):
            return Caller(http, await slack_world.agent(name, http=True))

        yield make


@pytest.fixture
async def api(caller):
    return await caller("billing")


async def test_submit_wait_claim_and_report(slack_world, api):
    body = '{"title": "Refund", "author": "ana@example.com", "payload": {"amount": 120.10, "password": "x1"}}'
    status, state = await api("POST", "/requests", body)
    assert (status, state["status"], state["request"]["reviewers"]) == (200, "open", [ANA])
    path = f"/requests/{state['id']}"
    assert [row["id"] for row in (await api("GET", "/requests"))[1]["requests"]] == [state["id"]]
    assert (await api("POST", f"{path}/claim"))[1]["error"] == "StillPending"

    polling = asyncio.ensure_future(api("GET", f"{path}?wait=30"))
    card = await slack_world.chat.message(ANA, "amount: 120.10", "password: [hidden]")
    await slack_world.chat.press(card, "Approve")
    assert (await polling)[1]["decision"]["reviewer"] == ANA

    mine = {"claim": "ab" * 12}
    status, granted = await api("POST", f"{path}/claim", mine)
    assert (status, str(granted["payload"]["amount"])) == (200, "120.10")
    assert await api("POST", f"{path}/claim", mine) == (200, granted)
    assert (await api("POST", f"{path}/claim"))[1]["error"] == "OutcomeUnknown"
    assert (await api("POST", f"{path}/report", {"claim": "cd" * 12, "outcome": "done"}))[0] == 404
    assert (await api("POST", f"{path}/report", mine | {"outcome": "done", "note": "Paid"}))[0] == 200
    for again in (None, mine):
        status, problem = await api("POST", f"{path}/claim", again)
        assert (status, problem["error"]) == (409, "AlreadyRan")
    await slack_world.redrawn(card, "Ran: done", "Paid")


async def test_credentials_are_bound_kept_from_the_store_and_given_back_at_the_claim(slack_world, api):
    world, payload = slack_world, {"command": "curl -H 'X-Api-Key: hunter2' example.com", "cvv": 123}
    path = await api.submit(payload=payload, key="k")
    changed = {"title": "Refund", "author": ANA, "key": "k", "payload": payload | {"cvv": 124}}
    assert (await api("POST", "/requests", changed))[1]["error"] == "KeyConflict"
    await world.chat.press(await world.chat.message(ANA, "X-Api-Key: [hidden 1]' example.com"), "Approve")
    stored = await world.store.documents([f"request:{path.rpartition('/')[2]}"])
    assert stored[0] and "hunter2" not in str([stored, await world.events(), await api("GET", path)])
    assert "locked" not in str(await world.events())
    assert (await api("POST", f"{path}/claim", {"secrets": {"cvv": 124}}))[0] == 400
    assert (await api("POST", f"{path}/claim"))[1]["payload"] == payload


async def test_an_edit_that_no_longer_fits_its_hidden_value_is_explained_and_spends_nothing(slack_world, api):
    world = slack_world
    path = await api.submit(payload={"command": "mysql -u root -p'a;b12345' db"}, editable=["command"])
    id, edited = path.rpartition("/")[2], {"command": "time mysql -u root -p'[hidden 1]' db"}
    await world.chat.message(ANA, "[hidden 1]")

    def edit_and_approve(change):
        edit(change, change.get(Request, id), ANA, 0, edited)
        approve(change, change.get(Request, id), ANA, 1)

    await world.store.change(partial(apply, transaction=edit_and_approve))
    status, problem = await api("POST", f"{path}/claim")
    assert status == 400 and "hidden" in problem["message"] and not await world.events(kind="claimed")


async def test_a_rotated_credential_opens_no_hidden_value_and_spends_nothing(slack_world, api):
    path = await api.submit(payload={"password": "hunter2"})
    await slack_world.chat.press(await slack_world.chat.message(ANA, "Refund"), "Approve")
    _, secret = await agents.rotate(slack_world.store, "billing")
    status, problem = await api("POST", f"{path}/claim", Authorization=f"Bearer billing:{secret}")
    assert status == 400 and "rotated" in problem["message"] and not await slack_world.events(kind="claimed")


async def test_a_key_does_not_bring_back_a_stale_approval(slack_world, api):
    path = await api.submit(key="k", valid_for="1ms")
    await slack_world.chat.press(await slack_world.chat.message(ANA, "Refund"), "Approve")
    until = datetime.fromisoformat((await api("GET", path))[1]["decision"]["valid_until"]).timestamp()
    await eventually(lambda: slack_world.store.now() > until + 0.05)
    _, state = await api("POST", "/requests", {"title": "Refund", "author": ANA, "key": "k"})
    assert (state["status"], state["decision"]["payload"]) == ("expired", None)


async def test_what_was_not_approved_cannot_be_claimed(api):
    path = await api.submit()
    assert (await api("GET", f"{path}?wait=0.01"))[1]["status"] == "open"
    assert (await api("POST", f"{path}/cancel"))[1]["status"] == "cancelled"
    status, problem = await api("POST", f"{path}/claim")
    assert (status, problem["error"], problem["decision"]["status"]) == (409, "NotApproved", "cancelled")


async def test_keys_rejoin_and_conflict(api):
    assert await api.submit(key="k") == await api.submit(key="k")
    status, problem = await api("POST", "/requests", {"title": "Other", "author": ANA, "key": "k"})
    assert (status, problem["error"]) == (409, "KeyConflict")


async def test_attachments_are_base64(slack_world, api):
    await api.submit(attachments=[{"name": "a.pdf", "content": base64.b64encode(b"\xff\x00").decode()}])
    assert await slack_world.chat.until(lambda: slack_world.chat.files(ANA)) == {"a.pdf": b"\xff\x00"}


async def test_an_agent_sees_nothing_of_another(caller, api):
    path, other = await api.submit(), await caller("other")
    for method, suffix in (("GET", ""), ("POST", "/cancel"), ("POST", "/claim")):
        assert (await other(method, path + suffix))[0] == 404
    assert (await other("GET", "/requests"))[1]["requests"] == []


async def test_every_route_needs_a_current_credential(slack_world, api):
    path = await api.submit()
    routes = [(method.upper(), route[3:].replace("{id}", path[-24:])) for method, route, *_ in OPERATIONS]
    routes += [("POST", "/client/send"), ("POST", "/client/read"), ("GET", "/client/answers")]
    await agents.rotate(slack_world.store, "billing")
    for method, route in routes:
        for header in (
            {},
            {"Authorization": ""},
            {"Authorization": "Bearer billing:"},
            {"Authorization": "Basic é"},
        ):
            assert (await api(method, route, **header))[0] == 401, route


async def test_no_route_or_field_lets_an_agent_approve(api):
    path = await api.submit()
    assert (await api("POST", f"{path}/approve"))[0] == 404
    assert (await api("PUT", path, {"status": "approved"}))[0] == 405
    for field in ({"status": "approved"}, {"on_timeout": "proceed"}):
        assert (await api("POST", "/requests", {"title": "x", "author": ANA} | field))[0] == 400


async def test_a_bad_body_is_told_the_cause(api):
    for body, cause in (
        ("{", "JSON"),
        ({}, "title"),
        ('{"title": "x", "payload": {"amount": 4000, "amount": 4}}', "amount appears twice"),
        ({"title": "x", "reviewers": []}, "reviewers"),
        ({"title": "x", "expires_in": "soon"}, "duration"),
        ({"title": "x", "valid_for": -1}, "duration"),
        ({"title": "x", "question": 0}, "question"),
        ({"title": "x", "payload": [1]}, "payload"),
        ({"title": "x", "payload": "x" * 300_000}, "256 KiB"),
    ):
        status, problem = await api("POST", "/requests", body)
        assert status == 400 and cause in problem["message"]
    for run in ("r1", {"id": "r1", "case": "c"}):
        await api.submit(run=run, expires_in=90, valid_for="1h", editable=["a"], payload={"a": 1})


async def test_a_batch_is_waited_for_and_its_items_are_claimed_one_by_one(slack_world, caller, api):
    items = [{"payload": {"n": n, "cvv": 123}, "label": f"Card {n}", "key": f"k{n}"} for n in range(2)]
    body = {"title": "Charges", "author": ANA, "items": items}
    _, batch = await api("POST", "/batches", body)
    assert [item["request"]["title"] for item in batch["items"]] == ["Card 0", "Card 1"]
    assert await api("POST", "/batches", body) == (200, batch) and not batch["released"]
    assert (await (await caller("other"))("GET", f"/batches/{batch['id']}"))[0] == 404
    polling = asyncio.ensure_future(api("GET", f"/batches/{batch['id']}?wait=20"))
    await api("POST", f"/requests/{batch['items'][0]['id']}/cancel")
    await slack_world.chat.press(await slack_world.review("Charges"), "Approve this page")
    _, batch = await polling
    assert batch["released"] and [item["status"] for item in batch["items"]] == ["cancelled", "approved"]
    assert (await api("POST", f"/requests/{batch['items'][1]['id']}/claim"))[1]["payload"] == items[1][
        "payload"
    ]


async def test_the_feed_repeats_a_decision_until_it_is_acknowledged(api):
    polling = asyncio.ensure_future(api("POST", "/feed?wait=20", {"consumer": "c"}))
    await api("POST", f"{await api.submit()}/cancel")
    _, page = await polling
    assert [decision["status"] for decision in page["decisions"]] == ["cancelled"]
    assert await api("POST", "/feed", {"consumer": "c"}) == (200, page)
    _, page = await api("POST", "/feed?wait=0.01", {"consumer": "c", "ack": page["position"]})
    assert page == {"decisions": [], "position": None}


async def test_limits_refuse_quickly(slack_world, caller):
    await slack_world.restart(SAYSO_MAX_OPEN="1")
    api = await caller("billing")
    await api.submit()
    assert (await api("POST", "/requests", {"title": "x", "author": ANA}))[0] == 429
    reader, writer = await asyncio.open_connection("127.0.0.1", urlsplit(api.base).port)
    head = f"POST /v1/requests HTTP/1.1\r\nHost: x\r\nAuthorization: {api.headers['Authorization']}\r\n"
    writer.write(f"{head}Content-Length: 99000000\r\n\r\n".encode())
    assert b" 413 " in await reader.readline()
    writer.close()


async def test_the_openapi_document_describes_the_routes(api):
    _, document = await api("GET", "/openapi.json")
    assert sum(map(len, document["paths"].values())) == len(OPERATIONS)
    schemas, state = document["components"]["schemas"], (await api("POST", f"{await api.submit()}/cancel"))[1]
    assert schemas["NewRequest"]["required"] == ["title"] and "payload" in schemas["NewRequest"]["properties"]
    assert (schemas["State"]["required"], schemas["Decision"]["required"]) == ([*state], [*state["decision"]])
    assert not any(
        "default" in field for schema in schemas.values() for field in schema["properties"].values()
    )
    assert document["paths"]["/v1/requests"]["post"]["requestBody"]["required"]
    refs = {
        part.split('"')[0] for part in json.dumps(document, default=str).split("#/components/schemas/")[1:]
    }
    assert refs <= set(document["components"]["schemas"])


@pytest.mark.skipif(not shutil.which("curl"), reason="needs curl")
async def test_the_curl_example_runs(slack_world):
    script = Path(__file__).parents[2] / "examples/curl.sh"
    url = await slack_world.agent("billing", http=True)
    shell = await slack_world.spawn(
        "-c", f"import os; os.execvp('sh', ['sh', {str(script)!r}])", env={"SAYSO_URL": url}
    )
    card = await slack_world.chat.message(ANA, "amount: 120.00")
    await slack_world.chat.press(card, "Approve")
    assert await shell.stdout.read() == b"refunding\n"
    await slack_world.redrawn(card, "Ran: done")


@pytest.mark.skipif(not shutil.which("node"), reason="needs node")
async def test_the_javascript_example_runs(slack_world):
    script = Path(__file__).parents[2] / "examples/ask.mjs"
    url = await slack_world.agent("billing", http=True)
    node = await slack_world.spawn(
        "-c", f"import os; os.execvp('node', ['node', {str(script)!r}])", env={"SAYSO_URL": url}
    )
    card = await slack_world.chat.message(ANA, "amount: 120.5")
    await slack_world.chat.press(card, "Approve")
    assert await node.stdout.read() == b"refunding 120.5\n"
    await slack_world.redrawn(card, "Ran: done")


async def test_the_python_client_goes_through_the_environments_proxy(monkeypatch):
    heads = []

    async def refuse(reader, writer):
        heads.append(await reader.readuntil(b"\r\n\r\n"))
        writer.write(b"HTTP/1.1 403 Forbidden\r\nContent-Length: 0\r\n\r\n")
        writer.close()

    async with await asyncio.start_server(refuse, "127.0.0.1", 0) as proxy:
        port = proxy.sockets[0].getsockname()[1]
        for name in ("https_proxy", "no_proxy", "NO_PROXY"):
            monkeypatch.delenv(name, raising=False)
        monkeypatch.setenv("HTTPS_PROXY", f"127.0.0.1:{port}")
        monkeypatch.setattr("sayso.session.RETRIES", ())
        # An address that the client does not take for its own machine's, though it is.
        async with AsyncSayso(f"https://billing:hunter2@127.0.0.2:{port}", ANA) as sayso:
            with pytest.raises(Unavailable):
                await sayso.submit("Refund")
    assert heads[0].startswith(b"CONNECT 127.0.0.2:") and b"hunter2" not in heads[0]


async def test_where_redis_has_no_acl_commands_an_agent_gets_an_http_url(slack_world):
    await slack_world.store.redis.call("ACL", "SETUSER", "default", "-acl")
    ran = await slack_world.command("agent", "add", "billing", SAYSO_PUBLIC_URL=slack_world.bot.url)
    url = ran.out.strip().removeprefix("SAYSO_URL=")
    assert url.startswith("http://billing:")
    async with AsyncSayso(url, ANA) as sayso:
        ticket = await sayso.submit("Refund")
        await slack_world.chat.press(await slack_world.chat.message(ANA, "Refund"), "Approve")
        assert await ticket.wait()
