import asyncio
import hashlib

import pytest
from msgspec.structs import replace
from operator_desk import as_json, audited, entries, note, rewrite
from structlog.testing import capture_logs

from formats.frozen import thaw
from sayso import AlreadyRan, NotApproved, OutcomeUnknown, Run, Unavailable
from sayso_bot.jobs.aging import age_content
from sayso_core.protocol.keys import ALIVE
from sayso_core.retention import purge
from sayso_store import fitness
from sayso_store.audit import chain
from sayso_store.audit.rewrite import Rewrite
from sayso_store.connection import StoreError
from sayso_store.erasing import leftovers
from world import ANA, eventually

NAME = "Quillon"
READ = {
    b"string": ("GET",),
    b"hash": ("HGETALL",),
    b"stream": ("XRANGE", "-", "+"),
    b"zset": ("ZRANGE", 0, -1),
    b"set": ("SMEMBERS",),
}


async def holding(world, *texts):
    """Every key, file and chat message that has one of these texts."""
    call, places = world.store.redis.call, {}
    for key in await call("KEYS", "*"):
        if command := READ.get(await call("TYPE", key)):
            places[key] = repr([key, await call(command[0], key, *command[1:])])
    for path in (world.folder / "data").rglob("*"):
        if path.is_file():
            places[path] = path.read_bytes().decode(errors="replace")
    for person in world.sandbox.people:
        if world.sandbox.people[person].kind == "member":
            places |= {
                (person, m.id, m.text): repr([m.text, m.notification]) for m in world.chat.messages(person)
            }
    return [place for place, held in places.items() if any(text.lower() in held.lower() for text in texts)]


async def erase(world, text=NAME, running=True):
    outcome = await as_json(world, "erase", text, "--yes")
    if running:
        await world.settled()
    return outcome


async def head(world):
    return (await as_json(world, "audit", "verify"))["head"]


async def verifies(world, earlier):
    return (await world.command("audit", "verify", "--head", earlier)).status == 0


async def approved(world, *args, **options):
    ticket, card = await world.ask(*args, **options)
    await world.chat.press(card, "Approve")
    await ticket.wait()
    return ticket


async def test_a_customer_is_erased_wherever_they_were_and_the_decisions_stay(world):
    paid = await approved(world, f"Refund {NAME}", {"iban": "DE-7731"}, key="k", run=Run("r-9", case="c-9"))
    async with paid.claim():
        pass
    declined, card = await world.ask("Refund", {"to": f"{NAME}@x.example"}, target="order 5")
    await world.fill(card, "Reply…", {"Your reply": "Known fraudster"}, "Decline with reply")
    later, later_card = await world.ask("Refund", {"to": "someone else"}, target="order 5")
    assert "Known fraudster" in later_card.text
    await world.settled()
    await world.command("audit", "archive", "--before", "2999-01-01")
    filed, _ = await world.ask("Mail", attachments=[("scan-4471.txt", f"Dear {NAME.upper()}".encode())])
    batch = await world.sayso.batch(f"Mails to {NAME}", [{"n": 1}, {"n": 2}])
    await world.chat.message(ANA, "Mails to")
    other, _ = await world.ask("Deploy", {"app": "shop"})
    await world.command("digest", "--now")
    await world.chat.message(ANA, "Daily digest", NAME)
    await world.store.redis.call("XADD", "sayso:queue:support", "*", "m", f"not JSON, {NAME}")
    await world.settled()
    (world.folder / "data" / "torn").mkdir()
    (world.folder / "data" / "torn" / "1-appendonly.aof").write_text(NAME)
    earlier, feed = await head(world), await world.store.redis.call("XLEN", "sayso:feed:support")

    listed = await world.command("erase", NAME.lower())
    assert all(ticket.id in listed.out for ticket in (paid, declined, filed)) and other.id not in listed.out
    assert "Nothing was changed" in listed.out and await head(world) == earlier

    outcome = await erase(world)
    gone = (NAME, "DE-7731", "fraudster", '"r-9"', hashlib.sha256(b"Dear QUILLON").hexdigest())
    assert await holding(world, *gone) == [] and outcome["left"] == []
    # The platform keeps the file's own message, which the command says.
    [(_, _, text)] = await holding(world, "scan-4471")
    assert "scan-4471.txt" in text and any(filed.id in place for place in outcome["out_of_reach"])
    assert await verifies(world, earlier)
    rows = {row["request"]: row for row in await audited(world, "--decisions")}
    facts = [
        (rows[t.id]["status"], rows[t.id]["reviewers"], rows[t.id]["erased"]) for t in (paid, declined, filed)
    ]
    assert facts == [("approved", [ANA], True), ("declined", [ANA], True), ("cancelled", [], True)]
    assert rows[paid.id]["outcome"] == "done" and rows[other.id]["payload"] == {"app": "shop"}
    assert paid.id in (await world.events(kind="erased"))[0]["requests"]
    assert (await filed.wait()).status == "cancelled"
    assert [item.decision.status for item in await batch.wait()] == ["cancelled"] * 2
    assert await world.store.redis.call("XLEN", "sayso:feed:support") == feed + 3

    await world.chat.press(await world.redrawn(later_card, "[erased]", "someone else"), "Approve")
    assert await later.wait()
    assert "Declined before" in (await world.ask("Refund", {"to": "x"}, target="order 5"))[1].text


