from decimal import Decimal

import pytest

from sayso import AsyncSayso, KeyConflict, NotApproved, StillPending
from sayso.testing import FakeSayso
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


async def test_each_agent_has_its_own_keys(world):
    ticket, card = await world.ask(key="k")
    await world.chat.press(card, "Approve")
    _, other = await world.client("billing")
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


async def test_replace_asks_anew_past_the_stored_answer(world):
    assert (await (await world.sayso.submit(TITLE, PAYLOAD, key="k")).cancel()).status == "cancelled"
    await world.settled()
    new, card = await world.ask(key="k", replace=True)
    with pytest.raises(StillPending):
        await new.wait(0)
    await world.chat.press(card, "Approve")
    assert await new.wait()


def test_an_identical_keyless_request_inherits_no_approval(fake_sayso):
    fake_sayso.approve()
    assert fake_sayso.ask(TITLE, PAYLOAD)
    with pytest.raises(StillPending):
        fake_sayso.submit(TITLE, PAYLOAD).wait(0)


def test_the_same_key_for_anything_else_conflicts(fake_sayso):
    first = fake_sayso.submit(TITLE, PAYLOAD, key="k")
    for change in (
        *({"title": "Other"}, {"target": "Visa"}, {"payload": {"amount": "121.00"}}, {"gate": "refund"}),
        *({"reviewers": [BEN]}, {"author": BEN}, {"deputy": BEN}, {"payload": {"amount": Decimal("120.00")}}),
    ):
        ticket = fake_sayso.submit(**{"title": TITLE, "payload": PAYLOAD, "key": "k"} | change)
        for handle in (ticket, fake_sayso.ticket(ticket.id)):
            with pytest.raises(KeyConflict) as caught:
                handle.wait()
            assert caught.value.ticket_id == ticket.id and not isinstance(caught.value, NotApproved)
    assert [request.id for request in fake_sayso.pending()] == [first.id]


def test_replace_with_the_same_content_rejoins_an_open_request(fake_sayso):
    first = fake_sayso.submit(TITLE, PAYLOAD, key="k")
    assert fake_sayso.submit(TITLE, PAYLOAD, key="k", replace=True).id == first.id
    assert len(fake_sayso.asked) == 1


@pytest.mark.parametrize("status", ["expired", "cancelled"])
def test_only_replace_asks_anew_after_no_answer(fake_sayso, status):
    old = fake_sayso.submit(TITLE, PAYLOAD, key="k")
    (fake_sayso.expire if status == "expired" else old.cancel)()
    fake_sayso.approve()
    assert fake_sayso.ask(TITLE, PAYLOAD, key="k").status == status
    assert fake_sayso.ask(TITLE, PAYLOAD, key="k", replace=True)


def test_a_refusal_does_not_bind_its_key():
    fake = FakeSayso(gates='[gates.refund]\nrequire = ["why"]')
    fake.approve()
    assert [fake.ask(TITLE, PAYLOAD, key="k", gate="refund").status for _ in range(2)] == ["refused"] * 2
    assert fake.ask(TITLE, PAYLOAD, key="k", gate="refund", why="It broke")


def test_replace_after_a_decline_needs_a_change(fake_sayso):
    fake_sayso.decline()
    fake_sayso.approve()
    assert not fake_sayso.ask(TITLE, PAYLOAD, key="k")
    assert fake_sayso.ask(TITLE, PAYLOAD, key="k", replace=True).status == "declined"
    assert fake_sayso.ask(TITLE, {"amount": "60"}, key="k", replace=True)


def test_replace_never_replaces_an_approval(fake_sayso):
    fake_sayso.approve()
    assert fake_sayso.ask(TITLE, PAYLOAD, key="k")
    with pytest.raises(KeyConflict, match="approved"):
        fake_sayso.ask(TITLE, {"amount": "999"}, key="k", replace=True)
    assert fake_sayso.ask(TITLE, PAYLOAD, key="k", replace=True)
