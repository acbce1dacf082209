"""What is particular to Teams, against the stand-in."""

import asyncio
import io
import json
import zipfile
from contextlib import AsyncExitStack
from datetime import UTC, datetime, timedelta
from pathlib import Path

import aiohttp
import pytest
from aiohttp import web
from aiohttp.test_utils import TestServer
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import rsa
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st
from msgspec import structs

from sayso_adapters.teams import Teams, api, draw
from sayso_adapters.teams.manifest import package
from sayso_core.outbox.owed import Ref
from sayso_core.outbox.platform import (
    File,
    Gone,
    Misconfigured,
    Outage,
    Reply,
    Throttled,
    TooLarge,
    Unreachable,
)
from sayso_core.views.view import Action, Button, Buttons, Field, Heading, Input, Moment, Note, View
from sayso_sandbox import Person, Sandbox
from sayso_sandbox.teams.files import Drive
from sayso_sandbox.teams.link import FORGERIES, Link

ANA, BEN, GUEST = "ana@example.com", "ben@example.com", "gus@example.org"
APPROVE, REPLY, BACK = Action("approve", "r1", 2), Action("reply", "r1", 2), Action("back", "r1", 2)
INPUTS = [Input("words", "Your reply", "text", required=True), Input("extra", "More")]
FORM = View("Reply", INPUTS, submit=Button("Send", REPLY))
CARD = View("Refund", [Buttons([Button("Approve", APPROVE), Button("Reply…", REPLY)])])
PAGE = View("Page 1", [Buttons([Button("Back", BACK)])])
CLOSED = View("Refund", [Note(("Approved",), "good")])
FILE, FETCH = File("invoice.pdf", b"%PDF"), Action("file", "r1", 0, "0")
ARRIVED = structs.replace(FETCH, verb="file_arrived")


class Rig:
    """A scripted host, with the adapter on one side of it and the stand-in on the other."""

    def __init__(self, sandbox, cleanup):
        self.sandbox, self.chat, self.cleanup = sandbox, sandbox.teams, cleanup
        self.reply = Reply()
        self.seen, self.accounts, self.forgotten, self.incidents = [], {}, [], []

    async def interact(self, interaction):
        self.seen.append(interaction)
        return self.reply

    async def knows(self, platform, user):
        return any(account.user == user for account in self.accounts.values())

    async def learn(self, account):
        self.accounts[account.email] = account

    async def forget(self, platform, user, reason):
        self.forgotten.append(user)

    def adapter(self, **changes):
        env = self.chat.settings()
        names = ("app_id", "tenant_id", "login_url", "openid_url", "service_url", "graph_url")
        options = {name: env[f"TEAMS_{name.upper()}"] for name in names} | {"secret": env["TEAMS_APP_SECRET"]}
        teams = Teams(**options | changes)
        self.cleanup.push_async_callback(teams.close)
        return teams

    async def serve(self, routes):
        app = web.Application()
        app.add_routes(routes)
        server = await self.cleanup.enter_async_context(TestServer(app))
        return str(server.make_url(""))

    async def start(self, **changes):
        self.teams = self.adapter(**changes)
        self.sandbox.connect(await self.serve(self.teams.routes()))
        await self.teams.connect(self.incidents.append)
        await self.teams.listen(self)

    async def post(self, view=CARD):
        self.ref = await self.teams.post(self.accounts[ANA], view, "tag")
        return self.newest()

    def newest(self):
        return self.chat.messages(ANA)[-1]


@pytest.fixture
async def rig(monkeypatch):
    people = [
        Person("Ana@Example.com", "Ana", zone="Europe/Berlin", upn="A123@corp.example.com"),
        Person(BEN, "Ben", upn="b456@corp.example.com"),
        Person(GUEST, "Gus", kind="guest"),
    ]
    async with Sandbox(people) as sandbox, AsyncExitStack() as cleanup:
        monkeypatch.setenv("REQUESTS_CA_BUNDLE", sandbox.teams.settings()["REQUESTS_CA_BUNDLE"])
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        rig = Rig(sandbox, cleanup)
        await rig.start()
        await rig.chat.join(ANA)
        yield rig


