"""Asking a group: who is asked, who may answer, and what follows a change of its members."""

from collections import Counter
from functools import partial

import pytest

from office import ANA, BEN, CY, DEE, EVE, HOUR, MINUTE, Office, text_of
from sayso.testing import FakeSayso
from sayso_core.people.groups import Group
from sayso_core.people.identity import learn, set_removed
from sayso_core.people.membership import note_lookups, set_members, source_failed
from sayso_core.people.person import Account


def group(name, *members, more=""):
    return f"[groups.{name}]\nmembers = {list(members)}\n{more}"


FINANCE = ('reviewers = ["@finance"]', group("finance", BEN, CY, DEE))


def fill(office, *members, name="@finance", left_out=None):
    office.act(lambda change: set_members(change, change.get(Group, name), members, left_out or {}, "test"))


def test_one_member_is_asked_and_told_why():
    office = Office(*FINANCE)
    asked = office.ask()
    office.deliver()
    assert asked.fate == [BEN] and len(office.posts) == 1 and "your turn in @finance" in asked.card(BEN)
    asked.approve()
    assert asked.decision.votes[0].acting_for == "@finance" and office.listed(f"decided-for:{ANA}")


def test_the_member_with_the_fewest_open_requests_is_asked_and_equals_take_turns():
    office = Office(*FINANCE, "[gates.own]")
    for n in range(2):
        office.ask({"n": n}, gate="own", author=BEN)
    assert [office.fate({"n": n})[0] for n in range(6)] == [CY, DEE, CY, DEE, BEN, CY]
    office = Office(*FINANCE)
    turns = Counter()
    for n in range(30):
        asked = office.ask({"n": n})
        turns.update(asked.fate)
        asked.approve()
    assert set(turns.values()) == {10}


def test_a_large_group_is_loaded_evenly_too():
    office, members = Office(), [f"p{n}@example.com" for n in range(60)]
    for email in members:
        office.join(email)
    office.rules(group("all", *members))
    asked = Counter(office.fate({"n": n}, gate="g", reviewers=["@all"])[0] for n in range(70))
    assert set(asked) == set(members) and max(asked.values()) == 2


def test_a_batch_goes_to_one_member():
    office = Office(*FINANCE)
    assert {item.fate[0] for item in office.batch([{"n": n} for n in range(9)])} == {BEN}


def test_another_member_is_asked_as_well_after_a_while_or_sooner_if_the_deadline_needs_it():
    office = Office(*FINANCE)
    slow, quick = office.ask("a"), office.ask("b", expires_in="10m")
    office.wait(5 * MINUTE)
    assert (len(slow.fate), len(quick.fate)) == (1, 2)
    office.wait(25 * MINUTE)
    first, second = slow.fate
    assert f"since {first} has not answered" in slow.card(second)
    office.wait(10 * HOUR)
    assert sorted(slow.fate) == [BEN, CY, DEE] and slow.approve(second) is None


def test_any_member_may_answer_from_the_groups_queue_and_nobody_else():
    office = Office(*FINANCE)
    asked = office.ask(title="Secret")
    assert "Secret" not in text_of(office.review("@finance", by=EVE)) and "not yours" in asked.approve(EVE)
    screen = office.review("@finance", by=DEE)
    assert f"It is with {BEN}" in text_of(screen) and office.told(DEE) == [] and not office.queue(DEE)
    office.press(screen, "Approve", by=DEE)
    assert asked.decision.reviewer == DEE


def test_two_groups_with_a_quorum_need_one_from_each():
    office = Office(
        'reviewers = ["@finance", "@legal"]', "quorum = 2", group("finance", BEN, CY), group("legal", DEE)
    )
    asked = office.ask()
    asked.approve(BEN)
    assert asked.approve(CY) and asked.fate == [DEE]
    asked.approve(DEE)
    assert asked.fate == "approved"


