"""`sayso backup` and `sayso restore`."""

from pathlib import Path
from typing import Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import AsJson
from sayso_core.text import plural, stamp

app = typer.Typer()


@app.command()
def backup(file: Annotated[Path, typer.Argument(help="The file to write.")], as_json: AsJson = False) -> None:
    """Save the store and the audit log to one file.

    It works while the bot runs. The file holds payloads and secrets, so guard it.
    """
    from sayso_bot.operating.backup import save

    about = shell.with_store(lambda storage: save(storage.store.redis, storage.settings, file))
    if as_json:
        shell.print_json({"file": file, "at": stamp(about.at), "archive_whole": about.archive_whole})
        return
    shell.say(f"Saved the store as of {stamp(about.at)} to {file}.")
    if not about.audit_key:
        typer.echo("Keep SAYSO_AUDIT_KEY too: it is not in the file.")
    if not about.archive_whole:
        typer.echo("Some events were archived to a folder other than SAYSO_ARCHIVE_DIR. Keep that too.")


@app.command()
def restore(
    file: Annotated[Path, typer.Argument(help="A file from `sayso backup`.")], as_json: AsJson = False
) -> None:
    """Replace the store with a backup.

    Stop the bot and the worker first. The approvals in the backup may have run since, so none can be claimed.
    """
    import asyncio

    from sayso_bot.operating import backup

    with shell.plain_errors():
        done = asyncio.run(backup.restore(shell.settings(), file))
    if as_json:
        shell.print_json(done.model_dump() | {"at": stamp(done.at)})
        return
    lines = [
        f"Restored the store as of {stamp(done.at)}, with {plural(done.open, 'open request')}.",
        "Its approvals cannot be claimed, and open requests warn their reviewers that they may have run.",
        done.agents and f"Agents that can ask: {', '.join(done.agents)}. Remove any that should not.",
        done.locked and f"Revoked since, and locked until `sayso agent rotate`: {', '.join(done.locked)}.",
        done.replaced and f"The store that was here is saved in {done.replaced}.",
    ]
    shell.say(*(str(line) for line in lines if line))
