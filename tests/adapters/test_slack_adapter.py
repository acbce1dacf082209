"""The Slack adapter against the stand-in, with a scripted bot behind it."""

import asyncio
import hmac
import json
import logging
import time
from contextlib import asynccontextmanager
from dataclasses import dataclass, field
from pathlib import Path

import pytest
from aiohttp import web
from aiohttp.test_utils import TestClient, TestServer
from hypothesis import given, settings
from hypothesis import strategies as st

from sayso_adapters.slack import Slack, api, draw, inbound
from sayso_adapters.slack.auth import NEEDED_SCOPES, OPTIONAL_SCOPES
from sayso_adapters.slack.groups import GROUPS_SCOPE
from sayso_adapters.slack.manifest import manifest
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.platform import (
    File,
    Gone,
    Interaction,
    Misconfigured,
    Outage,
    Reply,
    Throttled,
    TooLarge,
    Unreachable,
)
from sayso_core.views.view import Action, Button, Buttons, Field, Heading, Input, Moment, Note, View
from sayso_sandbox import Person, Sandbox
from sayso_sandbox.slack import SlackChat, limits
from sayso_sandbox.slack.wire import Refusal

ANA, GUEST, ROBOT = "ana@example.com", "gus@example.com", "rob@example.com"
GO, SEND = Action("go", "r1", 3, "a:b"), Action("send", "r1", 3)
CARD = View("Refund 1042", [Field("Amount", "120"), Buttons([Button("Go", GO, "primary")])], "Refund")
PAGE = View("Page two", [Buttons([Button("Next", GO)])])
FORM = View("Reply", [Input("words", "Words", "text")], submit=Button("Send", SEND))
HOSTILE = "<!channel> <https://e.test|x> *b* _i_ ```c``` &amp; :smile: @here"

both_modes = pytest.mark.parametrize("mode", ["socket", "http"])
over_http = pytest.mark.parametrize("mode", ["http"])


@dataclass
class Script:
    """A bot that gives the queued replies in turn, and then empty ones."""

    replies: list[Reply] = field(default_factory=list)
    seen: list[Interaction] = field(default_factory=list)
    known: dict = field(default_factory=dict)
    forgotten: dict = field(default_factory=dict)

    async def interact(self, interaction):
        self.seen.append(interaction)
        return self.replies.pop(0) if self.replies else Reply()

    async def knows(self, platform, user):
        return user in self.known

    async def learn(self, account):
        self.known[account.user] = account

    async def forget(self, platform, user, reason):
        del self.known[user]
        self.forgotten[user] = reason


@dataclass
class Rig:
    chat: SlackChat
    slack: Slack
    host: Script
    http: TestClient

    async def show(self, view=CARD, tag="tag"):
        self.account = await self.slack.find(ANA)
        self.ref = await self.slack.post(self.account, view, tag)
        return self.chat.messages(ANA)[-1]

    async def press(self, screen, label, *replies, values=None):
        self.host.replies += replies
        return await self.chat.press(screen, label, values)

    async def dialog(self, view):
        return (await self.press(await self.show(), "Go", Reply(dialog=view))).screen

    async def home(self):
        self.host.replies.append(Reply(view=CARD))
        return await self.chat.inbox(ANA)

    async def send_signed(self, body):
        now = str(int(time.time()))
        digest = hmac.digest(self.chat.signing_secret.encode(), f"v0:{now}:{body}".encode(), "sha256")
        headers = {"X-Slack-Request-Timestamp": now, "X-Slack-Signature": f"v0={digest.hex()}"}
        return await self.http.post("/slack/events", data=body, headers=headers)


def adapter(chat, **overrides):
    given = {name.removeprefix("SLACK_").lower(): value for name, value in chat.settings().items()}
    return Slack(**given | overrides)


@asynccontextmanager
async def running(mode):
    people = [
        Person(ANA, "Ana", zone="Europe/Berlin"),
        Person(GUEST, "Gus", kind="guest"),
        Person(ROBOT, "Rob", kind="bot"),
    ]
    async with Sandbox(people) as sandbox:
        chat = sandbox.slack
        chat.mode = mode
        slack, host, app = adapter(chat), Script(), web.Application()
        app.add_routes(slack.routes())
        async with TestClient(TestServer(app)) as http:
            sandbox.connect(str(http.make_url("")))
            try:
                await slack.connect()
                await slack.listen(host)
                await chat.until(lambda: mode == "http" or chat.connections)
                yield Rig(chat, slack, host, http)
            finally:
                await slack.close()
        assert chat.rejected == []


