"""What the commands share: settings, the store, errors and output."""

import os
from collections.abc import Awaitable, Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any, NoReturn, TypeVar

import typer

from sayso_core.text import one_line, span, visible

if TYPE_CHECKING:
    from sayso_bot.settings import Settings
    from sayso_bot.storage import Storage
    from sayso_core.change import Change

T = TypeVar("T")
ELSEWHERE = "archived to files that are not here. Name their folder with --archive."


def fail(message: object, status: int = 1) -> NoReturn:

    typer.echo(f"sayso: {visible(str(message))}", err=True)
    raise typer.Exit(status)


def say(*lines: str, err: bool = False) -> None:
    """Print lines, with their control characters spelt out."""
    typer.echo("\n".join(map(one_line, lines)), err=err)


def read_dotenv() -> None:
    """Add the settings in .env to the environment, which wins over the file."""
    from dotenv.parser import parse_stream

    try:
        with open(".env", encoding="utf-8-sig") as file:
            lines = list(parse_stream(file))
        # Skipping a line could mean starting on the wrong Redis.
        for line in lines:
            if line.error or (line.key and line.value is None and not line.key.isidentifier()):
                text = line.original.string
                number = line.original.line + text[: -len(text.lstrip())].count("\n")
                fail(f"Line {number} of .env is not NAME=value. Mend it, or start it with #.", 2)
        for name, value in {line.key: line.value for line in lines}.items():
            if name and value is not None:
                os.environ.setdefault(name, value)
    except (FileNotFoundError, IsADirectoryError):
        # A folder of that name is someone's virtual environment.
        return
    except (OSError, ValueError) as error:
        fail(f".env cannot be read ({type(error).__name__}). Make it a readable UTF-8 file.", 2)


@contextmanager
def plain_errors() -> Iterator[None]:
    """Turn an error that the operator can mend into one line and an exit status."""
    from redis.exceptions import RedisError

    from sayso_core.outbox.platform import ChatError
    from sayso_core.people.errors import FormError
    from sayso_store.connection import StoreError

    try:
        yield
    except (ChatError, StoreError) as error:
        fail(error)
    except FormError as mistake:
        fail(" ".join(mistake.errors.values()))
    except RedisError as error:
        fail(f"Redis failed: {error}")


def settings() -> "Settings":
    from sayso_bot.settings import load

    read_dotenv()
    with plain_errors():
        return load()


def with_store(work: Callable[["Storage"], Awaitable[T]]) -> T:
    """Open the store and run `work` on it."""
    import asyncio

    from sayso_bot.storage import open_storage

    async def session(chosen: "Settings") -> T:
        async with open_storage(chosen) as storage:
            return await work(storage)

    with plain_errors():
        return asyncio.run(session(settings()))


def transact(transaction: Callable[["Change"], T]) -> T:
    """Open the store and commit one transaction."""
    return with_store(lambda storage: storage.transactions.run(transaction))


def moment(option: str, text: str, storage: "Storage", closing: bool = False) -> float:
    """The time that an option names. See `export.moment`."""
    from sayso_bot.operating import export

    try:
        return export.moment(text, storage.store.now(), closing)
    except ValueError as error:
        fail(f"{option}: {error}", 2)


def print_json(value: Any) -> None:
    import json

    from pydantic_core import to_jsonable_python

    # ASCII, so that nothing in it can act on a terminal.
    typer.echo(json.dumps(to_jsonable_python(value), indent=2))


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print aligned columns. No markup is read, and control characters are spelt out."""
    from rich.cells import cell_len

    table = [list(header), *(["" if cell is None else one_line(str(cell)) for cell in row] for row in rows)]
    widths = [max(map(cell_len, column)) for column in zip(*table, strict=True)]
    lines = (
        "  ".join(c + " " * (w - cell_len(c)) for c, w in zip(row, widths, strict=True)) for row in table
    )
    typer.echo("\n".join(line.rstrip() for line in lines))


def print_rows(rows: Iterable[object], columns: Iterable[str], as_json: bool = False) -> None:
    """Print these attributes of each row as a table, or the whole rows as JSON."""
    if as_json:
        return print_json(rows)
    names = list(columns)
    header = [name.replace("_seconds", "").replace("_", " ").upper() for name in names]
    return print_table(header, ([cell(name, getattr(row, name)) for name in names] for row in rows))


def cell(name: str, value: Any) -> str:
    """A row's value as a table shows it, going by its column's name."""

    if value in (None, []):
        return "-"
    if isinstance(value, list):
        return ", ".join(value)
    return span(value) if "seconds" in name else f"{value:.0%}" if name == "approval_rate" else str(value)
