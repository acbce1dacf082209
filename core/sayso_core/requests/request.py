"""The stored state of a request."""

from typing import Any, ClassVar, Literal

from msgspec import field

from sayso_core.change import Change
from sayso_core.outbox.owed import ANY_DAY, WithOutbox
from sayso_core.people.groups import is_group
from sayso_core.policy.terms import Terms
from sayso_core.protocol.ask import Ask
from sayso_core.protocol.decision import By, Status, Vote
from sayso_core.requests.queue import NO_DEADLINE, QueueKey
from sayso_core.stored import Stored

UNKNOWN_AFTER = 60
"""Seconds without a report after which a claim's outcome counts as unknown. A later report still counts."""
UNCLAIMED = "unclaimed"
"""The list of approvals that have been neither claimed nor revoked, by when they go stale."""


class Seat(Stored):
    """One reviewer's say, which can change hands."""

    holder: str
    """A person, or a group."""
    asked: list[str] = []
    """For a group, the members who have been asked; and once one has voted, that one."""
    looking: list[str] = []
    """Other members, who have opened it from the group's queue."""
    next_at: float | None = None
    """When to ask another member as well."""
    trail: list[str] = []
    """Earlier holders, the named reviewer first."""
    cause: str = ""
    """Why it last changed hands."""
    voted: bool = False
    back_at: float | None = None
    """The holder is away or outside their hours, and nobody is told before then."""
    waited: bool = False
    """The holder has only just come back, so it is announced together with all else that waited."""
    early: bool = False
    """It came before its group's members were known, so the clock has yet to start with their hours."""
    reminded: dict[str, float] = {}
    """When each person was reminded."""
    unreachable: list[str] = []
    """The holders who could not be reached, and never get it back."""

    @property
    def first_holder(self) -> str:
        """The reviewer who was named for this seat, before any hand-over."""
        return self.trail[0] if self.trail else self.holder

    @property
    def group(self) -> str | None:
        """The group that holds this seat, unless a person does."""
        return self.holder if is_group(self.holder) else None

    def people(self) -> list[str]:
        """Who has been asked for this seat."""
        return self.asked if is_group(self.holder) else [self.holder]


class Verdict(Stored):
    """How a request ended."""

    status: Status
    by: By
    reason: str
    at: float
    reviewer: str | None = None
    guidance: str | None = None
    answer: Any = None
    error: str | None = None
    told: str | None = None
    """Who gets a notice of an ending that nobody chose."""
    standing: str | None = None
    """The request on whose card the reviewer gave the standing approval that this is a use of."""
    stands: bool = False
    """The reviewer gave a standing approval with it."""
    decided_for: str | None = None
    """The author, where someone else decided it."""


class Claimed(Stored):
    """The one use of an approval, and how that went."""

    id: str
    at: float
    outcome: Literal["done", "failed", "unknown"] | None = None
    note: str | None = None
    reported: bool = False


class Earlier(Stored):
    """The decline that this request follows."""

    reviewer: str | None
    guidance: str | None = None
    changes: list[str] = []
    private: bool = False
    """It was in someone else's work, so only the fact is shown."""
    title: str | None = None
    """Its title, if that was another."""


class Edited(Stored):
    """Who last edited a payload, and what it was when asked."""

    by: str
    original: Any


class Excerpt(Stored):
    """Stands for a payload of which only the beginning was kept."""

    size: int
    sha256: str


