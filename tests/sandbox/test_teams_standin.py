"""The Teams stand-in, held against Microsoft's own libraries and documented limits."""

import asyncio
import io
import json
import re
from datetime import UTC, datetime, timedelta

import aiohttp
import msal
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from botframework.connector.auth import ChannelValidation, JwtTokenExtractor, SimpleCredentialProvider
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from hypothesis import given
from hypothesis import strategies as st

from sayso_sandbox.chat import Person
from sayso_sandbox.teams import TeamsChat
from sayso_sandbox.teams.markup import Reader
from sayso_sandbox.teams.rates import Rates

ANA, GUS = "ana@example.com", "gus@example.com"
CONNECTOR, GRAPH = "https://api.botframework.com/.default", "https://graph.microsoft.com/.default"
ADAPTIVE = "application/vnd.microsoft.card.adaptive"
TOAST = {"statusCode": 200, "type": "application/vnd.microsoft.activity.message", "value": "Noted"}


def card(*body):
    return {"type": "AdaptiveCard", "version": "1.5", "body": list(body)}


def message(*body):
    return {"type": "message", "attachments": [{"contentType": ADAPTIVE, "content": card(*body)}]}


def text(words):
    return {"type": "TextBlock", "text": words, "wrap": True}


def actions(*items):
    return {"type": "ActionSet", "actions": list(items)}


def execute(title):
    fallback = {"type": "Action.Submit", "title": title, "data": {"old": title}}
    return {"type": "Action.Execute", "title": title, "verb": "go", "data": {"n": 1}, "fallback": fallback}


class Bot:
    """The least bot that signs in with MSAL and checks tokens with botbuilder."""

    def __init__(self, chat, http):
        self.chat, self.http, self.env = chat, http, chat.settings()
        self.heard, self.reply, self.token = [], TOAST, ""
        self.awake = asyncio.Event()
        self.awake.set()

    async def sign_in(self, scope=CONNECTOR, credential=None, app_id=None):
        def acquire():
            return msal.ConfidentialClientApplication(
                app_id or self.env["TEAMS_APP_ID"],
                client_credential=credential or self.env["TEAMS_APP_SECRET"],
                authority=f"{self.env['TEAMS_LOGIN_URL']}/{self.env['TEAMS_TENANT_ID']}",
                instance_discovery=False,
            ).acquire_token_for_client([scope])

        result = await asyncio.to_thread(acquire)
        self.token = result.get("access_token", "")
        return result

    async def hear(self, request):
        activity = await request.json()
        check = ChannelValidation.authenticate_channel_token_with_service_url(
            request.headers.get("Authorization"),
            SimpleCredentialProvider(self.env["TEAMS_APP_ID"], ""),
            activity["serviceUrl"],
            activity["channelId"],
        )
        try:
            # botbuilder fetches keys with a blocking call, from a server on this very loop.
            await asyncio.to_thread(asyncio.run, check)
        except Exception:
            return web.Response(status=401)
        self.heard.append(activity)
        self.chat.changed()
        await self.awake.wait()
        return web.json_response(self.reply) if self.reply else web.Response()

    async def call(self, method, url, body=None):
        headers = {"Authorization": f"Bearer {self.token}"}
        async with self.http.request(method, url, json=body, headers=headers) as reply:
            self.headers = reply.headers
            return reply.status, await reply.json(content_type=None)

    async def connector(self, method, path, body=None):
        return await self.call(method, f"{self.env['TEAMS_SERVICE_URL']}v3/conversations{path}", body)

    async def graph(self, path, body=None):
        return await self.call("POST" if body else "GET", f"{self.env['TEAMS_GRAPH_URL']}/v1.0{path}", body)

    async def open(self, user_id):
        body = {
            "bot": {"id": f"28:{self.env['TEAMS_APP_ID']}"},
            "members": [{"id": user_id}],
            "channelData": {"tenant": {"id": self.env["TEAMS_TENANT_ID"]}},
        }
        return await self.connector("POST", "", body)

    async def send(self, activity, replacing=None):
        path = f"/{self.chat.account(ANA).conversation_id}/activities"
        if replacing:
            return await self.connector("PUT", f"{path}/{replacing}", activity)
        return await self.connector("POST", path, activity)

    async def show(self, *body):
        assert (await self.send(message(*body)))[0] == 201, self.chat.rejected
        return self.chat.messages(ANA)[-1]


