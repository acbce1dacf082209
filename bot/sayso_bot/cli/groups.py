"""`sayso groups`."""

from typing import Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import AsJson
from sayso_core.text import one_line, plural

app = typer.Typer()
groups = typer.Typer()
app.add_typer(groups, name="groups")


@groups.callback(invoke_without_command=True)
def show(context: typer.Context, as_json: AsJson = False) -> None:
    """Show who is in each group, and on duty now."""
    if context.invoked_subcommand:
        return
    from sayso_store.queries.groups import group_rows

    rows = shell.with_store(lambda storage: group_rows(storage.store))
    if as_json:
        shell.print_json(rows)
        return
    if not rows:
        typer.echo("There are no groups. Add [groups.NAME] to the gates file of a running bot.")
    for at, row in enumerate(rows):
        about = [f"members from {row.source}", row.hours, plural(row.pending, "open request")]
        typer.echo("\n" * bool(at) + one_line(f"{row.group}: {'; '.join(filter(None, about))}"))
        if row.problem:
            shell.say(row.problem)
        if row.members:
            shell.print_rows(row.members, ["email", "status", "zone", "pending"])
        else:
            typer.echo("Nobody is in it.")


@groups.command("set")
def set_members(
    name: str,
    emails: Annotated[list[str] | None, typer.Argument(metavar="EMAIL…")] = None,
    nobody: Annotated[bool, typer.Option("--nobody", help="Empty the group.")] = False,
) -> None:
    """Replace a group's members, as from a rota. Its open requests follow."""
    from sayso_bot.operating.rota import fill

    if bool(emails) == nobody:
        shell.fail("Give the members' addresses, or --nobody to empty the group.", 2)
    group, left_out = shell.with_store(lambda storage: fill(storage, name, emails or []))
    for email, why in left_out.items():
        shell.say(f"{email} {why}, and does not count.", err=True)
    typer.echo(f"{group.id} has {plural(len(set(group.counted) - set(left_out)), 'member')}.")