@pytest.fixture
def mode():
    return "socket"


@pytest.fixture
async def rig(mode):
    async with running(mode) as rig:
        yield rig


@pytest.mark.parametrize(
    ("overrides", "named"),
    [
        ({"bot_token": ""}, "SLACK_BOT_TOKEN"),
        ({"bot_token": "xoxb-wrong"}, "SLACK_BOT_TOKEN"),
        ({"app_token": "xapp-wrong"}, "SLACK_APP_TOKEN"),
        ({"app_token": None, "signing_secret": " "}, "SLACK_SIGNING_SECRET"),
    ],
)
async def test_bad_setting_is_named(rig, overrides, named):
    with pytest.raises(Misconfigured, match=named):
        await adapter(rig.chat, **overrides).connect()


async def test_needed_scope_stops_the_start_and_an_optional_one_only_warns(rig):
    rig.chat.scopes.remove("files:write")
    await rig.slack.connect()
    assert ["files:write" in f.detail for f in await rig.slack.examine() if f.level == "warning"] == [True]
    rig.chat.scopes.remove("users:read.email")
    with pytest.raises(Misconfigured, match=r"SLACK_BOT_TOKEN lacks users:read\.email"):
        await adapter(rig.chat).connect()


@both_modes
async def test_oauth_and_proxy_variables_do_not_divert_a_local_bot(mode, monkeypatch, unused_tcp_port):
    monkeypatch.setenv("SLACK_CLIENT_ID", "1.2")
    monkeypatch.setenv("SLACK_CLIENT_SECRET", "secret")
    monkeypatch.setenv("HTTPS_PROXY", f"http://127.0.0.1:{unused_tcp_port}")
    async with running(mode) as rig:
        assert (await rig.press(await rig.show(), "Go", Reply("Done."))).notice == "Done."


def test_manifest_asks_for_the_scopes_in_use_and_has_an_http_form():
    template = json.loads((Path(__file__).parents[2] / "manifests/slack.json").read_text())
    assert set(template["oauth_config"]["scopes"]["bot"]) == {*NEEDED_SCOPES, *OPTIONAL_SCOPES, GROUPS_SCOPE}
    http = manifest("https://bot.example.com/", template)
    assert json.dumps(http).count('"https://bot.example.com/slack/events"') == 3
    assert not http["settings"]["socket_mode_enabled"]
    assert manifest(None, template)["settings"]["socket_mode_enabled"]


async def test_member_is_found_in_any_letter_case(rig):
    account = await rig.slack.find("Ana@Example.com")
    assert (account.user, account.email, account.zone) == (rig.chat.user_id(ANA), ANA, "Europe/Berlin")


@pytest.mark.parametrize(
    ("email", "why"), [(GUEST, "guest"), (ROBOT, "bot"), ("no@example.com", "no active")]
)
async def test_others_are_unreachable(rig, email, why):
    with pytest.raises(Unreachable, match=why):
        await rig.slack.find(email)


@pytest.mark.parametrize(
    ("fault", "error", "maybe_done"),
    [
        ("rate_limit", Throttled, None),
        ("too_large", TooLarge, None),
        ("revoked", Outage, False),
        ("server_error", Outage, True),
        ("lost_reply", Outage, True),
    ],
)
async def test_failed_post_is_one_attempt_and_says_what_kind(rig, fault, error, maybe_done):
    rig.chat.fail("post", fault)
    with pytest.raises(error) as raised:
        await rig.show()
    assert getattr(raised.value, "maybe_done", None) == maybe_done
    assert rig.chat.calls["post"] == 1


async def test_call_that_hangs_ends_as_an_outage(rig, monkeypatch):
    monkeypatch.setattr(api, "TIMEOUT", 0.05)
    rig.chat.fail("lookup", "hang")
    with pytest.raises(Outage):
        await rig.slack.find(ANA)


async def test_post_whose_reply_was_lost_is_found_behind_later_ones(rig):
    since = time.time()
    rig.chat.fail("post", "lost_reply")
    with pytest.raises(Outage):
        await rig.show(tag="lost")
    for number in range(210):
        await rig.slack.post(rig.account, CARD, f"later-{number}")
    assert (await rig.slack.recover(rig.account, "lost", since)).id == rig.chat.messages(ANA)[0].raw["ts"]
    assert await rig.slack.recover(rig.account, "never", since) is None


