"""The operator's view of requests. Nothing here can approve one."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.audit import ELSEWHERE, Archive, archive_folder

if TYPE_CHECKING:
    from sayso_bot.desk import Desk
    from sayso_bot.storage import Storage

app = typer.Typer()
Agent = Annotated[str | None, typer.Option(help="Only this agent's requests.")]
Run = Annotated[str | None, typer.Option(help="The requests of this run.")]


@app.command("list")
def list_requests(
    agent: Agent = None,
    gate: Annotated[str | None, typer.Option(help="Only this gate's requests.")] = None,
    reviewer: Annotated[str | None, typer.Option(help="Only those that are with this person.")] = None,
    run: Run = None,
    closed: Annotated[bool, typer.Option("--closed", help="Closed requests, latest first.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many to show.")] = 50,
    as_json: shell.AsJson = False,
) -> None:
    """Show the open requests, oldest first."""
    from sayso_bot.operating import overview

    chosen = overview.Filter(agent, gate, reviewer and reviewer.strip().lower(), run)
    read = overview.closed if closed else overview.still_open
    requests, more = shell.with_store(lambda storage, _: read(storage.store, chosen, limit))
    rows = [overview.summary(request) for request in requests]
    if as_json:
        shell.print_json({"requests": rows, "more": more})
    elif rows:
        names = ["id", "status", "asked_at", "agent", "gate", "run", "reviewers", "title"]
        shell.print_table(_header(names), [[_cell(name, row[name]) for name in names] for row in rows])
        if more != 0:
            typer.echo(f"And {f'{more:,} ' if more else ''}more. Raise --limit, or filter.")
    else:
        typer.echo(f"No {'closed' if closed else 'open'} requests.")


@app.command()
def show(id: str, folder: Archive = None, as_json: shell.AsJson = False) -> None:
    """Show a request or a batch, and its timeline."""
    from sayso_bot.operating import export, overview
    from sayso_core.payload import rows
    from sayso_core.request import Request
    from sayso_store.audit import open_log

    async def work(storage: "Storage", desk: "Desk") -> tuple[dict[str, Any], list[dict[str, Any]], int]:
        record = await overview.find(storage.store, id)
        if isinstance(record, Request):
            about = overview.summary(record) | record.ask.model_dump(include={"author", "why", "payload"})
            about |= {"batches": record.batches, "webhook": record.webhook}
        else:
            about = {"id": id, "status": "closed" if record.closed else "open", "title": record.title}
            about |= {"agent": record.agent, "requests": [entry.id for entry in record.entries]}
        with open_log(storage.store.redis, archive_folder(storage, folder)) as log:
            return about, *await overview.timeline(storage.store, log, record)

    about, events, absent = shell.with_store(work)
    if as_json:
        shell.print_json(about | {"timeline": events})
    else:
        payload = about.pop("payload", None)
        facts = [[name, _cell(name, value)] for name, value in about.items() if value]
        facts += [[f"payload {at}", value] for at, value in rows(payload)]
        shell.print_table(facts[0], facts[1:])
        typer.echo()
        shell.print_table(
            ["NUMBER", "AT", "EVENT", "REVIEWER", "DETAILS"],
            [
                [e["number"], e["at"], e["event"], e.get("reviewer"), export.details(_brief(e, id))]
                for e in events
            ],
        )
    if absent:
        shell.fail(f"The timeline lacks {absent} of its events. They were removed, or {ELSEWHERE}")


def _brief(event: dict[str, Any], shown: str) -> dict[str, Any]:
    """Without what is already printed above the timeline."""
    item = {"item": event["request"]} if event.get("request", shown) != shown else {}
    # An edit replaces the payload above, so the one that was asked for stays.
    asked = {"payload": event["ask"].get("payload")} if "ask" in event else {}
    return item | asked | {name: value for name, value in event.items() if name not in ("ask", "requests")}


@app.command()
def cancel(
    id: Annotated[str | None, typer.Argument(help="A request's or a batch's id.")] = None,
    run: Run = None,
    agent: Agent = None,
    as_json: shell.AsJson = False,
) -> None:
    """Withdraw a request, or every open request of a run."""
    if (id is None) == (run is None) or (id is not None and agent is not None):
        shell.fail("Give either an id, or --run RUN. --agent goes with --run.", 2)
    from sayso_bot.operating import overview
    from sayso_bot.queries import cancel_all
    from sayso_core import rules
    from sayso_core.change import Change
    from sayso_core.request import Request
    from sayso_core.text import plural

    async def work(storage: "Storage", desk: "Desk") -> tuple[int, str | None]:
        if id is None:
            return await cancel_all(desk, f"run:{run}", "operator", agent), None
        record = await overview.find(storage.store, id)
        ids = [id] if isinstance(record, Request) else [entry.id for entry in record.entries]

        def withdraw(change: Change) -> tuple[int, str | None]:
            requests = change.all(Request, ids)
            count = sum(rules.withdraw(change, request, "operator") for request in requests)
            single = [request.verdict for request in requests if request.id == id]
            return count, next((verdict.status for verdict in single if verdict), None)

        return await desk.act(withdraw)

    count, status = shell.with_store(work)
    if as_json:
        shell.print_json({"cancelled": count} | ({"status": status} if status else {}))
    if status not in (None, "cancelled"):
        shell.fail(f"Too late to cancel: this request is already {status}.")
    if not as_json:
        typer.echo(
            "It was already cancelled." if status and not count else f"Cancelled {plural(count, 'request')}."
        )


@app.command()
def stats(
    days: Annotated[int, typer.Option(min=1, max=90, help="How many days to count, in UTC, with today.")] = 7,
    as_json: shell.AsJson = False,
) -> None:
    """Show figures by gate and by reviewer.

    They are depth, age, time to answer and approval rate.
    """
    from sayso_bot.operating.stats import gather
    from sayso_core.text import one_line, plural, span

    found = shell.with_store(lambda storage, _: gather(storage.store, days))
    if as_json:
        shell.print_json(found)
        return
    oldest = f", the oldest for {span(found['oldest_seconds'])}" if found["open"] else ""
    typer.echo(f"{plural(found['open'], 'request')} open{oldest}. Answers since {found['since'][:10]}.")
    for rows in filter(None, (found["gates"], found["reviewers"])):
        names = [name for name in rows[0] if name != "flagged"]
        typer.echo()
        shell.print_table(_header(names), [[_cell(name, row[name]) for name in names] for row in rows])
    for row in found["reviewers"]:
        if row["flagged"]:
            how_many = f"{row['hasty']:,} of {row['approved']:,}"
            typer.echo(
                f"\n{one_line(row['reviewer'])} approved {how_many} faster than anyone could read them."
            )


def _header(names: list[str]) -> list[str]:
    return [name.replace("_seconds", "").replace("_", " ").upper() for name in names]


def _cell(name: str, value: Any) -> str:
    from sayso_core.text import span

    if value is None:
        return "-"
    if isinstance(value, list):
        return ", ".join(value)
    return span(value) if "seconds" in name else f"{value:.0%}" if name == "approval_rate" else str(value)
