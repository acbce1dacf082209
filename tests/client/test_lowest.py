"""An agent on the oldest dependencies that the client allows, against the real bot. `make lowest` runs it."""

import os

import pytest

from world import ANA

PYTHON = os.environ.get("LOWEST_PYTHON")
AGENT = """
from decimal import Decimal
from pydantic import AnyUrl
from sayso import Sayso
from sayso.testing import FakeSayso
from sayso_bot.cli import app

payload = {"amount": Decimal("1.50"), "url": AnyUrl("https://a:hunter2@example.com/")}
fake = FakeSayso()
fake.approve()
for sayso in (fake, Sayso()):
    with sayso.submit("Refund", payload, key="k").claim() as claim:
        assert claim.payload == payload
    assert [decision.status for decision in sayso.decisions("billing")] == ["approved"]
app(["run", "Deploy", "--", "echo", "deployed"])
"""


@pytest.mark.skipif(not PYTHON, reason="run by `make lowest`")
async def test_the_oldest_dependencies_ask_claim_and_run(client_world):
    world = client_world
    agent = await world.spawn("-c", f"import os; os.execv({PYTHON!r}, [{PYTHON!r}, '-c', {AGENT!r}])")
    for title in ("Refund", "Deploy"):
        await world.chat.press(await world.chat.message(ANA, title), "Approve")
    assert await agent.communicate() == (b"deployed\n", b"")
