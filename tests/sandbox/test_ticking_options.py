import pytest

from sayso_sandbox.teams import inputs

TITLES = ["Order 1", "Order 1, Lisbon", "Order 2", "1,200 EUR"]
CHOICES = [{"title": title, "value": str(number)} for number, title in enumerate(TITLES)]
FIELD = {"type": "Input.ChoiceSet", "id": "items", "isMultiSelect": True, "choices": CHOICES}


def test_several_options_can_be_ticked_when_their_labels_hold_commas():
    filled = inputs.fill([FIELD], {"items": "Order 1, Lisbon,Order 2, 1,200 EUR"})
    assert inputs.submit(filled) == ({"items": "1,2,3"}, {})
    with pytest.raises(LookupError):
        inputs.fill([FIELD], {"items": "Order 2, Lisbon"})
