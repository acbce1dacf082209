import sys
import unicodedata
from dataclasses import dataclass
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from enum import Enum
from uuid import UUID
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import BaseModel, Field

from sayso import AsyncSayso
from sayso.options import draft
from sayso_core.payload import MAX_DEPTH, restore, rows
from sayso_core.protocol import messages
from sayso_core.protocol.ask import Ask
from sayso_core.snapshot import snapshot
from sayso_core.text import one_line, visible
from world import ANA, BEN


class Speed(Enum):
    EXPRESS = "express"


@dataclass
class Parcel:
    speed: Speed
    due: date


class Order(BaseModel):
    id: UUID
    amount: Decimal
    at: datetime
    parcel: Parcel
    fee: int = Field(exclude=True)


async def test_typed_values_are_shown_exactly_and_come_back_as_themselves(slack_world):
    world = slack_world
    values = {"id": UUID(int=7), "amount": Decimal("0.10"), "at": datetime(2030, 1, 2, 3, 4, tzinfo=UTC)}
    parcel = {"speed": Speed.EXPRESS, "due": date(2030, 5, 6)}
    ticket, card = await world.ask(payload=Order(**values, parcel=Parcel(**parcel), fee=9876))
    for shown in (str(UUID(int=7)), "0.10", "2030-01-02T03:04:00+00:00", "express", "2030-05-06", "9876"):
        assert shown in card.text
    await world.chat.press(card, "Approve")
    assert repr((await ticket.wait()).payload) == repr(values | {"parcel": parcel, "fee": 9876})
    elsewhere = await world.sayso.ticket(ticket.id).wait()
    assert elsewhere.payload == values | {"parcel": parcel | {"speed": "express"}, "fee": 9876}


@pytest.mark.parametrize("edit", [{}, {"at": datetime(2030, 1, 3, 9, tzinfo=UTC)}])
def test_a_time_keeps_its_zone(fake_sayso, edit):
    at = datetime(2030, 1, 2, 9, tzinfo=ZoneInfo("Europe/London"))
    ticket = fake_sayso.submit("Book", {"at": at}, editable=["at"])
    if edit:
        fake_sayso.edit(edit)
    fake_sayso.approve()
    with ticket.claim() as claim:
        assert (claim.payload["at"], claim.payload["at"].tzinfo) == (edit.get("at", at), at.tzinfo)


def test_an_approval_does_not_cover_a_file_that_has_changed_since(fake_sayso, tmp_path):
    (invoice := tmp_path / "invoice.txt").write_text("Pay 10")
    ticket = fake_sayso.submit("Mail it", attachments=[invoice])
    fake_sayso.approve()
    invoice.write_text("Pay 99")
    with pytest.raises(ValueError, match=r"invoice\.txt has changed"), ticket.claim():
        pytest.fail("It was claimed.")
    invoice.write_text("Pay 10")
    with ticket.claim():
        pass


async def test_text_is_a_payload(slack_world):
    ticket, card = await slack_world.ask(payload="Dear Ben,\nit shipped.")
    assert "Dear Ben,\nit shipped." in card.text
    await slack_world.chat.press(card, "Approve")
    assert (await ticket.wait()).payload == "Dear Ben,\nit shipped."


clock_times = st.times() | st.datetimes(timezones=st.sampled_from([None, UTC]))
leaves = st.one_of(
    *(st.none(), st.booleans(), st.integers(), st.floats(), st.text(), st.decimals(), st.uuids()),
    *(st.dates(), clock_times.map(lambda at: at.replace(fold=0)), st.sampled_from(Speed)),
)
names = st.text(max_size=4) | st.sampled_from(["a", "a.a", "a[0]", "text", "password"])
values = st.recursive(leaves, lambda part: st.lists(part) | st.dictionaries(names, part), max_leaves=12)


@given(st.dictionaries(names, values, max_size=5) | st.text())
def test_any_payload_survives_the_wire(payload):
    made = draft("Title", payload, {}, ANA)
    ask = messages.parse(made.message.encode()).ask
    assert repr(restore(ask.payload, ask.types, made.local)) == repr(payload)


def cycle():
    payload = {}
    payload["again"] = [payload]
    return payload


def doubling():
    part = [1]
    for _ in range(30):
        part = [part, part]
    return {"a": part}


