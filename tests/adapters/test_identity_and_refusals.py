"""The platforms' odder ways of naming people and refusing calls, with the whole bot behind the adapters."""

import json

import pytest

from sayso_adapters.teams.messages import Connector
from sayso_bot.delivery import incidents
from sayso_core.people.identity import learn, miss
from sayso_core.people.person import Account, person
from sayso_sandbox import Person
from sayso_sandbox.slack import people as users
from sayso_sandbox.slack.state import Workspace
from sayso_sandbox.teams import messages
from sayso_sandbox.teams.link import Link
from sayso_sandbox.teams.wire import Refusal
from world import ANA, BEN, CY, eventually, told

OTHER = "a.n@example.com"


@pytest.fixture
async def teams_world(build):
    world = await build("teams")
    await world.start()
    return world


async def reach(world, email):
    return await world.store.change(lambda change: person(change, email).reach[world.chat.name])


@pytest.mark.parametrize("clicks_carry", ["U", "W"])
async def test_either_id_of_an_enterprise_grid_user_can_answer(slack_world, monkeypatch, clicks_carry):
    chat, profile = slack_world.chat, Workspace.profile

    def with_global_id(workspace, member, **options):
        return profile(workspace, member, **options) | {"enterprise_user": {"id": f"W{member.id[1:9]}"}}

    monkeypatch.setattr(Workspace, "profile", with_global_id)
    ticket, card = await slack_world.ask()
    await slack_world.settled()
    await slack_world.restart()
    await chat.until(lambda: chat.connections)
    if clicks_carry == "W":
        chat.workspace.member(ANA).id = f"W{chat.user_id(ANA)[1:9]}"
    assert "not yours" in told(await chat.press(card, "Approve", by=BEN))
    await chat.press(card, "Approve")
    assert (await ticket.wait(5)).reviewer == ANA


async def test_someone_wrongly_marked_unreachable_can_still_click(world):
    ticket, card = await world.ask()
    await world.settled()
    name = world.chat.name
    await world.store.change(lambda change: miss(change, person(change, ANA), name, "is gone"))
    await world.restart()
    await world.chat.until(lambda: name == "teams" or world.chat.connections)
    await world.chat.press(card, "Approve")
    assert await ticket.wait(5)


@pytest.fixture
def second_address(monkeypatch):
    lookup = users.lookup_by_email

    def also_by_the_other(workspace, args):
        return lookup(workspace, {"email": args["email"].replace(OTHER, ANA)})

    monkeypatch.setattr(users, "lookup_by_email", also_by_the_other)


async def test_slack_user_found_by_a_second_address_is_one_person(second_address, slack_world):
    ticket, card = await slack_world.ask(reviewers=[OTHER])
    await slack_world.chat.press(card, "Approve")
    assert (await ticket.wait(5)).reviewer == ANA
    both = await slack_world.sayso.submit("Refund", reviewers=[ANA, OTHER], quorum=2)
    assert "needs 2 different reviewers" in (await both.wait(5)).reason


async def test_second_address_that_is_someone_elses_is_not_looked_up_for_ever(second_address, slack_world):
    def known_elsewhere(change):
        learn(change, Account("teams", "someone", OTHER, "a:1"))
        miss(change, person(change, OTHER), "teams", "has removed the app")

    await slack_world.store.change(known_elsewhere)
    ticket = await slack_world.sayso.submit("Refund", reviewers=[OTHER])
    assert f"is known to Slack as {ANA}" in (await ticket.wait(5)).reason
    assert slack_world.chat.calls["lookup"] == 1
    assert slack_world.chat.messages(ANA) == []


async def test_teams_member_who_comes_back_as_a_guest_cannot_answer(teams_world):
    ticket, card = await teams_world.ask()
    teams_world.chat.people[ANA].kind = "guest"
    await teams_world.chat.join(ANA)
    assert "not yours" in told(await teams_world.chat.press(card, "Approve"))
    assert (await ticket.wait(5)).status == "undeliverable"


async def test_deputy_gets_the_card_when_the_app_cannot_be_installed_and_doctor_hears_why(teams_world):
    chat = teams_world.chat
    chat.graph_consent, chat.tenant.may_install = True, False
    chat.people[OTHER] = Person(OTHER, "New", ("teams",))
    await teams_world.ask(reviewers=[OTHER], deputy=BEN, to=BEN)
    (warning,) = await eventually(lambda: incidents.recent(teams_world.store))
    assert (warning.subject, warning.level) == ("Teams install", "warning")
    chat.rejected.clear()


