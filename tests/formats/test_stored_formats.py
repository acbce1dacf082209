"""Each JSON file here is what some released version wrote. They are never edited or remade."""

import json
import re
from decimal import Decimal

import aiohttp
import pytest

from formats.frozen import FOLDER, read, thaw
from sayso import AlreadyRan, Run
from sayso_bot import settings
from sayso_bot.operating import backup
from sayso_core.outbox.leases import LEASE
from sayso_store.audit.log import open_log
from sayso_store.audit.verify import verify
from world import ANA, BEN, CY, DEE, eventually, told

STORES = sorted(path.stem for kind in ("slack", "teams") for path in FOLDER.glob(f"*-{kind}.json"))
CLIENTS = sorted(path.stem for path in FOLDER.glob("*-client.json"))


def find(cards, person, words):
    return next(card for card in cards if card.owner == person and words in card.text)


async def tickets(world):
    return {request.title: world.sayso.ticket(request.id) for request in await world.sayso.pending()}


async def log_is_whole(world):
    store = world.bot.storage.store
    with open_log(store.redis, world.folder / "data" / "archive") as log:
        return not (await verify(log, store.signer.keys)).problems


@pytest.mark.parametrize("name", STORES)
async def test_the_bot_carries_on_from_a_released_store(build, name):
    world = await build(name.partition("-")[2])
    # The bot has been down for long enough that its leases have run out.
    cards = await thaw(world, name, ago=LEASE)
    await world.start()
    await world.settled()
    waiting = await tickets(world)

    await only_what_was_owed_is_sent(world, cards)
    await open_requests_keep_their_terms(world, waiting)
    await single_cards_work(world, cards, waiting)
    await files_work(world, cards, waiting)
    if name.startswith("1-"):
        await the_buttons_that_format_1_had_work(world, cards)
    await approvals_are_spent_once(world)
    await declines_still_count(world)
    await calibration_counts_approvals(world, cards)
    await world.settled()
    assert await log_is_whole(world)


async def only_what_was_owed_is_sent(world, cards):
    def new(person):
        known = {card.id for card in cards}
        return [message for message in world.chat.messages(person) if message.id not in known]

    for words in ("n: 5", "Unsent batch", "Queued", "Reminder: Reminds", "Expired: Expires"):
        await world.chat.message(BEN, words)
    await world.settled()
    assert [len(new(person)) for person in (ANA, BEN, CY, DEE)] == [0, 5, 0, 0]
    assert "21 requests wait" in (await world.chat.inbox(DEE)).text


async def open_requests_keep_their_terms(world, waiting):
    holders = {request.title: request.reviewers for request in await world.sayso.pending()}
    for title in ("No gate", "To approve", "Put to a person", "Deploy c", "Proceeds", "Hurried", "Quorum"):
        assert holders[title] == [ANA]
    for title in ("No gate", "To approve", "Put to a person", "Proceeds", "Hurried", "Quorum"):
        assert await world.events(waiting[title], "terms_changed") == []
    for title, status in (("Proceeds", "approved"), ("Hurried", "expired")):
        await world.age(waiting[title], (await world.request(waiting[title])).deadline - world.store.now())
        assert (await waiting[title].wait()).status == status


async def reply(chat, card, button, words, nth=0):
    """An old card in Teams holds its own form, whose button keeps its old name."""
    form = (await chat.press(card, button, nth=nth)).screen
    await chat.press(form, "Send" if "Send" in form.buttons else "Decline with reply", {"Your reply": words})


async def single_cards_work(world, cards, waiting):
    for title in ("No gate", "To approve", "Put to a person", "Quorum"):
        card = find(cards, ANA, title)
        await world.chat.press(card, "Approve")
        assert await waiting[title].wait()
        await world.redrawn(card, "Approved by")
    assert [vote.reviewer for vote in (await waiting["Quorum"].wait()).votes] == [BEN, ANA]
    await reply(world.chat, find(cards, ANA, "To reply to"), "Reply…", "Not yet")
    assert (await waiting["To reply to"].wait()).guidance == "Not yet"


