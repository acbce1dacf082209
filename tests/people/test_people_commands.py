import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest
from reviewers import digests, record
from typer.testing import CliRunner

from sayso_bot.cli import app
from world import ANA, BEN, NOBODY

NEXT_WEEK = (datetime.now(UTC) + timedelta(7)).date().isoformat()


@pytest.fixture
def sayso(slack_world, monkeypatch):
    monkeypatch.chdir(slack_world.folder)
    return lambda *args: asyncio.to_thread(CliRunner().invoke, app, args, env=slack_world.env)


async def test_the_operator_marks_someone_away_and_back(slack_world, sayso):
    await slack_world.ask()
    ran = await sayso("people", "away", ANA.upper(), "--until", NEXT_WEEK, "--deputy", BEN)
    assert ran.exit_code == 0 and f"Their deputy is {BEN}" in ran.stdout
    await slack_world.chat.message(BEN, "acting for Ana")
    listed = {row["email"]: row for row in json.loads((await sayso("people", "list", "--json")).stdout)}
    assert (listed[ANA]["away_until"], listed[ANA]["deputy"], listed[ANA]["pending"]) == (NEXT_WEEK, BEN, 0)
    assert listed[BEN]["pending"] == 1 and "slack" in listed[BEN]["platforms"]
    assert NEXT_WEEK in (await sayso("people", "list")).stdout

    assert "is back" in (await sayso("people", "back", ANA)).stdout
    assert "is not away" in (await sayso("people", "back", ANA)).stdout
    await slack_world.ask("After the leave")
    assert [e["by"] for e in await slack_world.events() if e["event"] in ("away", "back")] == ["operator"] * 2


async def test_leave_that_would_end_requests_needs_a_yes(slack_world, sayso):
    ticket, _ = await slack_world.ask(expires_in="1h")
    await sayso("people", "away", BEN, "--until", NEXT_WEEK)
    away = ("people", "away", ANA, "--until", NEXT_WEEK, "--deputy", BEN)
    ran = await sayso(*away)
    assert (
        ran.exit_code == 1 and f"{BEN} is away too" in ran.stderr and "1 open request would end" in ran.stderr
    )
    assert (await record(slack_world)).preferences.away_until is None
    assert "1 ended unapproved" in (await sayso(*away, "--yes")).stdout
    assert (await ticket.wait()).status == "undeliverable"


async def test_preview_prints_and_now_sends_an_extra_digest(slack_world, sayso):
    assert "Nothing waits for anyone" in (await sayso("digest", "--now")).stdout
    await slack_world.ask(target="Visa\x1b[2J")
    await slack_world.settled()
    before = await record(slack_world)
    shown = (await sayso("digest", "--preview")).stdout
    assert f"To: {ANA}" in shown and "Refund order 1042" in shown and "Visa[U+001B][2J" in shown
    assert await record(slack_world) == before and digests(slack_world.chat) == []

    assert "Queued 1 digest." in (await sayso("digest", "--now", ANA)).stdout
    await slack_world.chat.message(ANA, "Daily digest:")
    assert (await record(slack_world)).digest_at == before.digest_at


async def test_mistakes_are_one_line_that_names_the_fix(sayso):
    for args, error in [
        (["digest"], "Pass --now"),
        (["digest", "--now", NOBODY], "not on record"),
        (["people", "back", NOBODY], "not on record"),
        (["people", "away", "ana", "--until", NEXT_WEEK], "one email address"),
        (["people", "away", ANA, "--until", "soon"], "a date such as"),
        (["people", "away", ANA, "--until", ""], "a date such as"),
        (["people", "away", ANA, "--until", NEXT_WEEK, "--deputy", ANA], "their own deputy"),
    ]:
        ran = await sayso(*args)
        assert ran.exit_code and error in ran.stderr and ran.stderr.count("\n") == 1
