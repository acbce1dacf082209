"""What people type into a form is read as they meant it, or refused with the fix."""

from datetime import time

import pytest

from sayso_core.people.hours import shifts
from sayso_core.typed import Unclear
from sayso_core.typed.addresses import bare
from sayso_core.typed.clock import read_clock
from sayso_core.typed.values import as_text, read_value
from sayso_core.typed.zones import read_zone

MONEY, DAY, AT = ("1500.00", "decimal"), ("2030-01-02", "date"), ("14:00:00", "time")
NAIVE, AWARE = ("2030-01-02T14:00:00", "datetime"), ("2030-01-02T14:00:00+01:00", "datetime")
ID = ("12345678-1234-5678-1234-567812345abc", "uuid")
WHOLE, FLOAT, NULL = (2, None), (1.5, None), (None, None)
TO, TAGS, IDS, EMPTY = (["a@x.com"], None), (["red"], None), ([1, 2], None), ([], None)
A, C = "a@x.com", "c@x.com"

READ = [
    (
        MONEY,
        "1200.50",
        ["1200,50", "1,200.50", "1.200,50", "1 200,50", "1\u202f200,50", "1’200.50", "١٢٠٠٫٥٠"],
    ),
    (MONEY, "1200000", ["1,200,000", "1.200.000", "12,00,000", "１２０００００"]),
    (MONEY, "-0.125", ["−0.125", "-0,125", "-.125"]),
    (("1.125", "decimal"), "1.250", ["1.250"]),
    (WHOLE, 1200, ["1200", " +1200 ", "1 200", "1200.00", "1,200.00"]),
    (FLOAT, 0.00001, ["1e-5", "0,00001"]),
    (FLOAT, 3.0, ["3"]),
    (NULL, 25, ["25"]),
    (NULL, 2.5, ["2.5", "2,5"]),
    (NULL, "25", ['"25"', "“25”"]),
    (NULL, "01234", ["01234"]),
    (NULL, "+4930123", ["+4930123"]),
    (NULL, True, ["True"]),
    (NULL, None, ["", "null"]),
    (NULL, "call first", ["call first "]),
    (DAY, "2030-01-31", ["31.01.2030", "31. 1. 2030", "1/31/2030", "31 Jan 2030", "Thu, January 31st, 2030"]),
    (DAY, "2030-02-03", ["2030/2/3", "2030年2月3日", "3 Feb. 2030", "20300203"]),
    (AT, "23:30:00", ["11:30 p.m.", "11:30\u202fPM", "23h30", "23 h 30", "23.30", "2330", "23:30 Uhr"]),
    (AT, "02:30:15.500000", ["02:30:15.5"]),
    (("14:00:00+01:00", "time"), "15:00:00+00:00", ["15:00Z", "3pm UTC"]),
    (NAIVE, "2030-01-31T23:30:00", ["2030-01-31T23:30", "31.01.2030 23h30", "Jan 31, 2030 at 11:30 pm"]),
    (AWARE, "2030-07-01T09:00:00-04:00", ["2030-07-01T09:00:00-04:00", "1 July 2030 9am New York"]),
    (AWARE, "2030-07-01T09:00:00+05:30", ["2030-07-01 09:00 UTC+5:30", "2030-07-01 09:00 +0530"]),
    (ID, ID[0], [ID[0].upper(), f"{{{ID[0]}}}", ID[0].replace("-", "")]),
    (TO, [A, C], [f"{A}, {C}", f"{A};{C};", f"{A} {C}", f"[{A}, {C}]", f"{A}\n\nChloe Tan <{C}>"]),
    (TO, [A, C], [f'{A}, "Tan, Chloé" <{C}>', f"Ana <{A}>; Tan, Chloe <{C}>", f"mailto:{A}\n{C} <{C}>"]),
    (TO, [], [""]),
    (TAGS, ["red", "25", "a, b"], ['red, 25, "a, b"', 'red; 25\n"a, b"']),
    (IDS, [1, 200], ["1, 200", "1\n200", "1;200"]),
    (EMPTY, [7, "007", "x", "8"], ['7, 007, x, "8"']),
    ((A, None), C, [f"Chloe Tan <{C}>", f"{C} "]),
    (("  a\r\nb\r\n", None), "  a\r\nc\r\n", ["a\nc"]),
    (("7", None), "025", ["025"]),
]
REFUSED = [
    (MONEY, "1200 or 1.2", ["1.200", "1,200"]),
    (("1500.00", None), "1200 or 1.2", ["1.200"]),
    (FLOAT, "1125 or 1.1250", ["1.125"]),
    (
        MONEY,
        "only a number",
        ["$12", "12k", "10²", "1,2,3", "1.200.5", "12 50", "NaN", "(12)", "", "-", "5%"],
    ),
    (WHOLE, "whole number", ["2.5", "two", "9" * 200]),
    (WHOLE, "1000 or 1\\.", ["1,000"]),
    (FLOAT, "exactly", ["0.12345678901234567890", "1e999"]),
    (NULL, "could be", ["1,200"]),
    (NULL, "in quotes", ["555 123 456"]),
    (DAY, "2030-01-02 or 2030-02-01", ["01/02/2030", "1.2.2030"]),
    (
        DAY,
        "such as 2030-01-02",
        ["31 Jan", "Jan 2030", "31/1/30", "2030-02-30", "2030-31-01", "tomorrow", ""],
    ),
    (DAY, "such as 2030-01-02", ["2030-01-31 14:00", "31 Jan 2030 3pm", "31 janvier 2030"]),
    (DAY, "is a Thursday", ["Mon 31 Jan 2030"]),
    (AT, "02:30 or 14:30", ["2:30"]),
    (AT, "such as 14:00:00", ["25:00", "13pm", "9.5", "14:60"]),
    (AT, "has no zone", ["14:30+00:00"]),
    (NAIVE, "such as 2030-01-02 14:00:00", ["2030-01-31", "14:30"]),
    (AWARE, "It was \\+01:00", ["2030-01-31 14:30"]),
    (AWARE, "clocks change", ["2030-03-31 02:30 Berlin", "2030-10-27 02:30 Berlin"]),
    (AWARE, "show EDT", ["2030-07-01 14:30 EST"]),
    (AWARE, "span of time", ["2030-01-31 09:00-10:00"]),
    (NAIVE, "either end", ["31 Jan 2030 midnight"]),
    (TO, "email addresses", ["(" * 2000 + A]),
    (ID, "a UUID", ["1234"]),
    (TO, "email addresses", ["chloe", f"{A}, chloe", f"{A} <{C}>", f"Chloe {C}", "a@x", f"{A} and {C}"]),
    (TAGS, "one item", ["red green"]),
    (TAGS, "quotation mark", ['"red']),
    (IDS, "thousands", ["1,200"]),
    (IDS, "whole number", ["1, x"]),
]