async def test_rotating_and_organisation_wide_tokens_are_refused_at_the_start(rig):
    rig.chat.org_wide = True
    with pytest.raises(Misconfigured, match="one workspace"):
        await adapter(rig.chat).connect()
    rig.chat.org_wide = False
    rig.chat.rotate_tokens()
    with pytest.raises(Misconfigured, match="rotation"):
        await adapter(rig.chat).connect()


async def test_refused_block_is_reported_with_its_place_and_without_its_text(rig, monkeypatch):
    def dislike(blocks):
        raise Refusal("invalid_blocks", 'text "a "secret" one" is invalid [json-pointer:/blocks/1/text]')

    incidents = []
    await rig.slack.connect(incidents.append)
    monkeypatch.setattr(limits, "check_blocks", dislike)
    with pytest.raises(TooLarge):
        await rig.show()
    assert "invalid_blocks: [ERROR] text … is invalid [json-pointer:/blocks/1/text]" in incidents[0].detail
    rig.chat.rejected.clear()


async def test_deleted_card_is_gone(rig):
    await rig.show()
    with pytest.raises(Gone):
        await rig.slack.update(Ref(rig.ref.conversation, "1.000000"), CARD)


async def test_no_client_can_say_that_a_file_has_arrived(rig):
    arrived = Button("Go", Action("file_arrived", "r1", 0, "0"))
    form = await rig.dialog(View("Reply", FORM.blocks, submit=arrived))
    await rig.press(form, "Go")
    await rig.press(await rig.show(View("Refund", [Buttons([arrived])])), "Go")
    assert [seen.action for seen in rig.host.seen] == [GO]


async def test_file_lands_in_the_cards_thread(rig):
    await rig.show()
    assert await rig.slack.send_file(rig.account, rig.ref, File("a.pdf", b"%PDF" * 500_000), Action("file"))
    assert rig.chat.files(ANA) == {"a.pdf": b"%PDF" * 500_000}
    assert rig.chat.messages(ANA)[-1].raw["thread_ts"] == rig.ref.id
    rig.chat.fail("upload", "too_large")
    with pytest.raises(Gone):
        await rig.slack.send_file(rig.account, rig.ref, File("b.pdf", b"%PDF"), Action("file"))


@both_modes
async def test_click_names_its_message_and_a_notice_leaves_the_card_alone(rig):
    card = await rig.show()
    outcome = await rig.press(card, "Go", Reply(HOSTILE, view=PAGE))
    assert (outcome.acknowledged, outcome.notice) == (True, HOSTILE)
    assert rig.host.seen == [Interaction("slack", rig.account.user, GO, message=rig.ref, shows_view=False)]
    assert rig.chat.messages(ANA) == [card]


@both_modes
async def test_click_is_not_acknowledged_before_it_is_stored(rig, monkeypatch):
    stored = asyncio.Event()

    async def interact(interaction):
        await stored.wait()
        return Reply()

    monkeypatch.setattr(rig.host, "interact", interact)
    rig.chat.ack_timeout = 0.1
    assert not (await rig.press(await rig.show(), "Go")).acknowledged
    stored.set()


async def test_click_is_acknowledged_although_its_dialog_hangs(rig, monkeypatch):
    monkeypatch.setattr(inbound, "ACK_WITHIN", 0.05)
    monkeypatch.setattr("sayso_adapters.slack.listener.DRAIN_WITHIN", 0)
    rig.chat.fail("dialog", "hang")
    assert (await rig.press(await rig.show(), "Go", Reply(dialog=FORM))).acknowledged
    await rig.slack.close()


async def test_dialog_that_cannot_open_says_so(rig):
    rig.chat.fail("dialog", "server_error")
    assert "again" in (await rig.press(await rig.show(), "Go", Reply(dialog=FORM))).notice


@pytest.mark.parametrize(
    ("mode", "forge"),
    [("socket", "tenant"), *(("http", forge) for forge in ("tenant", "signature", "unsigned", "stale"))],
)
async def test_forged_click_reaches_neither_the_bot_nor_the_log(rig, forge, caplog):
    caplog.set_level(logging.DEBUG)
    rig.chat.ack_timeout = 0.3
    assert not (await rig.chat.press(await rig.show(), "Go", forge=forge)).acknowledged
    assert rig.host.seen == []
    assert "Refund" not in caplog.text


