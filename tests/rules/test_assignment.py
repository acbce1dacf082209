"""Who holds a request after a deadline, an edit, a loop of deputies or a change of address."""

from office import ANA, BEN, CY, DAY, DEE, HOUR, TIERS, Office
from sayso import Run

NOBODY = "nobody@example.com"


def test_the_requests_deputy_comes_before_the_persons_own():
    office = Office()
    office.away(ANA, 7, deputy=BEN)
    assert office.fate(deputy=CY) == [CY] and office.told(BEN) == []


def test_a_loop_of_deputies_ends_and_names_everyone_who_is_away():
    office = Office()
    office.setup.contact = DEE
    for email, deputy in ((ANA, BEN), (BEN, CY), (CY, ANA)):
        office.away(email, 7, deputy)
    asked = office.ask()
    assert asked.fate == "undeliverable" and office.told(DEE) == ["undeliverable"]
    assert f"{ANA} is away; {BEN} is away; {CY} is away" in asked.decision.reason


def test_one_unreachable_reviewer_of_two_does_not_end_it():
    office = Office()
    asked = office.ask(reviewers=[NOBODY, ANA])
    office.deliver()
    asked.approve(ANA)
    assert asked.fate == "approved"


def test_a_deputy_is_neither_a_second_vote_nor_the_agents_pick_nor_the_author():
    absent = f'reviewers = ["{NOBODY}"]'
    office = Office(
        *(f'reviewers = ["{BEN}", "{NOBODY}"]', "quorum = 2", f'deputy = "{BEN}"'),
        *("[gates.own]", absent, f'deputy = "{ANA}"', "self_approval = false"),
        *("[gates.covered]", absent, f'deputy = "{DEE}"'),
    )
    asked = [office.ask(gate=gate, deputy=CY) for gate in ("g", "own", "covered")]
    assert office.told(CY) == [] and [one.fate for one in asked] == ["undeliverable", "undeliverable", [DEE]]


def test_escalate_goes_to_the_deputy_once_and_then_halts():
    office = Office()
    asked, alone = (office.ask(n, expires_in="1h", on_timeout="escalate", deputy=n) for n in (BEN, None))
    office.wait(HOUR)
    assert alone.fate == "expired" and "no longer yours" in asked.approve(ANA)
    assert f"acting for {ANA}: {ANA} did not answer in time" in asked.card(BEN)
    assert f"Handed to {BEN}" in asked.card(ANA) and "[Approve]" not in asked.card(ANA)
    office.wait(HOUR - 1)
    assert asked.fate == [BEN] and office.told(BEN) == [asked.id, "reminder"]
    office.wait(1)
    assert asked.fate == "expired"


def test_a_request_without_a_deadline_waits():
    office = Office()
    asked = office.ask(expires_in=None)
    office.wait(400 * DAY)
    assert asked.fate == [ANA] and "No deadline" in asked.card() and not office.listed("due:clock")


def test_an_edit_into_the_automatic_tier_still_needs_a_yes():
    asked = Office(TIERS).ask({"amount": 150}, editable=["amount"])
    asked.edit(amount=20)
    assert asked.fate == [ANA] and "amount: 20" in asked.card() and "[Approve]" in asked.card()


def test_someone_away_whose_vote_lapses_in_an_edit_is_covered():
    office = Office()
    asked = office.ask({"n": 1}, reviewers=[ANA, BEN], quorum=2, editable=["n"], expires_in=None)
    asked.approve(ANA)
    office.away(ANA, 7, deputy=CY)
    asked.edit(BEN, n=2)
    assert office.told(CY) == [asked.id] and f"acting for {ANA}" in asked.card(CY)


def test_someone_away_whose_vote_lapses_under_new_rules_is_covered():
    reviewers = f'reviewers = ["{ANA}", "{BEN}"]'
    office = Office(reviewers, "quorum = 2", f'deputy = "{CY}"')
    asked = office.ask()
    asked.approve(ANA)
    office.away(ANA, 7)
    office.rules(reviewers, f'deputy = "{CY}"')
    office.wait()
    assert sorted(asked.fate) == [BEN, CY]


def test_an_edit_that_needs_more_reviewers_than_are_left_ends_the_request():
    tiers = 'tiers = [{ field = "n", up_to = 200 }, { field = "n", up_to = 900, quorum = 2 }]'
    office = Office(f'reviewers = ["{ANA}", "{NOBODY}"]', tiers)
    asked = office.ask({"n": 120}, editable=["n"], expires_in=None)
    office.deliver()
    asked.edit(n=500)
    office.deliver()
    assert asked.fate == "undeliverable"


def test_open_requests_follow_a_changed_address_and_keep_their_cards():
    office, new = Office(), "ana.silva@example.com"
    asked, (item,) = office.ask(), office.batch(["a"])
    office.deliver()
    office.join(new, user=ANA)
    office.wait()
    assert asked.fate == item.fate == [new] and asked.id not in office.told(new)
    assert sum(section.size for section in office.queue(new)) == 2 and not office.queue(ANA)
    asked.approve(new)
    office.deliver()
    assert asked.decision.reviewer == new and (new, asked.id) in office.redraws


def test_someone_away_is_covered_by_their_deputy():
    office = Office()
    office.away(ANA, 7, deputy=BEN)
    asked = office.ask()
    assert (office.told(ANA), office.told(BEN)) == ([], [asked.id])
    assert f"acting for {ANA}: {ANA} is away" in asked.card(BEN)
    asked.approve(BEN)
    assert (asked.decision.reviewer, asked.decision.votes[0].acting_for) == (BEN, ANA)
    assert [(event["reviewer"], event["acting_for"]) for event in asked.events("voted")] == [(BEN, ANA)]
    assert f"Approved by {BEN} for {ANA}" in asked.card(BEN)


def test_going_away_moves_what_is_open_and_its_first_card_still_closes():
    office = Office()
    asked = office.ask()
    office.deliver()
    office.away(ANA, 7, deputy=BEN)
    office.redraws.clear()
    asked.decline(by=BEN)
    assert office.told(BEN) == [asked.id] and (ANA, asked.id) in office.redraws
    assert "Declined" in asked.card(ANA) and "[" not in asked.card(ANA)


def test_a_run_on_a_case_belongs_to_the_previous_runs_author():
    office = Office()
    office.ask(author=BEN, run=Run("1", case="ticket-881"))
    assert office.fate("Follow up", default_author=None, run=Run("2", case="ticket-881")) == [BEN]
    assert office.fate("Unowned", default_author=None, run=Run("3", case="other")) == "refused"
