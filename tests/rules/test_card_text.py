"""What a request is called, and how its text reads."""

from functools import partial

import pytest
from msgspec.structs import replace

from office import ANA, BEN, CY, Office, text_of
from sayso import Run
from sayso_core.people.identity import learn
from sayso_core.people.person import Account, name_of
from sayso_core.views import notices
from sayso_core.views.card import card
from sayso_core.views.headline import LONGEST, headline
from sayso_core.views.links import link_host, run_link
from sayso_core.views.listing import Listing, Row
from sayso_core.views.literal import readable

REFUND = {"note": "Broken", "customer": {"email": "kim@acme.com"}, "amount": 120}


@pytest.mark.parametrize(
    ("payload", "options", "said"),
    [
        ({"description": "Tidy up", "command": "git reset --hard"}, {}, "git reset --hard"),
        ({"command": "ls"}, {"folder": "/srv/prod"}, "ls · in /srv/prod"),
        ({"content": "a\n  b\n", "file_path": "/etc/hosts"}, {}, "/etc/hosts · content: a ↵ b"),
        ({"path": "a.py", "old": "a\nb = 1\nc", "new": "a\nb = 2\nc"}, {}, "a.py · change: b = 1 → b = 2"),
        (REFUND, {}, "amount: 120 · customer.email: kim@acme.com · note: Broken"),
        ({"to": "kim", "amount": 5}, {"target": "kim", "server": "shop"}, "kim · amount: 5 · on shop"),
        ({"password": "hunter2hunter2", "user": "kim"}, {}, "user: kim"),
        ({"command": "psql postgres://kim:hunter2@db/x"}, {}, "psql postgres://kim:[hidden 1]@db/x"),
        ({"items": [{"sku": n} for n in range(99)], "total": 7}, {}, "total: 7 · items[0].sku: 0"),
    ],
)
def test_a_headline_leads_with_the_values_that_say_most(payload, options, said):
    line = headline(Office().ask(payload, "Do", **options).request)
    assert line == f"Do · {said}" or (line.startswith(f"Do · {said}") and "items" in payload)


def test_long_commands_that_differ_at_the_end_have_different_headlines():
    office, where = Office(), "/srv/" + "deep/" * 50
    lines = {
        headline(office.ask({"command": f"cd {where} && make {goal}"}, "T" * 200, folder=where).request)
        for goal in ("test", "deploy")
    }
    assert len(lines) == 2 and max(map(len, lines)) <= LONGEST


def test_the_notification_the_lists_and_the_confirmation_say_the_same():
    office = Office()
    request = office.ask({"command": "make deploy"}, "Bash").request
    listing, reader = Listing([Row(request)], 1), office.reader(ANA)
    assert card(request, reader).summary == "Bash · make deploy"
    for view in (
        notices.digest(listing, Listing(), reader),
        notices.waiting_message(office.queue(), listing, reader, more=False),
        notices.reminder(listing, reader),
        office.press(office.review(), "Approve"),
    ):
        assert "Bash · make deploy" in text_of(view)


def test_values_stay_out_of_an_email_and_of_a_notice_to_someone_unconcerned():
    office = Office()
    listing = Listing([Row(office.ask({"command": "make deploy"}, "Bash", target="shop").request)], 1)
    by_email = notices.digest(listing, Listing(), replace(office.reader(ANA), quotes_payloads=False))
    for view in (by_email, notices.ending("expired", listing, office.reader(CY))):
        assert "Bash · shop" in text_of(view) and "deploy" not in text_of(view)


def test_a_gate_s_title_follows_the_payload_through_an_edit():
    office = Office('title = "Refund {amount} to {customer.email} {{now}}"')
    asked = office.ask(REFUND, "Goodwill", editable=["amount"])
    assert asked.card().startswith("Refund 120 to kim@acme.com {now}\nThe agent calls it: Goodwill")
    asked.edit(amount=80)
    assert headline(asked.request) == "Refund 80 to kim@acme.com {now}"


