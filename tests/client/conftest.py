import pytest


@pytest.fixture(params=["redis", "http"])
async def client_world(request, slack_world):
    """The client's tests run over both transports."""
    world = slack_world
    if request.param == "http":
        world.url, world.sayso = await world.client("remote", http=True)
    return world
