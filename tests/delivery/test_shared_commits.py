"""Delivery records the calls that end together in one commit."""

import asyncio

from sayso_core.outbox import results
from sayso_core.outbox.owed import Ref
from world import eventually


async def test_a_fault_in_recording_one_card_costs_the_others_nothing(slack_world, monkeypatch):
    world, together, posted = slack_world, asyncio.Barrier(3), results.posted
    await world.ask("Earlier")
    await world.settled()

    async def post(self, account, view, tag):
        await together.wait()
        return Ref(account.conversation, tag)

    def record(change, request, **details):
        if request.ask.title == "Faulty":
            raise RuntimeError
        posted(change, request, **details)

    monkeypatch.setattr("sayso_adapters.slack.platform.Slack.post", post)
    monkeypatch.setattr(results, "posted", record)
    tickets = [await world.sayso.submit(title) for title in ("First", "Faulty", "Last")]

    async def others_shown():
        return [bool((await world.request(ticket)).outbox.shown) for ticket in tickets] == [True, False, True]

    # Sooner than the lease, after which another delivery would take over.
    assert await eventually(others_shown, timeout=10)
