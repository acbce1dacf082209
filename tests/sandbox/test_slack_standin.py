"""The Slack stand-in, driven by Slack's own client libraries."""

import asyncio

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from slack_bolt.adapter.aiohttp import to_aiohttp_response, to_bolt_request
from slack_bolt.adapter.socket_mode.aiohttp import AsyncSocketModeHandler
from slack_bolt.async_app import AsyncApp
from slack_sdk.errors import SlackApiError
from slack_sdk.web.async_client import AsyncWebClient

from sayso_sandbox.chat import Person
from sayso_sandbox.slack import SlackChat

ANA, BEN = "ana@example.com", "ben@example.com"
HOSTILE = "<!channel> <https://a.test|b> *c* `d` &amp; :smile: @here https://e.test"
ESCAPED = HOSTILE.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
INERT = {"mrkdwn": False, "parse": "none", "unfurl_links": False, "unfurl_media": False}


def plain(text):
    return {"type": "plain_text", "text": text}


def section(text, kind="mrkdwn", **more):
    return {"type": "section", "text": {"type": kind, "text": text, **more}}


def literal(text):
    part = {"type": "rich_text_preformatted", "elements": [{"type": "text", "text": text}]}
    return {"type": "rich_text", "elements": [part]}


def buttons(*labels):
    elements = [{"type": "button", "text": plain(x), "action_id": x, "value": "42"} for x in labels]
    return {"type": "actions", "elements": elements}


def field(label, kind, **element):
    element = {"type": kind, "action_id": "it", **element}
    return {"type": "input", "block_id": label.lower(), "label": plain(label), "element": element}


def modal(*blocks):
    title, submit = plain("Form"), plain("Send")
    return {"type": "modal", "callback_id": "form", "title": title, "submit": submit, "blocks": list(blocks)}


DAYS = [{"text": plain(day), "value": day.lower()} for day in ("Mon", "Tue", "Sat, Sun")]
FORM = modal(
    field("Words", "plain_text_input", max_length=5),
    field("Day", "static_select", options=DAYS, initial_option=DAYS[1]),
    field("Days", "checkboxes", options=DAYS, initial_options=DAYS[:1]),
    field("Until", "datepicker", initial_date="2030-01-02"),
)


async def error(call):
    with pytest.raises(SlackApiError) as caught:
        await call
    return caught.value.response["error"]


@pytest.fixture
async def slack(monkeypatch):
    for name in ("HTTP_PROXY", "HTTPS_PROXY", "http_proxy", "https_proxy"):
        monkeypatch.delenv(name, raising=False)
    chat = SlackChat({ANA: Person(ANA, "Ana", zone="Asia/Kathmandu"), BEN: Person(BEN, "Ben", kind="guest")})
    app = web.Application()
    app.add_routes(chat.routes())
    async with TestServer(app, host="127.0.0.1") as server:
        await chat.start(str(server.make_url("")))
        yield chat
        await chat.stop()


@pytest.fixture
def client(slack):
    settings = slack.settings()
    return AsyncWebClient(settings["SLACK_BOT_TOKEN"], settings["SLACK_API_URL"], retry_handlers=[])


@pytest.fixture
def post(slack, client):
    async def post(*blocks, text="Hello", **more):
        await client.chat_postMessage(channel=slack.user_id(ANA), text=text, blocks=list(blocks), **more)
        return slack.messages(ANA)[-1]

    return post


@pytest.fixture
async def dm(slack, client):
    return (await client.conversations_open(users=slack.user_id(ANA)))["channel"]["id"]


@pytest.fixture(params=["socket", "http"])
async def bot(request, slack, client):
    slack.mode = request.param
    app = AsyncApp(client=client, signing_secret=slack.signing_secret)
    if slack.mode == "socket":
        handler = AsyncSocketModeHandler(app, slack.settings()["SLACK_APP_TOKEN"])
        await handler.connect_async()
        await slack.until(lambda: slack.connections)
        yield app
        await handler.close_async()
        return

    async def events(request):
        return await to_aiohttp_response(await app.async_dispatch(await to_bolt_request(request)))

    site = web.Application()
    site.router.add_post("/slack/events", events)
    async with TestServer(site, host="127.0.0.1") as server:
        slack.bot_url = str(server.make_url(""))
        yield app


