"""`sayso ask` and `sayso run`: the client, for shell scripts."""

import os
import shutil
import signal
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from sayso_bot.cli import shell
from sayso_bot.cli.options import AsJson, Author, ExpiresIn, Files, Reviewers

app = typer.Typer()
NOT_APPROVED, NO_DECISION = 1, 2

Payload = Annotated[str | None, typer.Option(help="A JSON object or text; - reads standard input.")]
Target = Annotated[str | None, typer.Option(help="Who or what it is done to.")]
Reversal = Annotated[str | None, typer.Option(help="What undoing it would take.")]
Key = Annotated[str | None, typer.Option(help="The same key is the same request.")]
Replace = Annotated[bool, typer.Option("--replace", help="Supersede the key's request.")]
Reveal = Annotated[
    list[str] | None, typer.Option(help="A name that only looks like a secret's; may be repeated.")
]


class OnlyApprovalSucceeds(TyperCommand):
    """A command that fails on "--help" among its arguments, or such a title would pass for approved."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        alone = args == ["--help"]
        try:
            return super().parse_args(ctx, args)
        except typer.Exit:
            raise typer.Exit(0 if alone else NO_DECISION) from None


def read_payload(text: str) -> Any:
    """A JSON object, with its numbers exactly as written. Anything that does not start like one is text."""
    from sayso_core import exact_json

    try:
        text = sys.stdin.buffer.read().decode("utf-8-sig") if text == "-" else text
        if not text.lstrip().startswith("{"):
            return text
        return exact_json.read(text)
    except UnicodeError:
        shell.fail("The payload is not UTF-8. Save it as UTF-8.", NO_DECISION)
    except ValueError as error:
        shell.fail(f"The payload starts like JSON but is not: {error}.", NO_DECISION)


@contextmanager
def _asking(context: typer.Context) -> Iterator[Any]:
    """Gives the client's options from the command's, and ends the command plainly if no decision comes."""
    from sayso import NotApproved, SaysoError
    from sayso.options import Options

    shell.read_dotenv()
    # Being told to stop withdraws the card, like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = {name: value for name, value in context.params.items() if value not in (None, (), [])}
    try:
        yield {name: value for name, value in given.items() if name in Options.__optional_keys__}
    except NotApproved as refusal:
        shell.fail(f"Not run; {refusal.decision.status}: {refusal}", NOT_APPROVED)
    except (SaysoError, ValueError, TypeError, OSError) as error:
        shell.fail(error, NO_DECISION)
    except KeyboardInterrupt:
        shell.fail("Interrupted before there was a decision.", 130)


@app.command(cls=OnlyApprovalSucceeds)
def ask(
    context: typer.Context,
    title: str,
    payload: Payload = None,
    target: Target = None,
    why: str | None = None,
    reversal: Reversal = None,
    author: Author = None,
    reviewers: Reviewers = None,
    quorum: int | None = None,
    deputy: str | None = None,
    gate: str | None = None,
    run: str | None = None,
    key: Key = None,
    replace: Replace = False,
    expires_in: ExpiresIn = None,
    attachments: Files = None,
    reveal: Reveal = None,
    as_json: AsJson = False,
) -> None:
    """Ask, and wait. Exits 0 only if approved: 1 for any other decision, 2 if there is none.

    Nothing is claimed, so the same --key succeeds again until the approval goes stale. Ctrl-C or SIGTERM
    exits 130, and withdraws a card that has no key. Put -- before a title that comes from a variable.
    """
    from sayso import Sayso
    from sayso_core.protocol.decision import INTERNAL

    with _asking(context) as options:
        decision = Sayso().ask(title, None if payload is None else read_payload(payload), **options)
    if as_json:
        shell.print_json(decision.model_dump(exclude=INTERNAL))
    else:
        typer.echo(f"{decision.status}: {decision.reason}")
    raise typer.Exit(0 if decision.approved else NOT_APPROVED)


@app.command("run", cls=OnlyApprovalSucceeds)
def run_command(
    context: typer.Context,
    title: str,
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND…", help="Runs without a shell.")],
    payload: Payload = None,
    target: Target = None,
    why: str | None = None,
    reversal: Reversal = None,
    author: Author = None,
    reviewers: Reviewers = None,
    quorum: int | None = None,
    deputy: str | None = None,
    gate: str | None = None,
    run: str | None = None,
    key: Key = None,
    replace: Replace = False,
    expires_in: ExpiresIn = None,
    attachments: Files = None,
    reveal: Reveal = None,
) -> None:
    """Ask, then run a command once and report how it ended. Exits with its status.

    If the command does not run, the status is 1 for a request that was not approved, 2 for an error or a
    key that already ran, 127 if there is no such program, and 130 after Ctrl-C or SIGTERM.
    """
    from sayso import Sayso, SaysoError
    from sayso_bot.cli.running import CANNOT_RUN, CommandFailed, describe, execute

    # Taken before .env is read, since that can hold the bot's own secrets.
    environment = dict(os.environ)
    if not shutil.which(command[0]):
        shell.fail(f"{command[0]} is not a program that can be run. Check the command after --.", CANNOT_RUN)
    with _asking(context) as options:
        shown = describe(command, None if payload is None else read_payload(payload))
        ticket = Sayso().submit(title, shown, **options)
        try:
            claiming = ticket.claim()
        except KeyboardInterrupt:
            if not key:
                with suppress(SaysoError):
                    ticket.cancel(timeout=2)
            raise
    try:
        with claiming as claim:
            execute(command, environment, claim)
    except CommandFailed as failure:
        shell.fail(f"{command[0]} failed. {claim.note}", failure.args[0])
