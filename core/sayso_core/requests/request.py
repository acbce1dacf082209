"""The stored state of a request, and of a batch of them."""

from typing import Any, ClassVar, Literal

from pydantic import Field

from sayso_core.change import Change
from sayso_core.model import Model
from sayso_core.outbox.owed import WithOutbox
from sayso_core.policy.terms import Terms
from sayso_core.protocol.ask import Ask, Plan, Run
from sayso_core.protocol.decision import By, Status, Vote

FileState = Literal["arrived", "offered", "failed"]
UNKNOWN_AFTER = 60
"""Seconds without a report after which a claim's outcome counts as unknown. A later report still counts."""


class Seat(Model):
    """One reviewer's say, which can change hands."""

    holder: str
    trail: list[str] = Field(default_factory=list)
    """Earlier holders, the named reviewer first."""
    cause: str = ""
    """Why it last changed hands."""
    voted: bool = False


class Verdict(Model):
    status: Status
    by: By
    reason: str
    at: float
    reviewer: str | None = None
    guidance: str | None = None
    answer: Any = None
    error: str | None = None


class Claimed(Model):
    id: str
    at: float
    outcome: Literal["done", "failed", "unknown"] | None = None
    note: str | None = None
    reported: bool = False


class Earlier(Model):
    """The decline that this request follows."""

    reviewer: str | None
    guidance: str | None = None
    changes: list[str] = Field(default_factory=list)
    private: bool = False
    """It was in someone else's work, so only the fact is shown."""
    title: str | None = None
    """Its title, if that was another."""


class Edited(Model):
    by: str
    original: Any


class Excerpt(Model):
    """Stands for a payload of which only the beginning was kept."""

    size: int
    sha256: str


class Request(WithOutbox):
    kind: ClassVar[str] = "request"

    agent: str
    message: str
    """The id of the message that opened it."""
    ask: Ask
    terms: Terms = Field(default_factory=lambda _: Terms())
    revision: int = 0
    """Goes up when what a yes would cover changes. A click must name the current one."""
    seats: list[Seat] = Field(default_factory=list)
    left: dict[str, str] = Field(default_factory=dict)
    """Those who no longer hold it, and what to tell them."""
    votes: list[Vote] = Field(default_factory=list)
    deadline: float | None = None
    remind_at: float | None = None
    escalated: bool = False
    verdict: Verdict | None = None
    claim: Claimed | None = None
    earlier: Earlier | None = None
    edited: Edited | None = None
    action: str = ""
    """Equal for requests that ask for the same action."""
    content: str = ""
    """Equal where their payloads are the same too."""
    ran_at: float | None = None
    """When the same content had last been claimed, if that was within an hour before this was asked."""
    held_at: float | None = None
    """A tier would approve it, once everything that its agent had queued by this time has been read."""
    excerpt: Excerpt | None = None
    shown: dict[str, float] = Field(default_factory=dict)
    """When each person first had it before them."""
    files: dict[str, dict[int, FileState]] = Field(default_factory=dict)
    """For each person, how far each attachment has come."""
    rechecked: float = 0
    """When its reviewers were last warned that the store went back while it was open."""
    sampled_for: str | None = None
    batches: list[str] = Field(default_factory=list)
    solo: bool = True
    """It has cards and a clock of its own. Otherwise its first batch has them."""
    webhook: Literal["due", "sent", "failed"] | None = None

    @property
    def declined(self) -> bool:
        return self.verdict is not None and self.verdict.status == "declined"

    def as_asked(self) -> Any:
        """The payload before any edit."""
        return self.edited.original if self.edited else self.ask.payload

    def holders(self) -> list[str]:
        """Who still has to answer."""
        return [] if self.verdict else [seat.holder for seat in self.seats if not seat.voted]

    def files_missing(self, person: str) -> list[int]:
        """The positions of the attachments that this person cannot open yet."""
        states = self.files.get(person, {})
        return [at for at in range(len(self.ask.attachments)) if states.get(at) != "arrived"]

    def seat(self, person: str) -> Seat | None:
        return next((seat for seat in self.seats if seat.holder == person), None)

    def readers(self) -> list[str]:
        """Who has had, or may have, this request on a card."""
        return [*(seat.holder for seat in self.seats), *self.left, *filter(None, [self.sampled_for])]

    def next_tick(self) -> float | None:
        if self.verdict:
            return self.claim.at + UNKNOWN_AFTER if self.claim and not self.claim.outcome else None
        return self.held_at or self.remind_at or self.deadline

    def lists(self) -> dict[str, float]:
        lists = super().lists()
        if (self.solo or self.held_at) and (tick := self.next_tick()):
            lists["due:clock"] = tick
        if self.verdict and self.webhook == "due":
            lists["due:webhook"] = self.verdict.at
        if self.verdict is None:
            names = ["open", f"open:{self.agent}", f"waiting:gate:{self.ask.gate or ''}"]
            names += [f"waiting:reviewer:{person}" for person in self.holders()]
            names += [f"inbox:{person}" for person in self.holders() if self.solo]
            names += [f"run:{self.ask.run.id}"] if self.ask.run else []
            return lists | dict.fromkeys(names, self.created)
        names = ["closed", *(f"recent:{seat.holder}" for seat in self.seats)]
        names += [f"sampled:{self.sampled_for}"] if self.sampled_for else []
        return lists | dict.fromkeys(names, self.verdict.at)

    def log(self, change: Change, event: str, **details: Any) -> None:
        run = self.ask.run and self.ask.run.id
        change.log(self, event, request=self.id, agent=self.agent, run=run, gate=self.ask.gate, **details)

    def post(self, change: Change) -> WithOutbox:
        """The record whose cards show this request, ready to be changed."""
        sender = self if self.solo else change.get(Batch, self.batches[0]) or self
        change.put(sender)
        return sender


class Entry(Model):
    """What a batch keeps of an item, so that it need not read them all."""

    id: str
    status: Status | None = None
    holders: list[str] = Field(default_factory=list)
    readers: list[str] = Field(default_factory=list)
    deadline: float | None = None
    proceeds: bool = False
    """It goes ahead unreviewed at its deadline."""
    tick: float | None = None
    look: int = -1


class Batch(WithOutbox):
    kind: ClassVar[str] = "batch"

    agent: str
    message: str = ""
    """The id of the message that last asked for it."""
    title: str
    run: Run | None = None
    gate: str | None = None
    plan: Plan
    entries: list[Entry]
    released: float | None = None
    closed: float | None = None
    """When it was released and its last item closed."""
    halted: str | None = None
    """Why nothing more can be claimed."""

    def holders(self) -> list[str]:
        return list(dict.fromkeys(person for entry in self.entries for person in entry.holders))

    def readers(self) -> list[str]:
        return list(dict.fromkeys(person for entry in self.entries for person in entry.readers))

    def lists(self) -> dict[str, float]:
        lists = super().lists() | {f"inbox:{person}": self.created for person in self.holders()}
        ticks = [entry.tick for entry in self.entries if entry.tick]
        if self.plan.trigger == "scheduled" and self.plan.release_at and not self.released:
            ticks.append(self.plan.release_at)
        if ticks:
            lists["due:clock"] = min(ticks)
        if self.closed:
            lists["closed"] = lists["closed:batches"] = self.closed
        return lists

    def log(self, change: Change, event: str, **details: Any) -> None:
        run = self.run and self.run.id
        change.log(self, event, batch=self.id, agent=self.agent, run=run, gate=self.gate, **details)
