import csv
import io
import json
from itertools import count

import pytest
from operator_desk import as_json, audited

from sayso import AsyncSayso
from sayso_bot.operating import export
from sayso_core.requests.answer import approve, decline
from sayso_core.requests.request import Request
from sayso_core.retention import purge
from world import ANA, BEN, CY


async def test_a_requests_whole_life_can_be_read_from_the_log_with_no_secret_in_it(world):
    await world.ask("Something of Cy's", author=CY, to=CY)
    ticket, card = await world.ask(
        payload={"amount": "120.00", "api_key": "sk-hush"}, run="r1", gate="refund"
    )
    await world.settled()
    await world.chat.press(card, "Approve", by=CY)
    await world.fill(card, "Pass to…", {"Or an email address or @group": BEN}, "Pass on")
    bens = await world.chat.message(BEN, "Refund")
    await world.settled()
    await world.chat.press(bens, "Approve")
    async with ticket.claim():
        pass
    await world.settled()

    life = await audited(world, "--since", "1h", "--gate", "refund", "--agent", "support")
    expected = [
        {"event": "asked"},
        {"event": "shown", "person": ANA, "platform": world.chat.name},
        {"event": "click_refused", "person": CY, "verb": "approve"},
        {"event": "handed_over", "person": ANA, "to": BEN},
        {"event": "shown", "person": BEN},
        {"event": "voted", "reviewer": BEN, "acting_for": ANA},
        {"event": "decided", "status": "approved", "reviewer": BEN},
        {"event": "claimed"},
        {"event": "outcome", "outcome": "done"},
    ]
    assert [
        {name: event[name] for name in want} for event, want in zip(life, expected, strict=True)
    ] == expected
    assert life[0]["ask"]["payload"] == {"amount": "120.00", "api_key": "[hidden]"}
    assert {(e["agent"], e["run"], e["correlation"], e["at"][-1]) for e in life} == {
        ("support", "r1", ticket.id, "Z")
    }
    everything = (await world.command("audit")).out
    secrets = ["sk-hush", world.url.split(":")[2].split("@")[0], world.env["SLACK_BOT_TOKEN"]]
    assert "120.00" in everything and not any(secret in everything for secret in secrets)
    assert await audited(world, "--reviewer", BEN.upper()) == life[3:7]
    assert (await as_json(world, "show", ticket.id))["timeline"] == life
    assert (await world.command("audit", "verify")).status == 0


async def test_an_agents_text_stays_text_in_every_output(slack_world):
    world = slack_world
    ticket, _ = await world.ask(
        "Pay\x1b[2J\u202e", {"a\nb": "\x9b"}, run='=HYPERLINK("x")', gate=" @SUM(1)\n"
    )
    await world.settled()
    rows = list(csv.DictReader(io.StringIO((await world.command("audit", "--format", "csv")).out)))
    asked = next(row for row in rows if row["event"] == "asked")
    assert asked["run"] == '\'=HYPERLINK("x")' and asked["gate"].startswith("' @")
    assert asked["correlation"] == ticket.id and json.loads(asked["details"])["ask"]["title"].startswith(
        "Pay"
    )
    for command in (
        ["audit"],
        ["audit", "--json"],
        ["audit", "--format=csv"],
        ["list"],
        ["stats"],
        ["show", ticket.id],
    ):
        out = (await world.command(*command)).out
        assert "@SUM" in out and not {"\x1b", "\x9b", "\u202e"} & set(out)


@pytest.mark.parametrize(
    ("text", "cell"),
    [
        ('a","=b', 'a","=b'),
        ("-1", "'-1"),
        ("\tplain", "'\tplain"),
        ("\u3000＝1", "'\u3000＝1"),
        ("a\0=b", "a[U+0000]=b"),
        ("a\r\n=b", "a[U+000D][U+000A]=b"),
        (" ", " "),
    ],
)
def test_every_cell_of_csv_is_text(text, cell):
    expected = io.StringIO()
    csv.writer(expected, quoting=csv.QUOTE_ALL).writerow([cell] * len(export.COLUMNS) + [""])
    assert export.lines([dict.fromkeys(export.COLUMNS, text)], "csv") == expected.getvalue()


