"""`sayso pause` and `sayso resume`: the emergency stop."""

import getpass
from typing import Annotated

import typer

from sayso_bot.cli import shell
from sayso_core.text import one_line

app = typer.Typer()
Gate = Annotated[str | None, typer.Option(help="Only this gate, or the gates that fit this pattern.")]
Agent = Annotated[str | None, typer.Option(help="Only this agent.")]


def _operator() -> str:
    try:
        return f"{getpass.getuser()} (command line)"
    except (KeyError, OSError):
        return "the command line"


@app.command()
def pause(
    reason: Annotated[str, typer.Option(help="Why. Reviewers and agents read this.")],
    gate: Gate = None,
    agent: Agent = None,
) -> None:
    """Stop all approvals and claims, until `sayso resume`."""
    from sayso_core.change import Change
    from sayso_core.requests import pausing

    def stop(change: Change) -> str:
        pausing.check_scope(change, gate, agent)
        return pausing.pause(change, _operator(), reason, gate, agent).scope()

    scope = shell.transact(stop)
    typer.echo(f"Paused {one_line(scope)}. Nothing there is approved or claimed until `sayso resume`.")
    typer.echo("Actions that were claimed before now may still be running.")


@app.command()
def resume(gate: Gate = None, agent: Agent = None) -> None:
    """End every pause, or only the one with this gate and agent."""
    from sayso_core.change import Change
    from sayso_core.policy.in_force import in_force
    from sayso_core.policy.pauses import Pause
    from sayso_core.requests import pausing

    if "" in (gate, agent):
        shell.fail("--gate and --agent cannot be empty. Leave both out to end every pause.", 2)

    def lift(change: Change) -> tuple[list[Pause], list[Pause]]:
        return pausing.resume(change, _operator(), gate, agent), in_force(change).paused()

    lifted, left = shell.transact(lift)
    for each in lifted:
        typer.echo(f"Ended the pause of {one_line(each.scope())}.")
    for each in left:
        typer.echo(each.describe())
    if left and not lifted:
        shell.fail("No pause has exactly that gate and agent, so none was ended. Name one of those above.")
    if not lifted:
        typer.echo("Nothing is paused.")