@pytest.mark.parametrize(
    ("change", "setting"),
    [
        ({"app_id": ""}, "TEAMS_APP_ID"),
        ({"app_id": "another"}, "TEAMS_APP_ID"),
        ({"tenant_id": ""}, "TEAMS_TENANT_ID"),
        ({"tenant_id": "another"}, "TEAMS_TENANT_ID"),
        ({"tenant_id": "example.com"}, "TEAMS_TENANT_ID"),
        ({"secret": None}, "TEAMS_APP_SECRET"),
        ({"secret": "wrong"}, "TEAMS_APP_SECRET"),
        ({"certificate": "not PEM"}, "TEAMS_CERTIFICATE"),
    ],
)
async def test_bad_setting_is_named(rig, change, setting):
    with pytest.raises(Misconfigured, match=setting):
        await rig.adapter(**change).connect()


async def test_signs_in_with_a_certificate_once_it_is_registered(rig):
    key, now = rsa.generate_private_key(65537, 2048), datetime.now(UTC)
    name = x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, "bot")])
    builder = x509.CertificateBuilder(name, name, key.public_key(), 1, now, now + timedelta(days=1))
    pem = serialization.Encoding.PEM
    public = builder.sign(key, hashes.SHA256()).public_bytes(pem)
    private = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    teams = rig.adapter(secret=None, certificate=(public + private).decode())
    with pytest.raises(Misconfigured, match="TEAMS_CERTIFICATE"):
        await teams.connect()
    rig.chat.trust_certificate(public)
    await teams.connect()


async def test_install_and_removal_reach_the_host_but_a_guest_does_not(rig):
    await rig.chat.join(GUEST)
    await rig.chat.leave(ANA)
    (ana,) = rig.accounts.values()
    assert (ana.email, ana.aliases, ana.zone) == (ANA, ("a123@corp.example.com",), "Europe/Berlin")
    assert set(rig.forgotten) == {ana.user} == {rig.chat.account(ANA).object_id}


async def test_someone_whose_install_was_missed_is_learnt_when_they_type(rig):
    rig.accounts.clear()
    rig.reply = Reply("Use the *buttons*.", view=PAGE)
    await rig.chat.say(ANA, "yes")
    assert ANA in rig.accounts
    assert (rig.seen[0].action, rig.seen[0].inputs) == (Action("say"), {"text": "yes"})
    assert rig.newest().text == "Use the *buttons*.\nPage 1"


async def test_click_is_answered_with_the_card_under_the_notice(rig):
    rig.reply = Reply("Ben was first.", view=CLOSED)
    outcome = await rig.chat.press(await rig.post(), "Approve")
    assert outcome.screen.text == "Ben was first.\nRefund\nApproved"
    (click,) = rig.seen
    assert (click.user, click.action, click.inputs) == (rig.accounts[ANA].user, APPROVE, None)
    assert (click.message, click.zone, click.via) == (rig.ref, "Europe/Berlin", rig.ref.via)


async def test_click_never_gets_an_empty_answer(rig):
    card = await rig.post()
    assert (await rig.chat.press(card, "Approve")).notice == "Received."
    rig.reply = Reply("Not yours.")
    assert (await rig.chat.press(card, "Approve")).notice == "Not yours."


@pytest.mark.parametrize("old_client", [False, True])
async def test_a_form_sends_its_inputs_blanks_included(rig, old_client):
    rig.chat.old_client = old_client
    form = await rig.post(FORM)
    assert (await rig.chat.press(form, "Send")).errors
    await rig.chat.press(form, "Send", {"Your reply": "Halve it"})
    assert [(seen.action, seen.inputs) for seen in rig.seen] == [(REPLY, {"words": "Halve it", "extra": ""})]


async def test_a_form_that_unfolds_inside_an_earlier_releases_card_still_submits(rig):
    send = {"action": REPLY.encode(), "inputs": "f2_text"}
    form = [
        {"type": "Input.Text", "id": "f2_text", "label": "Your reply"},
        {"type": "ActionSet", "actions": [{"type": "Action.Execute", "title": "Send", "data": send}]},
    ]
    inner = {"type": "AdaptiveCard", "version": "1.5", "body": form}
    card = await rig.post()
    content = card.raw["attachments"][0]["content"]
    content["body"][-1]["actions"][1] = {"type": "Action.ShowCard", "title": "Reply…", "card": inner}
    await rig.chat.press((await rig.chat.press(card, "Reply…")).screen, "Send", {"Your reply": "No"})
    assert [(seen.action, seen.inputs) for seen in rig.seen] == [(REPLY, {"text": "No"})]


async def test_required_input_does_not_block_the_forms_other_buttons(rig):
    blocks = [Input("amount", "Amount", required=True, error="Not a *number*."), *PAGE.blocks]
    form = await rig.post(View("Edit", blocks, submit=Button("Save", REPLY)))
    assert "Not a *number*." in form.text
    assert form.buttons == ("Save", "Back")
    await rig.chat.press(form, "Back")
    assert (rig.seen[0].action, rig.seen[0].inputs) == (BACK, None)