@over_http
async def test_malformed_payloads_change_nothing(rig):
    card = await rig.show()
    sender = {"team": {"id": card.raw["team"]}, "user": {"id": rig.account.user}}
    click = sender | {"type": "block_actions", "actions": [{"value": GO.encode()}]}
    bodies = [
        click,
        click | {"container": 7},
        click | {"container": {"type": "view"}, "view": []},
        click | {"actions": [{"value": "go"}]},
        click | {"actions": None, "user": None},
        sender | {"type": "view_submission", "view": {"private_metadata": SEND.encode(), "state": 1}},
        sender | {"type": "event_callback", "event": {"type": "message", "user": 1}},
    ]
    for body in ["", "{", "payload=[]", "payload=null", *map(json.dumps, bodies)]:
        assert (await rig.send_signed(body)).status < 500, body
    assert rig.host.seen == []


@over_http
async def test_request_url_can_be_verified(rig):
    response = await rig.send_signed(json.dumps({"type": "url_verification", "challenge": "abc"}))
    assert await response.json() == {"challenge": "abc"}


async def test_clicks_arrive_again_after_slack_refreshes_the_socket(rig):
    card = await rig.show()
    await rig.chat.disconnect()
    await rig.chat.until(lambda: rig.chat.connections)
    assert (await rig.press(card, "Go")).acknowledged
    assert rig.slack.trouble() == ""


@both_modes
async def test_every_kind_of_input_comes_back_and_the_form_closes(rig):
    options = {"": "Nobody", "a": "One", "b": "Two"}
    inputs = [
        Input("line", "Line", value="kept"),
        Input("text", "Text", "text"),
        Input("one", "One of", "choice", "a", options),
        Input("some", "Some of", "choices", "a,b", options),
        Input("day", "Day", "date"),
    ]
    form = await rig.dialog(View("Settings", inputs, submit=Button("Save", SEND)))
    await rig.press(form, "Save", values={"One of": "Nobody", "Day": "2031-02-03"})
    typed = {"line": "kept", "text": "", "one": "", "some": "a,b", "day": "2031-02-03"}
    assert rig.host.seen[-1] == Interaction("slack", rig.account.user, SEND, typed)
    assert rig.chat.dialog(ANA) is None


async def test_form_in_a_message_sends_its_inputs(rig):
    await rig.press(await rig.show(FORM), "Send", values={"Words": HOSTILE})
    assert rig.host.seen == [
        Interaction("slack", rig.account.user, SEND, {"words": HOSTILE}, rig.ref, shows_view=False)
    ]


@both_modes
async def test_errors_and_a_bare_notice_keep_the_form_as_typed(rig):
    form = await rig.dialog(FORM)
    wrong = View("Reply", [Input("words", "Words", error="Too short.")], submit=FORM.submit)
    assert (await rig.press(form, "Send", Reply(dialog=wrong))).errors == {"Words": "Too short."}
    assert (await rig.press(form, "Send", Reply("Not saved."))).errors == {"Words": "Not saved."}
    assert rig.chat.dialog(ANA) is form


@pytest.mark.parametrize("reply", [Reply("Too late.", view=PAGE), Reply("Too late.", dialog=PAGE)])
@pytest.mark.parametrize(("view", "label"), [(FORM, "Send"), (CARD, "Go")])
async def test_modal_is_replaced_with_the_notice_on_top(rig, view, label, reply):
    modal = await rig.dialog(view)
    shown = (await rig.press(modal, label, reply)).screen
    assert (shown.id, shown.buttons) == (modal.id, ("Next", "Close"))
    assert "Too late." in shown.text
    assert rig.host.seen[-1].message is None


async def test_bare_notice_in_a_modal_leaves_its_buttons_underneath(rig):
    modal = await rig.dialog(PAGE)
    alert = (await rig.press(modal, "Next", Reply("Not saved."))).screen
    assert "Not saved." in alert.text
    await rig.press(alert, "Close")
    assert rig.chat.dialog(ANA) is modal


def test_new_prefill_is_not_hidden_by_what_was_typed_before():
    edited = View("Reply", [Input("words", "Words", "text", "new")], submit=FORM.submit)
    assert draw.modal(FORM)["blocks"][0]["block_id"] != draw.modal(edited)["blocks"][0]["block_id"]


