"""Which calls the outbox plans when platforms fail, replies are lost and bots die."""

from itertools import pairwise

import pytest

from office import ANA, BEN, CY, HOUR, MINUTE, Office
from sayso_core.outbox.leases import LEASE
from sayso_core.people.person import Person

BOTH = ("chat", "other")


def failing(*faults, **options):
    office = Office(**options)
    office.platforms["chat"].faults += faults
    return office


def quiet(office):
    return not (office.listed("due:outbox") or office.listed("lane:chat"))


def want_both(office, email):
    def choose(change):
        who = change.get(Person, email)
        who.preferences.platforms = list(BOTH)
        change.put(who)

    office.join(email, "other")
    office.act(choose)


def test_an_outage_holds_a_card_with_ever_longer_pauses_and_then_it_comes_once():
    office = failing(*["outage"] * 9)
    asked, tries = office.ask(), []
    while not office.told():
        tries.append(office.now)
        office.wait(min(office.listed("due:outbox").values()) - office.now)
    pauses = [later - earlier for earlier, later in pairwise(tries)]
    assert 0 < pauses[0] < pauses[3] and max(pauses) <= 30
    office.wait(HOUR)
    assert office.told() == [asked.id] and asked.fate == [ANA] and quiet(office)


def test_a_failed_redraw_is_tried_again():
    office = failing(None, "outage")
    asked = office.ask()
    office.deliver()
    asked.approve()
    office.wait(MINUTE)
    assert office.redraws == [(ANA, asked.id)] and quiet(office)


@pytest.mark.parametrize("closes", [False, True])
def test_a_post_whose_reply_was_lost_is_found_again_also_if_the_request_closed_first(closes):
    office = failing("lost_reply")
    asked = office.ask()
    office.deliver()
    if closes:
        asked.cancel()
    office.wait(MINUTE)
    assert office.told() == [asked.id] and office.redraws == [(ANA, asked.id)] and quiet(office)


def test_a_lost_post_is_not_sent_again_while_the_search_for_it_fails():
    office = failing("lost_reply", "outage", "outage")
    asked = office.ask()
    office.wait(MINUTE)
    assert office.told() == [asked.id] and len(asked.events("shown")) == 1


def test_a_lost_post_of_a_batchs_message_is_found_again():
    office = failing("lost_reply")
    first, _ = office.batch(["a", "b"])
    office.wait(MINUTE)
    assert office.told() == [first.request.batch] and quiet(office)


def test_a_rate_limited_card_waits_in_its_lane_and_is_not_polled_for():
    office = failing("rate_limit")
    asked = office.ask()
    office.wait(MINUTE)
    assert office.platforms["chat"].calls == 1 and list(office.listed("lane:chat")) == [asked.request.name]
    office.open_lane()
    assert office.told() == [asked.id] and quiet(office)


@pytest.mark.parametrize("fault", ["rate_limit", "outage"])
def test_a_request_that_closes_before_its_card_went_out_posts_none(fault):
    office = failing(fault)
    asked = office.ask()
    office.deliver()
    asked.cancel()
    office.wait(MINUTE)
    assert office.told() == [] and quiet(office)


@pytest.mark.parametrize("after_calls", [False, True])
def test_what_a_dead_bot_held_is_taken_over_when_its_lease_ends_and_sent_once(after_calls):
    office = Office()
    asked = office.ask()
    office.crash(after_calls)
    office.wait(LEASE - 1)
    assert not asked.events("shown")
    office.wait(1)
    assert office.told() == [asked.id] and len(asked.events("shown")) == 1 and quiet(office)


def test_a_change_during_a_delivery_starts_no_second_one_and_is_drawn_after_it():
    office = Office()
    asked = office.ask(reviewers=[ANA, BEN], quorum=2)
    asked.approve(BEN)
    office.deliver()
    assert office.told() == [asked.id] and office.redraws.count((ANA, asked.id)) == 1 and quiet(office)


def test_a_lease_from_before_the_clock_stepped_back_holds_nothing_up():
    office = Office()
    asked = office.ask()
    office.crash()
    office.now -= HOUR
    asked.pass_to(BEN)
    assert office.told(BEN) == [asked.id]


def test_someone_on_both_platforms_gets_the_first_unless_they_chose_both():
    office = Office(platforms=BOTH)
    office.join(ANA, "other")
    want_both(office, BEN)
    asked = office.ask(reviewers=[ANA, BEN])
    assert (office.told(ANA), office.told(BEN)) == ([asked.id], [asked.id] * 2)
    assert [len(platform.messages) for platform in office.platforms.values()] == [2, 1]
    asked.approve(BEN)
    office.deliver()
    assert len(office.redraws) == 3


def test_an_outage_of_one_platform_holds_no_card_on_the_other():
    office = failing(*["outage"] * 100, platforms=BOTH)
    office.join("fay@example.com", "other")
    want_both(office, BEN)
    asked = office.ask(reviewers=[ANA, BEN, "fay@example.com"])
    assert [office.told(email) for email in (ANA, BEN, "fay@example.com")] == [[], [asked.id], [asked.id]]


def test_someone_who_could_not_be_looked_up_is_not_taken_for_unreachable():
    office = failing("outage", platforms=BOTH)
    asked = office.ask(author="nobody@example.com", deputy=CY)
    office.deliver()
    assert asked.fate == ["nobody@example.com"]
    office.wait(MINUTE)
    assert asked.fate == [CY]


def test_a_card_on_a_platform_that_was_turned_off_is_sent_elsewhere_or_let_go():
    office = Office(platforms=BOTH)
    office.join(ANA, "other")
    kept, closed = office.ask("a"), office.ask("b")
    office.deliver()
    del office.platforms["chat"]
    closed.cancel()
    office.act(lambda change: change.get(type(kept.request), kept.id).update(change))
    office.wait(MINUTE)
    assert office.told() == [kept.id, closed.id, kept.id] and quiet(office)
