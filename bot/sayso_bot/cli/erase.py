"""`sayso erase`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.audit import Archive

if TYPE_CHECKING:
    from sayso_bot.operating.erasing import Outcome
    from sayso_bot.storage import Storage
    from sayso_bot.transactions import Transactions

app = typer.Typer()
SHORTEST = 3


@app.command()
def erase(
    text: Annotated[str, typer.Argument(help="Such as a customer's name, in any case; or a request's id.")],
    yes: Annotated[bool, typer.Option("--yes", help="Erase. This cannot be undone.")] = False,
    folder: Archive = None,
    as_json: shell.AsJson = False,
) -> None:
    """Remove the content of the requests that hold a text.

    Without --yes it only lists them. Who decided each, how and when, stays in the log.
    """
    from sayso_bot.cli.progress import reading
    from sayso_bot.operating import erasing
    from sayso_core.search import Search

    if len(text.strip()) < SHORTEST and text.isascii():
        shell.fail(f"Give at least {SHORTEST} characters, or nearly every request would fit.", 2)

    async def work(storage: "Storage", transactions: "Transactions") -> "Outcome":
        archive = folder or storage.settings.archive_folder
        async with reading(storage.store.redis) as on_page:
            return await erasing.erase(storage, transactions, Search(text), archive, yes, on_page)

    outcome = shell.with_store(work)
    shell.print_json(outcome) if as_json else _tell(outcome)
    raise typer.Exit(1 if outcome.left else 0)


def _tell(outcome: "Outcome") -> None:
    from sayso_core.text import one_line, plural

    if outcome.requests:
        shell.print_rows(outcome.requests, ("id", "asked_at", "agent", "status", "title"))
    counts = {
        "request": len(outcome.requests),
        "batch title": len(outcome.batches),
        "later quotation": outcome.quoted_by,
        "unread message": outcome.messages,
        "event": outcome.events,
    }
    found = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    if outcome.erased:
        said = [f"Erased {found}." if found else "No request holds that text."]
        said += ["The bot redraws the messages in the chat, now or when it next runs."] * bool(found)
    else:
        said = [
            f"Found {found}. Nothing was changed: add --yes to erase."
            if found
            else "No request holds that text."
        ]
        said += ["An earlier erasure did not finish. --yes finishes it too."] * bool(outcome.unfinished)
    left = "Not erased:" if outcome.erased else "Not searched:"
    for heading, places in ((left, outcome.left), ("Out of Sayso's reach:", outcome.out_of_reach)):
        said += ["", heading, *(f"- {one_line(place)}" for place in places)] if places else []
    typer.echo("\n".join(said))
