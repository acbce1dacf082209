"""The command line. Commands import what they need when they run, which keeps `sayso --help` quick."""

import typer

from sayso_bot.cli import agents, asking, audit, gates, hosts, people, requests, serving, setup

app = typer.Typer(
    help="An approval bot for AI agents.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)
for module in (serving, asking, hosts, requests, people, agents, gates, audit, setup):
    app.add_typer(module.app)
