"""When digests go out, on a clock that the test turns."""

from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import pytest

from sayso_core.change import Change, Setup
from sayso_core.people.digest import send_digest, try_email
from sayso_core.people.identity import learn
from sayso_core.people.person import Account, person
from sayso_core.stored import encode
from sayso_core.views.settings import save_settings
from world import ANA


class Calendar:
    def __init__(self, start, zone, default="UTC"):
        self.records, self.rules = {}, Setup(zone=default)
        self.now = datetime.fromisoformat(start + "Z").timestamp()
        self.do(lambda change: learn(change, Account("slack", "U1", ANA, "D1", zone=zone)))

    def do(self, rule):
        change = Change(self.now, self.rules, self.records.get)
        result = rule(change)
        self.records |= {name: encode(record) for name, record in change.written.items()}
        return result

    def choose(self, time="09:00", days="0,1,2,3,4,5,6", **more):
        sent = {"time": time, "days": days, **more}
        self.do(lambda change: save_settings(change, person(change, ANA), sent, ["slack"]))

    def run(self, hours, pending=True, shown_in=UTC):
        """Look every quarter of an hour, twice as two workers would. Returns when digests went out."""
        sent = []
        for _ in range(hours * 4):
            for _ in range(2):
                if self.do(lambda change: send_digest(change, ANA, pending)):
                    sent.append(f"{datetime.fromtimestamp(self.now, shown_in):%a %H:%M}")
            self.now += 900
        return sent


@pytest.mark.parametrize(
    ("start", "time", "in_utc"),
    [
        ("2027-03-26T22:00", "09:00", ["Sat 08:00", "Sun 07:00", "Mon 07:00"]),
        ("2027-10-29T22:00", "09:00", ["Sat 07:00", "Sun 08:00", "Mon 08:00"]),
        # That Sunday has no 02:30, so it goes out at 03:30.
        ("2027-03-26T22:00", "02:30", ["Sat 01:30", "Sun 01:30", "Mon 00:30"]),
        # That Sunday has 02:30 twice.
        ("2027-10-29T21:00", "02:30", ["Sat 00:30", "Sun 00:30", "Mon 01:30"]),
    ],
)
def test_berlin_gets_one_a_day_across_a_clock_change(start, time, in_utc):
    calendar = Calendar(start, "Europe/Berlin")
    calendar.choose(time)
    assert calendar.run(72) == in_utc


def test_kathmandu_gets_it_at_nine_by_default():
    assert Calendar("2027-06-07T00:00", "Asia/Kathmandu").run(48) == ["Mon 03:15", "Tue 03:15"]


def test_weekdays_are_brisbanes_and_not_utcs():
    calendar = Calendar("2027-06-10T12:00", "Australia/Brisbane")
    calendar.choose(days="0,1,2,3,4")
    # Friday 23:00 in UTC is Saturday there, and Sunday 23:00 is Monday.
    assert calendar.run(96) == ["Thu 23:00", "Sun 23:00"]


@pytest.mark.parametrize(
    ("changed_at", "time", "sent"),
    [
        (10, "15:00", ["Mon 09:00", "Tue 15:00"]),
        (10, "07:00", ["Mon 09:00", "Tue 07:00"]),
        (8, "3pm", ["Mon 15:00", "Tue 15:00"]),
        (8, "07:00", ["Mon 08:00", "Tue 07:00"]),
    ],
)
def test_a_changed_hour_neither_doubles_nor_skips_that_day(changed_at, time, sent):
    calendar = Calendar("2027-06-07T00:00", "UTC")
    before = calendar.run(changed_at)
    calendar.choose(time)
    assert before + calendar.run(48 - changed_at) == sent


def test_moving_west_brings_no_second_digest_that_day():
    calendar = Calendar("2027-06-07T00:00", "Europe/Berlin")
    assert calendar.run(8) == ["Mon 07:00"]
    calendar.choose(zone="america/new york")
    assert calendar.run(40, shown_in=ZoneInfo("America/New_York")) == ["Tue 09:00"]


def test_after_days_of_downtime_it_goes_out_late_once():
    calendar = Calendar("2027-06-07T00:00", "UTC")
    calendar.now += (3 * 24 + 14) * 3600
    assert calendar.run(24) == ["Thu 14:00", "Fri 09:00"]


def test_nothing_pending_means_no_digest_until_the_next_day():
    calendar = Calendar("2027-06-07T00:00", "UTC")
    assert calendar.run(10, pending=False) + calendar.run(24) == ["Tue 09:00"]


def test_a_digest_that_is_off_never_comes():
    calendar = Calendar("2027-06-07T00:00", "UTC")
    calendar.choose(digest="off")
    assert calendar.run(48) == []


@pytest.mark.parametrize("zone", ["", "Nowhere/Land"])
def test_without_a_usable_zone_the_operators_counts(zone):
    assert Calendar("2027-06-07T12:00", zone, default="Asia/Tokyo").run(24) == ["Tue 00:00"]


def test_a_digest_that_never_left_gives_way_to_the_next_with_its_samples():
    calendar = Calendar("2027-06-07T00:00", "UTC")
    calendar.run(48)
    who = calendar.do(lambda change: person(change, ANA))
    assert ([errand.kind for errand in who.outbox.outgoing], who.samples_since) == (["digest"], 0)


def test_an_email_is_tried_at_growing_intervals_and_then_given_up():
    calendar = Calendar("2027-06-07T00:00", "UTC")
    calendar.choose(digest="email")
    calendar.do(lambda change: send_digest(change, ANA, True, now=True))
    minutes = []
    for minute in range(300):
        minutes += [minute for _ in range(2) if calendar.do(lambda change: try_email(change, ANA))]
        calendar.now += 60
    assert minutes == [0, 1, 3, 7, 15, 31, 63, 127]
