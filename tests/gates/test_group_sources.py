"""Groups through the real bot: their sources, the commands, the doctor and the inbox."""

import json
from datetime import UTC, datetime

import aiohttp
import pytest

from sayso_bot import settings
from sayso_bot.service import running
from sayso_core.people.membership import check_soon
from sayso_sandbox import Person
from world import ANA, BEN, CY, DEE, GUEST, NOBODY, ROBOT, eventually, told

GATE = '[gates.g]\nreviewers = ["@team"]\n[groups.team]\n'
LISTED = f'{GATE}members = ["{BEN}", "{CY}"]\n'


@pytest.fixture(autouse=True)
def quick_polls(monkeypatch):
    monkeypatch.setattr("sayso_bot.groups.checks.POLL_EVERY", 0.05)


async def team(world, ready):
    """The group as `sayso groups` has it, once that is `ready`."""

    async def look():
        [row] = json.loads((await world.command("groups", "--json")).out)
        row["status"] = {member["email"]: member["status"] for member in row["members"]}
        return ready(row) and row

    return await eventually(look)


async def metrics(world):
    async with aiohttp.ClientSession() as http, http.get(f"{world.bot.url}/metrics") as reply:
        return await reply.text()


@pytest.mark.parametrize("source", ["slack", "entra", "pagerduty"])
async def test_open_requests_follow_a_source_and_its_guests_and_bots_never_count(slack_world, source):
    world = slack_world
    box = world.sandbox
    lists = {"slack": box.slack.groups, "entra": box.teams.groups, "pagerduty": box.pagerduty.schedules}[
        source
    ]
    if source == "entra":
        for email in (BEN, CY, GUEST, ROBOT):
            box.people[email].platforms = ("slack", "teams")
    box.teams.graph_consent, box.teams.tenant.largest_page, box.pagerduty.policies = True, 2, 40
    lists["t1"] = [GUEST, ROBOT, BEN]
    await world.gates(f'{GATE}{source} = "t1"')
    ticket, card = await world.ask(gate="g", to=BEN)
    row = await team(world, lambda row: "left out" in row["status"].get(GUEST, ""))
    assert [email for email, status in row["status"].items() if "left out" not in status] == [BEN]

    lists["t1"] = [GUEST, CY]
    second = await world.chat.message(CY, "your turn in @team")
    assert "no longer yours" in told(await world.chat.press(card, "Approve"))
    await world.chat.press(second, "Approve")
    assert (await ticket.wait()).reviewer == CY and box.pagerduty.rejected == []


async def test_a_source_that_is_down_keeps_its_list_and_shows_in_the_doctor_and_metrics(slack_world):
    world = slack_world
    pagerduty = world.sandbox.pagerduty
    pagerduty.schedules["P1"] = [BEN]
    await world.gates(f'{GATE}pagerduty = "P1"')
    await team(world, lambda row: row["status"] == {BEN: "on duty"})
    assert "sayso_group_sources_down 0" in await metrics(world)
    pagerduty.down = True
    await team(world, lambda row: row["problem"])
    await world.ask(gate="g", to=BEN)
    scraped = await metrics(world)
    assert "sayso_group_sources_down 1" in scraped and "sayso_empty_groups 0" in scraped
    assert "@team" not in scraped
    assert "Group @team: PagerDuty answered 503. Its last list stands" in (await world.command("doctor")).out


async def test_the_doctor_names_each_missing_permission_and_fails_a_quorum_that_cannot_be_met(slack_world):
    world = slack_world
    world.sandbox.slack.scopes.remove("usergroups:read")
    (world.folder / "sayso.toml").write_text(
        f'[gates.two]\nreviewers = ["@one", "{BEN}"]\nquorum = 2\n[gates.guest]\nreviewers = ["{GUEST}"]\n'
        f'[gates.fine]\nreviewers = ["@one", "{CY}"]\nquorum = 2\n'
        f'[groups.one]\nmembers = ["{BEN}", "{ROBOT}"]\n'
        '[groups.a]\nslack = "a"\n[groups.b]\nentra = "b"\n[groups.c]\npagerduty = "c"'
    )
    said = (await world.command("doctor", PAGERDUTY_TOKEN="wrong")).out
    assert all(
        name in said for name in ("usergroups:read", "GroupMember.Read.All", "rejects PAGERDUTY_TOKEN")
    )
    assert f"failure  Gate two: It needs 2 of @one, {BEN}, and 1 can answer." in said
    assert "failure  Gate guest" in said and "Gate fine" not in said and f"Left out: {ROBOT}" in said
    assert "no groups" in (await world.command("groups")).out


async def test_a_group_that_its_source_no_longer_has_is_empty_at_once(slack_world):
    world = slack_world
    world.sandbox.slack.groups["t1"] = [BEN]
    await world.gates(f'{GATE}slack = "@T1"')
    ticket, _ = await world.ask(gate="g", to=BEN)
    world.sandbox.slack.disabled_groups.add("t1")
    assert (await ticket.wait()).status == "undeliverable"


@pytest.mark.parametrize("platform", ["slack", "teams"])
async def test_a_members_zone_is_learnt_before_they_are_first_asked(slack_world, platform):
    world = slack_world
    far, chat = "far@example.com", getattr(world.sandbox, platform)
    world.sandbox.add(Person(far, "Far", (platform,), zone="Asia/Singapore"))
    world.sandbox.teams.graph_consent = True
    hour = datetime.now(UTC).hour
    await world.gates(f'{GATE}members = ["{far}"]\nhours = "{hour:02}:00-{(hour + 2) % 24:02}:00"')
    await world.sayso.submit("Refund", gate="g")
    row = await team(world, lambda row: row["pending"] and row["status"][far].startswith("off until"))
    await world.settled()
    assert row["members"][0]["zone"] == "Asia/Singapore" and chat.messages(far) == []
    assert "nobody on duty until" in (await world.sayso.reviewer("@team")).reason


