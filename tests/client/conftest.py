import pytest


@pytest.fixture(params=["redis", "http"])
async def client_world(request, build):
    """The client's tests run over both transports."""
    world = await build("slack")
    if request.param == "http":
        world.url, world.sayso = await world.client("remote", http=True)
    else:
        await world.start()
    return world