def error(reply):
    return reply[0], reply[1]["error"]["code"]


@pytest.fixture
async def chat():
    ana = Person(ANA, "Ana", zone="Asia/Tokyo", upn="A.Silva@corp.example.com")
    chat = TeamsChat({ANA: ana, GUS: Person(GUS, "Gus", kind="guest")})
    app = web.Application()
    app.add_routes(chat.routes())
    async with TestServer(app) as server:
        await chat.start(str(server.make_url("")))
        yield chat
        await chat.stop()


@pytest.fixture
async def bot(chat, monkeypatch):
    monkeypatch.setenv("REQUESTS_CA_BUNDLE", chat.settings()["REQUESTS_CA_BUNDLE"])
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(ChannelValidation, "open_id_metadata_endpoint", chat.settings()["TEAMS_OPENID_URL"])
    monkeypatch.setattr(JwtTokenExtractor, "metadataCache", {})
    async with aiohttp.ClientSession() as http:
        bot, app = Bot(chat, http), web.Application()
        app.router.add_post("/api/messages", bot.hear)
        async with TestServer(app) as server:
            chat.bot_url = str(server.make_url(""))
            await bot.sign_in()
            await chat.join(ANA)
            yield bot
            bot.awake.set()


@pytest.mark.parametrize(
    ("wrong", "code"), [({"credential": "no"}, 7000215), ({"app_id": "no"}, 700016), ({"scope": "no"}, 70011)]
)
async def test_sign_in_refuses_with_an_aadsts_code(bot, wrong, code):
    assert (await bot.sign_in(**wrong))["error_description"].startswith(f"AADSTS{code}:")


async def test_certificate_signs_in_only_once_trusted(chat, bot):
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name.from_rfc4514_string("CN=bot")
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    certificate = builder.sign(key, hashes.SHA256())
    credential = {
        "private_key": key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode(),
        "thumbprint": certificate.fingerprint(hashes.SHA1()).hex(),
    }
    assert (await bot.sign_in(credential=credential))["error_codes"] == [700027]
    chat.trust_certificate(certificate.public_bytes(Encoding.PEM))
    assert "access_token" in await bot.sign_in(credential=credential)


async def test_token_is_good_for_one_audience(bot):
    assert (await bot.graph(f"/users/{ANA}"))[0] == 401
    await bot.sign_in(GRAPH)
    assert (await bot.send(message()))[0] == 401


async def test_install_names_no_email_until_the_bot_asks(chat, bot):
    assert [a["type"] for a in bot.heard] == ["installationUpdate", "conversationUpdate"]
    assert "@" not in json.dumps(bot.heard)
    assert bot.heard[0]["localTimezone"] == "Asia/Tokyo"
    await chat.join(GUS)
    joined = bot.heard[-1]
    _, member = await bot.connector("GET", f"/{joined['conversation']['id']}/members/{joined['from']['id']}")
    assert (member["email"], member["userRole"]) == (GUS, "guest")


async def test_chat_opens_by_id_and_only_with_the_app_installed(chat, bot):
    assert await bot.open(chat.account(ANA).object_id) == (201, {"id": chat.account(ANA).conversation_id})
    assert error(await bot.open(ANA)) == (400, "BadArgument")
    assert error(await bot.open(chat.account(GUS).object_id)) == (403, "BadArgument")


async def test_blocked_or_removed_bot_cannot_write(chat, bot):
    chat.block(ANA)
    assert error(await bot.send(message())) == (403, "ConversationBlockedByUser")
    chat.block(ANA, code_209=True)
    assert json.loads((await bot.send(message()))[1]["message"])["subCode"] == "MessageWritesBlocked"
    await chat.leave(ANA)
    assert error(await bot.send(message())) == (403, "BotNotInConversationRoster")


