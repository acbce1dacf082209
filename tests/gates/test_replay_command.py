"""`sayso gates replay`, on a log that is partly archived."""

import json

from sayso_store.soundness import LOG_HEAD


async def test_replay_lists_a_decline_that_would_go_through_and_changes_nothing(slack_world):
    world = slack_world
    ticket, card = await world.ask("Refund \x1b[2J", {"amount": 5, "iban": "X"}, gate="pay")
    await world.chat.press(card, "Decline")
    await ticket.wait()
    await world.settled()
    await world.command("audit", "archive", "--before", "2999-01-01")
    await world.ask("Large", {"amount": 500}, gate="pay")
    await world.settled()
    new = world.folder / "new.toml"
    new.write_text('[gates."p*"]\ntiers = [{ field = "amount", below = 50, decide = "approve" }]')
    head = await world.store.redis.call("GET", LOG_HEAD)

    ran = await world.command("gates", "replay", "--file", str(new))
    assert ran.status == 0 and ran.out.startswith("1 request that a person declined or edited would now go")
    assert "Refund [U+001B][2J" in ran.out and "unchecked: iban (1)" in ran.out
    found = json.loads((await world.command("gates", "replay", "--file", str(new), "--json")).out)
    [pay], [declined] = found["gates"], found["would_go_through"]
    assert (pay["become_automatic"], pay["become_refused"], declined["request"]) == (1, 1, ticket.id)
    assert await world.store.redis.call("GET", LOG_HEAD) == head

    (world.folder / "empty").mkdir()
    ran = await world.command("gates", "replay", "--file", str(new), "--archive", str(world.folder / "empty"))
    assert ran.status == 1 and "incomplete" in ran.output
    assert (await world.command("gates", "replay", "--file", str(new), "--since", "soon")).status == 2
