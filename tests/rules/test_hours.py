"""Working hours: reading them, and what waits for them."""

from collections import Counter
from datetime import UTC, datetime, time
from zoneinfo import ZoneInfo

import pytest

from office import ANA, BEN, CY, DAY, DEE, HOUR, MINUTE, Office
from sayso_core.outbox.notices import just_greeted
from sayso_core.people.digest import send_digest
from sayso_core.people.groups import Group
from sayso_core.people.hours import opening, shifts
from sayso_core.people.membership import set_members
from sayso_core.people.person import person
from sayso_core.requests.pausing import pause, resume
from sayso_core.sweeps import sweep_queue

DAYTIME = "Mon-Fri 09:00-17:30"
TEAM = (
    'reviewers = ["@finance"]',
    "[groups.finance]",
    f'members = ["{BEN}", "{CY}", "{DEE}"]',
    f'hours = "{DAYTIME}"',
)
NEW_YORK = ZoneInfo("America/New_York")


def at(text, zone=UTC):
    return datetime.fromisoformat(text).replace(tzinfo=zone).timestamp()


def office_at(text, *lines, **settings):
    office = Office(*lines, pacing=True)
    office.now = at(text)
    for email, wishes in settings.items():
        prefer(office, f"{email}@example.com", **wishes)
    return office


def prefer(office, email, **wishes):
    def save(change):
        who = person(change, email)
        who.preferences = who.preferences.altered(**wishes)
        change.put(who)
        sweep_queue(change, email)

    office.act(save)
    office.wait()


@pytest.mark.parametrize(
    "text", ["mon - fri 9:00 – 17:30", "Monday to Friday 9am-5:30 p.m.", "Mon,Tue,Wed Thu-Fri 09.00-17h30;"]
)
def test_hours_are_read_as_people_write_them(text):
    assert sorted(shifts(text)) == sorted(shifts(DAYTIME))


@pytest.mark.parametrize(
    "text", ["", "9-5", "Mon-Fri", "Mon-Fri 25:00-26:00", "Funday 09:00-17:00", "T 09:00-10:00", "9:00-9:00"]
)
def test_unclear_hours_are_refused(text):
    with pytest.raises(ValueError, match="Mon-Fri 09:00-17:30"):
        shifts(text)


@pytest.mark.parametrize(
    ("hours", "now", "begins"),
    [
        (DAYTIME, "2027-03-12T17:29", "2027-03-12T17:29"),
        # The clocks go forward on that Sunday, and back on the one in November.
        (DAYTIME, "2027-03-12T17:30", "2027-03-15T09:00"),
        (DAYTIME, "2027-11-06T12:00", "2027-11-08T09:00"),
        ("Sat 22:00-06:00", "2027-03-14T05:59", "2027-03-14T05:59"),
        ("Sat 22:00-06:00", "2027-03-14T06:00", "2027-03-20T22:00"),
        ("Sat 22:00-06:00", "2027-11-07T05:59", "2027-11-07T05:59"),
        ("Fri-Mon 00:00-24:00", "2027-03-16T00:00", "2027-03-19T00:00"),
    ],
)
def test_hours_follow_the_clock_on_the_wall(hours, now, begins):
    assert opening(at(now, NEW_YORK), NEW_YORK, hours) == at(begins, NEW_YORK)


def test_a_weekends_requests_bring_one_message_on_monday_and_their_time_starts_then():
    office = office_at("2027-01-16T00:55", 'expires_in = "4h"', *TEAM)
    asked = [office.ask({"n": n}) for n in range(30)]
    office.wait(at("2027-01-18T08:59") - office.now)
    assert office.posts == [] and office.queue("@finance")[0].size == 30
    office.wait(2 * MINUTE)
    assert sorted(office.posts) == [(email, "waiting") for email in (BEN, CY, DEE)]
    assert Counter(one.fate[0] for one in asked) == {BEN: 10, CY: 10, DEE: 10}
    assert {one.request.deadline for one in asked} == {at("2027-01-18T13:00")}