async def test_graph_finds_and_installs_only_with_consent(chat, bot):
    await bot.sign_in(GRAPH)
    chat.people["o'neil@example.com"] = Person("o'neil@example.com", "Oona")
    search = "/users?$filter=mail eq 'O''Neil@example.com'"
    assert error(await bot.graph(search)) == (403, "Authorization_RequestDenied")
    chat.graph_consent = True
    [user] = (await bot.graph(search))[1]["value"]
    [app] = (await bot.graph(f"/appCatalogs/teamsApps?$filter=externalId eq '{bot.env['TEAMS_APP_ID']}'"))[1][
        "value"
    ]
    bind = {"teamsApp@odata.bind": f"https://graph.microsoft.com/v1.0/appCatalogs/teamsApps/{app['id']}"}
    path = f"/users/{user['id']}/teamwork/installedApps"
    assert [(await bot.graph(path, bind))[0] for _ in range(2)] == [201, 409]
    await chat.until(lambda: len(bot.heard) == 4)
    assert bot.heard[-1]["from"]["aadObjectId"] == user["id"]
    assert (await bot.graph("/users/a.silva@corp.example.com"))[1]["mail"] == ANA
    assert (await bot.graph(f"/users/{ANA}"))[0] == 404


async def test_update_replaces_a_known_message(chat, bot):
    watched = []
    chat.watchers.append(watched.append)
    first = await bot.show(text("Open"))
    await bot.send(message(text("Closed")) | {"summary": "Done"}, replacing=first.id)
    assert [(m.text, m.notification) for m in chat.messages(ANA)] == [("Closed", "Done")]
    assert [m.text for m in watched] == ["Open", "Closed"]
    assert error(await bot.send(message(), replacing="1")) == (404, "ActivityNotFoundInConversation")
    assert error(await bot.connector("POST", "/a:1/activities", message())) == (404, "ConversationNotFound")


async def test_size_is_counted_as_utf16(bot):
    await bot.show(text("語" * 50_000))
    assert error(await bot.send(message(text("a" * 52_000)))) == (413, "MessageSizeTooBig")


async def test_text_with_a_card_is_split_and_gets_no_id(chat, bot):
    assert await bot.send(message(text("Card")) | {"text": "Words"}) == (202, None)
    assert [m.text for m in chat.messages(ANA)] == ["Words", "Card"]
    assert chat.rejected


@pytest.mark.parametrize(
    "body",
    [
        [{"type": "CodeBlock"}],
        [{"type": "TextBlock"}],
        [text("a") | {"warp": True}],
        [text("a") | {"size": "huge"}],
        [{"type": "Input.Text", "id": "a"}] * 2,
        [actions(*[execute("Go")] * 7)],
    ],
)
async def test_malformed_card_is_refused_and_recorded(chat, bot, body):
    assert error(await bot.send(message(*body))) == (400, "BadSyntax")
    assert len(chat.rejected) == 1


@pytest.mark.parametrize(
    ("fault", "status"), [("rate_limit", 429), ("server_error", 503), ("too_large", 413), ("revoked", 401)]
)
async def test_fault_does_no_work(chat, bot, fault, status):
    chat.fail("post", fault)
    assert (await bot.send(message()))[0] == status
    assert bot.headers.get("Retry-After") == ("1" if fault == "rate_limit" else None)
    assert chat.messages(ANA) == chat.rejected == []


async def test_lost_reply_posts_and_a_hang_does_not(chat, bot):
    chat.fail("post", "lost_reply")
    chat.fail("post", "hang")
    with pytest.raises(aiohttp.ClientError):
        await bot.send(message())
    hanging = asyncio.create_task(bot.send(message()))
    await chat.until(lambda: chat.calls["post"] == 2)
    await chat.stop()
    with pytest.raises(aiohttp.ClientError):
        await hanging
    assert len(chat.messages(ANA)) == 1


