"""Times, tiers and haste in `sayso stats`."""

from operator_desk import as_json

from sayso_core.requests.answer import approve, decline
from sayso_core.requests.haste import Answered, rushed
from sayso_core.requests.request import Request
from world import ANA, BEN

GATES = f"""[gates.pay]
tiers = [
  {{ field = "amount", below = 50, decide = "approve" }},
  {{ field = "amount", below = 200 }},
  {{ reviewers = ["{BEN}"] }},
]"""


async def test_stats_show_a_tier_that_is_always_approved_and_a_backlog_cleared_unread(slack_world):
    world = slack_world
    await world.gates(GATES)
    amounts = [1, *range(100, 111), 900]
    tickets = [await world.sayso.submit("Pay", {"amount": n}, gate="pay", author=ANA) for n in amounts]
    await world.chat.message(BEN, "Pay")
    await world.settled()
    now = world.store.now()
    for n, waited in enumerate([*[60] * 9, 600, 7200, 30], 1):

        def answer(change, n=n, waited=waited):
            request, (verb, who) = (
                change.get(Request, tickets[n].id),
                (approve, ANA) if n < 12 else (decline, BEN),
            )
            change.now = now + n / 200
            request.created = request.outbox.shown[who] = change.now - waited
            verb(change, request, who, 0)

        await world.store.change(answer)

    used = {"status": "approved", "by": "reviewer", "waited": 0, "standing": tickets[1].id}
    await world.store.change(lambda change: change.get(Request, tickets[1].id).log(change, "decided", **used))

    stats = await as_json(world, "stats")
    names = (
        "condition",
        "automatic",
        "approved",
        "median_seconds",
        "slowest_tenth_seconds",
        "always_approved",
    )
    assert [[tier[name] for name in names] for tier in stats["tiers"]] == [
        ["amount below 50", 1, 0, None, None, False],
        ["amount below 200", 0, 11, 60, 600, True],
        ["anything", 0, 0, 30, 30, False],
    ]
    assert (stats["gates"][0]["approved"], stats["gates"][0]["standing"]) == (11, 1)
    ana, _ = stats["reviewers"]
    assert (stats["gates"][0]["median_seconds"], ana["hasty"], ana["flagged"]) == (60, 10, True)
    assert "People approved all 11 at pay, tiers[1] (amount below 200)" in (await world.command("stats")).out


def test_the_approvals_of_one_click_share_the_time_since_the_previous_answer():
    declined = Answered(0, 2, unhurried=False)
    assert rushed([declined, *[Answered(30, 5, unhurried=True)] * 5]) == 0
    assert rushed([declined, *[Answered(12, 5, unhurried=True)] * 5]) == 3
    assert rushed([declined, Answered(1, 2, unhurried=False)]) == 0
