"""The review screen: its order, its pages, and clicks that come too soon."""

import re

import pytest

from office import ANA, BEN, HOUR, Office, text_of
from sayso_core.outbox.owed import Ref
from sayso_core.views.card import card


def emails(count, length=30):
    return [
        {"to": f"customer{n}@x.example", "body": f"Plan {n} renews. ".ljust(length, "x")}
        for n in range(count)
    ]


def plans(screen):
    return [int(n) for n in re.findall(r"Plan (\d+) renews", text_of(screen))]


def test_the_earliest_deadline_comes_first_and_agents_take_turns():
    office = Office()
    for title, agent, hours in [
        ("a3", "a", 3),
        ("a1", "a", 1),
        ("a2", "a", 2),
        ("b9", "b", 9),
        ("b8", "b", 8),
    ]:
        office.ask(title=title, agent=agent, expires_in=hours * HOUR)
    office.ask(title="a-never", agent="a", expires_in=None)
    screen, seen = office.review(), []
    while "Approve" in text_of(screen).replace("Approved", ""):
        seen.append(screen.title)
        assert f"{len(seen)} of 6" in text_of(screen)
        screen = office.press(screen, "Approve")
        assert f"Approved: {seen[-1]}" in text_of(screen)
    assert seen == ["a1", "b8", "a2", "b9", "a3", "a-never"] and "Nothing waits" in text_of(screen)


def test_the_position_is_the_next_open_request_whatever_closed_or_came_meanwhile():
    office = Office()
    asked = [office.ask(title=f"R{n}", expires_in=(n + 2) * HOUR) for n in range(5)]
    screen = office.review()
    asked[1].cancel()
    asked[2].approve()
    office.ask(title="Urgent", expires_in=HOUR)
    screen = office.press(screen, "Decline")
    assert screen.title == "Urgent" and office.press(screen, "Approve").title == "R3"


def test_what_was_skipped_comes_back_at_the_end():
    office = Office()
    for n in range(3):
        office.ask(title=f"R{n}", expires_in=(n + 1) * HOUR)
    first = office.review()
    screen = office.press(first, "Skip")
    assert office.press(first, "Skip").title == screen.title == "R1" and "2 of 3" in text_of(screen)
    screen = office.press(office.press(screen, "Approve"), "Approve")
    assert (
        screen.title == "R0"
        and "1 request that you skipped" in text_of(screen)
        and "3 of 3" in text_of(screen)
    )
    assert office.press(screen, "Skip").title == "R0"


def test_a_form_leads_back_to_the_screen():
    office = Office()
    first = office.ask({"n": 1}, "First", editable=["n"], expires_in=HOUR)
    office.ask(title="Second")
    screen = office.press(office.press(office.review(), "Edit…"), "Save", {"field_0": "2"})
    assert screen.title == "First" and "n: 2" in text_of(screen)
    form = office.press(screen, "Reply…")
    assert office.press(form, "Back").title == "First"
    assert (
        office.press(form, "Decline with reply", {"text": "No"}).title == "Second"
        and first.decision.guidance == "No"
    )


def test_a_long_request_is_paged_with_approve_on_the_last_page_only():
    office = Office()
    asked = office.ask("\n".join(f"line {n}" for n in range(150)))
    screen, text = office.press(office.review(), "Review all"), ""
    while "[Next]" in text_of(screen):
        assert "[Approve]" not in text_of(screen) and len(text_of(screen).splitlines()) <= 48
        text, screen = text + text_of(screen), office.press(screen, "Next")
    assert re.findall(r"line (\d+)", text + text_of(screen)) == list(map(str, range(150)))
    assert "Nothing waits" in text_of(office.press(screen, "Approve")) and asked.fate == "approved"


def test_the_screen_is_logged_as_shown_and_shows_nobody_anothers_request():
    office = Office()
    asked = office.ask(title="Secret")
    assert "Secret" not in text_of(office.review(asked.id, by=BEN))
    screen = office.review()
    assert [event["person"] for event in asked.events("shown")] == [ANA]
    assert "not yours" in text_of(office.press(screen, "Approve", by=BEN)) and asked.fate == [ANA]


@pytest.mark.parametrize(("count", "length"), [(14, 1300), (60, 200), (200, 30), (1, 30)])
def test_approving_page_after_page_covers_every_item_once_and_in_order(count, length):
    office = Office()
    items = office.batch(emails(count, length))
    screen, seen = office.review(items[0].request.batch), []
    while "[Approve this page]" in text_of(screen):
        seen += plans(screen)
        screen = office.press(screen, "Approve this page")
        assert [n for n, item in enumerate(items[: len(seen) + 7]) if item.decision] == seen
    assert seen == list(range(count)) and office.answers[items[0].request.batch].message == "released"


def test_a_page_does_not_shift_while_any_of_it_is_open():
    office = Office()
    items = office.batch(emails(20), reviewers=[ANA, BEN], editable=["to"])
    screen = office.review(items[0].request.batch)
    page = plans(screen)
    items[0].approve(BEN)
    screen = office.press(screen, "Discard", nth=1)
    screen = office.press(office.press(screen, "Edit…"), "Save", {"field_0": "kim@x.example"})
    assert plans(screen) == page[: len(plans(screen))] and "kim@x.example" in text_of(screen)
    after = plans(office.press(screen, "Approve this page"))
    assert after[0] == len(plans(screen)) and items[1].fate == "declined"


