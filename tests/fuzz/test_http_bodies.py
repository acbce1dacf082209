"""Nothing that is sent to the bot's own routes makes it answer 500."""

import asyncio
import json
import time
from urllib.parse import urlsplit

import pytest
from generated import asks, for_all, one, spoilt, values
from hypothesis import strategies as st

from sayso_core.snapshot import snapshot
from world import ANA

PLATFORMS = ("/slack/events", "/api/messages")
AGENTS = ("/v1/requests", "/v1/client/send", "/v1/client/read")


@pytest.fixture
async def post(build):
    """Writes the bytes itself, since a client library would refuse to send most of these."""
    world = await build("slack")
    world.sandbox.slack.mode = "http"
    await world.start()
    url = urlsplit(await world.agent("billing", http=True))

    async def send(path, body=b"{}", headers=()):
        fields = {b"Authorization": f"Bearer {url.username}:{url.password}".encode(), **dict(headers)}
        fields |= {b"Host": b"bot", b"Connection": b"close", b"Content-Length": b"%d" % len(body)}
        head = b"".join(b"%s: %s\r\n" % field for field in fields.items())
        reader, writer = await asyncio.open_connection(url.hostname, url.port)
        writer.write(b"POST %s HTTP/1.1\r\n%s\r\n%s" % (path.encode(), head, body))
        answer = await reader.read()
        writer.close()
        return int(answer[9:12]), answer.partition(b"\r\n\r\n")[2]

    return send


async def test_no_header_makes_a_route_fail(post):
    signed = {b"X-Slack-Request-Timestamp": b"%d" % time.time(), b"X-Slack-Signature": b"v0=0"}
    odd = [
        {b"Authorization": b"Bearer billing:\xff"},
        {b"Authorization": b"Basic \xff"},
        {b"Authorization": b"Bearer e30.e30.\xff"},
        {b"Content-Encoding": b"gzip"},
        {b"Content-Type": b"application/json; charset=none"},
        signed | {b"X-Slack-Request-Timestamp": b"soon"},
        signed | {b"X-Slack-Request-Timestamp": b"9" * 400},
        signed | {b"X-Slack-Signature": b"v0=\xc3\xa9"},
    ]
    body = b'{"serviceUrl": "x"}'
    statuses = {(path, str(h)): (await post(path, body, h))[0] for path in PLATFORMS + AGENTS for h in odd}
    assert {case: status for case, status in statuses.items() if status >= 500} == {}


async def test_no_body_makes_a_route_fail(post):
    opened = json.loads((await post("/v1/requests", json.dumps({"title": "T", "author": ANA}).encode()))[1])
    about = [f"/v1/requests/{opened['id']}/{verb}" for verb in ("claim", "report")]
    files = asks.map(
        lambda ask: ask | {"attachments": [{"name": "a.txt", "content": "YQ=="}], "reveal": ["a"]}
    )
    report = st.just({"claim": "0" * 24, "outcome": "done", "note": "Paid"})
    junk = (
        values.map(json.dumps).map(str.encode) | st.binary() | one(b"[" * 5000, b"payload=[]", b"ssl_check=1")
    )
    cases = st.one_of(
        st.tuples(st.just("/v1/requests"), spoilt(asks | files).map(json.dumps).map(str.encode)),
        st.tuples(one(*about), spoilt(report).map(json.dumps).map(str.encode)),
        st.tuples(one(*PLATFORMS, *AGENTS, *about), junk),
    )

    async def check(case):
        status, answer = await post(*case)
        assert status < 500, answer

    await for_all(120, cases, check)


@pytest.mark.parametrize(
    ("payload", "named"),
    [(b'{"a":1e99999999999999999999}', b"number"), (b'{"a":[%s[]]}' % (b"[]," * 300_000), b"250,000 values")],
    ids=["exponent", "values"],
)
async def test_body_past_a_limit_is_told_which(post, payload, named):
    status, answer = await post("/v1/requests", b'{"title":"T","payload":%s}' % payload)
    assert (status, named in answer) == (400, True)


def test_names_to_reveal_are_not_searched_once_for_every_value():
    class Names(list):
        def __contains__(self, name):
            raise AssertionError("This takes quadratic time.")

    assert snapshot({"token": "abc"}, Names(["token"])).payload == {"token": "abc"}
