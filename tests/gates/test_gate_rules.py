"""The operator's rules, through the real bot."""

import asyncio
from decimal import Decimal

import pytest
from pydantic import SecretStr

from sayso import AsyncSayso, NotApproved
from world import ANA, BEN, CY, DEE, NOBODY, eventually, told

AUTOMATIC = '{ field = "amount", below = 50, decide = "approve" }'
TIERS = f"""tiers = [
  {AUTOMATIC},
  {{ field = "amount", up_to = 200 }},
  {{ field = "amount", up_to = 5000, reviewers = ["Ben@Example.com"] }},
]"""


async def serving(build, *lines, platform="slack"):
    """A deployment whose gate `g` has these lines."""
    world = await build(platform)
    (world.folder / "sayso.toml").write_text("\n".join(["[gates.g]", *lines]))
    await world.start()
    return world


async def fate(world, payload, **options):
    """The status where the rules decide, else who is asked."""
    ticket = await world.sayso.submit("Refund", payload, **{"gate": "g"} | options)
    request = await eventually(lambda: world.request(ticket))
    return request.verdict.status if request.verdict else request.holders()


async def test_tiers_compare_decimals_and_refuse_what_is_no_amount(build):
    world = await serving(build, TIERS)
    for amount in (0, 49.99, "49.99", Decimal("49.999999999999999999999999999999")):
        assert await fate(world, {"amount": amount}) == "approved"
    for amount in (50, "50.00", Decimal("2E+2")):
        assert await fate(world, {"amount": amount}) == [ANA]
    for amount in ("200.000000000000000000000000000001", 5000):
        assert await fate(world, {"amount": amount}) == [BEN]
    odd = ["5000.01", -1, "-0", True, False, None, float("nan"), Decimal("NaN"), float("inf"), "", "ten"]
    odd += ["1,000", "1_0", " 1", "1\n", "٤", "0x1", "1e999999", [1], {"value": 1}, SecretStr("1"), 10**60]
    for payload in [{}, None, "1", *({"amount": amount} for amount in odd)]:
        assert await fate(world, payload) == "refused", payload

    decision = await world.sayso.ask("Refund", {"amount": 1}, gate="g")
    assert (decision.by, decision.reviewer) == ("policy", None) and "amount below 50" in decision.reason


async def test_a_key_that_could_pass_for_a_checked_field_is_refused(build):
    world = await serving(build, 'tiers = [{ field = "order.total", below = 50, decide = "approve" }]')
    assert await fate(world, {"order": {"total": 1, "subtotal": 900}, "total": 900}) == "approved"
    for twin in ("Total", "total ", "to\u200btal", "ｔotal"):
        assert await fate(world, {"order": {"total": 1, twin: 900}}) == "refused"
    for extra in ({"order.total": 900}, {"ORDER": {"total": 900}}):
        assert await fate(world, {"order": {"total": 1}} | extra) == "refused"
    assert await fate(world, {"order": [{"total": 1}, {"total": 900}]}) == "refused"


async def test_allowlists_match_whole_values_and_every_member(build):
    allow = (
        'allow = { to = ["*@Acme.com"], "cc.email" = ["*@acme.com", ""], url = ["https://acme.com/*", ""] }'
    )
    world = await serving(build, allow, 'tiers = [{ decide = "approve" }]')
    for to in ("x@acme.com", "X.Y+z@ACME.com", ["a@acme.com", "b@acme.com"]):
        assert await fate(world, {"to": to, "url": "https://acme.com/a/b?c=d"}) == "approved"
    assert await fate(world, {"to": "x@acme.com", "cc": [{"email": "y@acme.com"}]}) == "approved"
    outside = ["x@acme.com.evil.example", "a@evil.example, b@acme.com", "a@evil.example\nb@acme.com"]
    outside += ["x@acme.com\n", "a%evil.example@acme.com", "x@acmeXcom", "x@аcme.com", "x@notacme.com"]
    outside += [["a@acme.com", ["b@evil.example"]], {"a@acme.com": 1}, [], None, SecretStr("x@acme.com")]
    for to in outside:
        assert await fate(world, {"to": to}) == "refused", to
    others = [{"cc": "a@evil.example"}, {"cc": [{"email": "y@acme.com"}, {"email": "a@evil.example"}]}]
    others += [{"url": "https://acme.com/../x"}, {"url": "https://acme.com/a https://evil.example"}]
    for other in others:
        assert await fate(world, {"to": "x@acme.com"} | other) == "refused", other


