"""The command line. Commands import what they need when they run, which keeps `sayso --help` quick."""

from typing import Annotated

import typer

from sayso_bot.cli import (
    agents,
    asking,
    audit,
    backup,
    erase,
    gates,
    groups,
    hosts,
    pausing,
    people,
    report,
    requests,
    serving,
    setup,
)

app = typer.Typer(
    help="An approval bot for AI agents.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (
    serving,
    asking,
    hosts,
    requests,
    pausing,
    people,
    groups,
    agents,
    gates,
    audit,
    report,
    backup,
    erase,
    setup,
):
    app.add_typer(module.app)


def _print_version(wanted: bool) -> None:
    if wanted:
        from importlib.metadata import version

        typer.echo(version("sayso"))
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass
