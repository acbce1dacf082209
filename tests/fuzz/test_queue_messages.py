"""Whatever the bot takes off a queue can be stored, drawn, answered and read back."""

import json
from contextlib import suppress
from datetime import UTC, date
from decimal import Decimal

import pytest
from generated import asks, examples, numbers, one, spoilt, texts, typed
from hypothesis import example, given
from hypothesis import strategies as st
from pydantic_core import to_json

from sayso.hidden import read_decision
from sayso.options import draft
from sayso_adapters.slack import draw as slack
from sayso_adapters.teams import api
from sayso_adapters.teams import draw as teams
from sayso_core.change import Change, Setup
from sayso_core.model import LONGEST, explain, seconds
from sayso_core.outbox.platform import Interaction
from sayso_core.people.errors import ClickRefused, FormError
from sayso_core.protocol import messages
from sayso_core.protocol.decision import Decision
from sayso_core.requests.answer import answer, approve, edit
from sayso_core.requests.receive import receive
from sayso_core.requests.request import Request
from sayso_core.stored import encode
from sayso_core.transaction import apply
from sayso_core.views import forms
from sayso_core.views.card import card, page
from sayso_core.views.pages import Reader
from sayso_core.views.review import Turn, review_screen
from sayso_core.views.view import WHOLE_QUEUE, Action
from sayso_sandbox.teams.messages import check_message
from world import ANA

NOW, ID = 1_900_000_000, "0" * 24


def submit(**ask):
    return {"op": "submit", "mid": ID, "seed": ID, "ask": {"title": "Refund", "author": ANA} | ask}


def batch(items, title="Renewals", trigger="all_resolved", count=1):
    listed = [{"seed": f"{seed + 1:024}", "ask": ask} for seed, ask in enumerate(items)]
    plan = {"trigger": trigger, "count": count}
    return {"op": "batch", "mid": ID, "seed": ID, "title": title, "plan": plan, "items": listed}


def parse(message):
    return messages.parse(json.dumps(message).encode())


class Life:
    """The records of one message. Every step writes them as JSON, reads them again and draws them."""

    def __init__(self, message):
        self.stored, self.kinds = {}, {}
        self.step(lambda change: receive(change, "agent", message, NOW))

    def change(self):
        return Change(NOW, Setup(), self.stored.get)

    def step(self, rule):
        change = self.change()
        apply(change, rule)
        to_json(change.events)
        for name, record in change.written.items():
            self.stored[name], self.kinds[name] = encode(record), type(record)
            assert type(record).decode(self.stored[name]) == record
        for told in change.answers.values():
            if isinstance(told, Decision) and not told.error:
                read_decision(Decision.model_validate_json(to_json(told, exclude_none=True)))
        for record in change.written.values():
            if isinstance(record, Request):
                for email in record.readers()[:1]:
                    self.draw(record, email)

    def draw(self, record, email):
        for platform in (slack, teams):
            reader = Reader(email, UTC, NOW, platform.weigh)
            views = [card(record, reader), page(record, reader, 10**6), forms.edit_form(record, reader)]
            event = Interaction("chat", email, Action("show"))
            turn = Turn(event, reader, record.batch or WHOLE_QUEUE, 1, at=record.id)
            views.append(review_screen(self.change(), turn, []))
            for view in views:
                drawn = platform.message(view)
                if platform is teams:
                    check_message(drawn, len(api.encode(drawn)))
                else:
                    assert len(drawn["blocks"]) <= 50
                    assert len(json.dumps(drawn["blocks"], ensure_ascii=False).encode()) < 13_000

    def requests(self, change=None):
        ids = [name.partition(":")[2] for name, kind in self.kinds.items() if kind is Request]
        return (change or self.change()).all(Request, ids)

    def edit(self, text):
        def rule(change):
            for request in self.requests(change):
                for email in request.holders()[:1]:
                    with suppress(FormError, ClickRefused):
                        values = forms.read_edits(request, {"field_0": text})
                        edit(change, request, email, request.revision, values)

        self.step(rule)

    def agree(self):
        def rule(change):
            for request in self.requests(change):
                for email in request.holders():
                    who = change, request, email, request.revision
                    if not request.verdict:
                        answer(*who, "0") if request.ask.question else approve(*who)

        self.step(rule)