async def files_work(world, cards, waiting):
    card = find(cards, ANA, "With a file")
    if world.chat.name == "teams":
        await world.redrawn(card, "waits for you to allow it")
        await world.chat.press(next(card for card in cards if "Allow" in card.buttons), "Allow")
        await eventually(lambda: world.events(kind="file_arrived"))
        assert world.chat.files(ANA) == {"proof.txt": b"proof"}
        await world.settled()
        card = await world.redrawn(card)
    await world.chat.press(card, "Approve")
    assert await waiting["With a file"].wait()


async def the_buttons_that_format_1_had_work(world, cards):
    chat, page, digest = world.chat, find(cards, CY, "Mails"), find(cards, DEE, "Daily digest")
    items = [world.sayso.ticket(item.id) for item in await world.sayso.pending() if item.title == "Mails"]
    items = {(await world.request(item)).ask.payload["to"][-1]: item for item in items}

    screen = (await chat.press(page, "Next")).screen
    assert "reader 1" in screen.text and "of 7" in screen.text
    await chat.press(page, "Approve")
    await chat.press(page, "Discard", nth=1)
    await reply(chat, page, "Revise", "Shorter", nth=2)
    await chat.press(page, "Approve this page")
    decisions = [await items[number].wait() for number in "1234"]
    assert [decision.status for decision in decisions] == ["approved", "declined", "declined", "approved"]
    assert decisions[2].guidance == "Shorter"
    assert (await world.request(items["7"])).verdict is None

    screen = (await chat.press(page, "Next")).screen
    while "Approve this page" in screen.buttons:
        screen = (await chat.press(screen, "Approve this page")).screen
    await world.redrawn(page, "Nothing here waits for you")
    released = await world.events(kind="released")
    assert [event["approved"] for event in released] == [6]

    assert "Chore 1" in told(shown := await chat.press(digest, "Show card", nth=1))
    assert "Approve" in shown.screen.buttons
    assert "21 requests wait" in told(await chat.press(digest, "Show more"))


async def refund(world, title, customer, amount, **options):
    payload = {"customer": customer, "amount": Decimal(amount)}
    return await world.sayso.submit(title, payload, gate="refund", **options)


async def approvals_are_spent_once(world):
    paid = await refund(world, "Paid", "pia", "120.00", key="paid", editable=["amount"])
    assert (await paid.wait()).payload["amount"] == Decimal("60.00")
    unclaimed = await refund(world, "Unclaimed", "uma", "70", key="unclaimed")
    await unclaimed.finish(await unclaimed.begin())
    for ticket in (paid, unclaimed):
        with pytest.raises(AlreadyRan):
            await ticket.begin()
    await refund(world, "Paid again", "pia", "120.00")
    await world.chat.message(ANA, "Paid again", "already ran")


async def declines_still_count(world):
    assert await (await refund(world, "Small", "new", "5")).wait()
    await refund(world, "Smaller", "dan", "5")
    await world.chat.message(ANA, "Smaller", "Declined before", "No: Declined")
    third = await (await refund(world, "Thrice", "tom", "5")).wait()
    assert third.status == "refused" and "No: Once" in third.reason and "No: Twice" in third.reason


async def calibration_counts_approvals(world, cards):
    """Of the three that the gate wants, one was approved, one declined, and one is open."""
    await world.chat.press(find(cards, ANA, "Deploy c"), "Approve")
    await world.sayso.submit("Deploy d", {"app": "d"}, gate="deploy")
    await world.chat.press(await world.chat.message(ANA, "Deploy d"), "Approve")
    assert (await world.sayso.ask("Deploy e", {"app": "e"}, gate="deploy")).by == "policy"