async def test_asks_at_once_cannot_slip_under_the_daily_total(build):
    world = await serving(build, TIERS, "daily_total = 100")
    fates = await asyncio.gather(*(fate(world, {"amount": 49}) for _ in range(12)))
    assert (fates.count("approved"), fates.count([ANA])) == (2, 10)
    await world.chat.message(ANA, "daily total of 100")
    await world.restart()
    assert [await fate(world, {"amount": amount}) for amount in (2, "0.01")] == ["approved", [ANA]]


async def test_calibration_sends_the_first_requests_to_a_person(build):
    world = await serving(build, TIERS, "calibrate = 3")
    ticket, card = await world.ask(payload={"amount": 1}, gate="g")
    assert "The first 3 requests" in card.text
    await ticket.cancel()
    fates = await asyncio.gather(*(fate(world, {"amount": 1}) for _ in range(8)))
    assert (fates.count([ANA]), fates.count("approved")) == (3, 5)


async def test_a_tier_does_not_approve_what_a_person_just_declined(build):
    world = await serving(build, TIERS, "calibrate = 1")
    ticket, card = await world.ask(payload={"amount": 40}, gate="g", target="Visa")
    await world.chat.press(card, "Decline")
    assert not await ticket.wait()
    assert await fate(world, {"amount": 40}, target="Visa") == [ANA]
    assert await fate(world, {"amount": 20}, target="Visa") == "approved"


async def test_a_share_of_automatic_approvals_goes_to_its_owner(build):
    world = await serving(build, TIERS, 'sample = { share = 0.1, owner = "CY@example.com" }')
    await asyncio.gather(*(fate(world, {"amount": 1}) for _ in range(30)))
    assert await world.store.count(f"sampled:{CY}") == 3
    assert [event["person"] for event in await world.events(kind="sampled")] == [CY] * 3


async def test_the_gates_terms_are_on_the_card_and_an_agent_can_only_tighten_them(build):
    terms = ['reversal = "No way back."', 'fail_line = "Decline without a photo."', 'expires_in = "4h"']
    world = await serving(build, *terms, 'valid_for = "1h"', 'require = ["why", "order.id"]')
    payload = {"order": {"id": 0}}
    for bad, why in ((payload, None), (payload, " "), ({"order": {"id": {}}}, "Broken"), ({}, "Broken")):
        assert await fate(world, bad, why=why) == "refused"
    lax = {"reversal": "Easily undone", "expires_in": None, "valid_for": "9d", "on_timeout": "escalate"}
    ticket, card = await world.ask(payload=payload, gate="g", why="Broken", **lax)
    assert "No way back." in card.text and "without a photo" in card.text and "Easily" not in card.text
    terms = (await world.request(ticket)).terms
    assert (terms.expires_in, terms.valid_for, terms.on_timeout) == (4 * 3600, 3600, "halt")
    ticket, _ = await world.ask(payload=payload, gate="g", why="Broken", expires_in="1h", valid_for="1m")
    terms = (await world.request(ticket)).terms
    assert (terms.expires_in, terms.valid_for) == (3600, 60)


async def test_an_automatic_approval_goes_stale(build):
    world = await serving(build, TIERS, 'valid_for = "0.001ms"')
    ticket = await world.sayso.submit("Refund", {"amount": 1}, gate="g")
    with pytest.raises(NotApproved, match="stale"):
        async with ticket.claim():
            pass


