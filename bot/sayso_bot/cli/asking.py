"""`sayso ask`: the client, for shell scripts."""

from pathlib import Path
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from sayso_bot.cli import shell

app = typer.Typer()
NOT_APPROVED, NO_DECISION = 1, 2


class OnlyApprovalSucceeds(TyperCommand):
    """A title that reads "--help" must not let `sayso ask "$title" … && act` go ahead."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        alone = args == ["--help"]
        try:
            return super().parse_args(ctx, args)
        except typer.Exit:
            raise typer.Exit(0 if alone else NO_DECISION) from None


def read_payload(text: str) -> Any:
    """A JSON object, with its numbers exactly as written. Anything that does not start like one is text."""
    import sys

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


@app.command(cls=OnlyApprovalSucceeds)
def ask(
    title: str,
    payload: Annotated[
        str | None, typer.Option(help="A JSON object or text; - reads standard input.")
    ] = None,
    target: Annotated[str | None, typer.Option(help="Who or what it is done to.")] = None,
    why: str | None = None,
    reversal: Annotated[str | None, typer.Option(help="What undoing it would take.")] = None,
    author: Annotated[str | None, typer.Option(help="An email; SAYSO_AUTHOR by default.")] = None,
    reviewer: Annotated[list[str] | None, typer.Option(help="An email; may be repeated.")] = None,
    quorum: int | None = None,
    deputy: str | None = None,
    gate: str | None = None,
    run: str | None = None,
    key: Annotated[str | None, typer.Option(help="The same key is the same request.")] = None,
    replace: Annotated[bool, typer.Option("--replace", help="Supersede the key's request.")] = False,
    expires_in: Annotated[str | None, typer.Option(help="Such as 30m or 4h; 72h by default.")] = None,
    attach: Annotated[list[Path] | None, typer.Option(help="A file; may be repeated.")] = None,
    reveal: Annotated[
        list[str] | None, typer.Option(help="A name that only looks like a secret's; may be repeated.")
    ] = None,
    as_json: shell.AsJson = False,
) -> None:
    """Ask, and wait. Exits 0 only if approved: 1 for any other decision, 2 if there is none."""
    import signal

    from sayso import Sayso, SaysoError
    from sayso_core.decision import INTERNAL

    shell.read_dotenv()
    # Being told to stop withdraws the card, like Ctrl-C.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    given = {"target": target, "why": why, "reversal": reversal, "reviewers": reviewer, "quorum": quorum}
    given |= {
        "deputy": deputy,
        "gate": gate,
        "run": run,
        "key": key,
        "expires_in": expires_in,
        "reveal": reveal,
    }
    options: Any = {name: value for name, value in given.items() if value is not None}
    try:
        shown = None if payload is None else read_payload(payload)
        decision = Sayso(author=author).ask(
            title, shown, replace=replace, attachments=attach or [], **options
        )
    except (SaysoError, ValueError, TypeError, OSError) as error:
        shell.fail(error, NO_DECISION)
    except KeyboardInterrupt:
        shell.fail("Interrupted before there was a decision.", 130)
    if as_json:
        shell.print_json(decision.model_dump(exclude=INTERNAL))
    else:
        typer.echo(f"{decision.status}: {decision.reason}")
    raise typer.Exit(0 if decision.approved else NOT_APPROVED)
