"""What floods and backlogs cost the people who answer them, with pacing on and rates enforced."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from dataclasses import dataclass
from time import monotonic as now

from benchmarks import company
from benchmarks.bot import serve
from benchmarks.measures.pacing import DELAY
from benchmarks.measures.scenes import check
from benchmarks.processes import Options, trial
from benchmarks.report import Table
from benchmarks.standins.reviewers import READ_FOR
from sayso import AsyncSayso
from sayso.ticket import AsyncTicket
from sayso_sandbox import Person, Sandbox
from sayso_sandbox.chat import Chat, Screen

PLATFORMS = ("slack", "teams")
ANA, BEN = company.email(0), company.email(1)
EDITED, DECLINED = (7, 38), (2, 15, 16, 44, 59)


@dataclass
class Office:
    """One deployment on one platform, with two agents."""

    chat: Chat
    agent: AsyncSayso
    other: AsyncSayso
    options: Options
    table: Table

    def at_most(self, name: str, value: float, limit: float, unit: str = "") -> None:
        self.table.at_most(f"{name}: {self.chat.name.title()}", value, limit, unit)

    async def flood(self, count: int, people: int, seconds: float = 3600) -> list[AsyncTicket]:
        return await asyncio.gather(
            *(
                self.agent.submit(
                    f"Refund {n}",
                    company.refund(n),
                    author=company.email(n % people),
                    expires_in=seconds,
                    remind_after=seconds / 2,
                )
                for n in range(count)
            )
        )

    async def time_to_card(self, who: str) -> float:
        """The seconds until the other agent's request is before this person. They then decline it."""
        title, started = company.mint("deploy"), now()
        await self.other.submit(title, author=who)
        card = await self.chat.message(who, title, timeout=90)
        seconds = now() - started
        await self.chat.press(card, "Decline")
        return seconds


@dataclass
class Thumb:
    """Presses buttons on whatever the last press showed, and counts them."""

    chat: Chat
    screen: Screen
    taps: int = 0

    async def tap(self, label: str, values: Mapping[str, str] | None = None, nth: int = 0) -> None:
        if label.startswith("Approve"):
            await asyncio.sleep(READ_FOR)
        outcome = await self.chat.press(self.screen, label, values, nth=nth)
        check(outcome.screen, f"{label} showed nothing: {outcome}")
        self.screen, self.taps = outcome.screen or self.screen, self.taps + 1


async def attention(options: Options) -> list[Table]:
    """Messages, waits and taps under floods and backlogs."""
    note = "Pacing is on, the strict stand-ins enforce rates, and each call takes 100 ms."
    table = Table("Attention", note, binding=True)

    async def play(platform: str, people: int, *scenes: Callable[[Office], Awaitable[None]]) -> None:
        async with _office(platform, people, options, table) as office, asyncio.TaskGroup() as group:
            for scene in scenes:
                group.create_task(asyncio.wait_for(scene(office), 120))

    async with asyncio.TaskGroup() as group:
        # Taps are counted and not timed, so they go on beside the scenes that are.
        for platform in PLATFORMS:
            group.create_task(play(platform, 2, _backlog, _emails))
        for people, scene in ((1, _loop), (21, _bystander), (40, _clicks)):
            for platform in PLATFORMS:
                await play(platform, people, scene)
    table.rows.sort(key=lambda row: row[0])
    return [table]


@asynccontextmanager
async def _office(platform: str, people: int, options: Options, table: Table) -> AsyncIterator[Office]:
    async with trial(f"attention-{platform}", options) as fresh:
        everyone = [Person(company.email(n), "Reviewer", (platform,)) for n in range(people)]
        sandbox = await fresh.stack.enter_async_context(Sandbox(everyone))
        chat: Chat = getattr(sandbox, platform)
        bot = await serve(fresh, chat.settings(), pacing=True)
        sandbox.connect(bot.url)
        for person in everyone if platform == "teams" else ():
            await chat.join(person.email)
        agent, other = [await fresh.stack.enter_async_context(AsyncSayso(url)) for url in await bot.agents(2)]
        chat.enforce_rates, chat.delay = True, DELAY
        yield Office(chat, agent, other, options, table)
        check(not chat.rejected, chat.rejected)