async def test_requests_of_someone_who_has_left_go_to_the_deputy(teams_world):
    chat = teams_world.chat
    chat.graph_consent = True
    await teams_world.ask("Before", deputy=BEN)
    await teams_world.settled()
    chat.leave_company(ANA)

    def checked_long_ago(change):
        ana = person(change, ANA)
        ana.reach["teams"].checked -= 601
        change.put(ana)

    await teams_world.store.change(checked_long_ago)
    await teams_world.sayso.submit("After", deputy=BEN)
    await chat.message(BEN, "After")
    await chat.message(BEN, "Before")
    assert len(chat.messages(ANA)) == 1


async def test_graph_takes_no_outsider_who_was_made_a_member(teams_world):
    chat = teams_world.chat
    chat.graph_consent = True
    chat.people[OTHER] = Person(OTHER, "Out", ("teams",), upn="a_x.org#EXT#@example.com")
    ticket = await teams_world.sayso.submit("Refund", reviewers=[OTHER])
    assert "is a guest" in (await ticket.wait(5)).reason


async def test_card_that_teams_calls_bad_ends_alone(teams_world, monkeypatch):
    check = messages.check_message

    def dislike(activity, size):
        if "Odd" in activity.get("summary", ""):
            raise Refusal(400, "BadArgument", "No.")
        check(activity, size)

    monkeypatch.setattr(messages, "check_message", dislike)
    other, card = await teams_world.ask()
    odd = await teams_world.sayso.submit("Odd")
    assert "Teams refuses it" in (await odd.wait(5)).reason
    await teams_world.chat.press(card, "Approve")
    assert await other.wait(5)
    teams_world.chat.rejected.clear()


async def test_404_that_is_not_from_teams_holds_the_card(teams_world, monkeypatch, quick_retries):
    with monkeypatch.context() as patch:
        patch.setattr(Connector, "trusts", lambda *_: False)
        await teams_world.restart(TEAMS_SERVICE_URL=f"{teams_world.sandbox.url}/nothing/")
        ticket = await teams_world.sayso.submit("Refund", reviewers=[CY])

        async def tried():
            request = await teams_world.request(ticket)
            return request and (request.outbox.failures or request.verdict)

        await eventually(tried)
        assert (await reach(teams_world, CY)).problem is None
    await teams_world.chat.message(CY, "Refund")


async def test_old_clients_dialog_does_not_outlast_the_request(teams_world, monkeypatch):
    chat, update = teams_world.chat, Connector.update
    chat.old_client = True
    ticket, card = await teams_world.ask(editable=["amount"])

    async def overtaken(connector, ref, activity):
        if "Save" in json.dumps(activity):
            await ticket.cancel()
            await teams_world.settled()
        await update(connector, ref, activity)

    monkeypatch.setattr(Connector, "update", overtaken)
    await chat.press(card, "Edit…")
    await teams_world.settled()
    assert (await teams_world.redrawn(card, "Cancelled")).buttons == ()


@pytest.mark.parametrize("button", ["Back", "Save"])
async def test_old_client_gets_its_card_back_from_an_unchanged_form(teams_world, button):
    chat = teams_world.chat
    chat.old_client = True
    _, card = await teams_world.ask(editable=["amount"])
    await chat.press(card, "Edit…")
    await chat.press(chat.messages(ANA)[0], button)
    await chat.until(lambda: chat.messages(ANA)[0].buttons == card.buttons, 5)


async def test_key_that_is_endorsed_only_for_another_channel_signs_nothing(teams_world):
    world = teams_world
    ticket, card = await world.ask()
    world.chat.rotate_key(["webchat"])
    assert not (await world.chat.press(card, "Approve")).acknowledged
    assert (await world.request(ticket)).verdict is None


async def test_teams_is_asked_to_try_again_when_an_install_cannot_be_stored(teams_world):
    chat, call = teams_world.chat, teams_world.store.redis.call
    await call("ACL", "SETUSER", "default", "-evalsha", "-eval")
    status = await chat.send(ANA, {"type": "installationUpdate", "action": "add"})
    await call("ACL", "SETUSER", "default", "+@all")
    assert status == 503


async def test_time_zone_that_cannot_be_stored_does_not_lose_the_click(teams_world, monkeypatch):
    send, odd = Link.send, {"localTimezone": "\ud800"}
    monkeypatch.setattr(Link, "send", lambda link, who, content, *rest: send(link, who, content | odd, *rest))
    ticket, card = await teams_world.ask()
    await teams_world.chat.press(card, "Approve")
    assert await ticket.wait(5)
