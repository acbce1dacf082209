import asyncio
import json

import pytest
from deployment import outside_redis
from structlog.testing import capture_logs

from sayso_adapters.slack import Slack
from sayso_store.connection import StoreError
from world import ANA, NOBODY


async def doctor(world, *args, **more):
    ran = await world.command("doctor", "--json", *args, **more)
    findings = json.loads(ran.out)
    failures = {f["subject"]: f"{f['detail']} {f['fix']}" for f in findings if f["level"] == "failure"}
    assert ran.status == bool(failures)
    return failures, findings


async def test_a_sound_deployment_passes_and_the_test_card_goes_through_the_bot(world, monkeypatch):
    # A second listener would get a share of the running bot's clicks.
    monkeypatch.delattr(Slack, "listen")
    async with world.worker():
        checking = asyncio.create_task(world.command("doctor", "--person", ANA.upper()))
        card = await world.chat.message(ANA, "Test card")
        await world.chat.press(card, "Approve")
        ran = await checking
    assert ran.status == 0, ran.output
    subjects = ["Redis version", "Redis eviction", "Redis persistence", "Redis password", "Slack scopes"]
    for subject in [*subjects, "Teams sign-in", "Gates file", "Bot", "Worker"]:
        assert f"ok       {subject}: " in ran.out
    assert f"Test card: approved by {ANA}" in ran.out
    assert "Approve" not in (await world.redrawn(card, "Approved")).buttons


async def test_a_test_card_that_is_not_answered_or_reaches_nobody_fails(slack_world):
    failures, _ = await doctor(slack_world, "--person", NOBODY)
    assert set(failures) == {"Worker", "Test card"} and NOBODY in failures["Test card"]
    failures, _ = await doctor(slack_world, "--person", ANA, "--wait", "0.6")
    assert "within" in failures["Test card"]
    assert not await slack_world.store.count("open")
    assert "email" in (await slack_world.command("doctor", "--person", "ana")).err


async def test_every_fault_is_reported_at_once_with_its_fix(build):
    world = await build("slack")
    (world.folder / "sayso.toml").write_text("[gates")
    evicting = "--maxmemory", "100mb", "--maxmemory-policy", "allkeys-lru"
    bad = {"SLACK_BOT_TOKEN": "xoxb-wrong", "TEAMS_CERTIFICATE": "missing.pem", "SAYSO_RETENTION": "a while"}
    async with outside_redis(world.folder / "redis", *evicting) as socket:
        failures, findings = await doctor(world, "--person", ANA, REDIS_URL=f"unix://{socket}", **bad)
    fixes = {
        "Settings": "SAYSO_RETENTION",
        "Gates file": "correct the syntax",
        "Chat": "PEM file",
        "Slack": "OAuth & Permissions",
        "Redis eviction": "noeviction",
        "Redis password": "requirepass",
        "Bot": "sayso web",
        "Worker": "sayso worker",
        "Test card": "Start the bot",
    }
    assert set(failures) == set(fixes)
    assert all(fix in failures[subject] for subject, fix in fixes.items())
    assert {"Redis persistence", "Audit key"} <= {f["subject"] for f in findings if f["level"] == "warning"}
    assert "xoxb-wrong" not in json.dumps(findings)


async def test_the_platforms_are_checked_even_when_redis_is_down(build):
    world = await build("slack")
    failures, findings = await doctor(world, REDIS_URL=f"unix://:hush@{world.folder}/none.sock")
    assert list(failures) == ["Redis"] and "hush" not in failures["Redis"]
    assert {"Slack", "Teams sign-in"} <= {f["subject"] for f in findings if f["level"] == "ok"}


async def test_the_bot_refuses_a_redis_that_evicts_and_says_when_it_does_not_persist(build):
    world = await build("slack")
    call = world.store.redis.call
    await call("CONFIG", "SET", "maxmemory", "100mb", "maxmemory-policy", "volatile-lru", "appendonly", "no")
    with pytest.raises(StoreError, match=r"volatile-lru.*Set maxmemory-policy to noeviction"):
        await world.start()
    await call("CONFIG", "SET", "maxmemory-policy", "noeviction")
    with capture_logs() as logged:
        await world.start()
    assert any("appendonly yes" in line.get("fix", "") for line in logged)