def each(table):
    return [(*field, result, text) for field, result, texts in table for text in texts]


def test_values_are_read_as_meant_and_survive_being_shown_again():
    for asked, kind, meant, text in each(READ):
        value = read_value(text, asked, kind)
        assert (value, type(value)) == (meant, type(meant)), text
        if isinstance(value, list) or asked is None:
            assert read_value(as_text(value, asked), asked, kind) == meant, text


def test_unclear_values_are_refused_with_the_fix():
    for asked, kind, fix, text in each(REFUSED):
        with pytest.raises(Unclear, match=fix):
            pytest.fail(f"{text!r} was read as {read_value(text, asked, kind)!r}")


@pytest.mark.parametrize(("asked", "kind"), [DAY, AT, NAIVE, AWARE, ID, ("14:00:00-05:00", "time")])
def test_the_example_in_a_refusal_is_accepted(asked, kind):
    with pytest.raises(Unclear) as refusal:
        read_value("?", asked, kind)
    assert read_value(str(refusal.value).partition("such as ")[2][:-1], asked, kind) == asked


def test_zones_go_by_the_names_that_people_use():
    names = {
        "Europe/London": ["London", "europe/london", "UK time", "BST"],
        "America/New_York": ["New York", "EST", "Eastern Time", "Eastern Standard Time", "america/new york"],
        "America/Los_Angeles": ["Pacific Time", "PST", "Pacific Daylight Time"],
        "America/Sao_Paulo": ["São Paulo"],
        "Asia/Kolkata": ["India", "India Standard Time"],
        "Europe/Berlin": ["Germany", "CET"],
        "UTC": ["utc"],
    }
    for zone, typed in names.items():
        assert [read_zone(name) for name in typed] == [zone] * len(typed)
    fixes = {"IST": "Kolkata", "GMT": "London or UTC", "Australia": "a city", "Londn": "Europe/London"}
    for typed, fix in (fixes | dict.fromkeys(["UTC+2", "Etc/GMT+2"], "summer time")).items():
        with pytest.raises(Unclear, match=fix):
            read_zone(typed)


def test_hours_read_the_clock_as_forms_do():
    times = ["9", "9h", "0900", "12am", "noon"]
    assert [read_clock(text) for text in times] == [time(9), time(9), time(9), time(0), time(12)]
    assert shifts("Mon 9h - 11:30 p.m.") == ((0, 540, 1410),)
    assert shifts("Mon noon to midnight") == shifts("Mon 12:00-24:00") == ((0, 720, 1440),)


def test_a_name_around_an_address_is_dropped():
    assert [bare(f"Chloe Tan <{C}>"), bare("@finance"), bare(f"{A}, {C}")] == [C, "@finance", f"{A}, {C}"]
