"""`sayso report`: the page for a manager."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import Archive, Since

if TYPE_CHECKING:
    from sayso_bot.storage import Storage

app = typer.Typer()


@app.command()
def report(
    since: Since = "30d",
    out: Annotated[Path, typer.Option(help="The file to write, or - for stdout.")] = Path(
        "sayso-report.html"
    ),
    folder: Archive = None,
) -> None:
    """Write one HTML page of outcomes, waits and interruptions."""
    from sayso_bot.cli.progress import reading
    from sayso_bot.operating.report.figures import Figures, gather
    from sayso_bot.operating.report.page import render

    async def work(storage: "Storage") -> Figures:
        start = max(0, shell.moment("--since", since, storage))
        if start > storage.store.now():
            shell.fail("--since: that is in the future. Give an earlier time.", 2)
        async with reading(storage, folder) as log:
            return await gather(storage.store, log, start)

    figures = shell.with_store(work)
    page = render(figures).encode()
    if str(out) == "-":
        typer.echo(page)
    else:
        try:
            out.write_bytes(page)
        except OSError as error:
            shell.fail(f"Cannot write {out} ({error.strerror}). Name another file with --out.")
        typer.echo(f"Wrote {out}.")
    if figures.incomplete:
        shell.fail(f"The report is incomplete: some events of that time were {shell.ELSEWHERE}")
