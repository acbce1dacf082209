import pytest

from sayso import Run
from sayso_adapters.teams.draw import card as teams_card
from sayso_adapters.teams.text import as_label, runs
from sayso_core.views.view import Note, View


@pytest.mark.parametrize("platform", ["slack", "teams"])
async def test_a_card_has_a_diff_names_and_a_link(build, platform):
    world = await build(platform)
    await world.start(SAYSO_LINK_HOSTS="ci.example.com, other.example")
    edit = {
        "file_path": "app.py",
        "old_string": "a\nb = 1\n",
        "new_string": "a\nb = 2\n",
        "body": "Hi,\n\n*Kim*",
    }
    ticket, card = await world.ask("Edit", edit, run=Run("r", url="https://ci.example.com/r?a=1&b=2"))
    assert card.notification.startswith("Edit · app.py")
    assert all(part in card.text for part in ("b = ⟦2⟧", "Hi,\n\n*Kim*", "Asked by support for Ana ·"))
    assert card.markup == ("link:https://ci.example.com/r?a=1&b=2",)
    whole = (await world.chat.press(card, "Show whole")).screen
    assert "b = 2" in whole.text
    await world.chat.press(whole, "Approve")
    assert (await ticket.wait()).payload == edit
    await world.redrawn(card, "Approved by Ana ·")


def test_teams_tells_a_tab_from_spaces():
    tab, spaces = ("".join(run["text"] for run in runs(text, {})) for text in ("\tx", "    x"))
    assert tab.strip() == "⇥\xa0\xa0\xa0x" and spaces.strip() == "x"


def test_teams_keeps_a_name_with_underscores():
    assert as_label("max_retry_count") == "max_retry_count" and as_label("a__b__c") == "a__b__c"
    assert as_label("__init__") == "＿＿init＿＿" and as_label("＿＿init＿＿") is None


def test_a_warning_in_teams_is_dark_on_a_background():
    (box,) = teams_card(View("", [Note(("Careful",), "warning")]))["body"]
    assert box["style"] == "warning" and box["items"][0]["inlines"] == [
        {"type": "TextRun", "text": "Careful"}
    ]
