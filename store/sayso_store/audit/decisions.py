"""The log as one row for each request: what was asked, under which rules, who decided, and what ran.

    with open_log(store.redis, settings.archive_folder) as log:
        for row in await decisions(log, after=before(since)):
            ...

It reads the archive too, and needs no record, so it covers purged requests. `Log.lacks` says whether files
are missing. To add a fact to the rows, add a field to `DecisionRow`, and its event to `_KINDS` and
`_Rows.apply`.
"""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import chain
from tempfile import TemporaryFile
from typing import Any

from msgspec.json import decode

from sayso_core.search import Search
from sayso_store.audit.log import FIRST, LAST, Event, Id, Log, Logged, before, of_kinds, read_id

_KINDS = of_kinds("asked", "edited", "voted", "decided", "revoked", "claimed", "claim_released", "outcome")


@dataclass(slots=True)
class DecisionRow:
    """One request. A key that was asked again after a refusal has a row for each time. Times are ISO 8601."""

    request: str
    asked_at: str
    agent: str
    gate: str | None
    batch: str | None = None
    run: str | None = None
    author: str | None = None
    title: str | None = None
    target: str | None = None
    payload: Any = None
    """As it stood at the end, with any edits."""
    edited_by: str | None = None
    rules: str | None = None
    """The version of the gates file under which it was decided."""
    status: str = "open"
    by: str | None = None
    reviewers: list[str] = field(default_factory=list)
    """Whose votes decided it."""
    acting_for: list[str] = field(default_factory=list)
    """For whom some of them stood in."""
    standing: str | None = None
    """For a use of a standing approval, the request on whose card that was given."""
    decided_at: str | None = None
    waited: float | None = None
    """Seconds from the asking to the decision."""
    reason: str | None = None
    claimed_at: str | None = None
    outcome: str | None = None
    """Of an approval: running, done, failed, unknown or revoked. None if it has not been claimed."""
    revoked_by: str | None = None
    note: str | None = None
    erased: bool = False
    """Its content has been removed from the log."""


class _Rows:
    """Builds rows from events. The asks, which can be large, wait in a temporary file until the end."""

    def __init__(self) -> None:
        self.unfinished: dict[str, DecisionRow] = {}
        self._rows: list[DecisionRow] = []
        self._votes: dict[str, list[Event]] = defaultdict(list)
        self._asks = TemporaryFile()  # noqa: SIM115

    def open(self, entry: Logged, event: Event) -> None:
        row = DecisionRow(
            event["request"], event["at"], event["agent"], event.get("gate"), event.get("batch")
        )
        row.run, row.erased = event.get("run"), "ask" not in event
        self.unfinished[row.request] = row
        self._rows.append(row)
        self._asks.write(entry.body.encode() + b"\n")

    def apply(self, row: DecisionRow, event: Event) -> None:
        match event["event"]:
            case "edited":
                row.payload, row.edited_by = event.get("payload"), event["reviewer"]
                self._votes.pop(row.request, None)
            case "voted":
                self._votes[row.request].append(event)
            case "decided":
                _decide(row, event, self._votes.pop(row.request, []))
            case "claimed":
                row.claimed_at, row.outcome = event["at"], "running"
            case "revoked":
                row.outcome, row.revoked_by = "revoked", event.get("reviewer") or event["by"]
            case "claim_released":
                row.claimed_at = row.outcome = None
            case "outcome":
                row.outcome, row.note = event["outcome"], event.get("note")
        if row.status not in ("open", "approved") or row.outcome in ("done", "failed", "revoked"):
            del self.unfinished[row.request]

    def finish(self, matching: Search | None) -> Iterator[DecisionRow]:
        self._rows.reverse()
        with self._asks as asks:
            asks.seek(0)
            for line in asks:
                row = self._rows.pop()
                self.unfinished.pop(row.request, None)
                if matching and not (row.edited_by or matching.may_find(line.decode())):
                    continue
                ask = decode(line).get("ask", {})
                row.author, row.title, row.target = ask.get("author"), ask.get("title"), ask.get("target")
                if not matching or matching.finds([row.title, row.target, row.payload, ask.get("payload")]):
                    row.payload = row.payload if row.edited_by else ask.get("payload")
                    yield row


def _decide(row: DecisionRow, event: Event, votes: list[Event]) -> None:
    row.status, row.by, row.decided_at = event["status"], event["by"], event["at"]
    row.rules, row.waited, row.reason = event.get("rules"), event.get("waited"), event.get("reason")
    row.standing = event.get("standing")
    if row.by == "reviewer":
        approved = row.status == "approved"
        latest = {vote["reviewer"]: vote for vote in reversed(votes) if vote["approved"] == approved}
        # A change of rules voids votes, so only the last ones count. An erased event has no terms.
        needed = event["terms"].get("quorum", 1) if "terms" in event else len(latest)
        counted = list(latest.values())[: needed if approved else 1][::-1]
        row.reviewers = [vote["reviewer"] for vote in counted] or [event["reviewer"]]
        row.acting_for = [vote["acting_for"] for vote in counted if "acting_for" in vote]


async def decisions(
    log: Log, after: Id = FIRST, last: Id = LAST, matching: Search | None = None
) -> Iterator[DecisionRow]:
    """The requests that were asked or decided after `after` and up to `last`, in the order of their asking.

    Each row is whole, even if its request began before that range or ran after it. `matching` keeps those
    with a text in their title, target or payload.
    """
    rows, earlier = _Rows(), _Rows()
    strays: dict[str, list[Event]] = defaultdict(list)
    began: dict[str, float] = {}
    async for page in log.pages(after):
        inside = read_id(page[-1].id) <= last
        for entry, event in _relevant(page):
            id = event["request"]
            if event["event"] == "asked":
                rows.unfinished.pop(id, None)
                if inside or read_id(entry.id) <= last:
                    rows.open(entry, event)
            elif row := rows.unfinished.get(id):
                rows.apply(row, event)
            elif inside or id in strays or read_id(entry.id) <= last:
                strays[id].append(event)
                if event["event"] == "decided" and read_id(entry.id) <= last:
                    began.setdefault(id, entry.at - event.get("waited", 0))
        if not (inside or rows.unfinished or began):
            break
    if began:
        await _read_beginnings(
            log, before(min(began.values()) - 60), after, earlier, {i: strays[i] for i in began}
        )
    return chain(earlier.finish(matching), rows.finish(matching))


async def _read_beginnings(log: Log, after: Id, last: Id, rows: _Rows, ends: dict[str, list[Event]]) -> None:
    """Build the rows of the requests that were still open at `last`, given their later events."""
    begun: dict[str, list[tuple[Logged, Event]]] = {}
    async for page in log.pages(after, last):
        for entry, event in _relevant(page):
            if (id := event["request"]) in ends and event["event"] == "asked":
                begun.pop(id, None)
                begun[id] = []
            if id in begun:
                begun[id].append((entry, event))
    for id, (asked, *since) in begun.items():
        rows.open(*asked)
        for event in [*(event for _, event in since), *ends[id]]:
            if row := rows.unfinished.get(id):
                rows.apply(row, event)


def _relevant(page: list[Logged]) -> list[tuple[Logged, Event]]:
    return [(entry, entry.fields()) for entry in page if _KINDS.match(entry.body)]