async def test_reading_the_log_loads_no_library_for_logs_metrics_or_progress(slack_world):
    block = "import sys; sys.modules.update(dict.fromkeys(['structlog', 'prometheus_client', 'rich']))"
    process = await slack_world.spawn("-c", f"{block}; from sayso_bot.__main__ import main; main()", "audit")
    out, err = await process.communicate()
    assert process.returncode == 0 and b"EVENT" in out, err


async def test_list_filters_and_counts_the_rest(slack_world):
    world = slack_world
    asks = [(ANA, "pay", "r1"), (BEN, "pay", "r1"), (BEN, "mail", "r2"), (BEN, "pay", "r2")]
    tickets = [(await world.ask(author=to, to=to, gate=gate, run=run))[0] for to, gate, run in asks]

    async def listed(*args):
        found = await as_json(world, "list", *args)
        return [[t.id for t in tickets].index(row["id"]) for row in found["requests"]], found["more"]

    assert await listed() == ([0, 1, 2, 3], 0)
    assert await listed("--gate", "pay", "--reviewer", BEN.upper(), "--limit", 1) == ([1], 1)
    assert await listed("--run", "r2", "--agent", "support") == ([2, 3], 0)
    assert await listed("--agent", "other") == ([], 0)
    assert "And 3 more" in (await world.command("list", "--limit", 1)).out
    for ticket in tickets[:3]:
        await ticket.cancel()
    assert await listed() == ([3], 0)
    assert await listed("--closed", "--limit", 1) == ([2], 2)
    assert await listed("--closed", "--gate", "pay") == ([1, 0], 0)
    assert await listed("--closed", "--gate", "pay", "--limit", 1) == ([1], None)


async def test_cancel_tells_the_agent_and_the_card_but_undoes_no_claim(slack_world):
    world = slack_world
    ticket, card = await world.ask()
    assert await as_json(world, "cancel", ticket.id) == {"cancelled": 1, "status": "cancelled"}
    decision = await ticket.wait()
    assert (decision.status, decision.by) == ("cancelled", "operator")
    assert (await world.redrawn(card, "Cancelled")).buttons == ()
    ticket, card = await world.ask()
    await world.chat.press(card, "Approve")
    await ticket.begin()
    ran = await world.command("cancel", ticket.id)
    assert ran.status == 1 and "already approved" in ran.err and await ticket.wait()
    for args, status in (([], 2), ([ticket.id, "--run", "r"], 2), (["nothing"], 1)):
        assert (await world.command("cancel", *args)).status == status
    assert (await world.command("approve", ticket.id)).status == 2


async def test_a_client_cancels_only_its_own_run_and_the_operator_anyones(build):
    world = await build("slack")
    other = AsyncSayso(await world.agent("billing"), ANA)
    world.stack.push_async_callback(other.close)
    await world.start()
    theirs = await other.submit("Theirs", run="nightly")
    await world.chat.message(ANA, "Theirs")
    mine = [await world.sayso.submit("Mine", run=run) for run in ("nightly", "nightly", "weekly")]
    assert await world.sayso.cancel_run("nightly") == 2
    assert [(await ticket.wait()).by for ticket in mine[:2]] == ["agent", "agent"]
    assert [row["id"] for row in (await as_json(world, "list"))["requests"]] == [theirs.id, mine[2].id]
    assert await as_json(world, "cancel", "--run", "nightly", "--agent", "support") == {"cancelled": 0}
    assert await as_json(world, "cancel", "--run", "nightly") == {"cancelled": 1}
    assert (await theirs.wait()).by == "operator"


async def batch_of_two(world):
    batch = await world.sayso.batch("Mails", [{"to": "a"}, {"to": "b"}], run="r1", gate="mail")
    await world.chat.message(ANA, "Mails")
    await world.settled()
    return batch.id, [row["id"] for row in (await as_json(world, "list", "--reviewer", ANA))["requests"]]


