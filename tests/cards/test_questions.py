import asyncio
from decimal import Decimal

import pytest

from sayso import AsyncSayso
from world import ANA


async def asking(world, *args, **options):
    question = asyncio.ensure_future(world.sayso.question("Which account?", *args, **options))
    return question, await world.next_message(ANA, 0)


async def test_a_few_choices_are_buttons_and_come_back_typed(world):
    question, card = await asking(world, [1001, Decimal("2.50"), "Neither"])
    assert card.buttons[:4] == ("1001", "2.50", "Neither", "Decline")
    await world.chat.press(card, "2.50")
    decision = await question
    assert decision.approved and decision.answer == Decimal("2.50") and decision.reviewer == ANA
    assert (await world.redrawn(card, "Answered by Ana", "Answer: 2.50")).buttons == ()
    assert [event["answer"] for event in await world.events(kind="decided")] == ["2.50"]


async def test_many_choices_are_a_list(world):
    question, card = await asking(world, [f"Account {n}" for n in range(100)])
    await world.fill(card, "Answer…", {"Your answer": "Account 42"}, "Send")
    assert (await question).answer == "Account 42"


async def test_without_choices_the_answer_is_text(world):
    question, card = await asking(world)
    await world.fill(card, "Answer…", {"Your answer": "The <old> one"}, "Send")
    assert (await question).answer == "The <old> one"


@pytest.mark.parametrize("choices", [[], ["a", "a"], ["x" * 76], list(range(101))])
async def test_bad_choices_are_refused(choices):
    with pytest.raises(ValueError, match="choices"):
        await AsyncSayso(author=ANA).question("Which account?", choices)