async def test_labels_that_could_be_markup_are_spelt_out_beside_fixed_ones(rig):
    link = "[bank](https://example.org)"
    choice = Input("account", link, "choice", options={"a": "Plain", "b": link})
    form = await rig.post(View("Which?", [choice], submit=Button(link, REPLY)))
    assert form.text.splitlines()[1:] == [f"Field 1: {link}", f"Option 2: {link}", f"Option 1: {link}"]
    await rig.chat.press(form, "Option 1", {"Field 1": "Option 2"})
    assert rig.seen[0].inputs == {"account": "b"}


async def test_old_client_gets_a_dialog_in_place_and_can_go_back(rig):
    rig.chat.old_client = True
    rig.reply = Reply(dialog=View("Settings", [Buttons([Button("Back", Action("inbox"))])]))
    await rig.chat.press(await rig.post(), "Approve")
    rig.reply = Reply(view=CARD)
    await rig.chat.press(rig.newest(), "Back")
    assert [message.buttons for message in rig.chat.messages(ANA)] == [("Approve", "Reply…")]


async def test_old_client_gets_the_notice_and_leaves_a_stored_card_to_the_bot(rig):
    rig.chat.old_client = True
    rig.reply = Reply("Ben was first.", view=CLOSED)
    card = await rig.post()
    await rig.chat.press(card, "Approve")
    assert [message.text for message in rig.chat.messages(ANA)] == [card.text, "Ben was first."]


@pytest.mark.parametrize("forge", FORGERIES)
async def test_forged_click_reaches_nobody(rig, forge):
    assert not (await rig.chat.press(await rig.post(), "Approve", forge=forge)).acknowledged
    assert rig.seen == rig.chat.rejected == []
    subjects = {"tenant": ["Teams tenant"], "channel": [], "unsigned": []}.get(forge, ["Teams token"])
    assert [incident.subject for incident in rig.incidents] == subjects


@pytest.mark.parametrize(
    "changes",
    [
        {"conversation": {"id": "19:group", "conversationType": "groupChat"}},
        {"from": {"id": "29:nobody"}},
        {"channelData": []},
        {"serviceUrl": None},
        {"replyToId": 7},
        {"name": "task/fetch"},
        {"value": {"action": {"data": "approve"}}},
        {"value": {"action": {"data": {"action": "approve"}}}},
        {"value": {"action": {"data": {"action": REPLY.encode(), "inputs": "f1_a", "f1_a": [1]}}}},
        {"type": "message", "value": [1]},
    ],
)
async def test_malformed_activity_reaches_nobody(rig, monkeypatch, changes):
    card = await rig.post()
    statuses = []
    send = Link.send

    async def spoil(channel, sender, content, *rest):
        result = await send(channel, sender, content | changes, *rest)
        statuses.append(result[0])
        return result

    monkeypatch.setattr(Link, "send", spoil)
    await rig.chat.press(card, "Approve")
    assert 400 <= statuses[0] < 500
    assert not rig.seen


@pytest.mark.parametrize("body", [b"", b"\xff", b"[]", b"[" * 100_000], ids=len)
async def test_body_that_is_no_activity_is_refused(rig, body):
    async with aiohttp.request("POST", f"{rig.chat.bot_url}/api/messages", data=body) as response:
        assert response.status in (400, 401)


async def test_click_signed_with_a_new_key_works_at_once(rig):
    card = await rig.post()
    for _ in range(2):
        rig.chat.rotate_key()
        assert (await rig.chat.press(card, "Approve")).acknowledged


async def test_missing_keys_refuse_clicks_and_show_as_trouble(rig):
    card = await rig.post()
    await rig.start(openid_url=f"{rig.sandbox.url}/nothing")
    assert not (await rig.chat.press(card, "Approve")).acknowledged
    assert "keys" in rig.teams.trouble()
    assert [finding.level for finding in await rig.teams.examine()] == ["ok", "failure", "warning"]