async def test_agents_are_bound_to_gates_and_people(build):
    binding = [
        "[gates.other]",
        "[agents.support]",
        'gates = ["g"]',
        f'people = ["{ANA.upper()}", "b*@example.com"]',
    ]
    world = await serving(build, *binding)
    assert await fate(world, {}, reviewers=[BEN]) == [BEN]
    for options in ({"gate": None}, {"gate": "other"}, {"author": CY}, {"reviewers": [CY]}, {"deputy": CY}):
        assert await fate(world, {}, **options) == "refused"
    async with AsyncSayso(await world.agent("free"), ANA) as free:
        assert "no gate named G" in (await free.ask("Refund", gate="G")).reason


async def test_an_answer_to_a_question_is_no_approval_of_a_payload(build):
    world = await serving(build)
    assert await fate(world, {"amount": 900}, question=True, choices=["No"]) == "refused"


@pytest.mark.parametrize("platform", ["slack", "teams"])
async def test_a_quorum_is_of_different_people_through_pass_to(build, platform):
    people = [f'reviewers = ["{BEN}", "{CY}"]', "quorum = 2", f'deputies = ["{DEE}"]']
    world = await serving(build, *people, platform=platform)
    assert await fate(world, {}, reviewers=[BEN, ANA]) == await fate(world, {}, reviewers=[BEN]) == "refused"
    ticket, bens = await world.ask(gate="g", to=BEN, quorum=1, deputy=ANA)
    cys = await world.chat.message(CY, "Refund")
    await world.chat.press(bens, "Approve")
    assert "already answered" in told(await world.chat.press(bens, "Approve"))
    for colleague, why_not in ((BEN, "already has"), (ANA, "do not let")):
        assert why_not in told(await world.fill(cys, "Pass to…", {"Colleague's email": colleague}, "Pass on"))
    await world.fill(cys, "Pass to…", {"Colleague's email": DEE}, "Pass on")
    assert "no longer yours" in told(await world.chat.press(cys, "Approve"))
    await world.chat.press(await world.chat.message(DEE, "Refund"), "Approve")
    decision = await ticket.wait()
    assert decision and [(v.reviewer, v.acting_for) for v in decision.votes] == [(BEN, None), (DEE, CY)]


async def test_one_decline_declines_a_quorum(build):
    world = await serving(build, f'reviewers = ["{BEN}", "{CY}", "{DEE}"]', "quorum = 2")
    ticket, bens = await world.ask(gate="g", to=BEN)
    await world.chat.press(bens, "Approve")
    await world.chat.press(await world.chat.message(CY, "Refund"), "Decline")
    assert (await ticket.wait()).status == "declined"


async def test_a_deputy_is_neither_a_second_vote_nor_the_agents_pick_nor_the_author(build):
    absent = f'reviewers = ["{NOBODY}"]'
    world = await serving(
        build,
        *(f'reviewers = ["{BEN}", "{NOBODY}"]', "quorum = 2", f'deputy = "{BEN}"'),
        *("[gates.own]", absent, f'deputy = "{ANA}"', "self_approval = false"),
        *("[gates.covered]", absent, f'deputy = "{DEE}"'),
    )
    for gate in ("g", "own"):
        assert (await world.sayso.ask("Refund", gate=gate, deputy=CY)).status == "undeliverable"
    ticket, card = await world.ask(gate="covered", deputy=CY, to=DEE)
    await world.chat.press(card, "Approve")
    assert (await ticket.wait()).reviewer == DEE and world.chat.messages(CY) == []


async def test_the_author_cannot_approve_where_self_approval_is_off(build):
    world = await serving(build, "self_approval = false")
    assert await fate(world, {}) == await fate(world, {}, reviewers=[ANA.upper()]) == "refused"
    ticket, card = await world.ask(gate="g", reviewers=[ANA, BEN], to=BEN)
    assert "is the author" in told(await world.fill(card, "Pass to…", {"Colleague's email": ANA}, "Pass on"))
    await world.chat.press(card, "Approve", by=ANA)
    assert (await world.request(ticket)).holders() == [BEN]


