"""A group through the real bot. tests/rules has the rules themselves."""

import asyncio
from collections import Counter
from functools import partial

from sayso_core.protocol.ask import Ask
from sayso_core.requests.submit import submit
from sayso_core.transaction import apply
from world import BEN, CY, DEE


async def test_asks_at_once_are_shared_among_the_members_and_each_gets_one_card(world):
    await world.gates(
        f'[gates.g]\nreviewers = ["@finance"]\n[groups.finance]\nmembers = ["{BEN}", "{CY}", "{DEE}"]'
    )
    tickets = await asyncio.gather(*(world.sayso.submit(f"Refund {n}", gate="g") for n in range(12)))
    await world.chat.until(lambda: sum(len(world.chat.messages(email)) for email in (BEN, CY, DEE)) == 12)
    await world.settled()
    shares = Counter(email for request in await world.sayso.pending() for email in request.reviewers)
    assert shares == {email: len(world.chat.messages(email)) for email in (BEN, CY, DEE)}
    assert sum(shares.values()) == 12 and max(shares.values()) <= 5
    await world.chat.press(await world.chat.message(BEN, "your turn in @finance"), "Approve")
    done, _ = await asyncio.wait(
        [asyncio.ensure_future(t.wait()) for t in tickets], return_when="FIRST_COMPLETED"
    )
    assert done.pop().result().reviewer == BEN


async def test_asks_at_once_even_out_the_members_loads(slack_world):
    world = slack_world
    await world.gates(f'[groups.finance]\nmembers = ["{BEN}", "{CY}", "{DEE}"]')
    for n in range(6):
        await world.sayso.submit(f"Own {n}", author=BEN)
    await world.sayso.submit("First", reviewers=["@finance"])
    await world.settled()

    def ask(n, change):
        asked = Ask(title=f"Refund {n}", reviewers=["@finance"])
        return apply(change, lambda _: submit(change, "support", f"{n:024}", f"{n:024}", asked, change.now))

    await asyncio.gather(*(world.store.change(partial(ask, n)) for n in range(23)))
    await world.settled()
    shares = Counter(email for request in await world.sayso.pending() for email in request.reviewers)
    assert shares == {BEN: 10, CY: 10, DEE: 10}