async def test_token_and_files_go_to_no_unknown_host_and_follow_no_redirect(rig, monkeypatch):
    calls = []

    async def record(request):
        calls.append(request.path)
        raise web.HTTPTemporaryRedirect("/next")

    stranger = await rig.serve([web.route("*", "/{path:.*}", record)])
    await rig.post()
    await rig.teams.update(rig.ref._replace(via=stranger), CLOSED)
    assert "Approved" in rig.newest().text

    monkeypatch.setattr(Drive, "begin", lambda *_: {"uploadUrl": stranger})
    rig.reply = Reply(file=FILE)
    await rig.teams.send_file(rig.accounts[ANA], rig.ref, FILE, FETCH)
    await rig.chat.press(rig.newest(), "Allow")
    await rig.chat.message(ANA, "could not be saved")
    assert not calls
    assert [seen.action for seen in rig.seen] == [FETCH]

    teams = rig.adapter(service_url=stranger)
    await teams.connect()
    with pytest.raises(Outage):
        await teams.update(Ref("a:1", "1"), CLOSED)
    assert len(calls) == 1


async def test_file_is_uploaded_once_the_person_allows_it(rig):
    await rig.post()
    rig.reply = Reply(file=FILE)
    assert await rig.teams.send_file(rig.accounts[ANA], rig.ref, FILE, FETCH) is False
    consent = rig.newest()
    assert (await rig.chat.press(consent, "Decline")).acknowledged
    assert not rig.seen
    await rig.chat.press(consent, "Allow")
    await rig.chat.until(lambda: consent not in rig.chat.messages(ANA))
    assert [seen.action for seen in rig.seen] == [FETCH, ARRIVED]
    assert (rig.seen[1].message, rig.newest().text) == (None, FILE.name)
    assert rig.chat.files(ANA) == {FILE.name: FILE.data}
    assert not rig.chat.rejected


@pytest.mark.parametrize("old_client", [False, True])
async def test_no_client_can_say_that_a_file_has_arrived(rig, old_client):
    rig.chat.old_client = old_client
    card = await rig.post(View("Refund", [Buttons([Button("Go", ARRIVED)])]))
    await rig.teams.send_file(rig.accounts[ANA], rig.ref, FILE, ARRIVED)
    assert not (await rig.chat.press(rig.newest(), "Allow")).acknowledged
    assert not (await rig.chat.press(card, "Go")).acknowledged
    assert not rig.seen


async def test_government_cloud_takes_no_files(rig):
    rig.chat.tenant.government = True
    rig.chat.rotate_key()
    await rig.start()
    assert (await rig.chat.press(await rig.post(), "Approve")).acknowledged
    with pytest.raises(Gone, match="GCC High"):
        await rig.teams.send_file(rig.accounts[ANA], rig.ref, FILE, FETCH)
    assert not rig.chat.rejected


async def test_consent_card_stays_until_the_arrival_is_recorded(rig):
    await rig.post()
    await rig.teams.send_file(rig.accounts[ANA], rig.ref, FILE, FETCH)
    rig.reply, consent = Reply("Not saved.", file=FILE), rig.newest()
    await rig.chat.press(consent, "Allow")
    await rig.chat.message(ANA, "Not saved.")
    assert consent in rig.chat.messages(ANA)


async def test_reason_for_a_refused_click_outlasts_the_cards_next_update(rig):
    rig.reply = Reply("Ben was first.", view=CLOSED)
    card = await rig.post()
    rig.chat.fail("post", "rate_limit")
    await rig.chat.press(card, "Approve")
    await rig.teams.update(rig.ref, CLOSED)
    await rig.chat.message(ANA, "Ben was first.")
    assert [seen.text for seen in rig.chat.on_screen(ANA)] == ["Refund\nApproved", "Ben was first.\nRefund"]


async def test_missing_service_principal_is_not_blamed_on_the_secret(rig):
    rig.chat.tenant.service_principal = False
    with pytest.raises(Misconfigured, match="no service principal"):
        await rig.adapter().connect()
    with pytest.raises(Outage):
        await rig.teams.find(BEN)
    assert "az ad sp create" in rig.incidents[0].detail


@pytest.mark.parametrize("code", ["BadArgument", "ForbiddenOperationException"])
async def test_refused_install_is_reported_and_leaves_the_person_unreachable(rig, code):
    rig.chat.graph_consent, rig.chat.tenant.may_install = True, False
    rig.chat.tenant.not_installed_code = code
    with pytest.raises(Unreachable, match="has not added"):
        await rig.teams.find(BEN)
    (incident,) = rig.incidents
    assert "403 Forbidden" in incident.detail
    assert "TeamsAppInstallation" in incident.fix


async def test_silent_install_is_found_by_graph_without_the_right_to_install(rig):
    rig.chat.graph_consent, rig.chat.tenant.may_install = True, False
    rig.chat.install_by_policy(BEN)
    assert (await rig.teams.find(BEN)).email == BEN
    assert not rig.incidents