def test_a_value_in_a_title_stays_text_and_a_secret_stays_hidden():
    office = Office('title = "{a}, {token}, {gone}"')
    asked = office.ask({"a": "{token}\u202e", "token": "abcd1234efgh5678"})
    assert headline(asked.request) == "{token}[U+202E], [hidden], (no gone)"
    assert office.ask(None, "Which account?", question=True).card().startswith("Which account?")


@pytest.mark.parametrize("title", ["{amount", "{}", "{amount:>9}", "{a!r}", " "])
def test_a_title_that_is_no_template_is_refused(title):
    with pytest.raises(ValueError, match=r"\{amount\}"):
        Office(f'title = "{title}"')


def test_the_same_command_in_another_folder_has_not_already_run():
    office = Office()
    first = office.ask({"command": "git reset --hard"}, folder="/tmp/scratch")
    first.approve(), first.claim()
    shown = office.ask({"command": "git reset --hard"}, folder="/srv/prod").card()
    assert "Folder: /srv/prod" in shown and "already ran" not in shown


@pytest.mark.parametrize(
    ("name", "shown"), [("Ben\nOkafor", "Ben[U+000A]Okafor"), ("", BEN), ("ceo@example.com", BEN)]
)
def test_a_card_has_names_and_the_record_keeps_addresses(name, shown):
    office = Office()
    office.act(partial(learn, account=Account("chat", BEN, BEN, BEN, name=name)))
    asked = office.ask(author=BEN)
    asked.decline("No", by=BEN)
    reader = office.reader(BEN)
    text = office.act(
        lambda change: text_of(card(asked.request, replace(reader, name=partial(name_of, change))))
    )
    assert all(f"{lead} {shown}" in text for lead in ("support for", "Declined by", "Reply from"))
    assert asked.decision.reviewer == BEN


@pytest.mark.parametrize(
    "url",
    [
        "https://ci.example.com.evil.example/1",
        "https://evil.example/ci.example.com",
        "https://ci.example.com@evil.example/",
        "https://me@ci.example.com/",
        "https://evil.example\\@ci.example.com/",
        "https://ci.example.com:8443/",
        "https://сi.example.com/",
        "https://ci.example.com/a b",
        "javascript://ci.example.com/%0Aalert(1)",
        "//ci.example.com/",
        "https://ci.example.com:port/",
    ],
)
def test_only_a_listed_host_makes_a_link(url):
    hosts = {link_host("CI.example.com")}
    assert run_link("https://CI.example.com:443/runs/1?a=%20", hosts).text == "Open the run on ci.example.com"
    assert run_link(url, hosts) is None


def test_an_unlisted_url_is_shown_as_text():
    assert "https://ci.example.com/1" in Office().ask(run=Run("r", url="https://ci.example.com/1")).card()


@pytest.mark.parametrize(
    "text",
    [
        "می\u200cخواهم کتاب\u200cها",
        "ه\u200d.ش",
        "ශ්\u200dරී ලංකා",
        "क्\u200dष क्\u200cष",
        "葛\U000e0100城",
        "👩\u200d👩\u200d👧",
        "münchen.de пример.рф отчёт.pdf 请访问acme.com",
    ],
)
def test_correct_spelling_stays_intact(text):
    assert readable(text) == text


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("pay\u200cpal.com", "pay[U+200C]pal.com"),
        ("می\u200c\u200cخواهم", "می[U+200C][U+200C]خواهم"),
        ("ب\u200dب", "ب[U+200D]ب"),
        ("kim@аcme.com.", "kim@аcme.com [mixed scripts: Cyrillic а]."),
        ("https://gοogle.de/x", "https://gοogle.de [mixed scripts: Greek ο]/x"),
        ("асе.com", "асе.com [mixed scripts: Cyrillic асе]"),
        ("[U+202E] ⇥", "[U+005B]U+202E] [U+21E5]"),
    ],
)
def test_what_could_mislead_is_marked(text, shown):
    assert readable(text) == shown
