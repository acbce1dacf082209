from dataclasses import replace

import pytest
from typer.testing import CliRunner

from sayso import AsyncSayso, NotApproved
from sayso_bot import settings
from sayso_bot.cli import app
from sayso_bot.jobs.retention import Retention
from sayso_bot.service import running
from sayso_core.outbox.platform import Misconfigured
from sayso_store import agents
from sayso_store.connection import StoreError
from world import ANA, BEN, GUEST, NOBODY


async def test_a_new_agent_cannot_inherit_a_removed_ones_approvals(slack_world):
    ticket, card = await slack_world.ask()
    await slack_world.chat.press(card, "Approve")
    await ticket.wait()
    assert (await slack_world.command("agent", "remove", "support")).status == 0
    refused = await slack_world.command("agent", "add", "support")
    assert refused.status == 1 and "sayso agent rotate support" in refused.err

    url = (await slack_world.command("agent", "rotate", "support")).out.strip().removeprefix("SAYSO_URL=")
    with pytest.raises(NotApproved, match="revoked by the operator"):
        async with AsyncSayso(url, ANA) as back, back.ticket(ticket.id).claim():
            pass


async def test_an_interrupted_removal_can_be_run_again(slack_world):
    await slack_world.ask()
    await agents.remove(slack_world.store, "support")
    assert "cancelled 1 open request" in (await slack_world.command("agent", "remove", "support")).out


async def test_the_local_agent_comes_back_at_the_next_start(slack_world):
    await agents.remove(slack_world.store, "local")
    await slack_world.restart()
    assert "local" in [agent.id for agent in await agents.everyone(slack_world.store)]


async def test_an_agents_url_holds_none_of_the_bots_passwords(slack_world):
    query = "sentinel_username=admin&sentinel_password=hush&ssl_password=hush&ssl_ca_certs=/ca.pem"
    storage = replace(slack_world.storage, url=f"rediss+sentinel://:hush@127.0.0.1:1/main/0?{query}")
    agent, secret = await agents.add(storage.store, "billing", http=False)
    expected = f"rediss+sentinel://billing:{secret}@127.0.0.1:1/main/0?ssl_ca_certs=/ca.pem"
    assert storage.agent_url(agent, secret) == expected


async def test_a_bot_that_finds_no_gates_file_refuses_a_store_that_had_one(slack_world, monkeypatch):
    world, elsewhere = slack_world, slack_world.folder / "elsewhere"
    await world.gates('[gates.refund]\nreviewers = ["ben@example.com"]')
    elsewhere.mkdir()
    monkeypatch.chdir(elsewhere)
    with pytest.raises(Misconfigured, match="SAYSO_CONFIG"):
        await world.restart(SAYSO_CONFIG=None)

    (elsewhere / "sayso.toml").touch()
    await world.restart()
    (elsewhere / "sayso.toml").unlink()
    await world.restart()


async def test_a_replica_that_lacks_a_platform_of_the_others_is_refused(slack_world):
    without_teams = {name: value for name, value in slack_world.env.items() if not name.startswith("TEAMS_")}
    with pytest.raises(StoreError, match="no TEAMS_ settings"):
        async with running(settings.load(**without_teams)):
            pass


async def test_leave_with_a_mistyped_address_changes_nothing(slack_world):
    ticket, _ = await slack_world.ask()
    for who, deputy, wrong in [(ANA, NOBODY, NOBODY), (ANA, GUEST, GUEST), (NOBODY, BEN, NOBODY)]:
        ran = await slack_world.command(
            "people", "away", who, "--until", slack_world.next_week, "--deputy", deputy
        )
        assert ran.status == 1 and wrong in ran.err
    assert await slack_world.events(kind="away") == []
    assert (await slack_world.request(ticket)).holders() == [ANA]


async def test_a_consumers_place_goes_once_the_feed_has_moved_past_it(slack_world):
    world = slack_world

    async def read():
        return [decision.title async for decision in world.sayso.decisions("once")]

    await (await world.sayso.submit("First")).cancel()
    assert await read() == ["First"]
    await Retention(world.store, 3600).run()
    assert await read() == []
    await world.settled()
    await Retention(world.store, -1).run()
    assert await world.store.redis.call("KEYS", "*cursor*") == []
    await (await world.sayso.submit("Second")).cancel()
    assert await read() == ["Second"]


def test_no_line_of_the_help_is_cut_off():
    for group in ([], ["agent"], ["people"], ["gates"], ["audit"], ["hook"], ["manifest"]):
        commands = CliRunner().invoke(app, [*group, "--help"]).stdout.partition("Commands:")[2]
        assert commands and "..." not in commands
