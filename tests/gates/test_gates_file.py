"""Loading the gates file and its envelopes, `sayso gates`, and the refund example."""

import json
import os
import re
from decimal import Decimal
from pathlib import Path

import pytest
from structlog.testing import capture_logs
from typer.testing import CliRunner

from sayso_bot import gates_file
from sayso_bot.cli import app
from sayso_bot.gates_file import STEADY_LOOKS, Watch, load
from sayso_core.outbox.platform import Misconfigured
from sayso_core.policy.in_force import in_force
from world import ANA, BEN, eventually

ROOT = Path(__file__).parents[2]
REFUND = (ROOT / "examples/refund/sayso.toml").read_text()
ENVELOPE = json.loads(Path(__file__).with_name("renewals.envelope.json").read_text())
GATE = ENVELOPE["gates"][0]
INCLUDE = 'include = ["team.envelope.json"]\n'


@pytest.fixture
def path(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return tmp_path / "sayso.toml"


@pytest.fixture
def logged():
    with capture_logs() as lines:
        yield lines


def include(path, envelope, more=""):
    path.with_name("team.envelope.json").write_text(json.dumps(envelope))
    path.write_text(INCLUDE + more)
    return path


def sayso(*args):
    return CliRunner().invoke(app, ["gates", *args])


def test_only_the_default_file_may_be_missing(path):
    assert load(None).rules.gates == load(Path(os.devnull)).rules.gates == {}
    with pytest.raises(Misconfigured, match=r"sayso.toml: No such file.*SAYSO_CONFIG"):
        load(path)
    path.symlink_to("nowhere")
    with pytest.raises(Misconfigured):
        load(None)


def test_the_file_loads_the_same_as_windows_saves_it(path):
    path.write_text(REFUND)
    plain = load(None).rules
    path.write_text(REFUND.replace("example.com", "Example.COM"), "utf-8-sig", newline="\r\n")
    assert load(None).rules == plain
    path.write_text(REFUND, "utf-16")
    with pytest.raises(Misconfigured, match="save it as UTF-8"):
        load(None)


def test_numbers_are_read_as_written(path):
    path.write_text("[gates.g]\ndaily_total = 1_000.100000000000000000001\nexpires_in = 1.5")
    gate = load(None).rules.gates["g"]
    assert (gate.daily_total, gate.expires_in) == (Decimal("1000.100000000000000000001"), 1.5)


@pytest.mark.parametrize(
    ("lines", "message"),
    [
        ("reviewer = []", "gates.g.reviewer: unknown name; check the spelling"),
        ("kind = spend", "not valid TOML.*line 2"),
        ('reviewers = ["Ana"]', r"gates.g.reviewers\[0\]: use one email"),
        ('expires_in = "soon"', "gates.g.expires_in: use a duration"),
        ("daily_total = nan", "gates.g.daily_total: .*finite"),
        ("daily_total = true", "gates.g.daily_total"),
        ('allow.to = "*@acme.com"', "gates.g.allow.to: give a list"),
        ('allow.to.email = ["*@acme.com"]', "gates.g.allow.to: put a dotted field in quotes"),
        ('allow.to = ["*.*.*.*"]', "up to 3 stars"),
        ('deputies = ["a@acme.com, b@acme.com"]', "gates.g.deputies: give one address"),
        ('reviewers = ["a@acme.com", "A@acme.com"]\nquorum = 2', "quorum of 2 needs"),
        ('permanent = true\non_timeout = "proceed"', "gates.g: a permanent gate"),
        ('permanent = true\ntiers = [{decide = "approve"}]', "gates.g: a permanent gate"),
        ('tiers = [{field = "a", up_to = 9}, {field = "a", up_to = 5}]', r"tiers\[1\] is never reached"),
        ('tiers = [{decide = "approve"}, {field = "a", up_to = 5}]', r"tiers\[1\] is never reached"),
        ('[agents.a]\ngates = ["h"]', r"agents.a.gates: there is no \[gates.h\]"),
        ('[agents."support-*"]', "exact name"),
    ],
)
def test_an_error_names_the_file_the_key_and_the_fix(path, lines, message):
    path.write_text(f"[gates.g]\n{lines}")
    with pytest.raises(Misconfigured, match=f"^sayso.toml: .*{message}"):
        load(None)


async def test_a_bad_file_stops_the_start(build):
    world = await build("slack")
    (world.folder / "sayso.toml").write_text("[gate.refund]")
    with pytest.raises(Misconfigured, match="gate: unknown name"):
        await world.start()


async def test_a_change_takes_effect_while_the_bot_runs(build, monkeypatch):
    monkeypatch.setattr(gates_file, "LOOK_EVERY", 0.01)
    world = await build("slack")
    await world.start()
    (world.folder / "sayso.toml").write_text(REFUND)
    await eventually(lambda: world.events(kind="rules_changed"))
    assert "only ask at these gates" in (await world.sayso.ask("Anything")).reason


async def test_a_bad_gone_empty_or_half_written_file_never_replaces_a_good_one(build, path, logged):
    store = (await build("slack")).store
    path.write_text(REFUND.replace("agents.support", "agents.suport"))
    watch = Watch(None)
    await watch.start(store)
    assert tuple(map(logged[-1].get, ("event", "agent", "unbound"))) == (
        "gates_unknown_agent",
        "suport",
        ["support"],
    )
    good = await store.change(in_force)

    async def look(times):
        for _ in range(times):
            await watch.turn(store)

    for text in ("[gates.refund", "", "# nothing yet", None):
        logged.clear()
        path.unlink() if text is None else path.write_text(text)
        await look(3 * STEADY_LOOKS)
        assert await store.change(in_force) == good and [line["event"] for line in logged] == ["gates_kept"]
    lines = REFUND.splitlines(keepends=True)
    for written in range(1, len(lines)):
        path.write_text("".join(lines[:written]))
        await look(STEADY_LOOKS - 1)
        assert await store.change(in_force) == good
    path.write_text(REFUND)
    await look(STEADY_LOOKS)
    assert list((await store.change(in_force)).file.agents) == ["support"]


async def test_a_replica_with_a_stale_file_does_not_revert_the_rules_but_an_operator_can(build, path):
    store, other = (await build("slack")).store, path.with_name("other.toml")

    async def gates():
        return list((await store.change(in_force)).file.gates)

    path.write_text("[gates.old]")
    os.utime(path, (1, 1))
    await (behind := Watch(path)).start(store)
    await Watch(path).start(store)
    other.write_text("[gates.new]")
    os.utime(other, (1, 1))
    await Watch(other).start(store)

    with pytest.raises(Misconfigured, match=r"sayso.toml has been replaced.*touch"):
        await Watch(path).start(store)
    for move in (lambda: path.rename("aside"), lambda: Path("aside").rename(path)):
        move()
        for _ in range(STEADY_LOOKS):
            await behind.turn(store)
    assert await gates() == ["new"]

    os.utime(path, (store.now() + 1,) * 2)
    await Watch(path).start(store)
    assert await gates() == ["old"]
    other.write_text("[gates.new]  # again")
    os.utime(other, (1, 1))
    await Watch(other).start(store)
    assert await gates() == ["new"]


@pytest.mark.parametrize("envelope", [ENVELOPE, GATE, {"gates": GATE}])
def test_an_envelope_becomes_a_gate_that_the_file_can_add_to(tmp_path, envelope):
    more = f'[gates.emails]\nreviewers = ["{BEN}"]\nbatch.count = 5'
    gate = load(include(tmp_path / "sayso.toml", envelope, more)).rules.gates["emails"]
    assert (gate.expires_in, gate.on_timeout, gate.reviewers) == (48 * 3600, "escalate", [BEN])
    batch = ["content_generation", ["subject", "body"], "threshold", 5, "halt"]
    assert list(gate.batch.model_dump().values()) == batch


@pytest.mark.parametrize(
    ("envelope", "more", "message"),
    [
        ({"name": "team"}, "", "team.envelope.json: gates: there are none"),
        ({"gates": [GATE | {"onReject": "go"}]}, "", r"envelope.json: gates\[0\].onReject: .*'skip'"),
        ({"gates": [GATE, GATE]}, "", "already called emails"),
        (GATE | {"thresholdCount": None}, "", "envelope.json: .*thresholdCount"),
        (
            GATE | {"timeout": {"after": "1h", "behaviour": "proceed"}},
            "[gates.emails]\npermanent = true",
            "a permanent gate",
        ),
    ],
)
def test_a_bad_envelope_is_named(path, envelope, more, message):
    with pytest.raises(Misconfigured, match=message):
        load(include(path, envelope, more))


async def test_an_envelope_gives_the_card_its_buttons_and_steps(world):
    await world.gates(include(world.folder / "sayso.toml", ENVELOPE).read_text())
    ticket, card = await world.ask(gate="emails")
    assert card.buttons[:3] == ("Send it", "Bin it", "Rewrite") and "after draft, starts send" in card.text
    await world.chat.press(card, "Send it")
    assert await ticket.wait()

    items = [{"subject": "Renew", "body": body} for body in ("Soon", "Now")]
    batch = await world.sayso.batch("Renewals", items, gate="emails", on_reject="skip")
    screen = await world.review("Renewals")
    assert "after draft" in screen.text
    await world.chat.press(screen, "Bin it")
    assert [item.decision.status for item in await batch.wait()] == ["declined", "cancelled"]


def test_check_prints_each_gate_and_flags_what_is_unbounded_or_overdue(path):
    path.write_text(REFUND)
    ran = sayso("check")
    assert ran.exit_code == 0 and "Warning" not in ran.output
    for words in ("spend", "currency: EUR", "amount up to 5000", "4 hours", BEN, "agent support"):
        assert words in ran.output
    lax = '[gates.lax]\nkind = "spend"\nreview_by = 2020-01-31\nallow.url = ["https://acme.com*"]\n'
    output = sayso(
        "check", "--file", str(include(path, ENVELOPE, lax + 'tiers = [{decide = "approve"}]'))
    ).output
    for words in ("no cap", "any host", "set daily_count", "past its review date of 2020-01-31"):
        assert words in output
    assert "“Send it” (approve) approves; its endpointTemplate is never called" in output
    assert "(skip) declines\n" in output and "(reset) gets no button" in output
    path.write_text("[gates.g]\nquorum = 0")
    ran = sayso("check")
    assert ran.exit_code == 1 and "sayso.toml: gates.g.quorum" in ran.output


def test_test_says_what_would_happen(path):
    path.write_text(REFUND)

    def said(amount, *more):
        payload = f'{{"amount": {amount}, "currency": "EUR"}}'
        return sayso("test", "refund", payload, "--author", ANA, *more).output

    assert said("49.999999999999999999", "--why", "Broken").startswith("approved")
    assert said(200, "--why", "Broken").startswith(f"asks {ANA}")
    assert said(201, "--why", "Broken").startswith(f"asks {BEN}")
    assert said(1).startswith("refused: The gate refund requires why")
    assert "may not ask" in said(60, "--why", "x", "--agent", "support", "--reviewer", "x@other.example")


def test_the_files_in_the_docs_load(path):
    include(path, ENVELOPE)
    snippets = re.findall(r"```toml\n(.*?)```", (ROOT / "docs/operators/gates.md").read_text(), re.DOTALL)
    assert snippets
    for snippet in snippets:
        path.write_text(snippet)
        assert load(None).rules.gates


async def test_the_refund_example_asks_nobody_then_the_author_then_the_senior(slack_world):
    world = slack_world
    await world.gates(REFUND)
    agent = await world.spawn(ROOT / "examples/refund/agent.py")
    await world.chat.press(await world.chat.message(ANA, "order 1042"), "Approve")
    await world.chat.press(await world.chat.message(BEN, "order 1043"), "Decline")
    assert (await agent.stdout.read()).decode().splitlines() == [
        "order 1041: refunded 19.90 EUR",
        "order 1042: refunded 120.00 EUR",
        f"order 1043: no refund. Declined by {BEN}.",
    ]
    assert len(world.chat.messages(ANA)) == 1