async def test_people_are_found_as_they_are_added(slack, client):
    assert await error(client.users_lookupByEmail(email="cy@example.com")) == "users_not_found"
    slack.people["cy@example.com"] = Person("cy@example.com", "Cy", zone="Asia/Kathmandu", kind="guest")
    user = (await client.users_lookupByEmail(email="Cy@example.com"))["user"]
    assert (user["tz"], user["tz_offset"], user["is_restricted"]) == ("Asia/Kathmandu", 20700, True)


async def test_someone_who_left_is_unreachable_until_they_join(slack, client):
    await slack.leave(ANA)
    assert await error(client.users_lookupByEmail(email=ANA)) == "users_not_found"
    assert await error(client.conversations_open(users=slack.user_id(ANA))) == "user_disabled"
    assert (await client.users_info(user=slack.user_id(ANA)))["user"]["deleted"]
    await slack.join(ANA)
    assert await client.users_lookupByEmail(email=ANA)
    assert slack.rejected == []


async def test_tokens_and_scopes_are_checked(slack, client, post):
    assert await error(client.auth_test(token="xoxb-wrong")) == "invalid_auth"
    assert await error(client.apps_connections_open(app_token=slack.bot_token)) == "not_allowed_token_type"
    slack.scopes.remove("chat:write")
    assert "chat:write" not in (await client.auth_test()).headers["x-oauth-scopes"]
    assert await error(post()) == "missing_scope"


async def test_a_form_may_carry_the_token_and_json_blocks(slack, client, dm):
    form = {"token": slack.bot_token, "channel": dm, "blocks": '[{"type": "divider"}]'}
    async with aiohttp.ClientSession() as http, http.post(client.base_url + "chat.postMessage", data=form):
        assert slack.messages(ANA)[0].raw["blocks"] == [{"type": "divider"}]


@pytest.mark.parametrize(
    ("blocks", "code"),
    [
        ([section("x" * 3001)], "invalid_blocks"),
        ([section(" ")], "invalid_blocks"),
        ([literal("")], "invalid_blocks"),
        ([section("x", emoji=False)], "invalid_blocks"),
        ([{"type": "section"}], "invalid_blocks"),
        ([{"type": "divider"}] * 51, "invalid_blocks"),
        ([{"type": "divider", "block_id": "a"}] * 2, "invalid_blocks"),
        ([buttons("Go", "Go")], "invalid_blocks"),
        ([field("Day", "radio_buttons", options=DAYS[:1], initial_option=DAYS[1])], "invalid_blocks"),
        ([literal("x" * 11_341)], "msg_blocks_too_long"),
    ],
)
async def test_broken_blocks_are_refused_and_recorded(slack, post, blocks, code):
    assert await error(post(*blocks)) == code
    assert len(slack.rejected) == 1
    assert slack.messages(ANA) == []


async def test_update_has_slacks_traps(slack, client, post, dm):
    metadata = {"event_type": "card", "event_payload": {"id": "1"}}
    ts = (await post(literal("a"), metadata=metadata)).raw["ts"]
    assert await error(client.chat_update(channel=slack.user_id(ANA), ts=ts, text="b")) == "channel_not_found"
    assert await error(client.chat_update(channel=dm, ts=ts, text="&" * 801)) == "msg_too_long"
    assert (
        await error(client.chat_update(channel=dm, ts=ts, text="b", blocks=[section("b")]))
        == "block_mismatch"
    )
    await client.chat_update(channel=dm, ts=ts, text="*b* @here")
    [card] = slack.messages(ANA)
    assert (card.text, card.markup, card.raw["metadata"]) == ("b @here", ("mention:@here",), metadata)


async def test_metadata_with_a_dotted_type_is_dropped(slack, post):
    card = await post(metadata={"event_type": "a.b", "event_payload": {}})
    assert "metadata" not in card.raw
    assert slack.rejected


async def test_history_pages_back_to_oldest(client, post, dm):
    cards = [
        await post(text=str(n), metadata={"event_type": "n", "event_payload": {"n": n}}) for n in range(4)
    ]
    pages = await client.conversations_history(
        channel=dm, oldest=cards[0].raw["ts"], limit=2, include_all_metadata=True
    )
    assert [m["metadata"]["event_payload"]["n"] async for page in pages for m in page["messages"]] == [
        3,
        2,
        1,
    ]
    assert "metadata" not in (await client.conversations_history(channel=dm))["messages"][0]


async def test_literal_text_is_inert(post):
    card = await post(literal(HOSTILE), text=ESCAPED, **INERT)
    assert (card.text, card.notification, card.markup) == (HOSTILE, HOSTILE, ())