def test_neither_an_agent_nor_a_hand_over_fills_both_groups_seats_from_one():
    groups = (group("finance", BEN, CY), group("legal", DEE, EVE))
    office = Office('reviewers = ["@finance", "@legal"]', "quorum = 2", *groups)
    assert office.fate("a", reviewers=[BEN, CY]) == office.fate("b", reviewers=["@finance"]) == "refused"
    asked = office.ask()
    assert "do not let" in asked.pass_to(CY, by=DEE) and "do not let" in asked.pass_to("@finance", by=DEE)
    assert asked.pass_to(EVE, by=DEE) is None


def test_a_member_who_has_looked_at_one_seat_and_is_asked_for_the_other_blocks_neither():
    office = Office("quorum = 2", *FINANCE)
    asked = office.ask()
    office.review("@finance", by=DEE)
    office.away(CY, 30)
    asked.approve(DEE)
    assert asked.fate == [BEN]


def test_a_member_who_is_listed_under_another_address_gets_no_more_than_their_share():
    office = Office('reviewers = ["@finance"]', group("finance", "b@example.com", CY))
    office.act(partial(learn, account=Account("chat", BEN, BEN, BEN, aliases=("b@example.com",))))
    office.act(lambda change: note_lookups(change, change.get(Group, "@finance"), ["b@example.com"], {}))
    assert Counter(office.fate({"n": n})[0] for n in range(6)) == {BEN: 3, CY: 3}


def test_the_test_double_has_members_for_any_group_at_any_hour():
    never = 'slack = "finance"\nhours = "Sun 03:00-03:01"'
    fake = FakeSayso(gates=f'[gates.g]\nreviewers = ["@finance"]\nquorum = 2\n[groups.finance]\n{never}')
    fake.approve()
    fake.approve()
    assert len({vote.reviewer for vote in fake.ask("Refund", gate="g").votes}) == 2
    fake.members("@finance")
    assert fake.ask("Another", gate="g").status != "approved" and not fake.reviewer("@legal").reachable


def test_one_group_with_a_quorum_needs_two_members():
    asked = Office("quorum = 2", *FINANCE).ask()
    assert asked.fate == [BEN, CY]
    asked.approve(DEE)
    assert "already answered" in asked.approve(DEE) and asked.decision is None
    asked.approve(BEN)
    assert [vote.reviewer for vote in asked.decision.votes] == [DEE, BEN]


def test_someone_who_is_in_both_groups_counts_once_and_where_they_are_needed():
    lines = ('reviewers = ["@finance", "@legal"]', "quorum = 2", group("legal", BEN))
    asked = Office(*lines, group("finance", BEN, CY)).ask()
    asked.approve(BEN)
    assert asked.approve(BEN) and asked.fate == [CY]
    assert Office(*lines, group("finance", BEN)).fate() == "undeliverable"


def test_the_author_is_neither_asked_nor_heard_where_self_approval_is_off():
    office = Office("self_approval = false", 'reviewers = ["@finance"]', group("finance", ANA, BEN))
    for n in range(3):
        asked = office.ask({"n": n})
        assert asked.fate == [BEN] and "the author" in asked.approve(ANA)


def test_membership_is_checked_at_the_click_and_open_requests_follow_a_change():
    office = Office('reviewers = ["@finance"]', "[groups.finance]")
    fill(office, BEN)
    asked = office.ask()
    office.wait()
    fill(office, CY)
    assert "as a member" in asked.approve(BEN)
    office.wait()
    assert asked.fate == [CY] and office.told(CY) == [asked.id] and asked.approve(BEN)


def test_a_member_to_whom_it_was_passed_loses_it_with_their_membership():
    office = Office('reviewers = ["@finance"]', "[groups.finance]")
    fill(office, BEN, CY)
    asked = office.ask()
    assert "do not let" in asked.pass_to(EVE)
    asked.pass_to(CY)
    fill(office, BEN)
    assert asked.approve(CY)
    office.wait()
    assert asked.fate == [BEN]


