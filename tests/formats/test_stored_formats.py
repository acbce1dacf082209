"""Each JSON file here is a whole store as some version wrote it. They are never edited or remade."""

import json
from decimal import Decimal
from pathlib import Path

import pytest

from sayso import AlreadyRan, AsyncSayso, Run
from sayso_core.people.agent import Agent
from sayso_core.people.identity import Login
from sayso_core.people.person import Person
from sayso_core.policy.ledger import Ledger
from sayso_core.requests.batches import Batch
from sayso_core.requests.request import Request
from sayso_core.requests.submit import Case, Key
from sayso_store.feed import Cursor
from world import ANA, BEN, CY

KINDS = {kind.kind: kind for kind in (Agent, Batch, Case, Cursor, Key, Ledger, Login, Person, Request)}
STORES = sorted(Path(__file__).parent.glob("*.json"))
every_format = pytest.mark.parametrize("path", STORES, ids=lambda path: path.stem)


def within(then, now):
    """Later versions may add fields, and must give the old ones the meaning that they had."""
    if isinstance(then, dict):
        return all(name in now and within(value, now[name]) for name, value in then.items())
    if isinstance(then, list):
        return len(then) == len(now) and all(map(within, then, now))
    return then == now


@every_format
def test_every_record_means_what_it_meant(path):
    stored = json.loads(path.read_text())
    hashes = {
        key: dict(zip(rest[::2], rest[1::2], strict=True))
        for op, key, *rest in stored["commands"]
        if op == "HSET"
    }
    stored["records"] = {key: meaning for key, meaning in stored["records"].items() if ":history:" not in key}
    for key, meaning in stored["records"].items():
        meaning.pop("unsent_files", None)
        record = KINDS[key.split(":")[1]].model_validate_json(hashes[key]["d"])
        assert within(meaning, record.model_dump(mode="json")), key
    assert {key.split(":")[1] for key in stored["records"]} == set(KINDS)


@every_format
async def test_the_bot_carries_on_from_it(build, path):
    stored, world = json.loads(path.read_text()), await build("slack")
    await world.store.redis.call("FLUSHALL")
    for command in stored["commands"]:
        await world.store.redis.call(*command)
    await world.start(SAYSO_AUDIT_KEY=stored["audit_key"])
    url = world.url.replace(world.url.split(":")[2].partition("@")[0], stored["secret"])

    async with AsyncSayso(url, ANA) as sayso:
        terms = {"gate": "refund", "editable": ["amount"], "run": Run("r1", case="c1")}
        paid = await sayso.submit("Paid", {"amount": Decimal("120.00")}, key="paid", **terms)
        assert (await paid.wait()).payload == {"amount": Decimal("60.00")}
        with pytest.raises(AlreadyRan):
            await paid.begin()
        assert (await sayso.ask("Declined", {"n": 1}, key="declined", target="x")).guidance == "Not yet"
        assert "Paid" not in [decision.title async for decision in sayso.decisions("billing")]

        waiting = {request.title: request for request in await sayso.pending()}
        assert {title: request.reviewers for title, request in waiting.items()} == {
            "Open": [ANA],
            "Mails": [CY],
        }
        await world.chat.press(await world.chat.inbox(ANA), "Show card")
        await world.settled()
        await world.chat.press(await world.chat.message(ANA, "amount: 7.50"), "Approve")
        assert [vote.reviewer for vote in (await sayso.ticket(waiting["Open"].id).wait()).votes] == [BEN, ANA]

    await world.settled()
    assert (await world.cli("audit", "verify")).status == 0
    # This stand-in never had the cards that the store remembers.
    world.chat.rejected.clear()
