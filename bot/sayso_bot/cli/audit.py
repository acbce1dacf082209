"""`sayso audit`: read, verify and archive the log."""

from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import FOLDER, MOMENT, Archive, AsJson, Since
from sayso_core.text import plural

if TYPE_CHECKING:
    from sayso_bot.storage import Storage
    from sayso_store.audit.verify import Verification

app = typer.Typer()
group = typer.Typer()
app.add_typer(group, name="audit")


class Format(StrEnum):
    table = "table"
    jsonl = "jsonl"
    csv = "csv"


@group.callback(invoke_without_command=True)
def audit(
    context: typer.Context,
    decisions: Annotated[bool, typer.Option("--decisions", help="One row for each request.")] = False,
    matching: Annotated[
        str | None, typer.Option(help="Only requests with this text in their title, target or payload.")
    ] = None,
    since: Annotated[str | None, typer.Option(help=MOMENT)] = None,
    until: Annotated[str | None, typer.Option(help="As for --since. A date includes that day.")] = None,
    gate: Annotated[str | None, typer.Option(help="Only this gate's events.")] = None,
    agent: Annotated[str | None, typer.Option(help="Only this agent's events.")] = None,
    reviewer: Annotated[str | None, typer.Option(help="Only events that name this person.")] = None,
    request: Annotated[str | None, typer.Option(help="Only this request's or batch's events.")] = None,
    form: Annotated[Format, typer.Option("--format", help="How to print them.")] = Format.table,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
    folder: Archive = None,
) -> None:
    """Read, verify and archive the audit log."""
    if command := context.invoked_subcommand:
        chosen = (decisions, matching, since, until, gate, agent, reviewer, request, as_json, folder)
        if any(chosen) or form != Format.table:
            shell.fail(f"Options go after `{command}`. See `sayso audit {command} --help`.", 2)
        return
    if matching is not None and not (decisions and matching.strip()):
        shell.fail("--matching takes some text, and goes with --decisions.", 2)
    from sayso_bot.operating import export
    from sayso_core.search import Search
    from sayso_store.audit.decisions import decisions as read_decisions
    from sayso_store.audit.log import FIRST, before, newest

    form = Format.jsonl if as_json else form
    choice = export.Choice(gate, agent, reviewer and reviewer.strip().lower(), request)

    async def work(storage: "Storage") -> None:
        after = FIRST if since is None else before(shell.moment("--since", since, storage))
        end = (
            storage.store.now() + 1
            if until is None
            else shell.moment("--until", until, storage, closing=True)
        )
        # After Redis's clock has stepped back, the latest entries are dated in the future.
        last = await newest(storage.store.redis) if until is None else before(end)
        if after >= before(end):
            shell.fail("--since must be earlier than --until, which is now by default.", 2)
        if decisions:
            from sayso_bot.cli.progress import reading

            async with reading(storage, folder) as log:
                rows = await read_decisions(log, after, last, Search(matching) if matching else None)
                incomplete = await log.lacks(after, last)
            for text in export.decision_lines(filter(choice.fits_row, rows), form):
                typer.echo(text.encode(), nl=False)
        else:
            with storage.open_log(folder) as log:
                typer.echo(export.header(form).encode(), nl=False)
                async for page in log.pages(after, last):
                    typer.echo(export.lines(choice.among(page), form).encode(), nl=False)
                incomplete = await log.lacks(after, last)
        if incomplete:
            shell.fail(f"This is incomplete: some events of that time were {shell.ELSEWHERE}")

    shell.with_store(work)


@group.command()
def verify(
    head: Annotated[str | None, typer.Option(help="A head that this command printed earlier.")] = None,
    folder: Archive = None,
    as_json: AsJson = False,
) -> None:
    """Check the log, and print its head.

    It finds an entry that was edited, removed, reordered or replayed.
    """
    from sayso_store.audit import verify as checks

    if head is not None and not checks.HEAD.fullmatch(head):
        shell.fail("--head: give a whole head as this command printed it: a number, a colon and a hash.", 2)

    async def work(storage: "Storage") -> "Verification":
        with storage.open_log(folder) as log:
            return await checks.verify(log, storage.store.signer.keys, head)

    report = shell.with_store(work)
    if as_json:
        shell.print_json({"intact": not report.problems} | vars(report))
    elif report.problems:
        more = [f"And {plural(report.more, 'more problem')}."] if report.more else []
        shell.say("The log does not verify.", *report.problems, *more)
    else:
        erased = f", {report.erased:,} with their content erased" if report.erased else ""
        typer.echo(f"The log is intact: {plural(report.entries, 'event')}{erased}.\nHead: {report.head}")
    raise typer.Exit(1 if report.problems else 0)


@group.command()
def archive(
    before: Since = "90d",
    folder: Annotated[Path | None, typer.Option("--archive", file_okay=False, help=FOLDER)] = None,
    damaged: Annotated[bool, typer.Option("--damaged", help="Go on if the log does not verify.")] = False,
    as_json: AsJson = False,
) -> None:
    """Move old events out of Redis, to files.

    They can still be verified and read there.
    """
    from sayso_store.audit.archive import archive

    async def work(storage: "Storage") -> tuple[int, Path]:
        if folder is None and not storage.settings.archive_lasts:
            # On a hosted platform the data folder is often gone at the next deploy.
            shell.fail("The files will be the only copy. Name a folder on a lasting disk with --archive.", 2)
        store, to = storage.store, folder or storage.settings.archive_folder
        until = shell.moment("--before", before, storage)
        return await archive(store.redis, None if damaged else store.signer.keys, to, until), to

    moved, to = shell.with_store(work)
    if as_json:
        shell.print_json({"moved": moved, "folder": to})
    else:
        shell.say(f"Moved {plural(moved, 'event')} to {to}.")
