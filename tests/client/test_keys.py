from decimal import Decimal

import pytest

from sayso import AsyncSayso, KeyConflict, NotApproved, StillPending
from world import ANA, BEN

TITLE, PAYLOAD = "Refund order 1042", {"amount": "120.00"}


@pytest.fixture
def world(client_world):
    return client_world


async def cards(world):
    await world.settled()
    return len(world.chat.messages(ANA))


async def test_a_restart_with_the_key_finds_the_one_card_and_its_answer(world):
    first, card = await world.ask(key="k")
    restarted = AsyncSayso(world.url, ANA.upper())
    again = await restarted.submit(
        TITLE, PAYLOAD, key="k", why="New", run="r2", expires_in="1h", valid_for=60
    )
    assert again.id == first.id and await cards(world) == 1
    await world.chat.press(card, "Approve")
    if not world.url.startswith("http"):
        await world.stop()
    assert await restarted.ask(TITLE, PAYLOAD, key="k")


async def test_an_identical_keyless_request_inherits_no_approval(world):
    first, card = await world.ask()
    await world.chat.press(card, "Approve")
    assert await first.wait()
    second, card = await world.ask()
    assert "Approve" in card.buttons
    with pytest.raises(StillPending):
        await second.wait(0)


async def test_the_same_key_for_anything_else_conflicts(world):
    first, card = await world.ask(key="k")
    for change in (
        *({"title": "Other"}, {"target": "Visa"}, {"payload": {"amount": "121.00"}}, {"gate": "refund"}),
        *({"reviewers": [BEN]}, {"author": BEN}, {"deputy": BEN}, {"payload": {"amount": Decimal("120.00")}}),
    ):
        ticket = await world.sayso.submit(**{"title": TITLE, "payload": PAYLOAD, "key": "k"} | change)
        for handle in (ticket, AsyncSayso(world.url).ticket(ticket.id)):
            with pytest.raises(KeyConflict) as caught:
                await handle.wait()
            assert caught.value.ticket_id == ticket.id and not isinstance(caught.value, NotApproved)
    assert await cards(world) == 1
    await world.chat.press(card, "Approve")
    assert await first.wait()


async def test_each_agent_has_its_own_keys(world):
    ticket, card = await world.ask(key="k")
    await world.chat.press(card, "Approve")
    async with AsyncSayso(await world.agent("billing"), ANA) as other:
        theirs = await other.submit(TITLE, PAYLOAD, key="k")
        assert theirs.id != ticket.id and "Approve" in (await world.next_message(ANA, 1)).buttons


async def test_replace_supersedes_an_open_request(world):
    old, old_card = await world.ask(key="k")
    with pytest.raises(KeyConflict):
        await world.sayso.ask(TITLE, {"amount": "60"}, key="k")
    new, card = await world.ask(payload={"amount": "60"}, key="k", replace=True)
    await world.chat.press(old_card, "Approve")
    assert (await old.wait()).status == "cancelled"
    await world.chat.press(card, "Approve")
    assert (await new.wait()).payload == {"amount": "60"}


async def test_replace_with_the_same_content_rejoins_an_open_request(world):
    first, _ = await world.ask(key="k")
    assert (await world.sayso.submit(TITLE, PAYLOAD, key="k", replace=True)).id == first.id
    assert await cards(world) == 1


@pytest.mark.parametrize("status", ["expired", "cancelled"])
async def test_only_replace_asks_anew_after_no_answer(world, status):
    old = await world.sayso.submit(TITLE, PAYLOAD, key="k", expires_in=0.05 if status == "expired" else None)
    assert (await (old.wait() if status == "expired" else old.cancel())).status == status
    assert (await world.sayso.ask(TITLE, PAYLOAD, key="k")).status == status
    await world.settled()
    new, card = await world.ask(key="k", replace=True)
    with pytest.raises(StillPending):
        await new.wait(0)
    await world.chat.press(card, "Approve")
    assert await new.wait()


async def test_replace_after_a_decline_needs_a_change(world):
    _, card = await world.ask(key="k")
    await world.chat.press(card, "Decline")
    assert (await world.sayso.ask(TITLE, PAYLOAD, key="k", replace=True)).status == "declined"
    new, card = await world.ask(payload={"amount": "60"}, key="k", replace=True)
    await world.chat.press(card, "Approve")
    assert await new.wait()


async def test_replace_never_replaces_an_approval(world):
    _, card = await world.ask(key="k")
    await world.chat.press(card, "Approve")
    with pytest.raises(KeyConflict, match="approved"):
        await world.sayso.ask(TITLE, {"amount": "999"}, key="k", replace=True)
    assert await world.sayso.ask(TITLE, PAYLOAD, key="k", replace=True)
    assert await cards(world) == 1