async def test_an_items_timeline_has_its_batchs_events_also_once_archived(slack_world):
    world = slack_world
    batch, items = await batch_of_two(world)
    await world.command("audit", "archive", "--before", "2999-01-01")
    assert await as_json(world, "cancel", batch) == {"cancelled": 2}
    timeline = (await as_json(world, "show", items[0]))["timeline"]
    assert [event["event"] for event in timeline] == ["asked", "folded", "sent", "decided", "released"]
    assert (timeline[2]["person"], timeline[2]["platform"], timeline[2]["batch"]) == (ANA, "slack", batch)
    assert items[1] in (await world.command("show", batch)).out
    assert (await as_json(world, "list", "--closed", "--limit", 1))["more"] == 1


async def test_a_batchs_own_events_carry_its_run_and_gate(slack_world):
    await batch_of_two(slack_world)
    events = await audited(slack_world, "--gate", "mail")
    assert [(e["event"], e["run"]) for e in events] == [
        (event, "r1") for event in ("asked", "asked", "folded", "folded", "sent")
    ]


async def test_a_timeline_has_the_reminder_and_the_ending_that_it_was_in_and_no_others(slack_world):
    world = slack_world
    ticket, _ = await world.ask(expires_in="4h", reviewers=[BEN], to=BEN)
    other, _ = await world.ask("Other", expires_in="4h")
    for one, seconds in ((other, 7201), (ticket, 7201), (ticket, 7200)):
        await world.age(one, seconds)
        await world.settled()
    timeline = (await as_json(world, "show", ticket.id))["timeline"]
    sent = [(e["kind"], e["person"], e["message"]) for e in timeline if e["event"] == "sent"]
    reminder, ending = (world.chat.messages(email)[-1].raw["ts"] for email in (BEN, ANA))
    assert sent == [("reminder", BEN, reminder), ("expired", ANA, ending)]


async def test_a_purged_request_is_still_in_the_log(slack_world):
    world = slack_world
    ticket, _ = await world.ask()
    await ticket.cancel()
    await world.settled()
    assert await world.store.change(lambda change: purge(change, f"request:{ticket.id}"))
    ran = await world.command("show", ticket.id)
    assert ran.status == 1 and "sayso audit --request" in ran.err
    assert {e["event"] for e in await audited(world, "--request", ticket.id)} == {"asked", "shown", "decided"}


async def test_stats_count_by_gate_and_reviewer_and_flag_who_does_not_read(slack_world):
    world = slack_world
    assert (await as_json(world, "stats"))["open"] == 0

    minutes = count()

    async def answered(who, verb, after):
        ticket, _ = await world.ask(payload={"text": "word " * 600}, author=who, to=who, gate="pay")
        await world.settled()

        def later(change):
            request = change.get(Request, ticket.id)
            change.now += 60 * next(minutes)
            request.created = request.outbox.shown[who] = change.now - after
            verb(change, request, who, 0)

        await world.store.change(later)

    for _ in range(3):
        await answered(ANA, approve, 10)
        await answered(BEN, approve, 40)
    await answered(BEN, decline, 0)
    await (await world.ask(gate="pay"))[0].cancel()
    await world.ask()

    stats = await as_json(world, "stats")
    (no_gate, pay), (ana, ben) = stats["gates"], stats["reviewers"]
    assert (stats["open"], no_gate["gate"], no_gate["open"], ana["open"], ben["open"]) == (1, None, 1, 1, 0)
    assert stats["oldest_seconds"] == ana["oldest_seconds"] > 0
    assert (pay["approved"], pay["declined"], pay["cancelled"], pay["approval_rate"]) == (6, 1, 1, 0.8571)
    figures = ("approval_rate", "mean_seconds_to_answer", "hasty", "flagged")
    assert [[row[name] for name in figures] for row in (ana, ben)] == [[1, 10, 3, True], [0.75, 30, 0, False]]
    assert f"{ANA} approved 3 of 3 faster" in (await world.command("stats")).out
    for key in await world.store.redis.call("KEYS", "sayso:counts:*"):
        assert await world.store.redis.call("TTL", key) > 0
