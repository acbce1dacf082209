"""Steps that the tests of running Sayso share."""

import asyncio
import re
import tempfile
from contextlib import AsyncExitStack, asynccontextmanager
from pathlib import Path

from harness.processes import redis_server
from structlog.testing import capture_logs
from typer.testing import CliRunner

from sayso_bot import settings
from sayso_bot.cli import app
from sayso_bot.jobs.worker import working

ROOT = Path(__file__).parents[2]


def worker(world, **more):
    return working(settings.load(**world.env | more))


async def command(world, *args, **more):
    """The real command, without the second that a new process costs."""
    # The bot runs in this process too, and its log would land in the command's output.
    with capture_logs():
        return await asyncio.to_thread(CliRunner().invoke, app, list(args), env=world.env | more)


def snippets(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (ROOT / "docs" / page).read_text(), re.DOTALL)


@asynccontextmanager
async def outside_redis(folder, *options):
    """A Redis that Sayso did not start. Yields its socket."""
    async with AsyncExitStack() as stack:
        socket = Path(stack.enter_context(tempfile.TemporaryDirectory())) / "redis.sock"
        await redis_server(stack, folder, 0, [f"unixsocket {socket}"], *options)
        yield socket
