"""The options that several commands share."""

from pathlib import Path
from typing import Annotated

import typer

FOLDER = "The archive's folder. By default SAYSO_ARCHIVE_DIR, or archive in the data folder."
MOMENT = "A date, an ISO time or a duration ago. UTC."

Archive = Annotated[Path | None, typer.Option("--archive", exists=True, file_okay=False, help=FOLDER)]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]
Author = Annotated[str | None, typer.Option(help="An email; SAYSO_AUTHOR by default.")]
ExpiresIn = Annotated[str | None, typer.Option(help="Such as 30m or 4h; 72h by default.")]
Files = Annotated[list[Path] | None, typer.Option("--attach", help="A file; may be repeated.")]
Reviewers = Annotated[
    list[str] | None, typer.Option("--reviewer", help="An email or @group; may be repeated.")
]
Since = Annotated[str, typer.Option(help=MOMENT)]