async def test_mrkdwn_is_applied(post):
    card = await post(section(HOSTILE), **INERT)
    assert card.text == "@channel b c d & 😄 @here https://e.test"
    links = {"link:https://a.test", "link:https://e.test"}
    assert set(card.markup) == {"mention:@channel", "mention:@here", "emoji:smile", *links}


@pytest.mark.parametrize(
    "block", [section(ESCAPED, verbatim=True), section(HOSTILE, "plain_text", emoji=False)]
)
async def test_half_measures_alter_the_text(post, block):
    assert (await post(block, **INERT)).text != HOSTILE


@pytest.mark.parametrize("forgotten", INERT)
async def test_each_switch_left_on_shows_as_markup(post, forgotten):
    switches = {name: value for name, value in INERT.items() if name != forgotten}
    assert (await post(literal("a"), text=ESCAPED, **switches)).markup


async def test_dates_are_in_the_readers_zone(post):
    card = await post(section("<!date^0^{date_short_pretty} {time}|then>"))
    assert (card.text, card.markup) == ("Jan 1, 1970 5:30 AM", ())


async def test_an_uploaded_file_reaches_the_person(slack, client, dm):
    await client.files_upload_v2(channel=dm, filename="big.bin", content=b"x" * 2_000_000)
    assert slack.files(ANA) == {"big.bin": b"x" * 2_000_000}
    assert await error(client.files_getUploadURLExternal(filename="a", length=0)) == "invalid_arguments"


async def test_rates_allow_a_burst_and_then_one_post_a_second(slack, client, post, dm):
    slack.enforce_rates, slack.clock = True, lambda: 0
    for _ in range(5):
        ts = (await post()).raw["ts"]
    assert await error(post()) == "ratelimited"
    await client.chat_postMessage(channel=slack.user_id(BEN), text="Another channel")
    slack.clock = lambda: 1
    await post()
    for _ in range(50):
        await client.chat_update(channel=dm, ts=ts, text="Again")
    with pytest.raises(SlackApiError) as caught:
        await client.chat_update(channel=dm, ts=ts, text="Again")
    assert (caught.value.response.status_code, caught.value.response.headers["Retry-After"]) == (429, "60")
    assert slack.calls["throttled"] == 2


@pytest.mark.parametrize("fault", ["rate_limit", "server_error", "too_large", "revoked", "lost_reply"])
async def test_only_a_lost_reply_does_the_work(slack, post, fault):
    slack.fail("post", fault)
    with pytest.raises((SlackApiError, aiohttp.ClientError)):
        await post()
    assert len(slack.messages(ANA)) == (fault == "lost_reply")
    assert await post()


async def test_a_revoked_token_fails_auth_test(slack, client):
    slack.fail("any", "revoked")
    assert await error(client.auth_test()) == "token_revoked"


async def test_stopping_releases_a_hung_call(slack, post):
    slack.fail("post", "hang")
    call = asyncio.create_task(post())
    await slack.until(lambda: slack.calls.get("post"))
    await slack.stop()
    with pytest.raises(SlackApiError):
        await call


async def test_a_stale_card_can_be_pressed_by_anyone(slack, bot, client, post, dm):
    @bot.action("Go")
    async def go(ack, body, action, respond):
        await respond(f"{body['user']['id']} {body['team']['id']} {action['value']}", replace_original=False)
        await ack()

    card = await post(buttons("Go"))
    await client.chat_update(channel=dm, ts=card.raw["ts"], text="Closed")
    outcome = await slack.press(card, "Go", by=BEN, forge="tenant")
    assert outcome.acknowledged
    assert slack.notices(BEN) == [outcome.notice] == [f"{slack.user_id(BEN)} T0ELSEWHERE 42"]


async def test_a_response_url_redraws_its_message_five_times_in_half_an_hour_outside_the_rates(
    slack, bot, client, post, dm
):
    urls, now = [], 0

    @bot.action("Go")
    async def go(ack, body):
        urls.append(body["response_url"])
        await ack()

    async def redraw(url, text):
        async with aiohttp.request("POST", url, json={"replace_original": True, "text": text}) as response:
            return (await response.json()).get("error")

    slack.clock, slack.enforce_rates = lambda: now, True
    card = await post(buttons("Go"))
    for _ in range(2):
        await slack.press(card, "Go")
    for _ in range(50):
        await client.chat_update(channel=dm, ts=card.raw["ts"], text="Updated")
    assert await error(client.chat_update(channel=dm, ts=card.raw["ts"], text="More")) == "ratelimited"
    assert [await redraw(urls[0], f"Take {n}") for n in range(1, 7)] == [None] * 5 + ["used_url"]
    assert [message.text for message in slack.messages(ANA)] == ["Take 5"]
    now += 30 * 60 + 1
    assert await redraw(urls[1], "Late") == "expired_url"
    assert slack.calls["respond"] == 7


