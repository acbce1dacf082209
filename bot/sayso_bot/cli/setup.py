"""`sayso manifest`: the apps to create in Slack and Teams."""

from pathlib import Path
from typing import Annotated

import typer

from sayso_bot.cli import shell

app = typer.Typer()
group = typer.Typer(help="Write the Slack manifest or the Teams app package.", no_args_is_help=True)
app.add_typer(group, name="manifest")

Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write.")]


def _templates() -> Path:
    """In the package when it came from a wheel, and beside it in a checkout."""
    package = Path(__file__).parents[1]
    return package / "manifests" if (package / "manifests").is_dir() else package.parents[1] / "manifests"


def _checked(url: str | None) -> str | None:
    if url and not url.startswith("https://"):
        shell.fail("--url is the bot's public address, and must start with https://.")
    return url


def _write(path: Path, content: bytes) -> None:
    try:
        path.write_bytes(content)
    except OSError as error:
        shell.fail(f"Cannot write {path}: {error.strerror}.")
    typer.echo(f"Wrote {path}.", err=True)


@group.command()
def slack(
    url: Annotated[
        str | None, typer.Option(help="The bot's public address, for HTTP instead of Socket Mode.")
    ] = None,
    output: Output = None,
) -> None:
    """Print the Slack app manifest."""
    import json

    from sayso_adapters.slack.manifest import manifest

    text = json.dumps(
        manifest(_checked(url), json.loads((_templates() / "slack.json").read_bytes())), indent=2
    )
    _write(output, text.encode() + b"\n") if output else typer.echo(text)


@group.command()
def teams(
    app_id: Annotated[str | None, typer.Option(help="TEAMS_APP_ID by default.")] = None,
    url: Annotated[
        str | None, typer.Option(help="The bot's public address; SAYSO_PUBLIC_URL by default.")
    ] = None,
    output: Output = None,
) -> None:
    """Write the Teams app package, sayso-teams.zip by default."""
    from uuid import UUID

    from sayso_adapters.teams.manifest import package

    settings = shell.settings()
    try:
        app_id = str(UUID(app_id or settings.teams_app_id))
    except ValueError:
        shell.fail(
            "Set TEAMS_APP_ID, or pass --app-id, to the Azure Bot's Microsoft App ID, which is a GUID."
        )
    content = package(app_id, _templates() / "teams", _checked(url or settings.sayso_public_url))
    _write(output or Path("sayso-teams.zip"), content)
