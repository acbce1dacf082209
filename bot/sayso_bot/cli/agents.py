"""`sayso agent`: agents' credentials."""

from typing import TYPE_CHECKING, Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import AsJson

if TYPE_CHECKING:
    from sayso_bot.storage import Storage
    from sayso_core.people.agent import Agent

app = typer.Typer()
group = typer.Typer(help="Make and revoke agents' credentials.", no_args_is_help=True)
app.add_typer(group, name="agent")


def _print_url(storage: "Storage", agent: "Agent", secret: str) -> None:
    typer.echo(f"SAYSO_URL={storage.agent_url(agent, secret)}")
    advice = "Give this to the agent. It is not shown again."
    if agent.http and not storage.settings.sayso_public_url:
        advice += " If agents reach the bot at another address, set SAYSO_PUBLIC_URL or change the host."
    elif storage.private and not agent.http:
        advice += " Only this OS user can open the private Redis: for any other, add an agent with --http."
    elif "sentinel_password=" in storage.url and not agent.http:
        advice += " It lacks the bot's Sentinel login: add a read-only one, or add an agent with --http."
    typer.echo(advice, err=True)


@group.command()
def add(
    name: str, http: Annotated[bool, typer.Option("--http", help="Go through the bot's HTTP API.")] = False
) -> None:
    """Make a credential, and print its SAYSO_URL."""
    from sayso_store import agents

    async def work(storage: "Storage") -> None:
        _print_url(storage, *await agents.add(storage.store, name, http))

    shell.with_store(work)


@group.command("list")
def list_agents(as_json: AsJson = False) -> None:
    """Show the agents."""
    from sayso_store.queries.roster import AgentRow, agent_rows

    rows = shell.with_store(lambda storage: agent_rows(storage.store))
    shell.print_rows(rows, AgentRow.model_fields, as_json)


@group.command()
def rotate(name: str) -> None:
    """Give an agent a new secret.

    The old one stops working at once; its requests stay. A removed agent comes back.
    """
    from sayso_store import agents

    async def work(storage: "Storage") -> None:
        _print_url(storage, *await agents.rotate(storage.store, name))

    shell.with_store(work)


@group.command()
def webhook(
    name: str,
    url: Annotated[str | None, typer.Argument(help="https, or http on loopback.")] = None,
    off: Annotated[bool, typer.Option("--off", help="Stop posting.")] = False,
) -> None:
    """Post the agent's decisions to a URL.

    It prints a new signing secret.
    """
    if off == (url is not None):
        shell.fail("Give either a URL, or --off.", 2)
    from sayso_bot.jobs.webhook import acceptable, point

    if url is not None and not acceptable(url):
        shell.fail("Use an https:// URL, or http:// on loopback, without spaces, a user or a password.", 2)
    secret = shell.transact(lambda change: point(change, name, url))
    if secret:
        typer.echo(secret)
        typer.echo("Verify each post with this secret. It is not shown again.", err=True)
    else:
        typer.echo(f"{name} has no webhook now.")


@group.command()
def remove(name: str) -> None:
    """Revoke a credential, with its open requests and approvals."""
    from sayso_bot.operating.cancelling import remove_agent

    stopped = shell.with_store(lambda storage: remove_agent(storage.transactions, name))
    typer.echo(f"Removed {name}, and cancelled {stopped.summary('open request')}.")