def test_rates_hold_for_each_conversation_and_for_the_tenant():
    rates = Rates()
    assert [rates.admit("post", "a", 0) for _ in range(8)] == [0] * 7 + [1]
    assert [rates.admit("post", "a", 1.5) for _ in range(2)] == [0, 0.5]
    assert [rates.admit("post", str(n), 10) for n in range(51)] == [0] * 50 + [1]


async def test_burst_is_throttled_when_rates_are_enforced(chat, bot):
    chat.enforce_rates = True
    replies = await asyncio.gather(*(bot.send(message()) for _ in range(61)))
    assert [status for status, _ in replies].count(429) == chat.calls["throttled"] > 0


async def test_returned_card_can_be_pressed_but_is_not_stored(chat, bot):
    stored = await bot.show(actions(execute("Next")))
    bot.reply = {"statusCode": 200, "type": ADAPTIVE, "value": card(actions(execute("Approve")))}
    page = (await chat.press(stored, "Next")).screen
    bot.reply = TOAST
    assert (await chat.press(page, "Approve")).notice == "Noted"
    assert bot.heard[-1]["replyToId"] == stored.id
    assert chat.messages(ANA) == [stored]


async def test_action_sends_its_own_and_outer_inputs_only(chat, bot):
    choices = [{"title": "Monday", "value": "0"}, {"title": "Friday", "value": "4"}]
    words = {"type": "Input.Text", "id": "words", "label": "Words", "isRequired": True, "maxLength": 3}
    outer = await bot.show(
        {"type": "Input.ChoiceSet", "id": "days", "label": "Days", "isMultiSelect": True, "choices": choices},
        {"type": "Input.Toggle", "id": "on", "title": "Digest"},
        {"type": "Input.Date", "id": "until", "label": "Until", "value": "2030-01-02"},
        actions(
            execute("Approve"),
            {"type": "Action.ShowCard", "title": "Reply", "card": card(words, actions(execute("Send")))},
        ),
    )
    assert outer.buttons == ("Approve", "Reply")
    assert outer.inputs == {"Days": "", "Digest": "false", "Until": "2030-01-02"}
    untouched = {"n": 1, "on": "false", "until": "2030-01-02"}
    await chat.press(outer, "Approve")
    assert bot.heard.pop()["value"]["action"]["data"] == untouched
    inner = (await chat.press(outer, "Reply", {"Days": "Monday, Friday"})).screen
    assert "Words" in (await chat.press(inner, "Send")).errors
    assert "Words" in (await chat.press(inner, "Send", {"Words": "long"})).errors
    assert len(bot.heard) == 2
    await chat.press(inner, "Send", {"Words": "no"})
    assert bot.heard[-1]["value"]["action"]["data"] == untouched | {"words": "no", "days": "0,4"}


async def test_old_client_sends_the_fallback_as_a_message(chat, bot):
    chat.old_client = True
    assert (await chat.press(await bot.show(actions(execute("Go"))), "Go")).acknowledged
    assert (bot.heard[-1]["type"], bot.heard[-1]["value"]) == ("message", {"old": "Go"})


async def test_empty_or_missing_reply_is_not_an_acknowledgement(chat, bot):
    screen = await bot.show(actions(execute("Go")))
    bot.reply = None
    assert not (await chat.press(screen, "Go")).acknowledged
    bot.reply, chat.patience = TOAST, 0.05
    bot.awake.clear()
    assert not (await chat.press(screen, "Go")).acknowledged


@pytest.mark.parametrize("forge", ["signature", "unsigned", "stale", "audience", "issuer", "service_url"])
async def test_botbuilder_refuses_a_forged_token(chat, bot, forge):
    assert not (await chat.press(await bot.show(actions(execute("Go"))), "Go", forge=forge)).acknowledged