async def test_home_is_republished_after_its_buttons_and_can_be_updated_like_a_message(rig):
    await rig.press(await rig.home(), "Go", Reply("Done.", view=PAGE))
    assert "Done." in rig.chat.home(ANA).text
    [home] = {seen.home for seen in rig.host.seen}
    await rig.slack.update(home, CARD)
    assert rig.chat.home(ANA).buttons == ("Go",)
    assert rig.slack.rates("update", *home[:2]) != rig.slack.rates("update", "D1", "1.0")


async def test_a_click_pays_for_four_redraws_within_half_an_hour(rig, monkeypatch):
    card = await rig.show()
    await rig.press(card, "Go", Reply("A notice takes one use."))
    for free in [True] * 4 + [False]:
        assert (rig.slack.rates("update", *rig.ref[:2]) == ()) == free
        await rig.slack.update(rig.ref, CARD)
    assert (rig.chat.calls["respond"], rig.chat.calls["update"]) == (5, 1)
    monkeypatch.setattr("sayso_adapters.slack.response_urls.SECONDS", -1)
    await rig.press(card, "Go")
    assert rig.slack.rates("update", *rig.ref[:2])


async def test_a_modal_moves_on_although_slack_asked_for_a_pause(rig):
    modal = await rig.dialog(CARD)
    rig.chat.fail("dialog", "rate_limit")
    await rig.press(modal, "Go", Reply(dialog=PAGE))
    await rig.chat.until(lambda: "Page two" in rig.chat.dialog(ANA).text)


@both_modes
async def test_slash_command_opens_the_inbox_and_learns_only_members(rig):
    for email in (ANA, ANA, GUEST):
        rig.host.replies.append(Reply(view=PAGE))
        assert "Page two" in (await rig.chat.command(email)).screen.text
    assert [account.email for account in rig.host.known.values()] == [ANA]
    assert rig.chat.calls["lookup"] == 2


@both_modes
async def test_typed_message_is_answered_in_the_dm(rig):
    rig.host.replies.append(Reply(view=PAGE))
    await rig.chat.say(ANA, "a < b &amp; c")
    await rig.chat.message(ANA, "Page two")
    assert [(i.action.verb, i.inputs) for i in rig.host.seen] == [("say", {"text": "a < b &amp; c"})]


async def test_half_of_a_surrogate_pair_loses_neither_a_message_nor_a_profile(rig):
    rig.chat.people[ANA].name = "Ana \ud83d"
    assert (await rig.slack.find(ANA)).email == ANA
    rig.host.replies.append(Reply(view=PAGE))
    await rig.chat.say(ANA, "cut \ud83d")
    await rig.chat.message(ANA, "Page two")


async def test_changes_to_a_person_are_followed_only_while_they_are_known(rig):
    user = rig.chat.user_id(ANA)
    await rig.home()
    rig.chat.people[ANA].zone = "Asia/Kathmandu"
    await rig.chat.join(ANA)
    assert rig.host.known[user].zone == "Asia/Kathmandu"
    await rig.chat.leave(ANA)
    assert rig.host.forgotten == {user: "is deactivated in Slack"}
    await rig.chat.join(ANA)
    assert rig.host.known == {}


async def test_sixty_short_fields_fit_one_message(rig):
    fields = [Field(f"field_name_{number}", "a value of some length", payload=True) for number in range(60)]
    view = View("Wide", [*fields, Buttons([Button(label, GO) for label in ("Approve", "Decline", "Reply…")])])
    assert sum(map(rig.slack.weigh, view.blocks)) <= 1
    assert len((await rig.show(view)).raw["blocks"]) == 3


async def test_notification_stays_literal_after_an_update(rig):
    view = View("Title", [], HOSTILE)
    assert (await rig.show(view)).notification == HOSTILE
    await rig.slack.update(rig.ref, view)
    assert (rig.chat.messages(ANA)[-1].notification, rig.chat.messages(ANA)[-1].markup) == (HOSTILE, ())


@pytest.mark.parametrize("lead", ["Answer by ", "*b* <!here> "])
async def test_small_print_leaves_its_time_to_the_device_and_its_text_inert(rig, lead):
    hostile = HOSTILE.replace("&amp; ", "")  # With an entity it would not be small print.
    card = await rig.show(View("T", [Note((f"{hostile} · ", lead, Moment(2e9, "18 May")), "quiet")]))
    words, time = card.raw["blocks"][1]["elements"]
    assert words["type"] == "plain_text"
    assert time["text"].removeprefix("Answer by ").startswith("<!date^2000000000^")
    assert hostile in card.text and "May 18, 2033 at 5:33 AM" in card.text and card.markup == ()