MISTAKES = [
    ({"reviewers": []}, "reviewers: this list is empty"),
    ({"reviewers": ANA}, "reviewers: .*list"),
    ({"reviewers": [f"{ANA}, {BEN}"]}, r"reviewers\[0\]: use one email"),
    ({"author": "ana"}, "author: use one email"),
    ({"reviewers": [ANA, ANA.upper()], "quorum": 2}, "quorum"),
    *(
        ({"expires_in": bad}, '^expires_in: use a duration.*"2d"$')
        for bad in ("soon", 0, True, timedelta(-1))
    ),
    ({"valid_for": float("nan")}, "valid_for: use a duration"),
    ({"reviewer": ANA}, "reviewer: unknown name"),
    ({"types": {}}, "types: unknown name"),
    ({"key": ""}, "key: "),
    ({"replace": True}, "replace: pass the key"),
    ({"title": " "}, "title: "),
    ({"title": "a\ud800"}, "title: .*lone surrogate"),
    ({"why": "a\ud800"}, "why: .*lone surrogate"),
    *(
        ({"payload": bad}, "payload: .*lone surrogate")
        for bad in ("\ud800", {"a": ["\ud800"]}, {"\ud800": 1})
    ),
    ({"payload": cycle()}, "contains itself"),
    ({"payload": doubling()}, "256 KiB"),
    ({"payload": {"body": "é" * 140_000}}, "256 KiB"),
    ({"payload": {"n": 10**5000}}, "too many digits"),
    ({"payload": {"n": [10**5000]}}, "too many digits"),
    ({"payload": b"raw"}, "not bytes"),
    ({"payload": [1]}, "not list"),
    ({"payload": {"file": b"raw"}}, "file is a bytes"),
    ({"payload": {"a": {"db": object()}}}, "a.db is a object"),
    ({"payload": {1: "a", "1": "b"}}, "read the same"),
    ({"payload": {"pin": "1234"}, "editable": ["pin"]}, "not a visible value"),
    ({"payload": {"a": [Decimal(1)]}, "editable": ["a"]}, "only a list of text"),
    ({"payload": {"a": [Speed.EXPRESS]}, "editable": ["a"]}, "only a list of text"),
]


@pytest.mark.parametrize(("arguments", "said"), MISTAKES, ids=[said for _, said in MISTAKES])
async def test_a_bad_argument_is_explained_before_anything_connects(arguments, said):
    with pytest.raises((ValueError, TypeError), match=said):
        await AsyncSayso(author=ANA).submit(**{"title": "Refund"} | arguments)


def test_a_bad_url_is_explained_without_being_repeated():
    with pytest.raises(ValueError, match="sayso agent add") as caught:
        AsyncSayso("redis://:hunter2@127.0.0.1")
    assert "hunter2" not in str(caught.value)


# Unicode's Default_Ignorable_Code_Point ranges outside Cf, which unicodedata does not list.
IGNORABLE = [(0x34F, 0x34F), (0x115F, 0x1160), (0x17B4, 0x17B5), (0x180B, 0x180F), (0x2065, 0x2065)]
IGNORABLE += [(0x3164, 0x3164), (0xFE00, 0xFE0F), (0xFFA0, 0xFFA0), (0xFFF0, 0xFFF8), (0xE0000, 0xE0FFF)]


def test_every_unseen_character_is_spelt_out():
    kinds = {"Cf", "Cc", "Cs", "Zl", "Zp"}
    unseen = {code for code in range(sys.maxunicode + 1) if unicodedata.category(chr(code)) in kinds}
    unseen |= {code for first, last in IGNORABLE for code in range(first, last + 1)}
    for code in unseen - {9, 10}:
        assert visible(f"a{chr(code)}b") == f"a[U+{code:04X}]b"
        assert code == 0xFE0F or visible(f"😀{chr(code)}") == f"😀[U+{code:04X}]"


def test_ordinary_text_and_emoji_stay_as_they_are():
    emoji = [
        "👨\u200d👩\u200d👧\u200d👦",
        "❤\ufe0f\u200d🔥",
        "👩🏽\u200d💻",
        "1\ufe0f\u20e3",
        "©\ufe0f",
        "🇸🇪",
    ]
    for text in [*emoji, "Zoë 東京 שלום مرحبا", "a\tb\r\nc\n"]:
        assert visible(text) == text
    assert one_line("a\r\nb") == "a[U+000D][U+000A]b"


@given(st.text(st.sampled_from("😀a∑\u200d\u200c\ufe0f\ufe0e\U000e0041"), max_size=30))
def test_no_run_of_joiners_or_selectors_hides_behind_an_emoji(text):
    shown = visible(text)
    left = shown.replace("😀\ufe0f", "😀").replace("😀\u200d😀", "😀😀").replace("😀\u200d😀", "😀😀")
    assert set(left) <= set("😀a∑[U+]0123456789ABCDEF")
    assert visible(shown) == shown


def test_a_chain_longer_than_any_emoji_shows_its_joiners():
    assert visible("\u200d".join("😀" * 5)).count("[U+200D]") == 1
    assert visible("a\ufe0f\u200d😀") == "a[U+FE0F][U+200D]😀"


def refuses(check):
    try:
        check()
    except ValueError:
        return True
    return False


long_keys = st.builds(
    str.__mul__, st.sampled_from(["k", ".", '\x01"']), st.sampled_from([1, 36, 48, 147, 294, 300])
)


@given(
    st.lists(long_keys | st.none(), max_size=3), st.sampled_from([0, MAX_DEPTH - 3, MAX_DEPTH - 1]), long_keys
)
def test_the_client_the_bot_and_the_card_agree_on_which_places_are_too_deep(steps, depth, key):
    payload = {key: 1}
    for step in [*steps, *["a"] * depth]:
        payload = [payload] if step is None else {step: payload}
    payload = payload if isinstance(payload, dict) else {"a": payload}
    expected = refuses(lambda: list(rows(payload)))
    assert refuses(lambda: snapshot(payload)) == expected
    assert refuses(Ask(title="t", payload=payload).check) == expected
