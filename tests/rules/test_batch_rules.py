"""When a batch releases its agent, and what turning down one item does to the others."""

import pytest

from office import ANA, BEN, CY, HOUR, TIERS, Office, text_of

THREE = [{"n": n} for n in range(3)]


def fates(items):
    return [item.fate for item in items]


@pytest.mark.parametrize(
    ("plan", "needed"), [({}, 3), ({"trigger": "any_approved"}, 1), ({"trigger": "threshold", "count": 2}, 2)]
)
def test_a_trigger_releases_at_its_count_and_the_rest_stay_answerable(plan, needed):
    office = Office()
    items = office.batch(THREE, plan=plan)
    for done, item in enumerate(items):
        assert office.released(item) == (done >= needed)
        item.approve()
    assert office.released(items[0]) and fates(items) == ["approved"] * 3


def test_a_threshold_that_cannot_be_met_releases_when_all_is_answered():
    office = Office()
    (item,) = office.batch(["a"], plan={"trigger": "threshold", "count": 1})
    item.decline()
    assert office.released(item)


def test_a_scheduled_batch_is_released_at_its_time_whatever_was_answered():
    office = Office()
    (item,) = office.batch(["a"], plan={"trigger": "scheduled", "release_at": office.now + HOUR})
    item.approve()
    office.wait(HOUR - 1)
    assert not office.released(item)
    office.wait(1)
    assert office.released(item)


def test_escalate_gives_the_deputy_the_last_word():
    office = Office()
    (item,) = office.batch(["a"], plan={"on_reject": "escalate"}, deputy=BEN)
    item.decline("Wrong price")
    screen = office.review(item.request.batch, by=BEN)
    assert office.told(BEN) == [item.request.batch]
    assert "Wrong price" in text_of(screen) and "declined it" in text_of(screen)
    office.press(screen, "Approve", by=BEN)
    assert (item.fate, item.decision.reviewer) == ("approved", BEN)


def test_a_second_reviewer_cannot_overrule_a_decline_that_went_to_the_deputy():
    office = Office()
    (item,) = office.batch(["a"], plan={"on_reject": "escalate"}, reviewers=[ANA, BEN], deputy=CY)
    item.decline(by=ANA)
    assert "no longer yours" in item.approve(BEN)
    item.decline(by=CY)
    assert item.fate == "declined" and office.released(item)


def test_each_item_has_its_own_policy_result_and_each_reviewer_sees_only_theirs():
    office = Office(TIERS)
    items = office.batch([{"amount": n} for n in (11, 111, 1111, 11111)])
    for email, amount in ((ANA, 111), (BEN, 1111)):
        screen = office.review(items[0].request.batch, by=email)
        assert [line for line in text_of(screen).splitlines() if "amount:" in line] == [f"amount: {amount}"]
        office.press(screen, "Approve this page", by=email)
    assert [item.decision.by for item in items] == ["policy", "reviewer", "reviewer", "policy"]


def test_a_timeout_is_one_message_for_the_deputy_and_then_one_for_the_author():
    office = Office()
    items = office.batch(THREE, expires_in="1h", remind_after="9h", deputy=BEN, on_timeout="escalate")
    office.wait(3 * HOUR)
    batch = items[0].request.batch
    assert fates(items) == ["expired"] * 3
    assert (office.told(ANA), office.told(BEN)) == ([batch, "expired"], [batch])


def test_a_batch_follows_someone_who_goes_away():
    office = Office()
    items = office.batch(THREE)
    office.away(ANA, 7, deputy=BEN)
    screen = office.review(*office.told(BEN), by=BEN)
    assert f"acting for {ANA}" in text_of(screen)
    office.press(screen, "Approve this page", by=BEN)
    assert fates(items) == ["approved"] * 3


def test_the_warning_that_items_go_ahead_outlasts_the_first_item():
    office = Office('on_timeout = "proceed"', 'expires_in = "1h"')
    first, _ = office.batch(THREE[:2])
    assert "Goes ahead unreviewed" in text_of(office.press(office.review(first.request.batch), "Approve"))


def test_each_item_logs_which_messages_it_was_in():
    office = Office()
    first, _ = office.batch(THREE[:2], expires_in="1h")
    office.wait(HOUR)
    named = [(e["person"], e["kind"], e["notice"]) for e in first.events("folded")]
    assert [kind for _, kind, _ in named] == ["batch", "reminder", "expired"]
    assert [(e["person"], e["kind"], e["notice"]) for e in office.events if e["event"] == "sent"] == named
