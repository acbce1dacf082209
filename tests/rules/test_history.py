"""What a decline, or a run, means for later requests for the same action."""

from decimal import Decimal

import pytest

from office import ANA, BEN, CY, DAY, HOUR, TIERS, Office

AUTOMATIC = 'tiers = [{ decide = "approve" }]'


@pytest.mark.parametrize("target", [None, "Order 1042"])
def test_a_declined_amount_cannot_be_split_into_automatic_ones(target):
    office = Office(TIERS)
    office.ask({"order": 1042, "amount": "120.00"}, target=target, run="a").decline("No proof")
    for run in "abc":
        asked = office.ask({"amount": "40.00", "order": "1042"}, target=target and target.upper(), run=run)
        assert asked.fate == [ANA] and f"Declined before by {ANA}: No proof" in asked.card()
        asked.approve()
    assert office.fate({"order": 1043, "amount": 40}, target=target and "Order 1043") == "approved"
    assert office.fate({"order": 1042, "amount": 40}, target=target, agent="other") == "approved"
    office.wait(DAY)
    assert office.fate({"order": 1042, "amount": 40}, target=target) == "approved"


@pytest.mark.parametrize("again", ["20.0", 20, 20.0, Decimal("2E+1"), " 20.00"])
def test_a_number_is_the_same_however_it_is_spelt(again):
    office = Office(AUTOMATIC)
    office.ask({"fee": Decimal("20.00"), "note": None}, reviewers=[ANA]).decline()
    assert office.fate({"fee": again}) == [ANA] and office.fate({"fee": "20.01"}) == "approved"


def test_rewording_a_description_does_not_get_past_the_stop():
    office = Office()
    for n, words in enumerate(["Never", "I said no"]):
        office.ask({"command": "rm -rf data", "description": f"Tidy {n}"}, run=f"r{n}").decline(words)
    decision = office.ask({"command": "rm  -rf data", "description": "Free space"}, "Other", run="x").decision
    assert decision.status == "refused" and "“Never”" in decision.reason and "“I said no”" in decision.reason
    assert office.fate({"command": "rm -rf cache", "description": "Tidy 0"}) == [ANA]
    office.wait(DAY)
    assert office.fate({"command": "rm -rf data"}) == [ANA]


def test_a_description_that_is_the_whole_payload_is_the_action():
    office = Office()
    for _ in range(2):
        office.ask({"description": "Close the account"}).decline()
    assert office.fate({"description": "Close the account"}) == "refused"
    assert office.fate({"description": "Open an account"}) == [ANA]


def test_the_stop_counts_one_authors_declines_and_shows_nobody_anothers_words():
    office, action = Office(), {"target": "Production database"}
    office.ask({"salary": 98765}, "Set a salary", author=ANA, **action).decline("Ana's words")
    office.ask({"table": "x"}, author=BEN, **action).decline("Ben's words")
    third = office.ask({"table": "y"}, author=CY, **action)
    card = third.card(CY)
    assert third.fate == [CY] and f"Declined before by {BEN}" in card
    assert "words" not in card and "salary" not in card and "98765" not in card


def test_an_approval_ends_the_count():
    office = Office()
    for answer in ("decline", "approve", "decline", "approve", "decline", "decline"):
        asked = office.ask(target="Visa")
        assert asked.fate == [ANA]
        getattr(asked, answer)()
    assert office.fate(target="Visa") == "refused"


def test_declines_within_one_batch_count_as_one():
    office = Office()
    for item in office.batch(["a", "b", "c"], target="Visa"):
        item.decline()
    assert office.fate("d", target="Visa") == [ANA]


def test_the_card_says_what_was_declined_if_it_had_another_title():
    office = Office()
    office.ask(title="Drop the table", target="prod-db").decline()
    assert "What was declined: Drop the table" in office.ask(title="Take a backup", target="prod-db").card()


def test_the_card_and_the_agent_are_told_when_the_same_action_has_just_run():
    office, call = Office(), {"command": "deploy", "description": "Ship it"}
    first, twin = office.ask(call), office.ask(call)
    first.approve()
    assert "already ran" not in office.ask(call).card()
    first.claim()
    again = office.ask(call | {"description": "Try again"})
    assert "The same action already ran" in again.card()
    assert "already ran" not in office.ask({"command": "test"}).card()
    again.decline()
    twin.approve()
    assert all("The same action already ran at 2027-" in one.decision.reason for one in (again, twin))
    office.wait(HOUR)
    assert "already ran" not in office.ask(call).card()


def test_a_revision_shows_the_guidance_and_what_changed():
    office = Office()
    office.ask({"amount": 120, "note": "Sorry\nBye"}, target="Order 1042").decline("Only half")
    card = office.ask({"amount": 60, "note": "Sorry\nRegards"}, target="Order 1042").card()
    for shown in (f"Declined before by {ANA}", "Only half", "amount: was 120, now 60", "added “Regards”"):
        assert shown in card
