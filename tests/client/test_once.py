import asyncio
import inspect
import threading
import typing
from dataclasses import dataclass
from decimal import Decimal

import pytest
from pydantic import SecretStr

from sayso import AlreadyRan, AsyncSayso, NotApproved, OutcomeUnknown, Sayso
from sayso_core import messages
from world import ANA, eventually


@pytest.fixture
def world(client_world):
    return client_world


async def approved(world, **options):
    ticket, card = await world.ask(**options)
    await world.chat.press(card, "Approve")
    return ticket, card


async def started(world, call):
    """The running call and its card."""
    before = len(world.chat.messages(ANA))
    task = asyncio.ensure_future(call)
    return task, await world.next_message(ANA, before)


async def answered(world, call, button="Approve"):
    task, card = await started(world, call)
    await world.chat.press(card, button)
    return await task, card


async def edit_and_approve(world, card, values):
    await world.fill(card, next(label for label in card.buttons if label.startswith("Edit")), values, "Save")
    card = await world.redrawn(card, *values.values())
    await world.chat.press(card, next(label for label in card.buttons if label.startswith("Approve")))


async def test_an_approval_runs_once_and_its_outcome_is_shown_and_logged(world):
    ticket, card = await approved(world)
    async with ticket.claim() as claim:
        with pytest.raises(OutcomeUnknown):
            await world.sayso.ticket(ticket.id).begin()
        claim.note = "Receipt <b> 77"
    with pytest.raises(AlreadyRan, match="done"):
        await ticket.begin()
    await world.redrawn(card, "Ran: done", "Receipt <b> 77")
    assert [(e["outcome"], e["note"]) for e in await world.events(ticket, "outcome")] == [
        ("done", claim.note)
    ]


async def test_a_failure_spends_the_approval_and_keeps_its_message_private(world):
    ticket, card = await approved(world)

    def act():
        with Sayso(world.url) as sayso, sayso.ticket(ticket.id).claim():
            raise LookupError("hunter2")

    with pytest.raises(LookupError):
        await asyncio.to_thread(act)
    with pytest.raises(AlreadyRan, match="failed"):
        await ticket.begin()
    await world.redrawn(card, "Ran: failed", "LookupError")
    assert "hunter2" not in str(await world.events())


async def test_an_interrupt_leaves_the_outcome_unknown_and_the_client_working(world):
    ticket, card = await approved(world)

    def act():
        with Sayso(world.url) as sayso:
            with pytest.raises(KeyboardInterrupt), sayso.ticket(ticket.id).claim():
                raise KeyboardInterrupt
            with pytest.raises(OutcomeUnknown), sayso.ticket(ticket.id).claim():
                pass

    await asyncio.to_thread(act)
    await world.redrawn(card, "Outcome unknown")


async def test_a_repeat_of_the_same_claim_message_succeeds(world):
    ticket, _ = await approved(world)
    claim = await ticket.begin()
    await world.sayso._connection.session().send(messages.Claim(mid=claim.id, id=ticket.id).encode())
    await world.settled()
    assert len(await world.events(ticket, "claimed")) == 1 and not await world.events(ticket, "claim_refused")


async def test_a_stale_approval_cannot_be_claimed(world):
    ticket, _ = await approved(world, valid_for="1ms")
    until = (await ticket.wait()).valid_until.timestamp()
    await eventually(lambda: world.store.now() > until + 0.05)
    with pytest.raises(NotApproved, match="stale") as caught:
        await ticket.begin()
    assert (caught.value.decision.status, caught.value.decision.payload) == ("expired", None)


async def test_a_claim_never_hands_over_the_hidden_marker(world):
    ticket, _ = await approved(world, payload={"to": "ben", "db": {"password": "hunter2"}})
    elsewhere = AsyncSayso(world.url).ticket(ticket.id)
    with pytest.raises(ValueError, match=r"lacks the hidden values db\.password"):
        await elsewhere.begin()
    with pytest.raises(ValueError, match="to is not a hidden value"):
        await elsewhere.begin(secrets={"db.password": "x", "to": "eve"})
    async with elsewhere.claim(secrets={"db.password": "hunter2"}) as claim:
        assert claim.payload == {"to": "ben", "db": {"password": "hunter2"}}
        assert "hunter" not in repr(claim)


async def test_a_claim_has_the_payload_as_it_was_when_asked(world):
    payload = {"to": ["ben"], "auth": {"user": "root"}, "login": SecretStr("hunter2")}
    ticket, _ = await approved(world, payload=payload)
    payload["to"].append("eve")
    payload["auth"].clear()
    (await ticket.wait()).payload["to"].append("eve")
    async with ticket.claim() as claim:
        assert claim.payload == {"to": ["ben"], "auth": {"user": "root"}, "login": SecretStr("hunter2")}


AGENT = """
import sys, time
from sayso import AlreadyRan, OutcomeUnknown, Sayso

@Sayso().gate("refund", key=lambda order: f"refund-{order}")
def refund(order):
    print("ran", flush=True)
    time.sleep(float(sys.argv[1]))

try:
    refund(1042)
except (AlreadyRan, OutcomeUnknown) as error:
    print(type(error).__name__)
"""