def test_outside_hours_a_request_can_still_be_answered():
    office = office_at("2027-01-16T00:55", *TEAM)
    asked = office.ask()
    office.press(office.review("@finance", by=CY), "Decline", by=CY)
    assert asked.decision.reviewer == CY and office.told(CY) == []


@pytest.mark.parametrize("options", [{"expires_in": "1h"}, {"gives_up_after": "9m"}])
@pytest.mark.parametrize("lines", [TEAM, [f'reviewers = ["{BEN}"]']])
def test_an_agents_shorter_deadline_is_kept_and_its_card_goes_at_once(lines, options):
    office = office_at("2027-01-16T00:55", *lines, ben={"hours": DAYTIME})
    asked = office.ask(**options)
    assert office.told(BEN) == [asked.id] and asked.request.deadline <= office.now + HOUR


def test_the_member_whose_hours_it_is_in_their_own_zone_is_asked():
    zones = {
        "ben": {"zone": "Europe/Berlin"},
        "cy": {"zone": "Asia/Singapore"},
        "dee": {"zone": "America/Denver"},
    }
    office = office_at("2027-01-19T02:00", *TEAM, **zones)
    fates = []
    for n in range(3):
        fates += (asked := office.ask({"n": n})).fate
        asked.approve()
        office.wait(8 * HOUR)
    assert fates == [CY, BEN, DEE]


def test_a_persons_own_hours_hold_cards_reminders_and_notices_back():
    office = office_at("2027-01-18T17:00", ana={"hours": DAYTIME})
    early, short = office.ask("a", expires_in="20h"), office.ask("b", expires_in="2h")
    office.wait(HOUR)
    late = office.ask("c")
    office.wait(at("2027-01-19T08:59") - office.now)
    assert office.told() == [early.id, short.id] and short.fate == "expired"
    assert sum(section.size for section in office.queue()) == 2
    office.wait(2 * MINUTE)
    assert sorted(office.told()[2:]) == ["expired", "reminder", "waiting"]
    assert late.request.deadline == at("2027-01-19T09:00") + 3 * DAY


def test_nobody_is_woken_while_another_reviewer_is_there():
    office = office_at("2027-01-16T00:55", ben={"hours": DAYTIME})
    asked = office.ask(reviewers=[BEN, ANA], expires_in="1h")
    assert (office.told(ANA), office.told(BEN)) == ([asked.id], [])


def test_giving_up_ones_hours_brings_what_waited():
    office = office_at("2027-01-16T00:55", ana={"hours": DAYTIME})
    office.ask()
    prefer(office, ANA, hours=None)
    assert office.told() == ["waiting"]


@pytest.mark.parametrize("lines", [TEAM, [f'reviewers = ["{BEN}"]']])
@pytest.mark.parametrize("fault", ["outage", "rate_limit"])
def test_a_card_that_is_held_up_past_the_end_of_the_day_waits_for_the_morning_with_its_clock(lines, fault):
    office = office_at("2027-01-18T17:29:59", 'expires_in = "4h"', *lines, ben={"hours": DAYTIME})
    office.platforms["chat"].faults = [fault]
    asked = office.ask()
    office.wait(MINUTE)
    office.open_lane()
    office.wait(at("2027-01-19T08:59") - office.now)
    assert office.posts == []
    office.wait(2 * MINUTE)
    assert [about for _, about in office.posts] == ["waiting"]
    assert asked.request.deadline == pytest.approx(at("2027-01-19T13:00"), abs=MINUTE)


@pytest.mark.parametrize(("options", "held"), [({}, True), ({"expires_in": "1h"}, False)])
def test_a_waiting_message_that_is_held_up_keeps_to_hours_unless_an_agent_cannot_wait(options, held):
    office = office_at("2027-01-18T17:29:59", ana={"hours": DAYTIME})
    for n in range(3):
        office.ask({"n": n})
    office.deliver()
    office.platforms["chat"].faults = ["outage"]
    office.ask("folded", **options)
    office.wait(MINUTE)
    assert ("waiting" in office.told()) != held


