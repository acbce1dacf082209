"""What only a running bot can show of the operator's rules. tests/rules has the rules themselves."""

import asyncio

from office import TIERS
from sayso_bot import due_work, settings
from sayso_bot.service import running
from world import ANA, BEN, CY, eventually, told


async def serving(build, *lines, platform="slack"):
    """A deployment whose gate `g` has these lines."""
    world = await build(platform)
    (world.folder / "sayso.toml").write_text("\n".join(["[gates.g]", *lines]))
    await world.start()
    return world


async def fate(world, payload, **options):
    """The status where the rules decide, else who is asked."""
    ticket = await world.sayso.submit("Refund", payload, **{"gate": "g"} | options)
    await world.settled()
    request = await world.request(ticket)
    return request.verdict.status if request.verdict else request.holders()


async def test_asks_at_once_cannot_slip_under_the_daily_total(build):
    world = await serving(build, TIERS, "daily_total = 100")
    fates = await asyncio.gather(*(fate(world, {"amount": 49}) for _ in range(12)))
    assert (fates.count("approved"), fates.count([ANA])) == (2, 10)
    await world.chat.message(ANA, "daily total of 100")
    await world.restart()
    assert [await fate(world, {"amount": amount}) for amount in (2, "0.01")] == ["approved", [ANA]]


async def test_what_was_withdrawn_while_the_bot_was_down_is_not_approved(build, monkeypatch):
    monkeypatch.setattr(due_work, "TURN_LEASE", 0.2)
    world = await serving(build, TIERS)
    await world.stop()
    terms = {"payload": {"amount": 1}, "gate": "g"}
    kept, cancelled = [await world.sayso.submit(title, **terms) for title in ("Kept", "Cancelled")]
    await world.sayso.submit("Expired", expires_in="1ms", **terms)
    await world.sayso.submit("Of a cancelled run", run="r", **terms)
    interrupted = asyncio.create_task(world.sayso.ask("Interrupted", **terms))

    async def queued(count):
        await eventually(lambda: reached(count))

    async def reached(count):
        return await world.store.redis.call("XLEN", "sayso:queue:support") >= count

    await queued(5)
    # More than a replica reads at once stands between the asks and their withdrawals.
    await asyncio.gather(*(world.sayso.submit("Filler", gate="none") for _ in range(150)))
    interrupted.cancel()
    withdrawals = asyncio.gather(cancelled.cancel(), world.sayso.cancel_run("r"))
    await queued(158)
    await world.start()
    await withdrawals
    assert (await kept.wait()).approved
    assert [d.title async for d in world.sayso.decisions("runner") if d.approved] == ["Kept"]


async def test_every_replica_applies_the_rules_that_were_adopted_last(build):
    world = await serving(build, f'reviewers = ["{BEN}"]')
    ticket, bens = await world.ask(gate="g", to=BEN)
    newer = world.folder / "newer.toml"
    newer.write_text(f'[gates.g]\nreviewers = ["{CY}"]')
    async with running(settings.load(**world.env | {"SAYSO_CONFIG": newer})):
        pass
    await world.chat.message(CY, "Refund order 1042")
    assert "no longer yours" in told(await world.chat.press(bens, "Approve"))
    assert await fate(world, {}) == (await world.request(ticket)).holders() == [CY]
    assert [list(event["files"]) for event in await world.events(kind="rules_changed")] == [
        ["sayso.toml"],
        ["newer.toml"],
    ]


async def test_a_change_of_rules_reaches_more_open_requests_than_one_page_holds(build, monkeypatch):
    monkeypatch.setattr(due_work, "PAGE", 10)
    world = await serving(build, f'reviewers = ["{BEN}"]')
    await world.sayso.batch("Many", [{"n": n} for n in range(12)], gate="g")
    await asyncio.gather(*(world.sayso.submit("One", {"n": n}, gate="g") for n in range(11)))
    await world.settled()
    await world.gates(f'[gates.g]\nreviewers = ["{CY}"]')

    async def moved():
        return [request.reviewers for request in await world.sayso.pending()] == [[CY]] * 23

    await eventually(moved)


async def test_another_address_of_the_same_person_is_no_second_reviewer(build):
    world, alias = await build("teams"), "asilva@example.com"
    world.sandbox.people[ANA].upn = alias
    (world.folder / "sayso.toml").write_text(
        "[gates.g]\n[gates.own]\nself_approval = false\n[gates.two]\nquorum = 2"
    )
    await world.start()
    for options in ({"gate": "own", "reviewers": [alias]}, {"gate": "two", "reviewers": [ANA, alias]}):
        assert (await world.sayso.ask("Refund", **options)).status in ("refused", "undeliverable")
    ticket, card = await world.ask(reviewers=[alias], gate="g")
    await world.chat.press(card, "Approve")
    assert (await ticket.wait()).reviewer == ANA