async def test_silent_install_without_graph_needs_one_message(rig):
    rig.chat.install_by_policy(BEN)
    with pytest.raises(Unreachable, match="never sent it a message"):
        await rig.teams.find(BEN)
    await rig.chat.say(BEN, "hello")
    assert BEN in rig.accounts


@pytest.mark.parametrize(
    ("graph", "deleted", "reason"),
    [(True, False, "deactivated"), (True, True, "no longer"), (False, True, "no longer")],
)
async def test_recheck_finds_that_someone_has_left(rig, graph, deleted, reason):
    rig.chat.graph_consent, ana = graph, rig.accounts[ANA]
    assert (await rig.teams.recheck(ana)).conversation == ana.conversation
    rig.chat.leave_company(ANA, deleted=deleted)
    with pytest.raises(Unreachable, match=reason):
        await rig.teams.recheck(ana)


async def test_recheck_survives_graphs_outage_and_a_forgotten_chat(rig):
    rig.chat.fail("lookup", "server_error")
    rig.chat.forget_chat(ANA)
    ana = await rig.teams.recheck(rig.accounts[ANA])
    assert ana.conversation == rig.chat.account(ANA).conversation_id


async def test_chat_that_teams_has_forgotten_is_opened_again_once(rig):
    rig.chat.forget_chat(ANA)
    await rig.post()
    await rig.post()
    assert (len(rig.chat.messages(ANA)), rig.chat.calls["open"]) == (2, 1)


async def test_token_that_the_connector_rejects_is_reported(rig):
    rig.chat.fail("post", "revoked")
    with pytest.raises(Outage, match="TEAMS_APP_ID"):
        await rig.post()
    assert [incident.detail for incident in rig.incidents] == ["Teams answered 401 BotNotRegistered."]


async def test_refusal_from_graph_is_unreachable_and_remembered(rig):
    before = rig.chat.calls["lookup"]
    for email in (BEN, "cy@example.com"):
        with pytest.raises(Unreachable, match="has not added the Sayso app in Teams"):
            await rig.teams.find(email)
    assert rig.chat.calls["lookup"] == before + 1


@pytest.mark.parametrize("address", [BEN, "b456@corp.example.com"])
async def test_graph_finds_by_mail_or_sign_in_name_and_installs_the_app(rig, address):
    rig.chat.graph_consent = True
    ben = await rig.teams.find(address)
    assert (ben.email, ben.aliases) == (BEN, ("b456@corp.example.com",))
    assert await rig.teams.find(address) == ben
    await rig.teams.post(ben, CARD, "tag")
    assert {finding.level for finding in await rig.teams.examine()} == {"ok"}
    assert not rig.chat.rejected


@pytest.mark.parametrize(("email", "reason"), [(GUEST, "guest"), ("o'neil+#/?@example.com", "directory")])
async def test_graph_finds_no_guest_or_stranger(rig, email, reason):
    rig.chat.graph_consent = True
    with pytest.raises(Unreachable, match=reason):
        await rig.teams.find(email)
    assert not rig.chat.rejected


@pytest.mark.parametrize(
    ("fault", "error", "maybe_done"),
    [
        ("rate_limit", Throttled, False),
        ("too_large", TooLarge, False),
        ("server_error", Outage, False),
        ("revoked", Outage, False),
        ("lost_reply", Outage, True),
        ("hang", Outage, True),
    ],
)
async def test_fault_becomes_the_contracts_error_and_passes(rig, monkeypatch, fault, error, maybe_done):
    rig.chat.fail("post", fault)
    with monkeypatch.context() as patch, pytest.raises(error) as raised:
        if fault == "hang":
            patch.setattr(api, "TIMEOUT", 0.5)
        await rig.post()
    assert getattr(raised.value, "maybe_done", False) == maybe_done
    assert rig.chat.calls["post"] == 1
    await rig.post()


@pytest.mark.parametrize("code_209", [False, True])
async def test_person_who_blocked_the_bot_is_unreachable(rig, code_209):
    await rig.post()
    rig.chat.block(ANA, code_209=code_209)
    with pytest.raises(Unreachable, match="blocked"):
        await rig.post()
    with pytest.raises(Gone):
        await rig.teams.update(rig.ref, CLOSED)


async def test_message_is_gone_only_after_three_misses(rig):
    await rig.post()
    for error in (Outage, Outage, Gone):
        with pytest.raises(error):
            await rig.teams.update(rig.ref._replace(id="1"), CLOSED)