async def test_five_processes_with_one_key_get_one_card_and_one_run(world):
    processes = [await world.spawn("-c", AGENT, 0) for _ in range(5)]
    await world.chat.press(await world.chat.message(ANA, "1042"), "Approve")
    said = [(await process.communicate())[0].strip() for process in processes]
    assert said.count(b"ran") == 1 and set(said) <= {b"ran", b"AlreadyRan", b"OutcomeUnknown"}
    await world.settled()
    assert len(world.chat.messages(ANA)) == 1


async def test_a_process_killed_mid_run_is_never_run_again(world):
    process = await world.spawn("-c", AGENT, 60)
    card = await world.chat.message(ANA, "1042")
    await world.chat.press(card, "Approve")
    assert await process.stdout.readline() == b"ran\n"
    process.kill()

    @world.sayso.gate("refund", key="refund-1042")
    async def refund(order):
        pytest.fail("ran twice")

    with pytest.raises(OutcomeUnknown):
        await refund(1042)
    await world.redrawn(card, "Outcome unknown")


async def test_a_decline_runs_nothing_and_can_come_back_as_text(world):
    async def refund(order):
        pytest.fail("ran")

    with pytest.raises(NotApproved) as caught:
        await answered(world, world.sayso.gate(refund)(1), "Decline")
    assert caught.value.decision.status == "declined"
    task, card = await started(world, world.sayso.gate(as_text=True)(refund)(2))
    await world.fill(card, "Reply…", {"Your reply": "Offer a voucher"}, "Send")
    assert "not run" in await task and "Offer a voucher" in await task


async def test_methods_are_gated_with_options_made_from_their_arguments(world):
    with Sayso(world.url, ANA) as sayso:

        class Shop:
            name, lock = "Acme", threading.Lock()

            @sayso.gate(
                title=lambda order, prefix="Return": f"{prefix} {order}",
                target=lambda self: self.name,
                why=lambda s, o, a: f"Because {o}",
                when=lambda amount, **_: amount > 50,
            )
            def refund(self, order, amount=Decimal("99.90")):
                return self, order, amount

        shop = Shop()
        assert shop.refund(7, 5) == (shop, 7, 5) and not await world.events(kind="asked")
        result, card = await answered(world, asyncio.to_thread(shop.refund, 8))
    assert result == (shop, 8, Decimal("99.90"))
    await world.redrawn(card, "Return 8", "Acme", "Because 8", "99.90", "Ran: done")


async def test_what_runs_is_what_was_shown_with_secrets_passed_through(world):
    @world.sayso.gate(omit=["context"])
    async def book(cls, to, password, credentials, context, **more):
        return cls, to, password, credentials, context, more

    to, lock, context = ["ben"], threading.Lock(), object()
    task, card = await started(world, book("business", to, "hunter2", lock, context, seat="4A"))
    to.append("eve")
    assert "business" in card.text and "4A" in card.text and "context" not in card.text
    await world.chat.press(card, "Approve")
    assert await task == ("business", ["ben"], "hunter2", lock, context, {"seat": "4A"})
    assert "hunter2" not in str(await world.events())


@dataclass(frozen=True)
class Leg:
    amount: Decimal


async def test_an_edit_changes_only_the_place_that_was_edited(world):
    @world.sayso.gate(key="k", editable=["legs.out.amount"])
    async def pay(legs):
        return legs

    leg = Leg(Decimal("10.00"))
    task, card = await started(world, pay({"out": leg, "back": leg}))
    task.cancel()
    await edit_and_approve(world, card, {"legs.out.amount": "7.50"})
    assert await pay({"back": leg, "out": leg}) == {"back": leg, "out": Leg(Decimal("7.50"))}


def test_a_gated_function_looks_like_the_original():
    def refund(order: int, *, amount: Decimal = Decimal(1)) -> str:
        """Pay it back."""

    async def send(to: str) -> None:
        """Send it."""

    looks = (inspect.signature, inspect.getdoc, typing.get_type_hints, inspect.iscoroutinefunction)
    for client in (Sayso(), AsyncSayso()):
        for function in (refund, send):
            gated = client.gate("name")(function)
            assert gated.__name__ == function.__name__
            assert [look(gated) for look in looks] == [look(function) for look in looks]


def test_mistakes_with_the_decorator_run_nothing():
    gate = Sayso(author=ANA).gate

    def refund(order, amount):
        pytest.fail("ran")

    def generator():
        yield

    for mistake, said in (
        (lambda: gate(wen=False), "no option wen"),
        (lambda: gate(generator), "generator"),
        (lambda: gate(classmethod(refund)), "directly above"),
        (lambda: gate(omit=["ctx"])(refund), "no parameter ctx"),
        (lambda: gate(when=lambda amount: None)(refund)(1, 2), "True or False"),
        (lambda: gate(when=lambda amount, ordr: amount > 50)(refund)(1, 900), "same names"),
        (lambda: gate(when=lambda amont: amont > 50)(refund)(1, 900), "same names"),
        (lambda: gate(refund)(1, object()), "omit="),
        (lambda: gate(refund)(1, threading.Lock()), "omit="),
    ):
        with pytest.raises(TypeError, match=said):
            mistake()