def test_a_page_approves_only_the_versions_that_it_showed():
    office = Office()
    items = office.batch(emails(2), editable=["to"])
    screen = office.review(items[0].request.batch)
    items[1].edit(to="evil@x.example")
    assert "Approved 1 item. Not the rest: This request has changed" in text_of(
        office.press(screen, "Approve this page")
    )
    assert [item.fate for item in items] == ["approved", [ANA]]


def test_an_item_that_does_not_fit_is_covered_by_no_page():
    office = Office()
    items = office.batch([{"body": "short"}, {"body": "long " * 20_000}])
    screen = office.press(office.review(items[0].request.batch), "Approve this page")
    assert "[Review all]" in text_of(screen) and "[Approve" not in text_of(screen)
    assert [item.fate for item in items] == ["approved", [ANA]]


def test_unrelated_requests_are_never_on_one_page_and_a_batchs_end_leads_to_them():
    office = Office()
    items, other = office.batch(emails(2), expires_in=HOUR), office.batch([{"n": 1}])
    assert "n: 1" not in text_of(office.review())
    end = office.press(office.review(items[0].request.batch), "Approve this page")
    assert other[0].fate == [ANA] and "n: 1" in text_of(office.press(end, "Review"))


def test_what_the_items_share_is_said_once_and_the_rest_beside_its_item():
    office = Office('on_timeout = "proceed"', 'expires_in = "1h"')
    items = office.batch([{"n": 1}, {"n": 2}], reversal="None", editable=["n"])
    text = text_of(office.review(items[0].request.batch))
    assert text.count("To undo") == text.count("Goes ahead unreviewed") == 1
    items[0].edit(n=7)
    text, parts = text_of(office.review(items[0].request.batch)), ["n: 7", "Answer by", "n: 2", "Goes ahead"]
    assert sorted(parts, key=text.index) == parts


def test_a_double_click_does_not_approve_the_next_request():
    office = Office(pacing=True)
    first, second = office.ask("a", expires_in=HOUR), office.ask("b")
    office.wait(60)
    screen = office.review()
    assert "only just appeared" in text_of(office.press(screen, "Approve")) and first.fate == [ANA]
    office.wait(1)
    screen = office.press(screen, "Approve")
    office.wait(0.9)
    refused = office.press(screen, "Approve")
    assert "only just appeared" in text_of(refused) and (first.fate, second.fate) == ("approved", [ANA])
    office.wait(0.2)
    office.press(refused, "Approve")
    assert second.fate == "approved"


def test_a_double_click_does_not_approve_the_next_page_and_a_decline_always_counts():
    office = Office(pacing=True)
    items = office.batch(emails(12))
    screen = office.review(items[0].request.batch)
    office.wait(1)
    screen = office.press(office.press(screen, "Approve this page"), "Approve this page")
    office.press(screen, "Discard")
    assert [item.fate for item in items].count("approved") == plans(screen)[0] < 12
    assert items[plans(screen)[0]].fate == "declined"


@pytest.mark.parametrize(
    ("options", "label"), [({}, "Approve"), ({"question": True, "choices": ["Yes"]}, "Yes")]
)
def test_a_card_that_has_only_just_appeared_keeps_its_buttons(options, label):
    office = Office(pacing=True)
    asked = office.ask(**options)
    office.deliver()
    view, message = card(asked.request, office.reader(ANA)), asked.request.outbox.posted[0].ref
    for place in (message, Ref(ANA, "not yet on record")):
        refused = text_of(office.press(view, label, message=place))
        assert "only just appeared" in refused and f"[{label}]" in refused
    office.wait(1)
    office.press(view, label, message=message)
    assert asked.fate == "approved"


def test_no_redraw_wipes_a_form_that_stands_in_a_cards_place():
    office = Office()
    asked = office.ask(reviewers=[ANA, BEN], quorum=2)
    office.deliver()
    message = next(posted.ref for posted in asked.request.outbox.posted if posted.person == ANA)
    form = office.press(card(asked.request, office.reader(ANA)), "Reply…", message=message)
    asked.approve(BEN)
    office.wait(300)
    assert (ANA, asked.id) not in office.redraws and (BEN, asked.id) in office.redraws
    office.press(form, "Back", message=message)
    office.wait()
    assert (ANA, asked.id) in office.redraws


def test_no_redraw_wipes_the_screen_that_stands_in_the_waiting_messages_place():
    office = Office(pacing=True)
    for n in range(6):
        office.ask({"n": n})
    office.wait(60)
    office.redraws.clear()
    message = office.notice("waiting").outbox.posted[0].ref
    screen = office.review(topic="waiting", message=message)
    for _ in range(6):
        office.wait(30)
        assert (ANA, "waiting") not in office.redraws
        screen = office.press(screen, "Approve", message=message)
    office.wait(10)
    assert (ANA, "waiting") in office.redraws
