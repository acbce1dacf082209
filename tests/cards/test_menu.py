"""The overflow menu and the people picker, as each platform's adapter draws it."""

import pytest

from sayso_adapters.slack import draw as slack
from sayso_adapters.teams import draw as teams
from sayso_core.views.view import Action, Button, Buttons, Input, View
from sayso_sandbox.slack.inputs import buttons
from sayso_sandbox.slack.schema import MESSAGE_BLOCKS, Invalid
from sayso_sandbox.teams.schema import InvalidCard, check_card


def row(*args):
    menu = [
        Button(f"Item {n}", Action("do", "r" * 24, 12, arg, "b" * 24), in_menu=True)
        for n, arg in enumerate(args)
    ]
    return Buttons([Button("Approve", Action("approve", "r" * 24)), *menu])


def test_slack_takes_any_number_of_menu_items_and_each_keeps_its_action():
    many = row("", "a:b", "x" * 200, *"12345")
    blocks = slack.message(View("Refund", [many]))["blocks"]
    MESSAGE_BLOCKS(blocks)
    assert [e["type"] for e in blocks[-1]["elements"]] == ["button", "button", "overflow", "overflow"]
    pressed = {Action.decode(slack.pressed(control)) for _, control in buttons(blocks)}
    assert pressed == {button.action for button in many.buttons}


def test_teams_has_menu_items_as_secondary_actions():
    card = teams.card(View("Refund", [row(*"1234567")]))
    check_card(card)
    assert [action.get("mode") for action in card["body"][-1]["actions"]] == [None, *["secondary"] * 7]


def test_the_stand_ins_refuse_a_picker_that_the_documents_do_not_allow():
    form = View("Pass", [Input("who", "Who", "person", "ben@example.com")], submit=row().buttons[0])
    with pytest.raises(Invalid, match="a user id"):
        MESSAGE_BLOCKS(slack.message(form)["blocks"])
    check_card(card := teams.card(form))
    card["body"][1]["choices.data"]["dataset"] = "graph.microsoft.com/groups"
    with pytest.raises(InvalidCard, match="dataset"):
        check_card(card)


def test_a_single_item_needs_no_menu():
    alone = row("")
    assert alone.split() == (alone.buttons, [])