async def test_an_erased_approval_never_runs_and_its_key_stays_spent(slack_world):
    world = slack_world
    ran, waiting = [await approved(world, NAME, {"n": key}, key=key) for key in ("ran", "waiting")]
    async with ran.claim():
        await erase(world)
    with pytest.raises(NotApproved, match="erased"):
        async with waiting.claim():
            pass
    with pytest.raises((AlreadyRan, OutcomeUnknown)):
        await world.sayso.ask(NAME, {"n": "ran"}, key="ran")
    async with world.worker(SAYSO_RETENTION="1ms"):
        await eventually(lambda: purged(world, ran))
    for key in ("ran", "waiting"):
        with pytest.raises(AlreadyRan):
            await world.sayso.ask(NAME, {"n": key}, key=key)


async def purged(world, ticket):
    return await world.request(ticket) is None


async def test_the_cards_and_notices_of_a_purged_request_are_blanked(world):
    ticket, _ = await world.ask(f"Refund {NAME}", expires_in="1h")
    await world.age(ticket, 1900)
    await world.chat.message(ANA, "Reminder", NAME)
    await world.age(ticket, 1900)
    await world.chat.message(ANA, "Expired: ", NAME)
    await world.settled()
    assert await world.store.change(lambda change: purge(change, f"request:{ticket.id}"))
    assert [match["status"] for match in (await erase(world))["requests"]] == ["purged"]
    assert await holding(world, NAME) == [] and len(world.chat.messages(ANA)) == 3


async def test_an_ask_that_is_still_queued_is_turned_away(slack_world):
    world = slack_world
    await world.stop()
    ticket, kept = await world.sayso.submit(f"Refund {NAME}"), await world.sayso.submit("Deploy")
    assert (await erase(world, running=False))["messages"] == 1 and await holding(world, NAME) == []
    with pytest.raises(Unavailable, match="erased"):
        await ticket.wait()
    await world.start()
    await world.chat.press(await world.chat.message(ANA, "Deploy"), "Approve")
    assert await kept.wait()


@pytest.mark.parametrize("owner, step", [(leftovers, "clear"), (Rewrite, "stream")])
async def test_an_interrupted_erasure_is_finished_by_the_next(slack_world, monkeypatch, owner, step):
    world = slack_world
    await world.ask("Mail", {"iban": "DE-7731"}, attachments=[("a.txt", NAME.encode())])
    earlier = await head(world)

    async def interrupted(*args):
        raise StoreError("Interrupted.")

    with monkeypatch.context() as patched:
        patched.setattr(owner, step, interrupted)
        assert (await world.command("erase", NAME, "--yes")).status == 1
    assert await verifies(world, earlier) and "did not finish" in (await world.command("erase", NAME)).out
    await erase(world)
    assert await holding(world, "DE-7731") == [] and await verifies(world, earlier)
    assert (await as_json(world, "erase", NAME))["unfinished"] == 0