@pytest.mark.parametrize("forge", ["tenant", "channel"])
async def test_wrong_tenant_or_channel_is_left_for_the_bot_to_catch(chat, bot, forge):
    assert (await chat.press(await bot.show(actions(execute("Go"))), "Go", forge=forge)).acknowledged
    source = bot.heard[-1]["channelId"], bot.heard[-1]["channelData"]["tenant"]["id"]
    assert source != ("msteams", bot.env["TEAMS_TENANT_ID"])


async def test_rotated_key_needs_the_keys_fetched_again(chat, bot):
    chat.rotate_key()
    assert not (await chat.say(ANA, "hello")).acknowledged
    JwtTokenExtractor.metadataCache.clear()
    assert (await chat.say(ANA, "hello")).acknowledged


async def test_inbox_is_the_next_new_message(chat, bot):
    await bot.show(text("Earlier"))
    opening = asyncio.create_task(chat.inbox(ANA))
    await chat.until(lambda: bot.heard[-1].get("text") == "inbox")
    assert await bot.show(text("Nothing waits")) == await opening


async def test_allowed_file_arrives_after_a_well_formed_upload(chat, bot):
    data = b"x" * 2_000_000
    consent = {
        "contentType": "application/vnd.microsoft.teams.card.file.consent",
        "name": "a.pdf",
        "content": {"sizeInBytes": len(data), "acceptContext": {"file": 1}},
    }
    await bot.send({"type": "message", "attachments": [consent]})
    await chat.press(await chat.message(ANA, "a.pdf"), "Allow")
    value = bot.heard[-1]["value"]
    assert value["context"] == {"file": 1}
    for last, status in [(len(data), 400), (len(data) - 1, 201)]:
        headers = {"Content-Range": f"bytes 0-{last}/{len(data)}"}
        async with bot.http.put(
            value["uploadInfo"]["uploadUrl"], data=io.BytesIO(data), headers=headers
        ) as reply:
            assert reply.status == status
    assert chat.files(ANA) == {"a.pdf": data}


@pytest.mark.parametrize(
    ("written", "in_block", "in_run"),
    [
        ("**b** _i_ a_b_c", "b i a_b_c", "b i a_b_c"),
        ("&amp; `x` <b>y</b>", "& x y", "& `x` <b>y</b>"),
        ("{{DATE(2017-02-14T20:00:00Z, SHORT)}}", "Wed, Feb 15, 2017", "Wed, Feb 15, 2017"),
        ("[ref]: http://a.example", "", "[ref]: http://a.example"),
        ("a\nb", "a b", "a\nb"),
        ("- a", "• a", "• a"),
        ("a  b\xa0\xa0c", "a b  c", "a b  c"),
    ],
)
def test_text_is_what_the_worst_client_shows(written, in_block, in_run):
    reader = Reader("Asia/Tokyo")
    assert (reader.block(written), reader.runs([written])) == (in_block, in_run)


async def test_links_and_mentions_are_listed(bot):
    activity = message(
        {"type": "RichTextBlock", "inlines": [{"type": "TextRun", "text": "[a](http://a.example)"}]},
        {"type": "FactSet", "facts": [{"title": "<at>Gus</at>", "value": "[b](http://b.example)"}]},
    )
    activity["attachments"][0]["content"]["msteams"] = {
        "entities": [{"type": "mention", "text": "<at>Gus</at>"}]
    }
    await bot.send(activity)
    [screen] = bot.chat.messages(ANA)
    assert screen.text == "a\nGus b"
    assert screen.markup == ("link:http://a.example", "link:http://b.example", "mention:<at>Gus</at>")


@given(
    st.lists(
        st.sampled_from([*"*_[]()\\`\n", "a b", "- a", "1. a", "&lt;", "{{TIME(2017-02-14T06:00:00Z)}}"])
    )
)
def test_text_split_into_runs_at_each_delimiter_is_inert(pieces):
    written, reader = "".join(pieces), Reader("UTC")
    assert reader.runs(re.split(r"(?<=[*_\]{&])|(?<=[-+.])(?=\s)", written)) == written
    assert reader.markup == []