async def test_groups_without_a_source_leave_no_work_behind(slack_world):
    world = slack_world
    await world.gates(LISTED)
    await team(world, lambda row: set(row["status"].values()) == {"on duty"})

    async def idle():
        return not await world.store.count("due:clock")

    await eventually(idle)


async def test_a_rota_fills_a_group_and_a_leaver_loses_their_requests(slack_world):
    world = slack_world
    await world.gates(GATE)
    assert "2 members" in (ran := await world.command("groups", "set", "team", BEN, GUEST, CY)).out
    assert f"{GUEST} is a guest" in ran.err
    ticket, card = await world.ask(gate="g", to=BEN)
    for args, said in [
        (["team", NOBODY], "nothing was changed"),
        (["team"], "--nobody"),
        (["x", BEN], "no group"),
    ]:
        assert (ran := await world.command("groups", "set", *args)).status and said in ran.err
    assert f"{BEN}  @team" in (await world.command("list", "--reviewer", "@team")).out

    assert "not on record" in (await world.command("people", "remove", NOBODY)).err
    assert "1 open request" in (await world.command("people", "remove", BEN)).out
    assert "not yours" in told(await world.chat.press(card, "Approve"))
    await world.chat.press(await world.chat.message(CY, "Refund"), "Approve")
    assert (await ticket.wait()).reviewer == CY and "has left" in (await world.command("groups")).out
    rows = json.loads((await world.command("stats", "--json")).out)["reviewers"]
    assert {row["reviewer"]: row["approved"] for row in rows} == {"@team": 1, CY: 1}
    assert "can answer again" in (await world.command("people", "restore", BEN)).out
    await world.ask("Another", gate="g", to=BEN)


async def test_a_member_answers_from_the_inbox_and_the_author_sees_it_there_with_no_ping(world):
    await world.gates(LISTED)
    ticket, _ = await world.ask(gate="g", to=BEN)
    inbox = await world.chat.inbox(CY)
    assert "@team: 1 open request" in inbox.text and "@team" not in (await world.chat.inbox(DEE)).text
    before = len(world.chat.messages(ANA))
    await world.fill(
        (await world.chat.press(inbox, "Review @team")).screen,
        "Reply…",
        {"Your reply": "Half"},
        "Decline with reply",
    )
    assert (await ticket.wait()).reviewer == CY
    await world.settled()
    assert len(world.chat.messages(ANA)) == before
    assert "Decided for you\nDeclined by Cy for @team" in (await world.chat.inbox(ANA)).text


async def test_hours_are_set_in_settings_and_a_group_can_be_a_deputy_or_take_a_request(slack_world):
    world = slack_world
    await world.gates(f'[groups.team]\nmembers = ["{BEN}"]')
    _, card = await world.ask()
    await world.fill(card, "Pass to…", {"Or an email address or @group": "@Team"}, "Pass on")
    await world.chat.message(BEN, "your turn in @team", "acting for Ana")

    inbox, hour = await world.chat.inbox(CY), datetime.now(UTC).hour
    wrong = await world.fill(inbox, "Settings…", {"Working hours": "9-5"}, "Save")
    assert "Mon-Fri 09:00-17:30" in wrong.errors["Working hours"]
    await world.fill(
        inbox, "Settings…", {"Working hours": f"{(hour + 3) % 24:02}:00-{(hour + 5) % 24:02}:00"}, "Save"
    )
    await world.sayso.submit("Tonight", author=CY)
    await world.settled()
    assert world.chat.messages(CY) == [] and "Tonight" in (await world.chat.inbox(CY)).text

    away = {"Last day away": world.next_week, "Or an email address or @group": "@nobody"}
    assert "no group @nobody" in told(await world.fill(inbox, "Away…", away, "Save"))
    await world.fill(inbox, "Away…", away | {"Or an email address or @group": "@team"}, "Save")
    await world.chat.message(BEN, "Tonight")
    assert "@team would get the card" in (await world.sayso.reviewer(CY)).reason


async def test_replicas_share_one_poll(slack_world, monkeypatch):
    world, pagerduty = slack_world, slack_world.sandbox.pagerduty
    monkeypatch.setattr("sayso_bot.groups.checks.POLL_EVERY", 3600)
    await world.gates(f'{GATE}pagerduty = "P1"')
    async with running(settings.load(**world.env)):
        for polls, email in enumerate([BEN, CY], 2):
            await eventually(lambda: world.store.count("due:clock", low=world.store.now() + 60))
            pagerduty.schedules["P1"] = [email]
            await world.store.change(check_soon)
            await team(world, lambda row, email=email: row["status"] == {email: "on duty"})
            assert pagerduty.calls == polls


async def test_a_group_is_asked_over_http_and_the_gates_commands_explain_it(slack_world):
    world = slack_world
    await world.gates(f'{LISTED}[agents."*"]\n[groups.late]\nslack = "late"\nhours = "Mon-Fri 14:00-22:00"')
    url, _ = await world.client("remote", http=True)
    async with aiohttp.ClientSession(raise_for_status=True) as http:
        await http.post(f"{url}/v1/requests", json={"title": "Refund", "reviewers": ["@team"]})
    await world.chat.message(BEN, "your turn in @team")
    checked = (await world.command("gates", "check")).out
    assert (
        "a member of @team" in checked
        and "the Slack user group late. One is asked, within Mon-Fri" in checked
    )
    assert f"@team is {BEN}, {CY}." in (await world.command("gates", "test", "g", "{}")).out
