"""`sayso people` and `sayso digest`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import AsJson
from sayso_core.text import plural, visible

if TYPE_CHECKING:
    from sayso_bot.storage import Storage

app = typer.Typer()
group = typer.Typer(help="See reviewers, and mark them as away, back or gone.", no_args_is_help=True)
app.add_typer(group, name="people")


@group.command("list")
def list_people(as_json: AsJson = False) -> None:
    """Show everyone on record, and what waits for them."""
    from sayso_store.queries.roster import PersonRow, person_rows

    rows = shell.with_store(lambda storage: person_rows(storage.store))
    shell.print_rows(rows, PersonRow.model_fields, as_json)


@group.command()
def away(
    email: str,
    until: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="Their last day away, in their zone.")],
    deputy: Annotated[
        str, typer.Option(metavar="EMAIL", help="Or a @group. By default, the one they have named.")
    ] = "",
    yes: Annotated[bool, typer.Option("--yes", help="Even if open requests would end.")] = False,
) -> None:
    """Mark someone as away. Their open and new requests go to a deputy, or wait for them."""
    from sayso_bot.operating import leave

    if not until:
        shell.fail("Give --until a date such as 2030-01-31.")
    who, outlook = shell.with_store(lambda storage: leave.begin(storage, email, until, deputy, yes))
    cover = f"Their deputy is {who.preferences.deputy}."
    if not who.preferences.deputy:
        cover = "They have no deputy, so a request that names none and cannot wait ends as undeliverable."
    said = [f"{who.id} is away until the end of {until}.", cover, outlook.deputy_away, outlook.summary()]
    shell.say(" ".join(filter(None, said)))


@group.command()
def back(email: str) -> None:
    """End someone's leave. What was handed on stays with the deputy."""
    from sayso_bot.operating import leave

    who, was_away = shell.transact(lambda change: leave.end(change, email))
    shell.say(f"{who.id} is {'back' if was_away else 'not away'}.")


@group.command()
def remove(email: str) -> None:
    """Mark someone as having left. Their requests move on, and they can answer nothing."""
    from sayso_bot.operating import leave

    who, waiting = shell.with_store(lambda storage: leave.remove(storage.transactions, email))
    moved = ""
    if waiting:
        moved = f" {plural(waiting, 'open request')} will go to someone else, or end as undeliverable."
    shell.say(f"{who.id} has left.{moved} `sayso people restore` undoes this, and returns no request.")


@group.command()
def restore(email: str) -> None:
    """Let someone who was removed answer again."""
    from sayso_bot.operating import leave

    who, had_left = shell.transact(lambda change: leave.restore(change, email))
    shell.say(f"{who.id} {'can answer again' if had_left else 'had not been removed'}.")


@app.command()
def digest(
    email: Annotated[str | None, typer.Argument(help="By default, everyone whose digest is on.")] = None,
    now: Annotated[bool, typer.Option("--now", help="Send it now, besides the daily one.")] = False,
    preview: Annotated[bool, typer.Option("--preview", help="Print it, and send nothing.")] = False,
) -> None:
    """Send or print the digest."""
    from sayso_bot.jobs import digest as digests
    from sayso_bot.operating.leave import known
    from sayso_store import presence
    from sayso_store.queries import roster

    if not (now or preview):
        shell.fail("Pass --now to send the digest, or --preview to print it.", 2)

    async def work(storage: "Storage") -> None:
        if email is None:
            chosen = [who for who in await roster.everyone(storage.store) if who.preferences.digest]
        else:
            chosen = [await storage.store.change(lambda change: known(change, email))]
        if preview and (
            texts := [text for who in chosen if (text := await digests.preview(storage.store, who))]
        ):
            typer.echo(visible("\n".join(texts)))
        elif not preview and (count := await digests.send_extra(storage.transactions, chosen)):
            shell.say(f"Queued {plural(count, 'digest')}.")
            if not (await presence.running(storage.store))[0]:
                shell.say("The bot is not running. It sends them when it starts.", err=True)
        else:
            shell.say(
                f"Nothing waits for {'anyone' if email is None else chosen[0].id}, so there is no digest."
            )

    shell.with_store(work)
