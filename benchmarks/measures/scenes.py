"""One use of each feature. A scene checks its outcome, and returns the seconds of the part that it names."""

import asyncio
import random
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from time import monotonic as now

from harness.processes import Failed

from benchmarks import company
from sayso import AsyncSayso
from sayso_sandbox.chat import Chat, Screen

GATES = """
[gates.refund]
daily_total = 1000000
tiers = [{ field = "amount", below = 50, decide = "approve" }]

[gates.review]
"""


def check(passed: object, otherwise: object) -> None:
    if not passed:
        raise Failed(f"A feature did not do its work: {otherwise}")


@dataclass
class Scene:
    sayso: AsyncSayso
    chat: Chat
    who: str

    async def card(self, *words: str) -> Screen:
        return await self.chat.message(self.who, *words)

    async def open(self, card: Screen, button: str) -> Screen:
        outcome = await self.chat.press(card, button)
        if outcome.screen is None:
            raise Failed(f"{button} opened nothing: {outcome}")
        return outcome.screen


async def attachment(scene: Scene, kib: int) -> float:
    name, content = company.mint("file") + ".bin", random.randbytes(kib * 1024)
    chat, started = scene.chat, now()
    ticket = await scene.sayso.submit("Mail it", gate="review", attachments=[(name, content)])
    if chat.name == "teams":
        consent = await chat.until(
            lambda: [m for m in chat.messages(scene.who) if "Allow" in m.buttons and name in m.text]
        )
        await chat.press(consent[0], "Allow")
    received = await chat.until(lambda: chat.files(scene.who).get(name))
    seconds = now() - started
    check(received == content, "other bytes arrived")
    await ticket.cancel()
    return seconds


async def edit(scene: Scene, count: int) -> float:
    title, payload = company.mint("edit"), {f"field{n}": company.prose(100) for n in range(count)}
    ticket = await scene.sayso.submit(title, payload, gate="review", editable=list(payload))
    card, started = await scene.card(title), now()
    await scene.chat.press(await scene.open(card, "Edit…"), "Save", dict.fromkeys(payload, "Changed"))
    await scene.chat.press(await scene.card(title, "Edited by"), "Approve")
    check((await ticket.wait()).payload == dict.fromkeys(payload, "Changed"), "the edit was lost")
    return now() - started


async def question(scene: Scene, count: int) -> float:
    title, choices, started = company.mint("question"), [f"Account {n}" for n in range(count)], now()
    asking = asyncio.ensure_future(scene.sayso.question(title, choices, gate="review"))
    card = await scene.card(title)
    if choices[-1] in card.buttons:
        await scene.chat.press(card, choices[-1])
    else:
        await scene.chat.press(await scene.open(card, "Answer…"), "Send", {"Your answer": choices[-1]})
    check((await asking).answer == choices[-1], "another answer came")
    return now() - started


async def page_turn(scene: Scene, kib: int) -> float:
    title = company.mint("contract")
    ticket = await scene.sayso.submit(title, {"body": company.prose(kib * 1024 - 16)}, gate="review")
    first = await scene.open(await scene.card(title), "Review all")
    started = now()
    check("Page 2 of" in (await scene.open(first, "Next")).text, "the page did not turn")
    seconds = now() - started
    await ticket.cancel()
    return seconds


async def batch_click(scene: Scene, count: int) -> float:
    title = company.mint("batch")
    batch = await scene.sayso.batch(title, company.emails(count), gate="review")
    page, started = await scene.open(await scene.card(title), "Review"), now()
    check("Approved by" in (await scene.open(page, "Approve")).text, "the screen does not show it")
    check(await batch.tickets[0].wait(), "the item was not approved")
    seconds = now() - started
    await batch.cancel()
    return seconds


async def policy(scene: Scene, count: int) -> float:
    started = now()
    asks = [scene.sayso.ask("Refund", {"amount": 1, "order": n}, gate="refund") for n in range(count)]
    check(all(each and each.by == "policy" for each in await asyncio.gather(*asks)), "not approved by policy")
    return now() - started


async def feed(scene: Scene, count: int) -> float:
    async def read() -> int:
        return len([decision async for decision in scene.sayso.decisions("bench")])

    await read()
    await policy(scene, count)
    started = now()
    check(await read() == count, "the feed has other decisions")
    return now() - started


async def pending(scene: Scene, count: int) -> float:
    """Leaves its requests open, for the next turn."""
    lacking = count - len(await scene.sayso.pending())
    marks = [company.mint("open") for _ in range(lacking)]
    await asyncio.gather(*(scene.sayso.submit(mark, gate="review") for mark in marks))
    await scene.chat.until(lambda: len(scene.chat.messages(scene.who)) >= lacking)
    started = now()
    check(len(await scene.sayso.pending()) == count, "another number is pending")
    return now() - started


SCENES: dict[str, tuple[Callable[[Scene, int], Awaitable[float]], str, tuple[int, int]]] = {
    # First, or it would have to read its way through the decisions of the others.
    "Read and acknowledge the feed": (feed, "Decisions: {}", (1, 100)),
    "Ask until the attachment arrives": (attachment, "{:,} KiB", (10, 10240)),
    "Edit, save and approve": (edit, "Fields: {}", (1, 10)),
    "Ask and answer a question": (question, "{} choices", (3, 100)),
    "Turn a page": (page_turn, "{} KiB", (64, 256)),
    "Approve one item, until the screen is redrawn": (batch_click, "{} items", (3, 200)),
    "Approve by policy, with a daily total": (policy, "{} at once", (1, 100)),
    "List what is pending": (pending, "{:,} open", (10, 1000)),
}
