"""Commands that run until they are stopped."""

import gc
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, AsyncExitStack, asynccontextmanager, suppress
from typing import TYPE_CHECKING, Annotated, Any

import typer

from sayso_bot.cli import shell

if TYPE_CHECKING:
    from sayso_bot.settings import Settings

app = typer.Typer()
FINISH_START_WITHIN = 3
"""Seconds after a signal at which a start that is still under way is given up."""


def _safe_settings() -> "Settings":
    from sayso_bot import safety

    settings = shell.settings()
    with shell.plain_errors():
        safety.check(settings)
    return settings


def until_stopped(service: Callable[[], AbstractAsyncContextManager[Any]], quiet: bool = False) -> None:
    """Stay inside the context until SIGINT or SIGTERM, then leave it in order."""
    import asyncio
    import logging

    import uvloop

    from sayso_bot import logs

    async def main() -> None:
        loop, stop, starting = asyncio.get_running_loop(), asyncio.Event(), asyncio.timeout(None)

        def signalled() -> None:
            # It raises once the start is over.
            with suppress(RuntimeError):
                starting.reschedule(starting.when() or loop.time() + FINISH_START_WITHIN)
            stop.set()

        for number in (signal.SIGINT, signal.SIGTERM):
            loop.add_signal_handler(number, signalled)
        async with AsyncExitStack() as stack:
            try:
                async with starting:
                    await stack.enter_async_context(service())
            except TimeoutError:
                if not starting.expired():
                    raise
            # What start-up made lives for ever, so the collector need not keep walking it.
            gc.freeze()
            await stop.wait()

    logs.configure(logging.WARNING if quiet else logging.INFO)
    with shell.plain_errors():
        uvloop.run(main())


@app.command()
def demo(port: Annotated[int, typer.Option(help="The page's port; any free one by default.")] = 0) -> None:
    """Try Sayso on this machine, with stand-ins for Slack and Teams."""
    from sayso_bot.demo.deployment import demonstration

    until_stopped(lambda: demonstration(port), quiet=True)


@app.command()
def serve() -> None:
    """Run the bot and its worker.

    Without REDIS_URL, it also runs a private Redis.
    """
    from sayso_bot.jobs.email import relay
    from sayso_bot.jobs.supervisor import supervised_worker
    from sayso_bot.service import running

    settings = _safe_settings()

    @asynccontextmanager
    async def both() -> AsyncIterator[None]:
        # A setting that the worker would refuse stops the start, instead of every restart of the child.
        relay(settings)
        async with running(settings), supervised_worker():
            yield

    until_stopped(both)


@app.command()
def web() -> None:
    """Run the bot without the worker."""
    from sayso_bot.service import running

    settings = _safe_settings()
    until_stopped(lambda: running(settings))


@app.command()
def worker(child: Annotated[bool, typer.Option("--child", hidden=True)] = False) -> None:
    """Run the scheduled jobs, such as digests, without the bot."""
    from sayso_bot.jobs.supervisor import end_with_parent
    from sayso_bot.jobs.worker import working

    if child:
        end_with_parent()
    settings = _safe_settings()
    # A private Redis outlives a killed `serve`, so that agents can still submit.
    until_stopped(lambda: working(settings, lasting=not child))
