"""When a request goes ahead because nobody answered."""

import pytest

from office import ANA, CY, HOUR, Office
from sayso_core.views.listing import Row, line

PROCEED = ('on_timeout = "proceed"', 'expires_in = "1h"')


def outcome(office, *asked):
    office.delivering = True
    office.wait(HOUR)
    return [one.fate for one in asked]


def test_it_goes_ahead_and_says_unreviewed():
    office = Office(*PROCEED)
    asked = office.ask()
    assert "Goes ahead unreviewed" in asked.card() and outcome(office, asked) == ["approved"]
    assert (asked.decision.by, asked.decision.reviewer) == ("timeout", None)
    assert "unreviewed" in asked.events("decided")[0]["reason"]


@pytest.mark.parametrize(
    "options", [{"expires_in": "59m"}, {"gives_up_after": "59m"}, {"reviewers": [CY]}, {"target": "Visa"}]
)
def test_the_agent_cannot_bring_it_about(options):
    office = Office(*PROCEED)
    office.ask(target="Visa").decline()
    asked = office.ask(**options)
    assert "Goes ahead" not in asked.card(asked.fate[0]) and outcome(office, asked) == ["expired"]


def test_a_decline_of_the_same_action_while_it_waits_stops_it():
    office = Office(*PROCEED)
    asked = office.ask(target="Visa")
    office.ask(target="Visa").decline()
    assert outcome(office, asked) == ["expired"]


def test_an_edit_or_a_missing_file_stops_it():
    office = Office(*PROCEED)
    edited, with_file = office.ask({"n": 1}, editable=["n"]), office.ask(attachments=[("a.pdf", b"%PDF")])
    edited.edit(n=2)
    assert outcome(office, edited, with_file) == ["expired"] * 2


def test_it_counts_towards_the_daily_total():
    tiers = 'tiers = [{ field = "amount", below = 50, decide = "approve" }, { decide = "ask" }]'
    office = Office(*PROCEED, "daily_total = 200", tiers)
    asked = [office.ask({"amount": amount, "order": n}) for n, amount in enumerate((25_000, 90, 90, 90))]
    assert "Goes ahead" not in asked[0].card()
    fates = outcome(office, *asked)
    assert fates[0] == "expired" and sorted(fates[1:]) == ["approved", "approved", "expired"]
    assert office.fate({"amount": 21}) == [ANA] and office.fate({"amount": 20}) == "approved"


def test_a_daily_total_needs_something_to_add_up():
    with pytest.raises(ValueError, match="counts towards daily_total"):
        Office(*PROCEED, "daily_total = 200")


def test_nobody_could_object_without_a_card_for_half_the_time():
    office = Office(*PROCEED)
    office.delivering = False
    unseen = office.ask()
    office.wait(HOUR)
    assert "No card was shown" in unseen.decision.reason
    late = office.ask()
    office.wait(HOUR / 2 + 1)
    assert outcome(office, late) == ["expired"]


def test_nobody_could_object_while_no_bot_ran():
    office = Office(*PROCEED)
    asked = office.ask()
    office.deliver()
    office.now += 2 * HOUR
    assert outcome(office, asked) == ["expired"]


def test_a_replaced_requests_card_does_not_let_the_new_one_go_ahead():
    office = Office(*PROCEED)
    first = office.ask(key="k")
    office.deliver()
    first.cancel()
    assert outcome(office, office.ask(key="k", replace=True)) == ["expired"]


def test_a_batchs_message_gives_time_to_object_and_the_waiting_message_does_not():
    office = Office(*PROCEED, pacing=True)
    items, singles = office.batch(["a", "b"]), [office.ask({"n": n}) for n in range(4)]
    assert outcome(office, *items, *singles) == ["approved"] * 4 + ["expired"] * 2


def test_lists_and_cards_say_that_it_goes_ahead_only_where_it_will():
    office = Office(*PROCEED, pacing=True)
    asked = [office.ask({"n": n}) for n in range(6)]
    opened_early, opened_late = asked[3:5]

    def warned():
        return ["goes ahead" in str(line(Row(one.request), office.reader(ANA))) for one in asked]

    assert warned() == [True] * 3 + [False] * 3
    office.review(opened_early.id)
    office.wait(HOUR / 2 + 1)
    office.review(opened_late.id)
    assert warned() == ["Goes ahead" in one.card() for one in asked] == [True] * 4 + [False] * 2
    assert outcome(office, *asked) == ["approved"] * 4 + ["expired"] * 2
