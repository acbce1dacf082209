from datetime import date
from decimal import Decimal

import pytest

from sayso_core.exact_json import read, write


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        ('{"amount":4000,"amount":4}', "amount appears twice"),
        ('[{"a":{"b":1,"\\u0062":2}}]', "b appears twice"),
        ("[NaN]", "NaN is not JSON"),
        ("-Infinity", "Infinity is not JSON"),
        ("1e" + "9" * 30, "out of range"),
        ("1e-999999", "out of range"),
        ("9" * 5000, "out of range"),
        ("[" * 201 + "]" * 201, "nests over 200"),
        ("[" * 100_000, "nests over 200"),
        ('{"a":1}'.encode("utf-16"), "not UTF-8"),
        ('{"a":1} x', "Extra data"),
    ],
    ids=lambda value: repr(value[:20]),
)
@pytest.mark.parametrize("floats", [False, True])
def test_json_that_parsers_could_disagree_on_is_refused(data, cause, floats):
    with pytest.raises(ValueError, match=cause):
        read(data, floats)


def test_what_is_read_is_written_back_with_every_digit():
    for text in (
        '{"a":[120.10,1E+400,-0.0,12345678901234567890123,true,null,"\\u00e9"]}',
        "[" * 200 + "]" * 200,
    ):
        assert write(read(text.encode())) == text


def test_a_float_is_given_only_where_it_keeps_the_number():
    short, long = read("[0.10,0.1000000000000000000001]", floats=True)
    assert (type(short), long) == (float, Decimal("0.1000000000000000000001"))


def test_values_that_json_lacks_are_written_as_text():
    assert write([date(2027, 1, 2), float("inf"), Decimal("NaN")]) == '["2027-01-02","Infinity","NaN"]'
