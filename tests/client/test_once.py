import asyncio
import inspect
import threading
import time
import typing
from dataclasses import dataclass
from decimal import Decimal

import pytest
from pydantic import SecretStr

from sayso import AlreadyRan, AsyncSayso, NotApproved, OutcomeUnknown, Sayso, address
from sayso.connection import open_transport
from sayso_core.protocol import messages
from world import ANA, eventually


@pytest.fixture
def world(client_world):
    return client_world


async def approved(world, **options):
    ticket, card = await world.ask(**options)
    await world.chat.press(card, "Approve")
    return ticket, card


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


async def test_of_claims_at_once_one_is_granted(world):
    ticket, _ = await approved(world)
    claims = await asyncio.gather(
        *(world.sayso.ticket(ticket.id).begin() for _ in range(5)), return_exceptions=True
    )
    assert sum(isinstance(claim, OutcomeUnknown) for claim in claims) == 4
    assert len(await world.events(ticket, "claimed")) == 1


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
    transport = open_transport(address.parse(world.url))
    await transport.send(messages.Claim(mid=claim.id, id=ticket.id).encode())
    await transport.close()
    await world.settled()
    assert len(await world.events(ticket, "claimed")) == 1 and not await world.events(ticket, "claim_refused")


def test_a_stale_approval_cannot_be_claimed(fake_sayso, monkeypatch):
    fake_sayso.approve()
    ticket = fake_sayso.submit("Refund", {"amount": 1}, valid_for="1m")
    until = ticket.wait().valid_until.timestamp()
    monkeypatch.setattr(time, "time", lambda: until + 1)
    with pytest.raises(NotApproved, match="stale") as caught:
        ticket.claim()
    assert (caught.value.decision.status, caught.value.decision.payload) == ("expired", None)


def test_a_claim_never_hands_over_the_hidden_marker(fake_sayso):
    payload = {"to": "ben", "db": {"password": "hunter2"}}
    fake_sayso.approve()
    elsewhere = fake_sayso.ticket(fake_sayso.submit("Refund", payload).id)
    with pytest.raises(ValueError, match=r"lacks the hidden values db\.password"):
        elsewhere.claim()
    with pytest.raises(ValueError, match="to is not a hidden value"):
        elsewhere.claim(secrets={"db.password": "hunter2", "to": "eve"})
    with elsewhere.claim(secrets={"db.password": "hunter2"}) as claim:
        assert claim.payload == payload and "hunter" not in repr(claim)


def test_a_claim_has_the_payload_as_it_was_when_asked(fake_sayso):
    payload = {"to": ["ben"], "auth": {"user": "root"}, "login": SecretStr("hunter2")}
    fake_sayso.approve()
    ticket = fake_sayso.submit("Refund", payload)
    payload["to"].append("eve")
    payload["auth"].clear()
    ticket.wait().payload["to"].append("eve")
    with ticket.claim() as claim:
        assert claim.payload == {"to": ["ben"], "auth": {"user": "root"}, "login": SecretStr("hunter2")}


AGENT = """
import sys, time
from sayso import AlreadyRan
from sayso import OutcomeUnknown
from sayso import Sayso

@Sayso().gate("refund", key=lambda order: f"refund-{order}")
def refund(order):
    print("ran", flush=True)
    time.sleep(float(sys.argv[1]))

try:
    refund(1042)
except (AlreadyRan, OutcomeUnknown) as error:
    print(type(error).__name__)
"""


@pytest.mark.parametrize("client_world", ["redis"], indirect=True)
async def test_five_processes_with_one_key_get_one_card_and_one_run(world):
    processes = [await world.spawn("-c", AGENT, 0) for _ in range(5)]
    await world.chat.press(await world.chat.message(ANA, "1042"), "Approve")
    said = [(await process.communicate())[0].strip() for process in processes]
    assert said.count(b"ran") == 1 and set(said) <= {b"ran", b"AlreadyRan", b"OutcomeUnknown"}
    await world.settled()
    assert len(world.chat.messages(ANA)) == 1


@pytest.mark.parametrize("client_world", ["redis"], indirect=True)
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


async def test_a_decline_runs_nothing_and_can_come_back_as_text(fake_sayso):
    async def refund(order):
        pytest.fail("ran")

    fake_sayso.decline()
    fake_sayso.decline("Offer a voucher")
    with pytest.raises(NotApproved) as caught:
        await fake_sayso.gate(refund)(1)
    assert caught.value.decision.status == "declined"
    text = await fake_sayso.gate(as_text=True)(refund)(2)
    assert "not run" in text and "Offer a voucher" in text


def test_methods_are_gated_with_options_made_from_their_arguments(fake_sayso):
    class Shop:
        name, lock = "Acme", threading.Lock()

        @fake_sayso.gate(
            title=lambda order, prefix="Return": f"{prefix} {order}",
            target=lambda self: self.name,
            why=lambda s, o, a: f"Because {o}",
            when=lambda amount, **_: amount > 50,
        )
        def refund(self, order, amount=Decimal("99.90")):
            return self, order, amount

    shop = Shop()
    fake_sayso.approve()
    assert shop.refund(7, 5) == (shop, 7, 5) and not fake_sayso.asked
    assert shop.refund(8) == (shop, 8, Decimal("99.90")) and fake_sayso.outcomes == ["done"]
    [ask] = fake_sayso.asked
    assert (ask.title, ask.target, ask.why, ask.payload["amount"]) == (
        "Return 8",
        "Acme",
        "Because 8",
        "99.90",
    )


async def test_what_runs_is_what_was_shown_with_secrets_passed_through(fake_sayso):
    @fake_sayso.gate(omit=["context"])
    async def book(cls, to, password, credentials, context, **more):
        return cls, to, password, credentials, context, more

    to, lock, context = ["ben"], threading.Lock(), object()
    task = asyncio.ensure_future(book("business", to, "hunter2", lock, context, seat="4A"))
    [ask] = await eventually(lambda: fake_sayso.asked)
    to.append("eve")
    fake_sayso.approve()
    assert await task == ("business", ["ben"], "hunter2", lock, context, {"seat": "4A"})
    hidden = dict.fromkeys(("password", "credentials"), "[hidden]")
    assert ask.payload == {"cls": "business", "to": ["ben"], "seat": "4A"} | hidden


@dataclass(frozen=True)
class Leg:
    amount: Decimal


def test_an_edit_changes_only_the_place_that_was_edited(fake_sayso):
    @fake_sayso.gate(editable=["legs.out.amount"])
    def pay(legs):
        return legs

    leg = Leg(Decimal("10.00"))
    fake_sayso.edit({"legs.out.amount": Decimal("7.50")})
    fake_sayso.approve()
    assert pay({"back": leg, "out": leg}) == {"back": leg, "out": Leg(Decimal("7.50"))}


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