def test_a_hand_over_at_night_wakes_nobody_and_stops_the_gates_clock():
    office = office_at("2027-01-18T20:00", 'expires_in = "4h"', ben={"hours": DAYTIME})
    asked = office.ask()
    office.wait(HOUR)
    asked.pass_to(BEN)
    office.wait(at("2027-01-19T08:59") - office.now)
    assert office.told(BEN) == [] and asked.request.deadline == at("2027-01-19T12:00")


def test_an_escalation_at_night_stays_within_the_agents_patience():
    office = office_at("2027-01-16T00:55", ben={"hours": DAYTIME})
    asked = office.ask(deputy=BEN, on_timeout="escalate", gives_up_after="10m")
    office.wait(6 * MINUTE)
    assert office.told(BEN) == [asked.id] and asked.request.deadline <= at("2027-01-16T01:05")


def test_another_member_is_asked_only_in_their_hours_and_then_in_one_message():
    office = office_at("2027-01-18T17:20", *TEAM)
    for n in range(6):
        office.ask({"n": n})
    office.wait(at("2027-01-19T08:59") - office.now)
    assert len(office.posts) == 6
    office.wait(2 * MINUTE)
    assert sorted(office.posts[6:]) == [(email, "waiting") for email in (BEN, CY, DEE)]
    assert office.act(lambda change: just_greeted(change, BEN))


@pytest.mark.parametrize(
    ("lines", "wishes", "expected"),
    [
        (TEAM, {}, ["Mon 09:02", "Tue 09:02"]),
        ([], {"hours": DAYTIME, "digest_time": time(18)}, ["Mon 09:02", "Tue 09:02"]),
        ([], {"hours": "Mon-Fri 22:00-23:30"}, ["Mon 22:02", "Tue 22:02"]),
        ([], {"hours": DAYTIME, "digest_time": time(12)}, ["Mon 12:00", "Tue 12:00"]),
    ],
)
def test_the_digest_keeps_to_a_persons_hours_or_their_groups(lines, wishes, expected):
    office, sent = office_at("2027-01-16T00:55", *lines, ben=wishes), []
    while len(sent) < 2:
        office.now = max(office.now, office.listed("due:digest")[f"person:{BEN}"])
        if office.act(lambda change: send_digest(change, BEN, anything=True)):
            sent.append(f"{datetime.fromtimestamp(office.now, UTC):%a %H:%M}")
    assert sent == expected


def test_the_clock_starts_with_the_hours_of_members_who_become_known_later():
    office = office_at("2027-01-16T00:55", TEAM[0], "[groups.finance]", 'slack = "f"', TEAM[3])
    asked = office.ask()
    office.wait(5 * MINUTE)
    office.act(lambda change: set_members(change, change.get(Group, "@finance"), [BEN], {}, "slack"))
    office.wait(HOUR)
    assert office.posts == [] and asked.request.deadline == at("2027-01-18T09:00") + 3 * DAY


@pytest.mark.parametrize("lines", [(), TEAM], ids=["person", "group"])
@pytest.mark.parametrize(
    ("resumed", "options", "deadline"),
    [
        ("2030-01-07 14:00", {}, "2030-01-07 17:00"),
        ("2030-01-07 23:00", {}, "2030-01-08 12:00"),
        ("2030-01-07 23:00", {"expires_in": "4h"}, "2030-01-08 02:00"),
    ],
    ids=["by day", "at night", "the agent cannot wait"],
)
def test_the_time_that_a_pause_gives_back_starts_with_the_hours(lines, resumed, options, deadline):
    office = office_at("2030-01-07 10:00", 'expires_in = "4h"', *lines, ana={"hours": DAYTIME})
    asked = office.ask(**options)
    office.wait(HOUR)
    office.act(lambda change: pause(change, "olga", "Look"))
    office.wait(at(resumed) - office.now)
    office.act(lambda change: resume(change, "olga"))
    office.wait(at(deadline) - office.now - MINUTE)
    assert asked.decision is None
    office.wait(2 * MINUTE)
    assert asked.fate == "expired"
