import gc
import os
import secrets
import signal

import pytest
from hypothesis import HealthCheck, settings

from sayso_bot.settings import Settings
from sayso_core.outbox import leases
from sayso_core.retry import Retry
from world import World

settings.register_profile(
    "quick",
    derandomize=True,
    database=None,
    deadline=None,
    max_examples=60,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

# A shell starts a background job with Ctrl-C ignored, and the tests' child processes would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)


def pytest_collection_finish():
    """Spare every garbage collection a walk through all that the agent frameworks have imported."""
    gc.freeze()


@pytest.fixture(autouse=True)
def no_outside_settings(monkeypatch, tmp_path_factory):
    """A developer's own tokens, Redis and data folder never reach a test."""
    for name in list(os.environ):
        if (
            name.lower() in Settings.model_fields
            or name.startswith("SAYSO_")
            or name.upper().endswith("_PROXY")
        ):
            monkeypatch.delenv(name)
    # Or every child process would compile Sayso anew.
    monkeypatch.delenv("PYTHONDONTWRITEBYTECODE", raising=False)
    monkeypatch.setenv("SAYSO_DATA_DIR", str(tmp_path_factory.getbasetemp() / secrets.token_hex(4)))


@pytest.fixture
async def build(tmp_path, monkeypatch):
    """Makes a `World` whose people are on the given platforms. Its bot is not yet running."""
    worlds = []

    async def make(*platforms):
        worlds.append(World(tmp_path, platforms))
        await worlds[-1].open(monkeypatch)
        return worlds[-1]

    yield make
    for world in worlds:
        await world.stack.aclose()
        # Calls that a platform's documents forbid fail the test, even if the bot then recovered.
        assert world.sandbox.slack.rejected + world.sandbox.teams.rejected == []


@pytest.fixture(params=["slack", "teams"])
async def world(request, build):
    """A running deployment, once for each platform."""
    world = await build(request.param)
    await world.start()
    return world


@pytest.fixture
async def slack_world(build):
    """A running deployment, for what has nothing to do with the platform."""
    world = await build("slack")
    await world.start()
    return world


@pytest.fixture
def quick_retries(monkeypatch):
    """A failed call on a chat platform is tried again at once. tests/rules has the real pauses."""
    monkeypatch.setattr(leases, "RETRY", Retry(first=0.02, longest=0.2))
