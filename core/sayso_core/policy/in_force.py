"""The rules in force. They are stored, so that every replica applies the same ones."""

from collections.abc import Mapping
from typing import ClassVar

from msgspec import field

from sayso_core.change import Change, Record
from sayso_core.model import short_hash
from sayso_core.people.membership import define_groups
from sayso_core.policy.gates import Gates
from sayso_core.policy.pauses import Pause
from sayso_core.sweeps import begin_sweep


class RulesInForce(Record):
    """The gates file that was adopted last, by any replica, and the operator's pauses."""

    kind: ClassVar[str] = "rules"
    id: str = "gates"
    version: str = ""
    """A hash of the rules, which the audit log's `rules_changed` event ties to their text."""
    file: Gates = field(default_factory=Gates)
    pauses: list[Pause] = []
    """The latest that have ended, then those in force. They are here because every transaction reads this."""

    def paused(self) -> list[Pause]:
        return [pause for pause in self.pauses if not pause.ended]


_NO_RULES = RulesInForce()


def in_force(change: Change) -> RulesInForce:
    """The rules in force, for reading only."""
    return change.read(RulesInForce, _NO_RULES.id) or _NO_RULES


def pause_on(change: Change, agent: str, gate: str | None) -> Pause | None:
    """The pause that stops this agent's approvals and claims at this gate, if there is one."""
    for pause in in_force(change).pauses:
        if not pause.ended and pause.covers(agent, gate):
            return pause
    return None


class FilesServed(Record):
    """The gates files that replicas have put in force."""

    kind: ClassVar[str] = "files-served"
    id: str = "gates"
    hashes: list[str] = []
    """Of the latest thousand, by their texts."""
    changed: float = 0
    """When the rules last changed."""


def serve_file(change: Change, file: Gates, texts: Mapping[str, str], written: float) -> bool:
    """Adopt a replica's file. False if it is stale: others have replaced it since it was `written`."""
    served, id = change.get(FilesServed, "gates") or FilesServed(), short_hash(*texts.values())
    if id in served.hashes and written < served.changed and version_of(file) != in_force(change).version:
        return False
    if adopt_rules(change, file, texts):
        served.changed = change.now
    served.hashes = [*(other for other in served.hashes if other != id), id][-1000:]
    change.put(served)
    return True


def version_of(file: Gates) -> str:
    return "" if file == Gates() else short_hash(file.model_dump_json(exclude_defaults=True, by_alias=True))


def adopt_rules(change: Change, file: Gates, texts: Mapping[str, str]) -> bool:
    """Put these rules in force, and log the texts that they were read from. False if they already were."""
    before, rules = in_force(change).version, RulesInForce(version=version_of(file), file=file)
    if rules.version == before:
        return False
    define_groups(change, file.groups)
    rules.pauses = in_force(change).pauses
    change.put(rules)
    begin_sweep(change, "open")
    change.log(rules, "rules_changed", rules=rules.version, replaces=before or None, files=dict(texts))
    return True
