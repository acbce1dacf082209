"""What a change of the gates file does to open requests, and what the log says of it."""

from office import ANA, BEN, CY, DEE, EVE, HOUR, TIERS, Office


def reviewers(*emails):
    return f"reviewers = {list(emails)}"


def test_each_change_is_logged_with_its_text_and_each_decision_names_its_rules_and_terms():
    office = Office(TIERS)
    office.rules(TIERS)
    automatic, asked = office.ask({"amount": 1}), office.ask({"amount": 900})
    office.rules(TIERS, 'valid_for = "1h"')
    asked.approve()
    first, second = (event for event in office.events if event["event"] == "rules_changed")
    assert second["replaces"] == first["rules"] and 'valid_for = "1h"' in second["files"]["sayso.toml"]
    assert automatic.events("decided")[0]["rules"] == first["rules"]
    [decided] = asked.events("decided")
    assert decided["rules"] == second["rules"]
    assert (decided["terms"]["reviewers"], decided["terms"]["valid_for"]) == ([BEN], HOUR)


def test_someone_who_is_no_longer_named_cannot_approve_even_before_the_request_has_moved():
    office = Office(reviewers(BEN))
    asked = office.ask()
    office.rules(reviewers(CY))
    assert "no longer yours" in asked.approve(BEN) and asked.fate == [CY]


def test_open_requests_go_to_those_who_are_named_now():
    office = Office(reviewers(BEN, CY))
    asked = office.ask()
    deadline = asked.request.deadline
    office.rules(reviewers(CY, DEE), 'expires_in = "1m"')
    office.wait(0)
    assert asked.fate == [CY, DEE] and asked.request.deadline == deadline
    assert "after a change of the rules" in asked.card(BEN)


def test_the_vote_of_someone_who_is_no_longer_named_lapses():
    office = Office(reviewers(BEN, CY, DEE), "quorum = 3")
    asked = office.ask()
    asked.approve(BEN)
    asked.approve(CY)
    office.rules(reviewers(CY, DEE, EVE), "quorum = 3")
    asked.approve(DEE)
    assert asked.fate == [EVE]


def test_a_lower_quorum_approves_nothing_by_itself():
    office = Office(reviewers(BEN, CY), "quorum = 2")
    asked = office.ask()
    asked.approve(BEN)
    office.rules(reviewers(BEN))
    office.wait(0)
    assert asked.fate == [BEN]


def test_a_deputy_keeps_a_request_only_while_the_rules_allow_them():
    office = Office(reviewers(BEN), f'deputies = ["{DEE}"]')
    asked = office.ask()
    asked.pass_to(DEE)
    office.rules(reviewers(BEN, CY), f'deputies = ["{DEE}"]')
    office.wait(0)
    assert asked.fate == [DEE, CY]
    office.rules(reviewers(BEN, CY))
    assert "no longer yours" in asked.approve(DEE) and sorted(asked.fate) == [BEN, CY]


def test_the_author_loses_a_request_when_self_approval_is_turned_off():
    office = Office("")
    asked = office.ask(reviewers=[ANA, BEN])
    office.rules("self_approval = false")
    assert asked.approve(ANA) and asked.fate == [BEN]


def test_what_the_rules_now_refuse_is_refused():
    office = Office(TIERS)
    asked = office.ask({"amount": 4000})
    office.rules('tiers = [{ decide = "refuse" }]')
    assert "was refused" in asked.approve() and "rules have changed" in asked.decision.reason


def test_laxer_rules_approve_nothing_that_is_open():
    office = Office(TIERS, 'expires_in = "1h"')
    tiered, silent = office.ask({"amount": 60}), office.ask({"amount": 900})
    office.deliver()
    laxer = 'tiers = [{ field = "amount", below = 100, decide = "approve" }, {}]'
    office.rules(laxer, 'on_timeout = "proceed"', 'expires_in = "1h"')
    office.wait(0)
    office.deliver()
    office.wait(HOUR)
    assert (tiered.fate, silent.fate) == ("expired", "expired")


def test_a_request_from_before_the_first_gate_stays_open():
    office = Office()
    asked = office.ask()
    office.rules(TIERS)
    office.wait(0)
    assert asked.fate == [ANA]