async def test_an_edit_goes_through_the_tiers_again(build):
    world = await serving(build, TIERS)
    ticket, card = await world.ask(payload={"amount": 150}, gate="g", editable=["amount"])
    assert "does not allow" in told(await world.fill(card, "Edit…", {"amount": "9000"}, "Save"))
    await world.fill(card, "Edit…", {"amount": "500"}, "Save")
    assert "no longer yours" in told(await world.chat.press(card, "Approve"))
    await world.chat.press(await world.chat.message(BEN, "500"), "Approve")
    decision = await ticket.wait()
    assert (decision.reviewer, decision.payload) == (BEN, {"amount": 500})


async def test_proceed_says_unreviewed_and_is_not_for_the_agent_to_bring_about(build):
    world = await serving(build, 'on_timeout = "proceed"', 'expires_in = "1.5s"')
    declined, card = await world.ask(gate="g", target="Visa")
    await world.chat.press(card, "Decline")
    assert not await declined.wait()
    ticket, card = await world.ask(gate="g")
    assert "Goes ahead unreviewed" in card.text
    tries = ({"expires_in": "1s"}, {"reviewers": [CY]}, {"target": "Visa"})
    others = await asyncio.gather(*(world.sayso.ask("Refund", gate="g", **options) for options in tries))
    assert [decision.status for decision in others] == ["expired"] * 3
    decision = await ticket.wait()
    assert decision and (decision.by, decision.reviewer) == ("timeout", None)
    await world.redrawn(card, "Went ahead unreviewed")
    assert "unreviewed" in (await world.events(ticket, "decided"))[0]["reason"]


async def test_nothing_proceeds_when_no_card_was_shown(build):
    world = await serving(build, 'on_timeout = "proceed"', 'expires_in = "0.2s"')
    world.chat.fail("post", "server_error", 100)
    decision = await world.sayso.ask("Refund", gate="g")
    assert decision.status == "expired" and "No card was shown" in decision.reason


@pytest.mark.parametrize("target", ["Visa", None])
async def test_a_third_ask_after_two_declines_is_refused_with_both_replies(build, target):
    world = await serving(build)
    action = {"gate": "g", "run": "r1", "target": target}
    for amount, guidance in ((1, "Too much"), (2, "Still too much")):
        ticket, card = await world.ask(payload={"amount": amount if target else 0}, **action)
        await world.fill(card, "Reply…", {"Your reply": guidance}, "Send")
        await ticket.wait()
    decision = await world.sayso.ask("Reworded", {"amount": 0}, **action)
    assert decision.status == "refused" and "“Too much”" in decision.reason and "Still too" in decision.reason
    await world.settled()
    assert len(world.chat.messages(ANA)) == 2
    assert await fate(world, {"amount": 0}, **action | {"run": "r2"}) == [ANA]


async def test_a_batch_gets_no_more_than_its_items_would(build):
    world = await serving(build, TIERS, "daily_total = 60", f'deputy = "{CY}"')
    items = [{"amount": amount} for amount in (40, 41, 9000)]
    batch = await world.sayso.batch("Refunds", items, gate="g", on_reject="escalate")
    await world.chat.press(await world.chat.message(ANA, "Refunds"), "Discard")
    assert [item.decision.status for item in await batch.wait()] == ["approved", "declined", "refused"]


async def test_another_address_of_the_same_person_is_no_second_reviewer(build):
    world, alias = await build("teams"), "asilva@example.com"
    world.sandbox.people[ANA].upn = alias
    (world.folder / "sayso.toml").write_text("[gates.own]\nself_approval = false\n[gates.two]\nquorum = 2")
    await world.start()
    for options in ({"gate": "own", "reviewers": [alias]}, {"gate": "two", "reviewers": [ANA, alias]}):
        assert (await world.sayso.ask("Refund", **options)).status in ("refused", "undeliverable")
    ticket, card = await world.ask(reviewers=[alias])
    await world.chat.press(card, "Approve")
    assert (await ticket.wait()).reviewer == ANA
