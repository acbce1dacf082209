"""`sayso gates`: check and try the gates file."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.asking import read_payload
from sayso_bot.cli.options import Archive, AsJson, Author, Files, Reviewers, Since
from sayso_core.text import plural

if TYPE_CHECKING:
    from sayso_bot.gates_file import GatesFile
    from sayso_bot.storage import Storage

app = typer.Typer()
gates = typer.Typer(help="Check and try the gates file.", no_args_is_help=True)
app.add_typer(gates, name="gates")
File = Annotated[Path | None, typer.Option(help="SAYSO_CONFIG, or ./sayso.toml, by default.")]
SOME_AUTHOR = "author@example.com"


def _load(named: Path | None) -> "GatesFile":
    from sayso_bot.gates_file import load

    with shell.plain_errors():
        file = load(named or shell.settings().sayso_config)
    if not file.texts:
        shell.fail(f"There is no {file.path} here. Write one, or name it in SAYSO_CONFIG or --file.")
    return file


@gates.command()
def check(file: File = None) -> None:
    """Validate the file, and print each gate.

    It flags what is unbounded or overdue for review.
    """
    from sayso_core.policy import explanation

    loaded = _load(file)
    for name, gate in loaded.rules.gates.items():
        rows = explanation.rows(gate) + [("Envelope", note) for note in loaded.notes.get(name, ())]
        rows += [("Warning", flag) for flag in explanation.flags(gate, datetime.now(UTC).date())]
        shell.say(name, *(f"  {label:12}{text}" for label, text in rows), "")
    shell.say(
        *(explanation.group(name, table) for name, table in loaded.rules.groups.items()),
        *explanation.bindings(loaded.rules),
        f"{loaded.path} is valid: {plural(len(loaded.rules.gates), 'gate')}.",
    )


@gates.command()
def test(
    name: str,
    payload: Annotated[str, typer.Argument(help="A JSON object or text; - reads standard input.")],
    agent: Annotated[str, typer.Option(help="Apply this agent's [agents] table.")] = "",
    author: Author = None,
    reviewer: Reviewers = None,
    target: str | None = None,
    why: str | None = None,
    reversal: str | None = None,
    run: str | None = None,
    key: str | None = None,
    attach: Files = None,
    file: File = None,
) -> None:
    """Say what would happen to this request. Nothing is asked or recorded."""
    from sayso.options import draft
    from sayso_core.policy.explanation import forecast

    rules = _load(file).rules
    options = {"gate": name, "reviewers": reviewer or None, "target": target, "why": why, "run": run}
    options |= {"reversal": reversal, "key": key}
    author = author or os.environ.get("SAYSO_AUTHOR") or SOME_AUTHOR
    try:
        ask = draft(name, read_payload(payload), options | {"attachments": attach}, author).message.ask
    except (ValueError, TypeError, OSError) as error:
        shell.fail(error, 2)
    if agent and agent not in rules.agents:
        shell.say(f"There is no [agents.{agent}], so that agent is treated like any other.")
    shell.say(*forecast(rules, agent, ask))


@gates.command()
def replay(
    file: File = None,
    since: Since = "30d",
    folder: Archive = None,
    as_json: AsJson = False,
) -> None:
    """Say what these rules would have done with the log's requests. Nothing is changed."""
    from sayso_bot.cli.progress import reading
    from sayso_bot.operating.replay import COUNTS, notes, objections, summary
    from sayso_store.audit.log import LAST, before
    from sayso_store.queries.replay import replay_log

    rules = _load(file).rules

    async def work(storage: "Storage") -> None:
        start = shell.moment("--since", since, storage)
        async with reading(storage, folder) as log:
            result = summary(await replay_log(storage.store, log, rules, start), start)
            incomplete = await log.lacks(before(start), LAST)
        if as_json:
            shell.print_json(result)
        elif not result["gates"]:
            shell.say(f"The log has no request since {result['since']}.")
        else:
            shell.say(*objections(result), "")
            columns, rows = ("gate", *COUNTS), [*result["gates"], {"gate": "All gates", **result["total"]}]
            header = [name.replace("_", " ").upper() for name in columns]
            shell.print_table(header, ([shell.cell(name, row[name]) for name in columns] for row in rows))
            shell.say("", *notes(result))
        if incomplete:
            shell.fail(f"This is incomplete: some events of that time were {shell.ELSEWHERE}")

    shell.with_store(work)
