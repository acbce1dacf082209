"""The report's figures, from the log and the open requests. No title, payload or reply is among them."""

import tomllib
from collections import Counter, defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from sayso_core.policy.in_force import in_force
from sayso_core.policy.pauses import Pause
from sayso_core.text import DAY, HOUR
from sayso_store import waiting
from sayso_store.audit.log import LAST, Event, Log, before, of_kinds
from sayso_store.queries.requests import event_ids
from sayso_store.queries.stats import ALWAYS_FROM
from sayso_store.store import Store

BY_PERSON, BY_RULE, DECLINED = "Approved by a person", "Approved by a rule", "Declined"
UNANSWERED, REFUSED, WITHDRAWN = "Nobody answered", "Refused", "Withdrawn"
STANDING = "Standing approval"
OUTCOMES = (BY_PERSON, STANDING, BY_RULE, DECLINED, UNANSWERED, REFUSED, WITHDRAWN)
_BY_STATUS = {"declined": DECLINED, "refused": REFUSED, "cancelled": WITHDRAWN}
_RELEVANT = of_kinds("decided", "voted", "shown", "sent", "revoked")


@dataclass
class Attention:
    """What one person was sent, and what they answered."""

    messages: Counter[int] = field(default_factory=Counter)
    """How many new messages they got, by day."""
    waits: list[float] = field(default_factory=list)


@dataclass
class Happening:
    """A change of rules, or a pause."""

    at: float
    pause: Pause | None = None
    version: str = ""
    changed: str = ""


@dataclass
class Figures:
    since: float
    until: float
    hours: dict[int, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    """The outcomes of each hour."""
    gates: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))
    waits: dict[str, list[float]] = field(default_factory=lambda: defaultdict(list))
    """By gate, the seconds from each ask to a person's decision."""
    people: dict[str, Attention] = field(default_factory=lambda: defaultdict(Attention))
    tiers: dict[tuple[str, str], Counter[bool]] = field(default_factory=lambda: defaultdict(Counter))
    """By gate and condition, how often people did and did not approve what was asked as it stood."""
    revoked: int = 0
    open: dict[str, tuple[int, float]] = field(default_factory=dict)
    """For each ``gate:NAME`` and ``reviewer:PARTY``, how many wait, and since when the oldest has."""
    happenings: list[Happening] = field(default_factory=list)
    paused: list[Pause] = field(default_factory=list)
    incomplete: bool = False

    def take(self, at: float, event: Event) -> None:
        match event["event"]:
            case "decided":
                self._decided(at, event)
            case "voted":
                self.people[event["reviewer"]].waits.append(event.get("waited", 0))
            case "shown" | "sent" if "on" not in event and "person" in event:
                self.people[event["person"]].messages[int(at // DAY)] += 1
            case "revoked":
                self.revoked += 1

    def _decided(self, at: float, event: Event) -> None:
        gate, status = event.get("gate", ""), event["status"]
        by_person = event["by"] == "reviewer" and not event.get("standing")
        approval = BY_PERSON if by_person else STANDING if event.get("standing") else BY_RULE
        outcome = approval if status == "approved" else _BY_STATUS.get(status, UNANSWERED)
        self.hours[int(at // HOUR)][outcome] += 1
        self.gates[gate][outcome] += 1
        if by_person:
            self.waits[gate].append(event.get("waited", 0))
            if "answer" not in event and (condition := event.get("terms", {}).get("condition")):
                self.tiers[gate, condition][status == "approved" and not event.get("revision")] += 1

    def always_approved(self) -> list[tuple[str, str, int]]:
        found = [
            (*tier, n[True]) for tier, n in self.tiers.items() if n[True] >= ALWAYS_FROM and not n[False]
        ]
        return sorted(found, key=lambda row: -row[2])


async def gather(store: Store, log: Log, since: float) -> Figures:
    figures = Figures(since, store.now())
    async for page in log.pages(before(since)):
        for entry in page:
            if _RELEVANT.match(entry.body):
                figures.take(entry.at, entry.fields())
    rules = await store.change(in_force)
    # Earlier events say what a change replaced, and when a pause began.
    history = [entry.event() for entry in await log.pick(set(await event_ids(store, rules.name)))]
    figures.happenings = happenings(sorted(history, key=lambda event: event["number"]), since)
    figures.paused, figures.open = rules.paused(), await waiting.depths(store.redis)
    figures.incomplete = await log.lacks(before(since), LAST)
    return figures


def happenings(events: list[Event], since: float) -> list[Happening]:
    """The changes of rules and the pauses that reach into the time from `since`, latest first."""
    found: list[Happening] = []
    pauses: dict[tuple[str | None, str | None], Pause] = {}
    parts: dict[str, Any] | None = None
    for event in events:
        at, scope = datetime.fromisoformat(event["at"]).timestamp(), (event.get("gate"), event.get("agent"))
        if event["event"] == "rules_changed":
            earlier, parts = parts if "replaces" in event else {}, _parts(event.get("files"))
            found.append(Happening(at, version=event.get("rules", ""), changed=_difference(earlier, parts)))
        elif event["event"] == "paused" and scope not in pauses:
            about = {"reason": event.get("reason", ""), "by": event.get("by", "")}
            pauses[scope] = Pause(gate=scope[0], agent=scope[1], at=at, **about)
            found.append(Happening(at, pauses[scope]))
        elif event["event"] == "resumed" and scope in pauses:
            pauses.pop(scope).ended = at
    return [one for one in reversed(found) if (one.pause.ended or since if one.pause else one.at) >= since]


def _parts(files: dict[str, str] | None) -> dict[str, Any] | None:
    """The tables of a gates file, and the files that it includes, by name. None if they are not known."""
    if files is None:
        return None
    (_, text), *included = files.items() or [("", "")]
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        return None
    parts: dict[str, Any] = dict(included)
    for section, value in document.items():
        tables = value if isinstance(value, dict) else None
        parts |= {f"{section[:-1]} {name}": t for name, t in tables.items()} if tables else {section: value}
    return parts


def _difference(old: dict[str, Any] | None, new: dict[str, Any] | None) -> str:
    if old is None or new is None:
        return ""
    kinds = {
        "Added": [name for name in new if name not in old],
        "Changed": [name for name in new if name in old and new[name] != old[name]],
        "Removed": [name for name in old if name not in new],
    }
    return " ".join(f"{verb} {', '.join(names)}." for verb, names in kinds.items() if names)
