"""Reading the gates file, and following its changes while the bot runs."""

import asyncio
import json
import math
import os
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import Any

import structlog

from sayso_core import exact_json
from sayso_core.model import explain
from sayso_core.outbox.platform import Misconfigured
from sayso_core.policy.envelope import overlay, read_envelope
from sayso_core.policy.gates import ANY_AGENT, Gates
from sayso_core.policy.in_force import in_force, serve_file
from sayso_core.transaction import apply
from sayso_store import agents
from sayso_store.store import Store

log = structlog.get_logger()
DEFAULT = Path("sayso.toml")
MAX_BYTES = 1024 * 1024
LOOK_EVERY = 0.5
STEADY_LOOKS = 3
"""Half a file can be valid and laxer than the whole, so a change must stand still before it counts."""


@dataclass
class GatesFile:
    path: Path
    rules: Gates = field(default_factory=Gates)
    notes: dict[str, list[str]] = field(default_factory=dict)
    """For each gate from an envelope, what became of its actions."""
    texts: dict[str, str] = field(default_factory=dict)
    """The file and its envelopes as they were read, by name."""
    written: float = field(default=0, compare=False)
    """When any of them was last saved."""


def load(named: Path | None) -> GatesFile:
    """Read the gates file and its envelopes. Raises `Misconfigured`. Only the default file may be absent."""
    file = GatesFile((named or DEFAULT).expanduser())
    if named is None and not os.path.lexists(DEFAULT):
        return file
    with _blame(file.path, "TOML", "SAYSO_CONFIG"):
        # As text, 0.1 reaches Decimal without passing through a float.
        document = tomllib.loads(_read(file, file.path), parse_float=str)
        include = document.pop("include", [])
        if not (isinstance(include, list) and all(isinstance(name, str) for name in include)):
            raise ValueError('include: give a list of files, as in include = ["team.envelope.json"]')
    tables: dict[str, Any] = {}
    for path in (file.path.parent / name for name in include):
        with _blame(path, "JSON", f"include in {file.path}"):
            for gate in read_envelope(exact_json.read(_read(file, path), floats=True)):
                if gate.name in tables:
                    raise ValueError(f"name: an included gate is already called {gate.name}; rename one")
                tables[gate.name], file.notes[gate.name] = gate.table(), gate.notes()
    with _blame(f"{file.path} with {', '.join(include)}" if include else file.path, "TOML", ""):
        file.rules = Gates.model_validate(overlay({"gates": tables}, document))
    return file


def _read(file: GatesFile, path: Path) -> str:
    with path.open("rb") as stream:
        data = stream.read(MAX_BYTES + 1)
        file.written = max(file.written, os.fstat(stream.fileno()).st_mtime)
    if len(data) > MAX_BYTES:
        raise ValueError("it is over the limit of 1 MiB; check that it is the right file")
    text = file.texts[path.name] = data.decode("utf-8-sig")
    return text


@contextmanager
def _blame(path: object, syntax: str, named_by: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise Misconfigured(f"{path}: {error.strerror}; mend that, or correct {named_by}") from None
    except UnicodeError:
        raise Misconfigured(f"{path}: it is not UTF-8; save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, json.JSONDecodeError, RecursionError) as error:
        raise Misconfigured(f"{path}: not valid {syntax}: {error}; correct the syntax there") from None
    except ValueError as error:
        raise Misconfigured(f"{path}: {explain(error)}") from None


class Watch:
    """Puts the file in force at the start and whenever it changes. A bad or stale one stops the start."""

    def __init__(self, named: Path | None) -> None:
        self._named = named
        self._served = load(named)
        self._seen: GatesFile | str = self._served
        self._handled: GatesFile | str = self._served
        self._looks = STEADY_LOOKS

    async def start(self, store: Store) -> None:
        # Started in another folder, or deployed without the file, it would let agents pick their reviewers.
        if not self._served.texts and await _gated(store):
            raise Misconfigured(
                f"This store was last served with a gates file, and there is no {DEFAULT} here. Name the "
                "file in SAYSO_CONFIG. To run without gates, start once with an empty one."
            )
        await _adopt(store, self._served, self._served.written)

    async def turn(self, store: Store) -> float:
        found: GatesFile | str
        try:
            found = await asyncio.to_thread(load, self._named)
        except Misconfigured as error:
            found = str(error)
        self._looks = self._looks + 1 if found == self._seen else 1
        self._seen = found
        if self._looks >= STEADY_LOOKS and found != self._handled:
            if isinstance(found, str):
                log.error("gates_kept", problem=found)
            elif found.rules == Gates() and await _gated(store):
                fix = "to run without gates, restart with an empty file"
                log.error("gates_kept", problem=f"{found.path}: gone or empty; {fix}")
            elif found != self._served:
                await _adopt(store, found, written=math.inf)
                self._served = found
            self._handled = found
        return LOOK_EVERY


async def _gated(store: Store) -> bool:
    return bool((await store.change(in_force)).version)


async def _adopt(store: Store, file: GatesFile, written: float) -> None:
    serve = partial(serve_file, file=file.rules, texts=file.texts, written=written)
    if not await store.change(lambda change: apply(change, serve)):
        raise Misconfigured(
            f"{file.path} has been replaced by other rules since it was written. Give this replica the "
            "current file. To go back to this one, touch it or add a comment."
        )
    if file.rules != Gates():
        log.info("gates_loaded", file=str(file.path), gates=list(file.rules.gates))
    if bound := set(file.rules.agents) - {ANY_AGENT}:
        known = {agent.id for agent in await agents.everyone(store)}
        for name in sorted(bound - known):
            fix = f"No agent is called {name}, so [agents.{name}] binds nobody. Correct it, or add the agent."
            log.warning("gates_unknown_agent", agent=name, unbound=sorted(known - bound), fix=fix)