async def test_what_is_committed_during_an_erasure_is_kept(slack_world):
    world = slack_world
    await world.ask(NAME)
    await note(world.store, 1200)
    erasure, written = asyncio.create_task(erase(world)), 1200
    while not erasure.done():
        await note(world.store)
        written += 1
    await erasure
    assert len(await world.events(kind="noted")) == written and await head(world)


async def test_without_the_key_no_content_can_be_removed_and_with_it_no_fact_changed(slack_world):
    world = slack_world
    await approved(world, NAME)
    await approved(world, "Deploy")
    await world.settled()
    await world.stop()
    earlier, before = await head(world), await entries(world)
    await erase(world, running=False)
    log = await entries(world)
    erased, whole = (at for at, entry in enumerate(log) if '"event":"decided"' in entry.body)
    assert "salt" in before[erased].body and "salt" not in log[erased].body
    cut = log[whole].body.partition(',"salt"')[0] + "}"
    seal = log[erased].signature.partition(chain.ERASED)
    changed = log[erased].body.replace(ANA, "ben@example.com")
    [key] = world.store.signer.keys.values()
    resealed = seal[0] + seal[1] + chain.mac(key, b"erased", seal[0].encode(), changed.encode()).decode()
    for at, fields in [
        (whole, {"body": cut}),
        (whole, {"body": cut, "signature": log[whole].signature + seal[1] + seal[2]}),
        (erased, {"body": changed}),
        (erased, {"body": changed, "signature": resealed}),
    ]:
        await rewrite(world, [*log[:at], replace(log[at], **fields), *log[at + 1 :]], recompute=False)
        assert f"Entry {at + 1} " in (await world.command("audit", "verify", "--head", earlier)).out

    edited = replace(log[whole], body=log[whole].body.replace(ANA, "ben@example.com"))
    await rewrite(world, [*log[:whole], edited, *log[whole + 1 :]], recompute=False)
    await erase(world, "Deploy", running=False)
    assert f"Entry {whole + 1} " in (await world.command("audit", "verify")).out


async def test_events_of_format_1_are_erased_too(build):
    world = await build("slack")
    await thaw(world, "1-slack")
    await world.start()
    await world.settled()
    earlier = await head(world)
    before = await audited(world, "--decisions")
    for text in ("Chore", "reader 1"):
        assert await holding(world, text)
        await erase(world, text)
        assert await holding(world, text) == []
    assert await verifies(world, earlier)
    after = await audited(world, "--decisions")
    assert [(row["request"], row["reviewers"]) for row in after] == [
        (r["request"], r["reviewers"]) for r in before
    ]


async def test_what_cannot_be_erased_is_named(slack_world):
    world = slack_world
    await approved(world, NAME)
    await world.settled()
    there = world.folder / "there"
    await world.command("audit", "archive", "--before", "2999-01-01", "--archive", there)
    (world.folder / "data" / "replaced-1.zip").touch()
    ran = await world.command("erase", NAME, "--yes")
    assert ran.status == 1 and all(
        words in ran.out for words in ("--archive", "Backup files", "replaced-1.zip")
    )
    assert (await world.command("erase", NAME, "--yes", "--archive", there)).status == 0
    assert NAME not in "".join(path.read_text() for path in there.iterdir())
    ran = await world.command("erase", "support", "--yes", "--archive", there)
    assert ran.status == 1 and "agent:support" in ran.out
    assert (await world.command("erase", " a ")).status == 2