class Request(WithOutbox):
    """One ask, with its terms, its reviewers, its clock and its outcome."""

    kind: ClassVar[str] = "request"

    agent: str
    message: str
    """The id of the message that opened it."""
    ask: Ask
    terms: Terms = field(default_factory=Terms)
    revision: int = 0
    """Goes up when what a yes would cover changes. A click must name the current one."""
    seats: list[Seat] = []
    left: dict[str, str] = {}
    """Those who no longer hold it, and what to tell them."""
    votes: list[Vote] = []
    deadline: float | None = None
    remind_at: float | None = None
    escalated: bool = False
    verdict: Verdict | None = None
    claim: Claimed | None = None
    given_back: list[str] = []
    """The latest claims that nobody waits for. A copy of one may still be in the queue."""
    revoked: Verdict | None = None
    """How its approval was taken back."""
    paused: str | None = None
    """Why its clocks stand still. It can lag, so approvals and claims go by `pause_on`."""
    resumed: float = 0
    """The moment up to which pauses have been made up for."""
    extra_time: float = 0
    """The seconds that pauses have added to its deadline, or once it is approved, to `valid_for`."""
    earlier: Earlier | None = None
    edited: Edited | None = None
    action: str = ""
    """Equal for requests that ask for the same action."""
    content: str = ""
    """Equal for requests whose action and payload are both the same."""
    ran_at: float | None = None
    """When the same content had last been claimed, if that was within an hour before this was asked."""
    held_at: float | None = None
    """A tier would approve it, once everything that its agent had queued by this time has been read."""
    excerpt: Excerpt | None = None
    rechecked: float = 0
    """When its reviewers were last warned that the store went back while it was open."""
    sampled_for: str | None = None
    batches: list[str] = []
    """The batches that count it. It is reviewed with the first."""
    position: int = 0
    """Its place in that batch."""
    webhook: Literal["due", "sent", "failed"] | None = None
    erased: bool = False
    """Its content has been removed, so it can no longer be claimed."""

    @property
    def approved(self) -> bool:
        return self.verdict is not None and self.verdict.status == "approved"

    @property
    def claimable(self) -> bool:
        """Whether it is an approval that has been neither claimed nor revoked. It may be stale."""
        return self.approved and not (self.claim or self.revoked or self.ask.question)

    def valid_until(self) -> float:
        assert self.verdict
        return self.verdict.at + self.terms.valid_for + self.extra_time

    @property
    def declined(self) -> bool:
        return self.verdict is not None and self.verdict.status == "declined"

    @property
    def refused(self) -> bool:
        return self.verdict is not None and self.verdict.status == "refused"

    @property
    def batch(self) -> str:
        return self.batches[0] if self.batches else ""

    def as_asked(self) -> Any:
        """The payload before any edit."""
        return self.edited.original if self.edited else self.ask.payload

    def holders(self) -> list[str]:
        """Who still has to answer: people, and any group of which nobody has been asked yet."""
        return [party for seat in self.open_seats() for party in seat.people() or [seat.holder]]

    def present_holders(self) -> list[str]:
        """The people who still have to answer, and may be told so now."""
        people = []
        for seat in () if self.verdict else self.seats:
            if not (seat.voted or seat.back_at):
                people += seat.people()
        return people

    def open_seats(self) -> list[Seat]:
        return [] if self.verdict else [seat for seat in self.seats if not seat.voted]

    def waits_for(self, person: str) -> bool:
        return self.verdict is None and (seat := self.seat(person)) is not None and not seat.voted

    def seat(self, person: str) -> Seat | None:
        """The seat that a person has been asked for, or has opened as a member of its group."""
        for seat in self.seats:
            if person == seat.holder or person in seat.asked or person in seat.looking:
                return seat
        return None

    def readers(self) -> list[str]:
        """Who has had, or may have, this request before them."""
        seated: list[str] = []
        for seat in self.seats:
            seated += seat.people() + seat.looking
        return [*seated, *self.left, *filter(None, [self.sampled_for])]

    def named(self) -> set[str]:
        """Everyone whom a card may mention."""
        people = {self.ask.author, *self.terms.reviewers, *self.readers()}
        for seat in self.seats:
            people.update(seat.trail)
        if self.earlier:
            people.add(self.earlier.reviewer)
        return {party for party in people if party and not is_group(party)}

    def can_wait_until(self, at: float, seat: Seat) -> bool:
        """Whether a seat need not be announced before then: time is left after that, or others are there."""
        if self.deadline is None or at + self.time_to_answer() <= self.deadline:
            return True
        others = (other for other in self.seats if other is not seat and (other.voted or other.people()))
        return sum(not other.back_at for other in others) >= self.terms.quorum

    def time_to_answer(self) -> float:
        """The least seconds that someone must have between hearing of it and its deadline."""
        return min(3600, (self.terms.expires_in or 0) / 2)

    def agents_deadline(self) -> float:
        """The agent's own deadline, which waits for nobody's hours. An escalation gets as long again."""
        limit = self.terms.agents_limit
        return self.created + self.extra_time + limit * (1 + self.escalated) if limit else ANY_DAY

    def latest_start(self) -> float:
        """When someone's hours must begin for it to wait until then."""
        return self.agents_deadline() - self.time_to_answer()

    def files_missing(self, person: str) -> list[int]:
        """The positions of the attachments that this person cannot open yet."""
        if not (files := self.ask.attachments):
            return []
        states = self.outbox.files.get(person, {})
        return [at for at in range(len(files)) if states.get(at) != "arrived"]

    def send_files(self, person: str, platform: str) -> None:
        """Owe this person each attachment that they cannot open yet."""
        for index in self.files_missing(person):
            self.outbox.files.get(person, {}).pop(index, None)
            self.outbox.send("file", person, platform, index=index)

    def void_votes(self) -> None:
        """Have everyone who has voted answer again."""
        self.votes = []
        for seat in self.seats:
            seat.voted = False

    def start_clock(self, at: float, hours_begin: float = 0) -> None:
        """Count the deadline and the reminder from `at`, or from later hours as far as the agent can wait."""
        window = self.terms.expires_in
        at = max(at, self.created + self.extra_time, min(hours_begin, self.agents_deadline() - (window or 0)))
        self.deadline = at + window if window else None
        after = self.terms.remind_after or (window and window / 2)
        self.remind_at = at + after if after and (window is None or after < window) else None
        for seat in self.seats:
            seat.reminded = {}

    def put_off(self, seconds: float) -> None:
        """Move everything that is due by the length of a pause."""
        self.extra_time += seconds
        if not self.verdict:
            self.deadline = self.deadline and self.deadline + seconds
            self.remind_at = self.remind_at and self.remind_at + seconds
            for seat in self.seats:
                seat.next_at = seat.next_at and seat.next_at + seconds

    def next_tick(self) -> float | None:
        """When the passing of time next changes something."""
        if self.verdict:
            return self.claim.at + UNKNOWN_AFTER if self.claim and not self.claim.outcome else None
        if self.paused:
            return None
        times = [self.held_at, self.remind_at, self.deadline]
        for seat in self.seats:
            if not seat.voted:
                times.append(seat.back_at or seat.next_at)
        return min(filter(None, times), default=None)

    def lists(self) -> dict[str, float]:
        return self.outbox_lists() | self.places()

    def places(self) -> dict[str, float]:
        """The lists that it is on, apart from those of its outbox."""
        lists = self._closed_lists(self.verdict) if self.verdict else self._open_lists()
        if tick := self.next_tick():
            lists["due:clock"] = tick
        return lists

    def _closed_lists(self, verdict: Verdict) -> dict[str, float]:
        at = verdict.at
        lists = {"closed": at}
        for seat in self.seats:
            for person in seat.people():
                lists[f"recent:{person}"] = at
        if verdict.decided_for:
            lists[f"decided-for:{verdict.decided_for}"] = at
        if self.sampled_for:
            lists[f"sampled:{self.sampled_for}"] = at
        if verdict.told:
            lists[f"{verdict.status}:{verdict.told}"] = at
        if self.webhook == "due":
            lists["due:webhook"] = at
        if self.claimable:
            lists[UNCLAIMED] = self.valid_until()
            if verdict.standing:
                lists[f"uses:{verdict.standing}"] = at
        return lists

    def _open_lists(self) -> dict[str, float]:
        ask, agent, at = self.ask, self.agent, self.created
        gate = ask.gate or ""
        lists = {"open": at, f"open:{agent}": at, f"waiting:gate:{gate}": at}
        if ask.run:
            lists[f"run:{ask.run.id}"] = at
        if self.paused:
            lists["paused"] = at
        # A batch's items share a deadline, and keep their order.
        turn = (self.deadline or NO_DEADLINE + at) + self.position / 10_000
        for seat in self.open_seats():
            for party in (seat.holder, *seat.asked):
                lists[f"waiting:reviewer:{party}"] = at
                queue = QueueKey(agent, self.outbox.told.get(party, ""), self.batch, gate)
                lists[queue.list_name(party)] = turn
                if party in seat.reminded:
                    lists[f"reminder:{party}"] = seat.reminded[party]
        return lists

    def log(self, change: Change, event: str, **details: Any) -> None:
        run = self.ask.run and self.ask.run.id
        change.log(self, event, request=self.id, agent=self.agent, run=run, gate=self.ask.gate, **details)

    def update(self, change: Change, event: str | None = None, **details: Any) -> None:
        """Store a change that the cards must show, and log it as this event."""
        self.outbox.card_version += 1
        change.put(self)
        if event:
            self.log(change, event, **details)
