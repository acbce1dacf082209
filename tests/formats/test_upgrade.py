"""How a store of format 1 is upgraded when something gets in the way."""

import asyncio
import json
from copy import deepcopy

import pytest
from msgspec.structs import asdict
from pydantic_core import to_jsonable_python
from redis.exceptions import ResponseError

from formats.frozen import read, thaw
from sayso_bot import settings
from sayso_bot.storage import open_storage
from sayso_core.change import Setup
from sayso_core.outbox.notices import Notice
from sayso_core.outbox.platform import Misconfigured
from sayso_core.people.agent import Agent
from sayso_core.people.identity import Login
from sayso_core.people.person import Person
from sayso_core.policy.ledger import Ledger
from sayso_core.requests.batches import Batch
from sayso_core.requests.history import Declines, LastDecline
from sayso_core.requests.request import Request
from sayso_core.requests.submit import Case, Key
from sayso_store.connection import StoreError
from sayso_store.feed import Cursor
from sayso_store.store import Store
from sayso_store.upgrade import steps
from world import CY

KINDS = {kind.kind: kind for kind in (Agent, Batch, Case, Cursor, Key, Ledger, Login, Person, Request)}
CONVERTED = (
    "request",
    "batch",
    "person",
    "ledger",
    "history",
    "list",
    "format",
    "gated",
    "served",
    "waiting",
)


@pytest.fixture
async def old(build):
    """A deployment that has stopped, with a store of format 1."""
    world = await build("slack")
    await thaw(world, "1-slack")
    return world


async def contents(world):
    call = world.store.redis.call
    return {key.decode(): await call("DUMP", key) for key in await call("KEYS", "*")}


async def meaning(world):
    """Every record and list, without the times and versions that differ from run to run."""
    call, found = world.store.redis.call, {}
    for key in await call("KEYS", "*"):
        kind = await call("TYPE", key)
        if kind == b"hash" and (document := await call("HGET", key, "d")):
            found[key] = json.loads(document, parse_float=lambda _: 0), await call("HGET", key, "log")
        elif kind == b"zset":
            found[key] = sorted(await call("ZRANGE", key, 0, -1))
    return found


class Killed(BaseException):
    pass


class Mortal:
    """A link to Redis whose process dies after so many calls."""

    def __init__(self, link, calls):
        self.link, self.left, self.connects, self.replicated = link, calls, 1, False

    async def call(self, *command, **options):
        if not self.left:
            raise Killed
        self.left -= 1
        return await self.link.call(*command, **options)


async def upgrade(world, calls=-1):
    store = Store(Mortal(world.store.redis, calls), world.store.signer, Setup())
    await steps.convert_records(store)
    await steps.recall_actions(store)


async def test_an_upgrade_ends_the_same_when_killed_run_by_many_or_short_of_memory(old, monkeypatch):
    monkeypatch.setattr(steps, "PAGE", 10)
    await upgrade(old)
    expected = await meaning(old)

    await thaw(old, "1-slack")
    for calls in range(1000):
        try:
            await upgrade(old, calls)
            break
        except Killed:
            continue
    assert calls > 20 and await meaning(old) == expected

    await thaw(old, "1-slack")
    await asyncio.gather(*(upgrade(old) for _ in range(3)))
    assert await meaning(old) == expected

    await thaw(old, "1-slack")
    await old.store.redis.call("CONFIG", "SET", "maxmemory", 1)
    await upgrade(old)
    assert await meaning(old) == expected


def within(then, now):
    """Later versions may add fields, and must give the old ones the meaning that they had."""
    if isinstance(then, dict):
        return all(name in now and within(value, now[name]) for name, value in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(within, then, now))
    return then == now


def with_defaults(record):
    return to_jsonable_python(record, fallback=asdict)