async def test_content_leaves_the_log_by_itself(slack_world):
    world = slack_world
    for title in ("Archived", "In Redis"):
        await world.command("audit", "archive", "--before", "2999-01-01")
        await approved(world, title)
        await world.settled()
    earlier = await head(world)
    await age_content(world.store, world.storage.settings, 3600)
    assert [row["title"] for row in await audited(world, "--decisions")] == ["Archived", "In Redis"]
    async with world.worker(SAYSO_AUDIT_CONTENT="1ms"):
        await eventually(lambda: world.events(kind="content_expired"))
    rows = await audited(world, "--decisions")
    assert [(row["title"], row["reviewers"]) for row in rows] == [(None, [ANA])] * 2
    assert await verifies(world, earlier)


async def test_a_restore_does_not_bring_back_what_was_erased(slack_world):
    world, file = slack_world, slack_world.folder / "sayso.zip"
    await approved(world, NAME, key="paid")
    await world.command("audit", "archive", "--before", "2999-01-01")
    still_open, _ = await world.ask(NAME, attachments=[("a.txt", NAME.encode())])
    kept, _ = await world.ask("Deploy")
    await world.settled()
    await world.stop()
    await world.sayso.submit(f"Queued for {NAME}")
    await world.command("backup", file)
    await erase(world, running=False)
    await world.store.redis.call("DEL", ALIVE)
    assert (await world.command("restore", file)).status == 0
    await world.start()
    await world.settled()
    assert await holding(world, NAME) == [] and await head(world)
    assert (await still_open.wait()).status == "cancelled" and not (await world.request(kept)).erased


async def test_the_worker_repeats_an_erasure_that_redis_has_lost(slack_world):
    world, call = slack_world, slack_world.store.redis.call
    ticket, _ = await world.ask(NAME)
    await world.settled()
    await world.stop()
    snapshot = {key: await call("DUMP", key) for key in await call("KEYS", "sayso:*")}
    await erase(world, running=False)
    await call("FLUSHALL")
    for key, value in snapshot.items():
        if value:
            await call("RESTORE", key, 0, value)
    await world.start()
    async with world.worker():
        await eventually(lambda: erased_again(world))
    await world.settled()
    assert (await world.request(ticket)).erased and await holding(world, NAME) == []


async def erased_again(world):
    return await world.events(kind="erased") and not await world.store.count("erasures")


async def test_without_room_to_copy_the_log_nothing_is_begun_and_the_advice_works(slack_world):
    world, call = slack_world, slack_world.store.redis.call
    ticket, _ = await world.ask(f"Refund {NAME}")
    for _ in range(4):
        await note(world.store, 1000, filler="x" * 1000)
    await world.settled()
    await call("CONFIG", "SET", "maxmemory", (await fitness.memory(world.store.redis)).used + 2_000_000)
    try:
        ran = await world.command("erase", NAME, "--yes")
        assert ran.status == 1 and "`sayso audit archive --before 1s`" in ran.output
        assert (await world.request(ticket)).verdict is None and not await world.events(kind="erased")
        await world.command("audit", "archive", "--before", "2999-01-01")
        assert (await erase(world))["left"] == [] and await holding(world, NAME) == []
    finally:
        await call("CONFIG", "SET", "maxmemory", 0)


async def test_without_room_to_copy_the_log_old_content_waits_for_a_later_run(slack_world):
    world, call = slack_world, slack_world.store.redis.call
    await approved(world, NAME)
    for _ in range(4):
        await note(world.store, 1000, filler="x" * 1000)
    await call("CONFIG", "SET", "maxmemory", (await fitness.memory(world.store.redis)).used + 2_000_000)
    try:
        with capture_logs() as logged:
            await age_content(world.store, world.storage.settings, 0.001)
    finally:
        await call("CONFIG", "SET", "maxmemory", 0)
    assert "raise maxmemory" in str(logged) and not await world.events(kind="content_expired")
    await age_content(world.store, world.storage.settings, 0.001)
    assert [row["title"] for row in await audited(world, "--decisions")] == [None]
