"""What other rules would have done with the requests in the log. The real rules run, on records in memory.

People are taken to answer as they did. A request that nobody saw, and that a person would now see, is taken
to be approved if a rule approved it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal

from pydantic import ValidationError

from sayso_core.change import Change, Record, Setup
from sayso_core.policy.evaluation import DOCTOR
from sayso_core.policy.fields import Refused
from sayso_core.policy.gates import Gates
from sayso_core.policy.in_force import adopt_rules
from sayso_core.policy.ledger import Ledger, count_automatic, count_calibration, used_up
from sayso_core.policy.tiers import unchecked_fields
from sayso_core.protocol.ask import Ask
from sayso_core.requests.history import declined_lately, name_action, remember_answer
from sayso_core.requests.request import Request, Verdict
from sayso_core.requests.silence import may_go_ahead
from sayso_core.requests.submit import ruling_for
from sayso_core.stored import encode
from sayso_core.text import stamp

EVENTS = ("asked", "edited", "decided")
LEAD_IN = 25 * 3600
"""Seconds before the first request that counts, in which daily limits fill and declines still stand."""
Fate = Literal["automatic", "refused", "asked"]
Event = Mapping[str, Any]


@dataclass
class GateChanges:
    """How the requests at one gate would fare."""

    requests: int = 0
    unchanged: int = 0
    become_automatic: int = 0
    become_refused: int = 0
    go_to_a_person: int = 0
    """How many that a rule approved or refused would go to a person."""
    go_to_others: int = 0
    not_replayable: int = 0
    """The log has only an excerpt of them, or their content was erased."""
    unchecked_fields: Counter[str] = field(default_factory=Counter)
    """How many automatic approvals would carry each field that no rule checks."""
    refusals: Counter[str] = field(default_factory=Counter)
    """Why requests would become refused."""


@dataclass
class Objection:
    """A request that a person declined or edited, and that would now go through."""

    request: str
    asked_at: str
    gate: str | None
    title: str
    was: Literal["declined", "edited"]
    reviewer: str | None
    guidance: str | None = None


@dataclass(slots=True)
class _Open:
    """A replayed request whose real ending has yet to be read."""

    request: Request
    fate: Fate
    refusal: str = ""
    editor: str | None = None


class Replay:
    """Takes the log's events in order. Those asked before `since` only fill limits and remember declines.

    `records` are today's people, groups and ledgers. Of a ledger, only the calibration is taken over.
    """

    def __init__(self, file: Gates, records: Iterable[Record], since: float = 0) -> None:
        self.gates: dict[str | None, GateChanges] = defaultdict(GateChanges)
        self.objections: list[Objection] = []
        kept = (Ledger(id=r.id, calibrated=r.calibrated) if isinstance(r, Ledger) else r for r in records)
        self._change = Change(0, Setup(), {record.name: encode(record) for record in kept}.get)
        self._file, self._since = file, since
        self._open: dict[str, _Open] = {}
        self._latest: tuple[float, Event] | None = None
        adopt_rules(self._change, file, {})

    def take(self, at: float, event: Event) -> None:
        """Take one of the `EVENTS`."""
        kind, id = event["event"], event["request"]
        # Only the event after an ask tells whether it reached the rules, or was turned away for its key.
        latest, self._latest = self._latest, (at, event) if kind == "asked" else None
        turned_away = (event.get("status"), event.get("by")) == ("refused", "system")
        if latest and not (turned_away and latest[1]["request"] == id):
            self._ask(*latest)
        self._change.now = at
        if kind == "edited" and id in self._open:
            self._open[id].editor = event.get("reviewer")
        elif kind == "decided" and id in self._open:
            self._end(self._open.pop(id), event)

    def undecided(self) -> list[str]:
        """The ids of the requests that are open at the end of the log."""
        if self._latest:
            self._ask(*self._latest)
            self._latest = None
        return list(self._open)

    def finish(self, still_open: Iterable[Request]) -> None:
        """Count the `undecided` requests, whose records say who has them."""
        terms = {request.id: request.terms.as_json() for request in still_open}
        for id in self.undecided():
            self._count(self._open.pop(id), "asked", {"terms": terms.get(id, {})})
        self.objections.sort(key=lambda objection: objection.asked_at)

    def _ask(self, at: float, event: Event) -> None:
        change, ask, counts = self._change, _whole_ask(event), at >= self._since
        if event["agent"] == DOCTOR:
            return
        if ask is None:
            if counts:
                self.gates[event.get("gate")].requests += 1
                self.gates[event.get("gate")].not_replayable += 1
            return
        change.now = at
        request = Request(id=event["request"], agent=event["agent"], message="", ask=ask, created=at)
        if event.get("batch"):
            request.batches.append(event["batch"])
        replayed = self._open[request.id] = _Open(request, "asked")
        name_action(change, request)
        try:
            ruling = ruling_for(change, request)
        except Refused as refused:
            replayed.fate, replayed.refusal = "refused", str(refused)
        else:
            request.terms = ruling.terms
            if ruling.automatic and (gate := self._file.gate(ask.gate)):
                replayed.fate = "automatic"
                count_automatic(change, ask.gate or "", gate, ruling.terms.amount)
                if counts:
                    fields = unchecked_fields(gate, gate.tiers[ruling.terms.tier or 0], ask.payload)
                    self.gates[ask.gate].unchecked_fields.update(fields)
        ask.payload = None

    def _end(self, replayed: _Open, event: Event) -> None:
        change, request, status, by = self._change, replayed.request, event["status"], event["by"]
        if replayed.fate == "asked" and self._goes_ahead(request, event):
            replayed.fate = "automatic"
        elif replayed.fate == "asked" and status in ("approved", "declined") and not request.ask.question:
            if status == "declined" or declined_lately(change, request):
                guidance = event.get("guidance")
                request.verdict = Verdict(status=status, by=by, reason="", at=change.now, guidance=guidance)
                remember_answer(change, request)
            if status == "approved" and request.terms.calibrating:
                count_calibration(change, request.ask.gate or "")
        was: Fate = "asked"
        if status == "approved" and by in ("policy", "timeout"):
            was = "automatic"
        elif status == "refused" and not event.get("terms", {}).get("reviewers"):
            was = "refused"
        self._count(replayed, was, event)

    def _goes_ahead(self, request: Request, event: Event) -> bool:
        """Whether silence would have approved before the real ending came. If so, it is counted."""
        change, name, terms = self._change, request.ask.gate or "", request.terms
        gate = self._file.gate(name)
        if not (gate and may_go_ahead(request) and event["status"] != "undeliverable"):
            return False
        silent = event["by"] == "timeout" or event.get("waited", 0) >= (terms.expires_in or 0)
        if not silent or declined_lately(change, request) or used_up(change, name, gate, terms.amount):
            return False
        count_automatic(change, name, gate, terms.amount)
        return True

    def _count(self, replayed: _Open, was: Fate, ending: Event) -> None:
        request, fate, before = replayed.request, replayed.fate, ending.get("terms", {})
        if request.created < self._since:
            return
        gate, terms = self.gates[request.ask.gate], request.terms
        gate.requests += 1
        whom = set(before.get("reviewers") or terms.reviewers), before.get("quorum", 1)
        if fate == was == "asked" and whom != (set(terms.reviewers), terms.quorum):
            gate.go_to_others += 1
        elif fate == was:
            gate.unchanged += 1
        elif fate == "asked":
            gate.go_to_a_person += 1
        elif fate == "refused":
            gate.become_refused += 1
            gate.refusals[replayed.refusal] += 1
        else:
            gate.become_automatic += 1
        if fate == "automatic" and (replayed.editor or ending.get("status") == "declined"):
            about = request.id, stamp(request.created), request.ask.gate, request.ask.title
            self.objections.append(
                Objection(*about, "declined", ending.get("reviewer"), ending.get("guidance"))
                if ending.get("status") == "declined"
                else Objection(*about, "edited", replayed.editor)
            )


def _whole_ask(event: Event) -> Ask | None:
    try:
        return None if event.get("excerpt") else Ask.model_validate(event.get("ask"))
    except ValidationError:
        return None
