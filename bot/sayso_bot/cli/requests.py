"""The operator's view of requests. Nothing here can approve one."""

from typing import TYPE_CHECKING, Annotated

import typer

from sayso_bot.cli import shell
from sayso_bot.cli.options import Archive, AsJson
from sayso_core.text import one_line, plural, span

if TYPE_CHECKING:
    from sayso_bot.storage import Storage
    from sayso_store.audit.log import Event

app = typer.Typer()
Agent = Annotated[str | None, typer.Option(help="Only this agent's requests.")]
Run = Annotated[str | None, typer.Option(help="The requests of this run.")]


@app.command("list")
def list_requests(
    agent: Agent = None,
    gate: Annotated[str | None, typer.Option(help="Only this gate's requests.")] = None,
    reviewer: Annotated[
        str | None, typer.Option(help="Only those that are with this person or @group.")
    ] = None,
    run: Run = None,
    closed: Annotated[bool, typer.Option("--closed", help="Closed requests, latest first.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=10_000, help="How many to show.")] = 50,
    as_json: AsJson = False,
) -> None:
    """Show the open requests, oldest first."""
    from sayso_store.queries import requests

    chosen = requests.Filter(agent, gate, reviewer and reviewer.strip().lower(), run)
    found = shell.with_store(lambda storage: requests.listing(storage.store, chosen, limit, closed))
    for pause in [] if as_json else found.pauses:
        typer.echo(pause.describe())
    if as_json:
        shell.print_json(found)
    elif found.requests:
        groups = ["groups"] if any(row.groups for row in found.requests) else []
        shell.print_rows(
            found.requests,
            ["id", "status", "asked_at", "agent", "gate", "run", "reviewers", *groups, "title"],
        )
        if found.more != 0:
            typer.echo(f"And {f'{found.more:,} ' if found.more else ''}more. Raise --limit, or filter.")
    else:
        typer.echo(f"No {'closed' if closed else 'open'} requests.")


@app.command()
def show(id: str, folder: Archive = None, as_json: AsJson = False) -> None:
    """Show a request or a batch, and its timeline."""
    from sayso_bot.operating import export
    from sayso_core.payload import rows
    from sayso_store.queries import requests

    async def work(storage: "Storage") -> tuple[requests.Detail, list["Event"], int]:
        record = await requests.find(storage.store, id)
        with storage.open_log(folder) as log:
            return requests.detail(record), *await requests.timeline(storage.store, log, record)

    about, events, absent = shell.with_store(work)
    if as_json:
        shell.print_json(dict(about) | {"timeline": events})
    else:
        facts = [[name, shell.cell(name, value)] for name, value in about if value and name != "payload"]
        facts += [[f"payload {at}", value] for at, value in rows(getattr(about, "payload", None))]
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
        shell.fail(f"The timeline lacks {absent} of its events. They were removed, or {shell.ELSEWHERE}")


def _brief(event: "Event", shown: str) -> "Event":
    """The event without what is already printed above the timeline."""
    item = {"item": event["request"]} if event.get("request", shown) != shown else {}
    # An edit replaces the payload above, so the one that was asked for stays.
    asked = {"payload": event["ask"].get("payload")} if "ask" in event else {}
    return item | asked | {name: value for name, value in event.items() if name not in ("ask", "requests")}


@app.command()
def cancel(
    id: Annotated[str | None, typer.Argument(help="A request's or a batch's id.")] = None,
    run: Run = None,
    agent: Agent = None,
    as_json: AsJson = False,
) -> None:
    """Withdraw a request or a run, and revoke unclaimed approvals."""
    if (id is None) == (run is None) or (id is not None and agent is not None):
        shell.fail("Give either an id, or --run RUN. --agent goes with --run.", 2)
    from sayso_bot.operating import cancelling

    stopped = shell.with_store(
        lambda storage: (
            cancelling.cancel_run(storage.transactions, run or "", agent)
            if id is None
            else cancelling.cancel(storage.transactions, id)
        )
    )
    status = stopped.status
    if as_json:
        more = {"revoked": stopped.revoked, "status": status}
        shell.print_json({"cancelled": stopped.cancelled} | {name: v for name, v in more.items() if v})
    if status not in (None, "cancelled"):
        shell.fail(f"Too late to cancel: this request is already {status}{' and claimed' * stopped.claimed}.")
    if as_json:
        return
    if status and stopped.revoked:
        typer.echo("Revoked its approval, which had not been claimed.")
    elif status and not stopped.cancelled:
        typer.echo("It was already cancelled.")
    else:
        typer.echo(f"Cancelled {stopped.summary()}.")


@app.command()
def stats(
    days: Annotated[int, typer.Option(min=1, max=90, help="How many days to count, in UTC, with today.")] = 7,
    as_json: AsJson = False,
) -> None:
    """Show figures by gate, tier and reviewer.

    They are depth, age, time to answer and approval rate.
    """
    from sayso_store.queries.stats import Answers, Figures, GateRow, gather

    found = shell.with_store(lambda storage: gather(storage.store, days))
    if as_json:
        shell.print_json(found)
        return
    oldest = f", the oldest for {span(found.oldest_seconds or 0)}" if found.open else ""
    typer.echo(f"{plural(found.open, 'request')} open{oldest}. Answers since {found.since[:10]}.")
    if found.gates:
        typer.echo()
        shell.print_rows(found.gates, dict.fromkeys(["gate", *GateRow.model_fields]))
    if found.tiers:
        typer.echo()
        shell.print_rows(
            found.tiers, ["gate", "tier", *Answers.model_fields, "automatic", "standing", "condition"]
        )
    if found.reviewers:
        typer.echo()
        shell.print_rows(found.reviewers, ["reviewer", *Figures.model_fields, "hasty"])
    for tier in found.tiers:
        if tier.always_approved:
            where = one_line(f"{tier.gate}, tiers[{tier.tier}] ({tier.condition})")
            typer.echo(
                f"\nPeople approved all {tier.approved:,} at {where}. A rule could decide more of them."
            )
    for row in found.reviewers:
        if row.flagged:
            how_many = f"{row.hasty:,} of {row.approved:,}"
            typer.echo(f"\n{one_line(row.reviewer)} approved {how_many} faster than anyone could read them.")
