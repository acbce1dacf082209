"""Steps that the tests of running Sayso share."""

import asyncio
import re
import tempfile
from contextlib import asynccontextmanager
from pathlib import Path

from structlog.testing import capture_logs
from typer.testing import CliRunner

from sayso_bot import settings
from sayso_bot.cli import app
from sayso_bot.worker import working
from world import eventually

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
    folder.mkdir(exist_ok=True)
    with tempfile.TemporaryDirectory() as short:
        socket = Path(short) / "redis.sock"
        fixed = ["--port", "0", "--unixsocket", socket, "--dir", folder, "--save", ""]
        server = await asyncio.create_subprocess_exec(
            "redis-server", *fixed, *options, stdout=asyncio.subprocess.PIPE
        )
        try:
            while b"ready to accept" not in (line := (await server.stdout.readline()).lower()):
                assert line
            await eventually(socket.exists)
            yield socket
        finally:
            server.kill()
            await server.communicate()