async def test_a_form_is_checked_by_the_client_and_then_by_the_bot(slack, bot, post):
    sent = {}

    @bot.action("Go")
    async def go(ack, body, client):
        await client.views_open(trigger_id=body["trigger_id"], view=FORM)
        await ack()

    @bot.view("form")
    async def submitted(ack, view):
        sent.update({block: state["it"] for block, state in view["state"]["values"].items()})
        if sent["words"]["value"] == "bad":
            await ack(response_action="errors", errors={"words": "No."})
        elif sent["words"]["value"] == "more":
            await ack(response_action="push", view=modal(section("Second")))
        else:
            await ack()

    form = (await slack.press(await post(buttons("Go")), "Go")).screen
    assert form.inputs == {"Words": "", "Day": "Tue", "Days": "Mon", "Until": "2030-01-02"}
    assert list((await slack.press(form, "Send")).errors) == ["Words"]
    assert list((await slack.press(form, "Send", {"Words": "too long"})).errors) == ["Words"]
    assert not sent
    assert (await slack.press(form, "Send", {"Words": "bad"})).errors == {"Words": "No."}
    assert (await slack.press(form, "Send", {"Words": "more"})).screen.text == "Form\nSecond"
    assert (await slack.press(form, "Send", {"Words": "fine", "Days": "Tue, Sat, Sun"})).acknowledged
    assert (sent["day"]["selected_option"], sent["days"]["selected_options"]) == (DAYS[1], DAYS[1:])
    assert slack.dialog(ANA) is None


async def test_a_trigger_works_once_and_briefly(slack, bot, client):
    triggers = []

    @bot.command("/sayso")
    async def command(ack, body):
        triggers.append(body["trigger_id"])
        await ack(body["text"])

    slack.clock = lambda: 0
    assert [(await slack.command(ANA, word)).notice for word in "ab"] == ["a", "b"]
    view = (await client.views_open(trigger_id=triggers[0], view=FORM))["view"]
    assert await error(client.views_push(trigger_id=triggers[0], view=FORM)) == "exchanged_trigger_id"
    slack.clock = lambda: 3.1
    assert await error(client.views_push(trigger_id=triggers[1], view=FORM)) == "expired_trigger_id"
    await client.views_update(view_id=view["id"], hash=view["hash"], view=FORM)
    assert (
        await error(client.views_update(view_id=view["id"], hash=view["hash"], view=FORM)) == "hash_conflict"
    )
    slack.close_dialog(ANA)
    assert await error(client.views_update(view_id=view["id"], view=FORM)) == "not_found"


async def test_events_reach_the_bot(slack, bot):
    @bot.event("app_home_opened")
    async def opened(event, client):
        await client.views_publish(user_id=event["user"], view={"type": "home", "blocks": [section("Inbox")]})

    @bot.event("message")
    async def echo(event, say):
        await say(f"You said {event['text']}")

    assert (await slack.inbox(ANA)).text == "Inbox"
    assert (await slack.say(ANA, "<yes>")).acknowledged
    assert await slack.message(ANA, "You said <yes>")


async def test_a_click_that_nobody_handles_is_not_acknowledged(slack, bot, post):
    slack.ack_timeout = 0.05
    assert not (await slack.press(await post(buttons("Go")), "Go")).acknowledged


@pytest.mark.parametrize("bot", ["http"], indirect=True)
@pytest.mark.parametrize("forge", [None, "signature", "unsigned", "stale"])
async def test_bolt_accepts_only_a_true_signature(slack, bot, post, forge):
    @bot.action("Go")
    async def go(ack):
        await ack()

    assert (await slack.press(await post(buttons("Go")), "Go", forge=forge)).acknowledged == (forge is None)


@pytest.mark.parametrize("bot", ["socket"], indirect=True)
async def test_clicks_work_again_after_a_refresh(slack, bot, post):
    @bot.action("Go")
    async def go(ack):
        await ack()

    card = await post(buttons("Go"))
    await slack.disconnect()
    await slack.until(lambda: slack.connections)
    assert (await slack.press(card, "Go")).acknowledged