async def test_the_first_frozen_store_carries_on_with_an_empty_gates_file(build):
    world = await build("slack")
    await thaw(world, "1")
    await world.start()
    terms = {"gate": "refund", "editable": ["amount"], "run": Run("r1", case="c1")}
    paid = await world.sayso.submit("Paid", {"amount": Decimal("120.00")}, key="paid", **terms)
    assert (await paid.wait()).payload == {"amount": Decimal("60.00")}
    with pytest.raises(AlreadyRan):
        await paid.begin()
    assert (await world.sayso.ask("Declined", {"n": 1}, key="declined", target="x")).guidance == "Not yet"
    assert "Paid" not in [decision.title async for decision in world.sayso.decisions("billing")]
    waiting = await tickets(world)
    assert set(waiting) == {"Open", "Mails"}
    screen = (await world.chat.press(await world.chat.inbox(ANA), "Review")).screen
    await world.chat.press(screen, "Approve")
    assert [vote.reviewer for vote in (await waiting["Open"].wait()).votes] == [BEN, ANA]
    await world.settled()
    assert await log_is_whole(world)
    # This stand-in never had the cards that the store remembers.
    world.chat.rejected.clear()


async def test_a_backup_of_format_1_is_upgraded_as_it_is_restored(build):
    world = await build("slack")
    await thaw(world, "1")
    chosen, path = settings.load(**world.env), world.folder / "old.zip"
    await backup.save(world.store.redis, chosen, path)
    await world.store.redis.call("FLUSHALL")
    assert (await backup.restore(chosen, path)).open == 2
    await world.start()
    await eventually(lambda: world.events(kind="rechecked"))
    assert set(await tickets(world)) == {"Open", "Mails"}
    await world.stop()
    world.chat.rejected.clear()


POSITION = re.compile(r"\b\d{13}-\d+")
VARYING = {"at", "valid_until", "asked_at", "deadline", "reason", "message"}


def differences(then, now, at=""):
    """Where a released client would read something else. It ignores fields that it does not know."""
    if isinstance(then, dict) and isinstance(now, dict):
        return [found for name in then for found in differences(then[name], now.get(name), f"{at}.{name}")]
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        return [found for pair in zip(then, now, strict=True) for found in differences(*pair, at)]
    varies = at.rpartition(".")[2] in VARYING or POSITION.fullmatch(str(then))
    same = type(then) is type(now) and (then == now or varies)
    return [] if same else [(at, then, now)]


@pytest.mark.parametrize("name", CLIENTS)
@pytest.mark.parametrize("over", ["redis", "http"])
async def test_a_released_client_gets_the_answers_that_it_got(build, name, over):
    frozen, world = read(name), await build("slack")
    (world.folder / "sayso.toml").write_text(frozen["gates"])
    await world.start()
    call, ids = world.store.redis.call, list(frozen["answers"])
    token = world.url.partition("//")[2].partition("@")[0]
    async with aiohttp.ClientSession(world.bot.url, headers={"Authorization": f"Bearer {token}"}) as http:

        async def post(route, body):
            async with http.post(f"/v1/client/{route}", data=body.encode(), raise_for_status=True) as reply:
                return await reply.read()

        positions = {}
        for message in frozen["sent"]:
            # A client acknowledges the positions in the feed that it was given.
            message = POSITION.sub(lambda found, known=positions: known[found[0]], message)
            if over == "http":
                assert await post("send", message) == b""
            else:
                await call("XADD", "sayso:queue:support", "*", "m", message)
            await world.settled()
            receipt = f"re:{json.loads(message)['mid']}"
            given = (await call("GET", f"sayso:answer:support:{receipt}") or b"").decode()
            then = json.dumps(frozen["answers"].get(receipt))
            positions |= zip(POSITION.findall(then), POSITION.findall(given), strict=True)
        if over == "http":
            answers = (await post("read", "\n".join(ids))).split(b"\n")
        else:
            answers = await call("MGET", *(f"sayso:answer:support:{id}" for id in ids))
    now = {id: json.loads(answer or "null") for id, answer in zip(ids, answers, strict=True)}
    assert differences(frozen["answers"], now) == []