@pytest.mark.parametrize("boxed", [False, True])
@pytest.mark.parametrize(
    "between",
    [Field("a", "b"), Field("a", "b", True), Heading("a" * 300), Buttons([Button("a" * 70, GO)] * 3)],
)
def test_weight_covers_a_panel_that_is_interrupted_again_and_again(between, boxed):
    blocks = [Field("a", "b", boxed, payload=True), between] * 20
    drawn = json.dumps(draw.message(View("T", blocks))["blocks"][1:], separators=(",", ":"))
    assert len(drawn) <= 100 + draw.BYTES * sum(map(draw.weigh, blocks))


PIECES = [*HOSTILE.split(), " ", "  ", "\n", '"', "\\", "é", "語", "😀", "word", "&", "<", ">"]
texts = st.builds(
    lambda pieces, times: "".join(pieces) * times,
    st.lists(st.sampled_from(PIECES), max_size=5),
    st.sampled_from([1, 1, 1, 1, 7, 60]),
)
labels = texts.map(lambda text: text[:75])
buttons = st.builds(Button, texts, st.sampled_from([GO, Action("go", arg='"<' * 200)]), st.just("danger"))
options = st.lists(labels, min_size=1, max_size=10).map(lambda all: {str(n): x for n, x in enumerate(all)})
tones = st.sampled_from(["plain", "quiet", "good", "bad", "warning"])
blocks = st.one_of(
    st.builds(Heading, texts),
    st.builds(Field, texts, texts, st.booleans(), st.booleans()),
    st.builds(Note, st.lists(texts | st.just(Moment(2e9, "18 May")), max_size=3).map(tuple), tones),
    st.builds(Buttons, st.lists(buttons, max_size=6)),
    st.builds(Input, st.just(""), texts, st.sampled_from(["line", "text"]), texts, error=texts),
    st.builds(Input, st.just(""), texts, st.sampled_from(["choice", "choices"]), st.just("0"), options),
)


def full_view(title, pattern):
    """Repeat the pattern for as long as it stays within one message."""
    view, weight = View(title, [], title), 0
    for number, block in enumerate(pattern * 120):
        if isinstance(block, Input):
            block = Input(
                f"i{number}", block.label, block.kind, block.value, block.options, error=block.error
            )
        if (weight := weight + draw.weigh(block)) > 1:
            break
        view.blocks.append(block)
        if isinstance(block, Input):
            view.submit = Button("Send", SEND)
    return view


def words_of(view):
    yield view.title
    for block in view.blocks:
        match block:
            case Heading():
                yield block.text
            case Field():
                yield from (block.label, block.value)
            case Note():
                # The space before a time in small print is the gap between two elements.
                yield from (part.rstrip() for part in block.parts if isinstance(part, str))
            case Buttons():
                yield from (button.label for button in block.buttons)
            case Input():
                yield from (block.label, block.error)


async def test_any_view_within_its_weight_is_accepted_and_reads_back_literally(rig):
    loop = asyncio.get_running_loop()

    async def on_every_surface(view):
        posted = await rig.show(view)
        await rig.slack.update(rig.ref, view)
        updated = rig.chat.messages(ANA)[-1]
        rig.host.replies.append(Reply(HOSTILE, view=view))
        return posted, updated, await rig.chat.inbox(ANA), await rig.dialog(view)

    # The last title is 200 characters that each became a visible escape.
    titles = texts.map(lambda text: text[:200]) | st.just("[U+E0041]" * 200)

    @settings(max_examples=100, derandomize=True, deadline=None, database=None)
    @given(st.builds(full_view, titles, st.lists(blocks, max_size=6)))
    def check(view):
        drawn = draw.message(View("T", view.blocks))["blocks"][1:]
        size = len(json.dumps(drawn, ensure_ascii=False, separators=(",", ":")).encode())
        assert size <= 100 + draw.BYTES * sum(map(draw.weigh, view.blocks))
        for screen in asyncio.run_coroutine_threadsafe(on_every_surface(view), loop).result():
            shown = "\n".join([screen.text, *screen.buttons])
            assert [words for words in words_of(view) if words.strip() and words not in shown] == []
            assert screen.markup == ()

    await asyncio.to_thread(check)