async def test_indentation_is_kept_and_a_tab_is_marked(rig):
    card = await rig.post(View("Code", [Field("File", "if a:\n    b  = 1\n\t\tc\td", boxed=True)]))
    assert card.text == "Code\nFile\nif a:\n    b  = 1\n⇥   ⇥   c⇥   d"


HOSTILE = [
    *("**b**", "_i_", "[a](https://example.org)", "[r]: https://example.org", "<at>Ana</at>", "&amp;", "`c`"),
    *(
        "{{DATE(2017-02-14T06:00:00Z, SHORT)}}",
        "- ",
        "1. ",
        "# ",
        "\\*",
        "\n",
        " ",
        "   ",
        '"',
        "😀",
        "é",
        "x",
    ),
]
words = st.lists(st.sampled_from(HOSTILE), min_size=1, max_size=6).map("".join)
texts = words | st.builds(str.__mul__, words, st.integers(1, 60))
plain_buttons = st.builds(
    Button, words, st.builds(Action, st.just("v"), arg=st.sampled_from(["", '"' * 700]))
)
inputs = st.builds(
    Input,
    st.just("name"),
    words,
    st.sampled_from(["line", "text", "choice", "choices"]),
    options=st.dictionaries(st.sampled_from("abcdef"), words, min_size=1),
    required=st.booleans(),
    error=st.just("") | words,
)
buttons = plain_buttons | st.builds(Button, words, st.just(REPLY), st.just("danger"))
blocks = st.one_of(
    st.builds(Heading, texts),
    st.builds(Field, words, texts, st.booleans(), st.booleans()),
    st.builds(
        Note, st.tuples(texts, st.builds(Moment, st.just(0), words)), st.sampled_from(["plain", "bad"])
    ),
    st.builds(Buttons, st.lists(buttons, min_size=1, max_size=6)),
)


def literal_text(block):
    match block:
        case Field():
            return [block.label, block.value]
        case Note():
            return [block.parts[0] + block.parts[1].text]
        case Heading():
            return [block.text]
    return [button.label for button in block.buttons]


def wire_size(view):
    return len(api.encode(draw.message(view, reply=True)).decode().encode("utf-16-le"))


async def test_any_view_that_fits_is_accepted_and_reads_back_literally(rig):
    loop = asyncio.get_running_loop()

    @settings(max_examples=60, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
    @given(words, st.lists(blocks, max_size=12))
    def check(title, drawn):
        while sum(map(rig.teams.weigh, drawn)) > 1:
            drawn.pop()
        screen = asyncio.run_coroutine_threadsafe(rig.post(View(title, drawn)), loop).result()
        # A label that would turn into emphasis has wide underscores.
        shown = "\n".join((screen.text, *screen.buttons)).replace("＿", "_")
        assert screen.text.startswith(title)
        assert all(text in shown for block in drawn for text in literal_text(block))
        assert not screen.markup

    await asyncio.to_thread(check)
    assert not rig.chat.rejected


@settings(max_examples=200, derandomize=True, deadline=None, suppress_health_check=list(HealthCheck))
@given(blocks | inputs | st.builds(Field, st.just(""), st.just("\t" * 500), st.booleans(), st.booleans()))
def test_weight_is_an_upper_bound(block):
    submit = Button("Send", REPLY)
    added = wire_size(View("T", [block], submit=submit)) - wire_size(View("T", [], submit=submit))
    assert added <= draw.weigh(block) * 40_000


@pytest.mark.parametrize("character", ["*", "[U+202E]", "😀"])
def test_full_card_with_the_worst_title_stays_near_70_kb(character):
    block = Field("Body", "*" * 20, boxed=True)
    view = View(character * 200, [block] * int(1 / draw.weigh(block)))
    assert wire_size(view) < 71_000


def test_package_holds_the_filled_in_manifest_and_both_icons():
    folder = Path(__file__).parents[2] / "manifests" / "teams"
    archive = zipfile.ZipFile(io.BytesIO(package("an-id", folder, "https://sayso.example.com")))
    manifest = json.loads(archive.read("manifest.json"))
    assert sorted(archive.namelist()) == ["color.png", "manifest.json", "outline.png"]
    assert manifest["id"] == manifest["bots"][0]["botId"] == manifest["webApplicationInfo"]["id"] == "an-id"
    assert manifest["developer"]["websiteUrl"] == "https://sayso.example.com"