def test_a_member_can_pass_it_back_to_the_group_and_anyone_can_pass_to_a_group():
    office = Office(group("finance", BEN, CY))
    asked = office.ask()
    assert "nobody else" in asked.pass_to("@nobody")
    asked.pass_to("@finance")
    assert asked.fate == [BEN] and f"acting for {ANA}" in asked.card(BEN)
    asked.pass_to("@finance")
    assert asked.fate == [CY] and "nobody else" in asked.pass_to("@finance")


def test_members_who_are_away_have_left_or_are_guests_are_not_asked():
    office = Office('reviewers = ["@finance"]', "[groups.finance]")
    fill(
        office,
        "guest@example.com",
        "unknown@example.com",
        BEN,
        CY,
        DEE,
        left_out={"guest@example.com": "is a guest"},
    )
    asked = office.ask()
    office.wait()
    assert asked.fate == [BEN]
    office.away(BEN, 30)
    assert asked.fate == [CY]
    office.act(lambda change: set_removed(change, CY, True))
    assert asked.approve(CY)
    office.wait()
    assert asked.fate == [DEE]


def test_an_empty_group_goes_to_the_deputy_or_tells_the_agent():
    lines = ('reviewers = ["@finance"]', "[groups.finance]")
    assert "@finance has nobody" in Office(*lines).ask().decision.reason
    assert Office('deputy = "@legal"', *lines, group("legal", DEE)).fate() == [DEE]


def test_a_source_that_is_down_is_trusted_for_an_hour():
    office = Office(f'deputy = "{EVE}"', 'reviewers = ["@oncall"]', '[groups.oncall]\npagerduty = "P1"')

    def fail():
        office.act(lambda change: source_failed(change, change.get(Group, "@oncall"), "PagerDuty is down"))
        office.wait()

    asked = office.ask()
    assert asked.fate == ["@oncall"]
    fill(office, BEN, name="@oncall")
    office.wait(59 * MINUTE)
    fail()
    assert asked.fate == office.fate("b") == [BEN]
    office.now += 2 * MINUTE
    assert asked.approve(BEN)
    fail()
    assert asked.fate == [EVE]


def test_a_group_can_be_an_escalations_deputy_and_an_agent_may_name_a_member():
    office = Office(
        'on_timeout = "escalate"', 'expires_in = "1h"', 'deputy = "@legal"', *FINANCE, group("legal", EVE)
    )
    assert office.fate("a", reviewers=[CY]) == [CY] and office.fate("b", reviewers=[ANA]) == "refused"
    asked = office.ask()
    office.wait(HOUR)
    assert asked.fate == [EVE]


def test_a_binding_allows_a_group_only_by_name():
    groups = (group("finance", BEN), group("legal", DEE))
    office = Office(*groups, "[agents.support]", f'people = ["{ANA}", "@finance", "*@other.example"]')
    assert office.fate(reviewers=["@Finance"]) == office.fate(reviewers=[BEN]) == [BEN]
    assert office.fate(reviewers=["@legal"]) == office.fate(reviewers=[DEE]) == "refused"
    assert "no group @sales" in Office(*groups).ask(reviewers=["@sales"]).decision.reason


def test_a_leavers_requests_move_on():
    office = Office()
    asked = office.ask(deputy=BEN)
    office.act(lambda change: set_removed(change, ANA, True))
    office.wait()
    assert asked.fate == [BEN] and "has left" in asked.pass_to(ANA) and office.fate("b") == "undeliverable"


@pytest.mark.parametrize(
    ("lines", "mistake"),
    [
        (['reviewers = ["@finance"]'], r"no \[groups.finance\]"),
        (["[groups.Finance]"], "small letters"),
        ([group("a", BEN, more='slack = "a"')], "only one of"),
        ([group("a", more='hours = "office hours"')], "Mon-Fri 09:00-17:30"),
    ],
)
def test_a_mistake_in_a_group_is_named(lines, mistake):
    with pytest.raises(ValueError, match=mistake):
        Office(*lines)