submits = asks.map(lambda ask: submit(**ask))
batches = st.builds(batch, st.lists(asks, min_size=1, max_size=2), texts, one("threshold", "all_resolved"))
others = st.fixed_dictionaries(
    {"op": one("cancel", "claim", "lookup", "pending"), "mid": st.just(ID)},
    optional={"id": st.just(ID), "after": numbers},
)


@examples(150)
@given(submits | spoilt(submits | batches | others), typed)
@example(submit(payload={"k" * 299: ["a"]}, editable=["k" * 299]), "two words")
def test_message_is_refused_with_a_reason_or_lives_to_its_decision(message, edit):
    try:
        parsed = parse(message)
    except ValueError as error:
        assert 0 < len(explain(error)) < 5000
        assert isinstance(messages.salvage(json.dumps(message).encode()), dict)
        return
    if isinstance(parsed, messages.Command):
        life = Life(parsed)
        life.edit(edit)
        life.agree()
        assert all(request.verdict for request in life.requests())


@pytest.mark.parametrize(
    ("ask", "named"),
    [
        ({"question": True, "choices": [1, float("inf")]}, "choices"),
        ({"payload": {"a": 1}, "editable": {"a": [1, float("nan")]}}, "choices"),
        ({"author": "İ" * 200 + "@example.com"}, "author"),
        ({"quorum": 10**4000}, "quorum"),
        ({"payload": {"a": ["x"]}, "types": {"a[0]": "decimal"}}, "types"),
        ({"payload": "words", "types": {"": "date"}}, "types"),
        ({"payload": {"a": 1}, "types": {"b": "decimal"}}, "types"),
        ({"payload": {"a": "1"}, "types": {"a": "decimal"}, "editable": {"a": ["1", "all"]}}, "editable"),
        ({"payload": {"a": ["x", "2030-01-31"]}, "types": {"a[1]": "date"}, "editable": ["a"]}, "editable"),
        ({"editable": ["x" * 100_000]}, "editable"),
    ],
)
def test_ask_that_could_not_be_stored_or_read_back_is_refused_briefly(ask, named):
    with pytest.raises(ValueError, match=named) as raised:
        parse(submit(**ask))
    assert len(explain(raised.value)) < 500


def test_typed_values_in_a_list_and_typed_choices_still_pass():
    payload = {"days": [date(2030, 1, 31)], "amount": Decimal("1.50")}
    message = draft("Refund", payload, {"editable": {"amount": ["1.50", "2.00"]}}, ANA).message
    life = Life(messages.parse(message.encode()))
    life.edit("1")
    life.agree()
    assert life.requests()[0].ask.payload == {"days": ["2030-01-31"], "amount": "2.00"}


def test_message_of_very_many_values_is_refused_unread_but_its_sender_is_told():
    raw = json.dumps(batch([{"title": "Refund", "payload": {"a": [[]] * 50_000}}] * 10)).encode()
    with pytest.raises(ValueError, match="250,000 values"):
        messages.parse(raw)
    found = messages.salvage(raw)
    assert found["seed"] == ID
    assert len(found["items"]) < 10


def test_punctuation_in_text_and_the_fullest_payload_are_within_the_limit_of_values():
    text = {"title": "Refund", "payload": '[{,"\\' * 30_000}
    assert len(parse(batch([text] * 10)).items) == 10
    assert parse(submit(payload={"a": [0] * 131_000})).ask.payload


def test_thousands_of_mistakes_are_counted_and_not_read():
    with pytest.raises(ValueError, match="types") as raised:
        parse(submit(types=dict.fromkeys(map(str, range(6000)), 1)))
    assert "over 5,000 values" in explain(raised.value)


def test_labels_of_typed_values_cannot_be_many_times_the_payload():
    with pytest.raises(ValueError, match="shorten the keys"):
        draft("Refund", {"k" * 280: [Decimal(1)] * 5000}, {}, ANA)


@examples(200)
@given(st.text("0123456789.smhdw -+e²٣\n", max_size=12) | st.text() | st.floats() | st.integers() | numbers)
def test_duration_is_within_its_range_or_refused(value):
    try:
        found = seconds(value)
    except ValueError as error:
        assert "30m" in str(error)
    else:
        assert 0 < found <= LONGEST
        assert seconds(found) == found
