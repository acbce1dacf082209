"""`sayso people` and `sayso digest`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from sayso_bot.cli import shell

if TYPE_CHECKING:
    from sayso_bot.desk import Desk
    from sayso_bot.storage import Storage
    from sayso_core.change import Change
    from sayso_core.people import Person

app = typer.Typer()
group = typer.Typer(help="See reviewers, and mark them as away or back.", no_args_is_help=True)
app.add_typer(group, name="people")


def _say(text: str, err: bool = False) -> None:
    from sayso_core.text import visible

    typer.echo(visible(text), err=err)


def _known(change: "Change", typed: str) -> "Person":
    from sayso_core.answering import Mistake
    from sayso_core.people import Person, person
    from sayso_core.preferences import read_email

    email = read_email(typed, "email")
    if change.get(Person, email) is None:
        raise Mistake({"email": f"{email} is not on record. `sayso people list` shows who is."})
    return person(change, email)


async def _everyone(desk: "Desk") -> list["Person"]:
    from sayso_core.people import Person

    documents = await desk.store.documents(sorted(await desk.store.names("people")))
    return [Person.model_validate_json(raw) for raw in documents if raw]


@group.command("list")
def list_people(as_json: shell.AsJson = False) -> None:
    """Show everyone on record, and what waits for them."""
    import asyncio

    from sayso_core.text import stamp

    async def row(desk: "Desk", who: "Person") -> dict[str, Any]:
        wishes, store = who.preferences, desk.store
        last_day = who.last_day_away(store.now(), store.rules.zone)
        return {
            "email": who.id,
            "platforms": who.platforms(),
            "pending": await store.count(f"inbox:{who.id}"),
            "away_until": last_day and last_day.isoformat(),
            "deputy": wishes.deputy,
            "zone": str(who.zone(store.rules.zone)),
            "next_digest": who.digest_at and stamp(who.digest_at),
        }

    async def work(storage: "Storage", desk: "Desk") -> list[dict[str, Any]]:
        return await asyncio.gather(*(row(desk, who) for who in await _everyone(desk)))

    rows = shell.with_store(work)
    if as_json:
        shell.print_json(rows)
    else:
        header = ["EMAIL", "PLATFORMS", "PENDING", "AWAY UNTIL", "DEPUTY", "ZONE", "NEXT DIGEST"]
        cells = [list((row | {"platforms": ", ".join(row["platforms"]) or "none"}).values()) for row in rows]
        shell.print_table(header, cells)


@group.command()
def away(
    email: str,
    until: Annotated[str, typer.Option(metavar="YYYY-MM-DD", help="Their last day away, in their zone.")],
    deputy: Annotated[str, typer.Option(metavar="EMAIL", help="By default, the one they have named.")] = "",
) -> None:
    """Mark someone as away. Their open and new requests go to a deputy."""
    from sayso_bot.operating import leave

    if not until:
        shell.fail("Give --until a date such as 2030-01-31.")
    who = shell.with_store(lambda storage, desk: leave.begin(desk, storage.settings, email, until, deputy))
    cover = f"Their deputy is {who.preferences.deputy}."
    if not who.preferences.deputy:
        cover = "They have no deputy, so requests that name none end as undeliverable."
    _say(f"{who.id} is away until the end of {until}. {cover}")


@group.command()
def back(email: str) -> None:
    """End someone's leave. What was handed on stays with the deputy."""
    from sayso_core.preferences import set_away

    def rule(change: "Change") -> str:
        who = _known(change, email)
        if not who.away(change.now):
            return f"{who.id} is not away."
        set_away(change, who.id, "", who.preferences.deputy, by="operator")
        return f"{who.id} is back."

    _say(shell.with_store(lambda storage, desk: desk.act(rule)))


@app.command()
def digest(
    email: Annotated[str | None, typer.Argument(help="By default, everyone whose digest is on.")] = None,
    now: Annotated[bool, typer.Option("--now", help="Send it now, besides the daily one.")] = False,
    preview: Annotated[bool, typer.Option("--preview", help="Print it, and send nothing.")] = False,
) -> None:
    """Send or print the digest."""
    import asyncio

    from sayso_bot import lists
    from sayso_bot.jobs.digest import prepare
    from sayso_core import inbox, keys
    from sayso_core.text import plural

    if not (now or preview):
        shell.fail("Pass --now to send the digest, or --preview to print it.", 2)

    async def show(desk: "Desk", who: "Person") -> bool:
        who = who.model_copy(deep=True)
        who.take_samples(desk.store.now())
        if view := await lists.digest_view(desk.store, who, lists.plain_reader(desk.store, who)):
            _say(f"To: {who.id}\n{inbox.as_text(view)}")
        return view is not None

    async def work(storage: "Storage", desk: "Desk") -> None:
        if email is None:
            chosen = [who for who in await _everyone(desk) if who.preferences.digest]
        else:
            chosen = [await desk.store.change(lambda change: _known(change, email))]
        count = 0
        for start in range(0, len(chosen), 200):
            some = chosen[start : start + 200]
            turns = [show(desk, who) if preview else prepare(desk, who.name, now=True) for who in some]
            count += sum(await asyncio.gather(*turns))
        if not count:
            _say(f"Nothing waits for {'anyone' if email is None else chosen[0].id}, so there is no digest.")
        elif not preview:
            _say(f"Queued {plural(count, 'digest')}.")
            if not await desk.store.redis.call("EXISTS", keys.ALIVE):
                _say("The bot is not running. It sends them when it starts.", err=True)

    shell.with_store(work)