async def test_every_record_means_what_it_meant(old, monkeypatch):
    # This store keeps its own dates, and an upgrade drops declines that no longer count.
    monkeypatch.setattr(Declines, "keep_for", 100 * 365 * 86400)
    await thaw(old, "1")
    await upgrade(old)

    async def load(kind, id):
        return kind.decode((await old.store.documents([f"{kind.kind}:{id}"]))[0])

    for key, then in deepcopy(read("1")["records"]).items():
        _, kind, id = key.split(":", 2)
        if kind == "history":
            [decline] = then["declines"]
            last = await load(LastDecline, (await load(Request, decline["request"])).action)
            assert (last.request, last.at) == (decline["request"], decline["at"])
            continue
        record, mail = await load(KINDS[kind], id), then.pop("mail", None)
        if kind == "batch":
            entries = then.pop("entries")
            assert record.items == [entry["id"] for entry in entries]
            assert (record.undecided, record.approved) == ([entries[1]["id"]], 1)
        if kind == "request":
            assert then.pop("solo") == (not record.batch) and then.pop("unsent_files") == []
            assert [record.files_missing(person) for person in record.holders()] in ([], [[]])
        if mail:
            cards = (await load(Notice, f"{CY}/{id}") if kind == "batch" else record).outbox
            assert [list(card.ref) for card in cards.posted] == [copy["ref"] for copy in mail["copies"]]
            assert not cards.owed
        assert within(then, with_defaults(record)), key


async def test_credentials_keys_answers_files_and_the_log_are_left_as_they_are(old):
    before = await contents(old)
    await upgrade(old)
    after = await contents(old)
    changed = {key.split(":")[1] for key in before if before[key] != after.get(key)}
    assert changed - {"queue"} <= set(CONVERTED)
    assert not [key for key in after if key.startswith(("sayso:list:inbox:", "sayso:history:", "sayso:upgr"))]
    timelines = [rest for op, key, *rest in read("1-slack")["commands"] if key.startswith("sayso:request:")]
    for fields in (dict(zip(rest[::2], rest[1::2], strict=True)) for rest in timelines):
        key = f"sayso:request:{json.loads(fields['d'])['id']}"
        assert await old.store.redis.call("HGET", key, "log") == fields["log"].encode()


@pytest.mark.parametrize("heartbeat", ["sayso:alive", "sayso:worker-alive"])
async def test_nothing_is_upgraded_while_the_earlier_version_runs(old, heartbeat):
    call, before = old.store.redis.call, await contents(old)

    async def beat():
        while True:
            await call("SET", heartbeat, 1, "PX", 400)
            await asyncio.sleep(0.02)

    await call("SET", heartbeat, 1, "PX", 400)
    beating = asyncio.create_task(beat())
    with pytest.raises(StoreError, match="earlier version is still using it"):
        await upgrade(old)
    beating.cancel()
    assert before.items() <= (await contents(old)).items()
    await upgrade(old)
    assert await call("GET", "sayso:format") == b"2"


async def test_a_stalled_bot_of_the_earlier_version_gets_no_message_and_commits_none(old):
    call, queue = old.store.redis.call, "sayso:queue:support"
    take = ("XREADGROUP", "GROUP", "bot", "bot", "STREAMS", queue, ">")
    [(_, [(in_hand, _)])] = await call(*take)
    await upgrade(old)
    await call("XADD", queue, "*", "m", read("1-client")["sent"][5])
    assert await call(*take) is None
    assert await call("XACK", queue, "bot", in_hand) == 0
    with pytest.raises(ResponseError, match="WRONGTYPE"):
        await call("ZADD", "sayso:served", 0, "slack")
    await old.start()
    assert {"Queued", "Waits"} <= {request.title for request in await old.sayso.pending()}


async def test_a_command_upgrades_without_the_gates_file_and_a_bot_still_needs_it(old, monkeypatch):
    monkeypatch.chdir(old.folder / "data")
    named = old.overrides.pop("SAYSO_CONFIG")
    async with open_storage(settings.load(**old.env)) as storage:
        assert await storage.store.redis.call("GET", "sayso:format") == b"2"
    with pytest.raises(Misconfigured, match="last served with a gates file"):
        await old.start()
    await old.start(SAYSO_CONFIG=named)
    third = await old.sayso.ask("Thrice", {"customer": "tom", "amount": 5}, gate="refund")
    assert "declined twice" in third.reason


async def test_a_damaged_record_is_named_and_holds_up_no_other(old, caplog):
    [name] = await old.store.names("closed", 1)
    await old.store.redis.call("HSET", f"sayso:{name}", "d", "{")
    await upgrade(old)
    assert f"{name} is damaged" in caplog.text
    assert (
        sum(b'"mail"' in document for document in await old.store.documents(await old.store.names("open")))
        == 0
    )
