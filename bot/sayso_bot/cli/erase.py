"""`sayso erase`."""

from typing import TYPE_CHECKING, Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import Archive, AsJson
from sayso_core.text import plural

if TYPE_CHECKING:
    from sayso_bot.operating.erasing import Findings
    from sayso_bot.storage import Storage

app = typer.Typer()
SHORTEST = 3


@app.command()
def erase(
    text: Annotated[str, typer.Argument(help="Such as a customer's name, in any case; or a request's id.")],
    yes: Annotated[bool, typer.Option("--yes", help="Erase. This cannot be undone.")] = False,
    folder: Archive = None,
    as_json: AsJson = False,
) -> None:
    """Remove the content of the requests that hold a text.

    Without --yes it only lists them. Who decided each, how and when, stays in the log.
    """
    from sayso_bot.cli.progress import reading
    from sayso_bot.operating import erasing
    from sayso_core.search import Search

    if len(text.strip()) < SHORTEST and text.isascii():
        shell.fail(f"Give at least {SHORTEST} characters, or nearly every request would fit.", 2)

    async def work(storage: "Storage") -> "Findings":
        archive = folder or storage.settings.archive_folder
        async with reading(storage, archive, alone=yes) as log:
            return await erasing.erase(storage, log, archive, Search(text), yes)

    findings = shell.with_store(work)
    shell.print_json(findings) if as_json else _tell(findings)
    raise typer.Exit(1 if findings.left else 0)


def _tell(findings: "Findings") -> None:

    if findings.requests:
        shell.print_rows(findings.requests, ("id", "asked_at", "agent", "status", "title"))
    counts = {
        "request": len(findings.requests),
        "batch title": len(findings.batches),
        "later quotation": findings.quoted_by,
        "unread message": findings.messages,
        "event": findings.events,
    }
    found = ", ".join(plural(count, noun) for noun, count in counts.items() if count)
    if not found:
        said = ["No request holds that text."]
    elif findings.erased:
        said = [f"Erased {found}.", "The bot redraws the messages in the chat, now or when it next runs."]
    else:
        said = [f"Found {found}. Nothing was changed: add --yes to erase."]
    if findings.unfinished and not findings.erased:
        said.append("An earlier erasure did not finish. --yes finishes it too.")
    left = "Not erased:" if findings.erased else "Not searched:"
    for heading, places in ((left, findings.left), ("Out of Sayso's reach:", findings.out_of_reach)):
        said += ["", heading, *(f"- {place}" for place in places)] if places else []
    shell.say(*said)