async def _loop(office: Office) -> None:
    count, chat = office.options.size(300, 20), office.chat
    tickets = await office.flood(count, people=1, seconds=6)
    # Once while the flood's cards fill the chat's rate, and once right behind its waiting message.
    await chat.until(lambda: len(chat.messages(ANA)) >= 3)
    waits = [await office.time_to_card(ANA)]
    await chat.message(ANA, "more wait")
    waits.append(await office.time_to_card(ANA))
    check({(await ticket.wait()).status for ticket in tickets} == {"expired"}, "not all expired")
    await chat.message(ANA, f"Expired: {count} requests")
    # Anything still owed would come at one a second.
    await asyncio.sleep(1.5)
    office.at_most(f"Messages for {count} asks that all expire", len(chat.messages(ANA)) - len(waits), 8)
    office.at_most("Another agent's card to a flooded person", max(waits), 2, " s")


async def _bystander(office: Office) -> None:
    count = office.options.size(800, 100)
    await office.flood(count, people=20)
    waits = [await office.time_to_card(company.email(20)) for _ in range(3)]
    office.at_most(f"An uninvolved person's card behind {count} asks to 20 others", max(waits), 2, " s")


async def _clicks(office: Office) -> None:
    people, chat = office.options.size(40, 4), office.chat
    tickets = await office.flood(3 * people, people)
    everyone = [company.email(n) for n in range(people)]
    await chat.until(lambda: all(len(chat.messages(who)) == 3 for who in everyone), 60)
    await asyncio.sleep(READ_FOR)

    cards = [card for who in everyone for card in chat.messages(who)]
    closed = {(card.owner, card.id): asyncio.Event() for card in cards}

    def note(card: Screen | None) -> None:
        if card and "Approved by" in card.text:
            closed[card.owner, card.id].set()

    async def approve(card: Screen) -> float:
        started = now()
        # Teams shows the card that answers the click. Slack shows only what is stored.
        note((await chat.press(card, "Approve")).screen)
        await closed[card.owner, card.id].wait()
        return now() - started

    chat.watchers.append(note)
    waits = await asyncio.gather(*map(approve, cards))
    check(all([await ticket.wait() for ticket in tickets]), "not all were approved")
    office.at_most(f"The slowest result, of {len(waits)} clicks by {people} people", max(waits), 1, " s")


async def _backlog(office: Office) -> None:
    count = office.options.size(25, 5)
    tickets = await office.flood(count, people=1)
    waiting = await office.chat.message(ANA, f"{count - 3} more wait")
    thumb = Thumb(office.chat, waiting)
    await thumb.tap("Review")
    while "Approve" in thumb.screen.buttons:
        await thumb.tap("Approve")
    check(all([await ticket.wait() for ticket in tickets]), "not all were approved")
    check(office.chat.messages(ANA)[-1].id == waiting.id, "the first tap needed scrolling back")
    office.at_most(f"Taps to clear a backlog of {count}", thumb.taps, count + 1)


async def _emails(office: Office) -> None:
    count = office.options.size(60, 9)
    emails = [company.letter(n) for n in range(count)]
    batch = await office.other.batch(
        "Renewals", emails, author=BEN, type="content_generation", editable=["body"]
    )
    thumb, edited = Thumb(office.chat, await office.chat.message(BEN, f"{count} items")), "Please call us."
    await thumb.tap("Review")
    answered: set[int] = set()
    to_do = {n for n in EDITED + DECLINED if n < count}
    while "Approve this page" in thumb.screen.buttons:
        live = [n for n in range(count) if emails[n]["to"] in thumb.screen.text and n not in answered]
        if (n := min(to_do.intersection(live), default=None)) is None:
            await thumb.tap("Approve this page")
            continue
        to_do.remove(n)
        if n in EDITED:
            await thumb.tap("Edit…", nth=live.index(n))
            await thumb.tap("Save", {"body": f"{emails[n]['body']}\n{edited}"})
        else:
            await thumb.tap("Revise", nth=live.index(n))
            await thumb.tap("Decline with reply", {"Your reply": "They have left."})
            answered.add(n)
    for n, ticket in enumerate(batch.tickets):
        decision = await ticket.wait()
        as_meant = decision.guidance if n in DECLINED else decision.approved
        check(as_meant and (n in EDITED) == (edited in str(decision.payload)), f"email {n} went wrong")
    office.at_most(f"Taps for {count} emails, some edited or declined with a reason", thumb.taps, 40)
