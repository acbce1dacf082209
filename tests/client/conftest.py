from urllib.parse import urlsplit

import pytest

from sayso import AsyncSayso
from world import ANA


@pytest.fixture(params=["redis", "http"])
async def client_world(request, slack_world):
    """The client's tests run over both transports."""
    world = slack_world
    if request.param == "http":
        world.url = await world.agent("remote", http=True)
        world.sayso = AsyncSayso(world.url, ANA)
        world.overrides["PORT"] = str(urlsplit(world.bot.url).port)
    return world
