import re
from datetime import UTC

import pytest
from hypothesis import given
from hypothesis import strategies as st

from sayso_adapters.slack.draw import weigh as slack_weight
from sayso_adapters.teams.draw import weigh as teams_weight
from sayso_core.payload import rows
from sayso_core.protocol.ask import Ask
from sayso_core.requests.request import Request, Seat
from sayso_core.views.card import card, page
from sayso_core.views.pages import CONTINUED, Reader
from sayso_core.views.shapes import Shapes
from sayso_core.views.view import Buttons, Field
from world import ANA, told

LONG = 300
LINES = "".join(f"line {n} of the contract\n" for n in range(LONG))


async def read_to_the_end(world, card, button="Review all"):
    pages = [(await world.chat.press(card, button)).screen]
    while "Next" in pages[-1].buttons:
        assert "Approve" not in pages[-1].buttons
        pages.append((await world.chat.press(pages[-1], "Next")).screen)
    return pages


async def test_approve_stands_only_under_the_last_page(world):
    ticket, card = await world.ask(payload={"to": "legal", "body": LINES}, why="It was agreed")
    assert card.buttons[:3] == ("Review all", "Decline", "Reply…") and "only the beginning" in card.text
    assert "It was agreed" in card.text and "Asked by" in card.text and CONTINUED not in card.text

    pages = await read_to_the_end(world, card)
    read = "\n".join(page.text for page in pages)
    assert re.findall(r"line (\d+) of the contract", read) == [str(n) for n in range(LONG)]
    assert f"Page {len(pages)} of {len(pages)}" in pages[-1].text and "It was agreed" in read
    assert all(page.text.count(CONTINUED) <= 1 for page in pages)

    assert "Approved" in told(await world.chat.press(pages[-1], "Approve"))
    assert (await ticket.wait()).payload["body"] == LINES
    closed = await world.redrawn(card, "Approved")
    assert closed.buttons == ("Revoke", "Show all")
    assert "Approve" not in (await read_to_the_end(world, closed, "Show all"))[-1].buttons


async def test_the_largest_payload_gets_a_card_and_a_larger_one_is_refused_at_once(world):
    _, card = await world.ask(payload="*" * 256 * 1024)
    assert "Next" in (await world.chat.press(card, "Review all")).screen.buttons
    with pytest.raises(ValueError, match="256 KiB"):
        await world.sayso.submit("Too much", "x" * (256 * 1024 + 1))


awkward = st.text(st.sampled_from('ab \n\t*_&<>{]-.\\"`\u202e😀é'), max_size=40)
texts = st.builds(lambda text, times: text * times, awkward, st.sampled_from([1, 1, 30, 120]))
values = st.recursive(
    texts | st.integers() | st.none(),
    lambda inner: st.lists(inner) | st.dictionaries(awkward, inner),
    max_leaves=25,
)


@pytest.mark.parametrize("weigh", [slack_weight, teams_weight])
@given(payload=st.dictionaries(awkward, values, max_size=6) | texts, shrink=st.sampled_from([0, 0, 1]))
def test_pages_fit_and_join_up_to_the_whole_payload(weigh, payload, shrink):
    try:
        expected = list(rows(payload)) and list(Shapes().fields(payload))
    except ValueError:
        return
    ask = Ask(title="T", payload=payload)
    request = Request(id="0" * 24, agent="a", message="", ask=ask, seats=[Seat(holder=ANA)], deadline=1e9)
    reader = Reader(ANA, UTC, 0, weigh, shrink)

    def labels(view):
        return [
            button.label for block in view.blocks if isinstance(block, Buttons) for button in block.buttons
        ]

    views = [card(request, reader)]
    assert reader.weight(views[0].blocks) <= reader.room
    if "Approve" not in labels(views[0]):
        views = [page(request, reader, 0)]
        while "Next" in labels(views[-1]):
            views.append(page(request, reader, len(views)))
    assert all(reader.weight(view.blocks) <= reader.room for view in views)
    assert ["Approve" in labels(view) for view in views] == [False] * (len(views) - 1) + [True]

    joined = []
    for block in (block for view in views for block in view.blocks if isinstance(block, Field)):
        assert block.payload
        if block.label.endswith(CONTINUED):
            joined[-1] = (joined[-1][0], joined[-1][1] + block.value)
        else:
            joined.append((block.label, block.value))
    assert joined == [(shown.label, shown.value) for shown in expected]
