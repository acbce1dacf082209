import asyncio
from decimal import Decimal
from unittest.mock import AsyncMock, Mock

import pytest

from sayso import AlreadyRan, AsyncSayso, KeyConflict, NotApproved
from sayso.testing import FakeSayso


def refunds(sayso, paid):
    @sayso.gate("refund", key=lambda order: f"refund-{order}", editable=["amount"])
    def refund(order, amount, api_key="sk-1"):
        paid.append(amount)

    return refund


def test_a_script_approves_declines_edits_and_expires(fake_sayso):
    paid = []
    refund = refunds(fake_sayso, paid)
    fake_sayso.approve()
    fake_sayso.decline("Too much")
    fake_sayso.edit({"amount": Decimal("5.00")})
    fake_sayso.approve()
    fake_sayso.expire()

    refund(1, Decimal("10.00"))
    with pytest.raises(NotApproved, match="Too much"):
        refund(2, Decimal("20.00"))
    refund(3, Decimal("30.00"))
    with pytest.raises(NotApproved) as refusal:
        refund(4, Decimal("40.00"))

    assert refusal.value.decision.status == "expired" and paid == [Decimal("10.00"), Decimal("5.00")]
    assert fake_sayso.asked[2].payload == {"order": 3, "amount": "30.00", "api_key": "[hidden]"}
    assert fake_sayso.outcomes == ["done", None, "done", None]


def test_the_real_rules_apply(fake_sayso):
    refund = refunds(fake_sayso, [])
    fake_sayso.approve()
    refund(1, 10)
    with pytest.raises(AlreadyRan):
        refund(1, 10)
    with pytest.raises(KeyConflict):
        refund(1, 11)
    ticket = fake_sayso.submit("Other")
    with pytest.raises(AssertionError, match="not yours"):
        fake_sayso.approve(by="stranger@example.com")
    assert ticket.cancel().status == "cancelled"


def test_a_gates_file_applies():
    gates = """
        [gates.refund]
        on_timeout = "proceed"
        tiers = [{ field = "amount", below = 50, decide = "approve" }, { field = "amount", up_to = 200 }]
    """
    with FakeSayso(gates=gates) as fake:
        fake.expire()
        decisions = [fake.ask("Refund", {"amount": amount}, gate="refund") for amount in (10, 900, 100)]
    assert [(d.status, d.by) for d in decisions] == [
        ("approved", "policy"),
        ("refused", "policy"),
        ("approved", "timeout"),
    ]


def test_an_unscripted_wait_fails_instead_of_hanging():
    with FakeSayso(patience=0.01) as fake, pytest.raises(AssertionError, match="Script an answer"):
        fake.ask("Refund")


async def test_the_async_twin_can_be_answered_while_it_waits(fake_sayso):
    sayso = fake_sayso.aio
    ticket = await sayso.submit("Refund", run="r1")
    assert [request.id for request in await sayso.pending()] == [ticket.id]
    waiting = asyncio.ensure_future(ticket.wait())
    await asyncio.to_thread(fake_sayso.approve)
    assert await waiting
    fake_sayso.answer(2)
    assert (await sayso.question("How many?", [1, 2])).answer == 2
    assert [decision.title async for decision in sayso.decisions("c")] == ["Refund", "How many?"]


def test_a_batch_takes_one_answer_for_each_item(fake_sayso):
    fake_sayso.approve()
    fake_sayso.decline()
    items = fake_sayso.batch("Mails", [{"n": 1}, {"n": 2}]).wait()
    assert [item.decision.status for item in items] == ["approved", "declined"]


async def test_a_forgotten_await_is_not_an_approval(fake_sayso):
    sayso = fake_sayso.aio
    ticket = await sayso.submit("Refund")
    for forgotten in (sayso.ask("Refund"), sayso.question("Which?"), ticket.wait(), ticket.cancel()):
        with pytest.raises(TypeError, match="await it"):
            bool(forgotten)
    assert (await asyncio.create_task(ticket.cancel())).status == "cancelled"
    assert isinstance(Mock(spec=AsyncSayso).ask, AsyncMock)
