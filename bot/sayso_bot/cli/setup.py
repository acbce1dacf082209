"""Setting up: the apps to create in Slack and Teams, and the check of it all."""

from pathlib import Path
from typing import Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import AsJson
from sayso_core.text import one_line

app = typer.Typer()
group = typer.Typer(help="Write the Slack manifest or the Teams app package.", no_args_is_help=True)
app.add_typer(group, name="manifest")

Output = Annotated[Path | None, typer.Option("--output", "-o", help="The file to write.")]


@app.command()
def doctor(
    person: Annotated[
        str | None, typer.Option(metavar="EMAIL", help="Send them a test card, and wait for the click.")
    ] = None,
    wait: Annotated[float, typer.Option(min=0.1, max=3600, help="Seconds to wait for the click.")] = 300,
    as_json: AsJson = False,
) -> None:
    """Check the set-up, and say how to mend it. Exits 1 if any check fails."""
    import asyncio

    from pydantic import TypeAdapter

    from sayso_bot.operating.doctor import examine
    from sayso_core.model import Email, explain
    from sayso_core.outbox.platform import Finding

    try:
        person = TypeAdapter(Email).validate_python(person) if person is not None else None
    except ValueError as error:
        shell.fail(f"--person: {explain(error)}.", 2)
    findings: list[Finding] = []

    async def report() -> None:
        async for found in examine(person, wait):
            findings.append(found)
            if not as_json:
                typer.echo(f"{found.level:8} {found.subject}: {one_line(found.detail)}")
                if found.fix:
                    typer.echo(f"{'':8} Fix: {one_line(found.fix)}")

    shell.read_dotenv()
    if person:
        typer.echo(f"The last check waits up to {wait:g} seconds for a click from {person}.", err=True)
    with shell.plain_errors():
        asyncio.run(report())
    if as_json:
        shell.print_json(findings)
    raise typer.Exit(int(any(found.level == "failure" for found in findings)))


def _templates() -> Path:
    """The manifests' folder: inside the package in a wheel, and beside it in a checkout."""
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

    template = json.loads((_templates() / "slack.json").read_bytes())
    text = json.dumps(manifest(_checked(url), template), indent=2)
    if output:
        _write(output, text.encode() + b"\n")
    else:
        typer.echo(text)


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
